"""The real monitor, deadman and controller around batched physics, on a simulated clock and without ROS."""

from collections.abc import Callable

import numpy as np

from feat_ros.graph.arguments import resolve
from feat_ros.graph.deployment import Deployment
from feat_ros.runtime.control import Control, Noise
from feat_ros.runtime.frames import to_readings
from feat_ros.runtime.readings import Sample
from feat_ros.runtime.stamps import SECOND
from feat_ros.safety.clocks import Clock
from feat_ros.safety.deadman import BEAT_SECONDS, Deadman
from feat_ros.safety.gate import Mode
from feat_ros.safety.monitored_run import MonitoredRun
from feat_ros.sim.physics import Physics
from feat_ros.sim.scene import scene_of
from feat_ros.task.falls import FallDetector

TICK = 0.01
EPOCH = 1_800_000_000  # seconds on the ROS clock at the start
# Given a topic ("joints", "imu" or "odom"), a stamp and the true values, it gives what is sent, or None.
type Lie = Callable[[str, int, np.ndarray], tuple[int, np.ndarray] | None]


class Loop:
    """`faults[i]` may be "controller", "sensors", "frozen", "monitor", "deadman" or "drive", for what has failed.

    `stuck` maps columns of the state to the values that the sensors give for them, and `lies[i]` changes a
    robot's messages at will. `noisy_brake` gives the brake noisy input too.
    """

    def __init__(
        self, count: int, seed: int, sensor_every: int = 1, noisy_brake: bool = False, **arguments: object
    ) -> None:
        deployment, rng = Deployment(resolve({"sigma": 0.1, **arguments})), np.random.default_rng(seed)
        self.mdp, self.sensor_every, self.noisy_brake, self.ticks = deployment.mdp, sensor_every, noisy_brake, 0
        scene, actuation = scene_of(deployment.policy), self.mdp.actuation
        substeps = max(1, round(TICK / scene.model.opt.timestep))
        self.physics = Physics(scene, deployment.settings, count, rng, threads=1, substeps=substeps)
        self.physics.reset(np.arange(count))
        self.output = np.tile(deployment.handling(None).limp(actuation.standing), (count, 1))
        self.asked: np.ndarray | None = None  # each robot's velocity command, from an operator
        if not deployment.settings.simulated:
            for _ in range(200):  # a real robot stands or lies still before it is armed
                self._step()
        self.stuck: dict[int, float] = {}
        self.lies: list[Lie | None] = [None] * count
        self.faults, self.fell = [""] * count, np.zeros(count, bool)
        self.refusals: list[str | None] = [None] * count
        self.arms = True  # each robot is armed as soon as it can be
        self.robots = [_Robot(self, index, deployment, int(rng.integers(2**31))) for index in range(count)]
        self.monitors = [robot.run.monitor for robot in self.robots]
        self._falls = FallDetector(self.mdp, (count,))
        self._per_period = round(deployment.period / self.physics.seconds)

    @property
    def now(self) -> float:
        return self.ticks * self.physics.seconds

    def run(self, seconds: float) -> None:
        for _ in range(round(seconds / self.physics.seconds)):
            state = self._step()
            self.ticks += 1
            if self.ticks % self._per_period == 0:
                self.fell |= self._falls.update(self.mdp.signals.complete(state))
            for robot in self.robots:
                robot.tick()

    def _step(self) -> np.ndarray:
        return self.physics.drive(*np.hsplit(self.output, self.output.shape[1] // len(self.mdp.robot.joints)))


class _Robot:
    """One robot's nodes. It is its monitor's `Surroundings`."""

    def __init__(self, loop: Loop, index: int, deployment: Deployment, seed: int) -> None:
        self.loop, self.index, self.steady = loop, index, 0.0
        clock = Clock() if deployment.settings.simulated else deployment.clock()  # this physics waits for nobody
        self.run = MonitoredRun(deployment.monitor(), self, clock, lambda: self.steady)
        self.control, self.noise = Control(deployment.policy), Noise(deployment.mdp, deployment.settings, seed)
        self.deadman, self.beat = None if deployment.settings.simulated else Deadman(), -BEAT_SECONDS
        self.read = loop.physics.state[index].copy()

    @property
    def fault(self) -> str:
        return self.loop.faults[self.index]

    def send(self, output: np.ndarray) -> None:
        if self.fault != "drive":
            self.loop.output[self.index] = output

    def ros_time(self) -> float:
        return EPOCH + self.steady

    def graph_problem(self, automatic: bool) -> None:
        pass

    def tick(self) -> None:
        loop = self.loop
        self.steady = loop.now
        if self.fault not in ("sensors", "monitor") and loop.ticks % loop.sensor_every == 0:
            self._sense()
        self.steady += loop.physics.seconds / 2
        if self.fault != "monitor":
            self.run.tick()
        if self.deadman:
            self._watch_over()

    def _watch_over(self) -> None:
        if self.fault != "monitor" and self.steady - self.beat >= BEAT_SECONDS - 1e-9:
            self.beat = self.steady
            self.deadman.hear(self.run.heartbeat("", ["torques"]), self.steady)
            if self.fault != "deadman":
                self.run.on_deadman(self.deadman.duty)
        if (output := self.deadman.command(self.steady, self.steady)) is not None:
            self.send(output)

    def _sense(self) -> None:
        loop, robot, assembler = self.loop, self.loop.mdp.robot, self.run.monitor.assembler
        if self.fault != "frozen":
            self.read = loop.physics.state[self.index].copy()
        self.read[list(loop.stuck)] = list(loop.stuck.values())
        imu, odom = to_readings(self.read, robot)
        joints = self.read[robot.positions.start : robot.velocities.stop]
        stamp, lie = EPOCH * SECOND + round(loop.now * SECOND), loop.lies[self.index]
        for topic, values in (("imu", imu), ("odom", odom), ("joints", joints)):
            if topic == "odom" and not assembler.has_odometry:
                continue
            if not (sent := lie(topic, stamp, np.array(values)) if lie else (stamp, np.array(values))):
                continue
            if topic == "joints":
                sample = assembler.joints(sent[0], "", robot.joints, *sent[1].reshape(2, -1).tolist())
            else:
                sample = getattr(assembler, topic)(sent[0], tuple(sent[1].tolist()))
            if sample:
                self._answer(sample)

    def _answer(self, sample: Sample) -> None:
        loop, run = self.loop, self.run
        driving = run.gate.mode in (Mode.DISARMED, Mode.ARMED)
        if loop.asked is not None:
            run.monitor.steering.take(tuple(loop.asked[self.index]), self.steady)
        run.on_sample(self.noise.apply(sample) if loop.noisy_brake and not driving else sample)
        if not run.gate.policy_drives and not run.monitor.simulated:
            self.control.forget()
        if not driving or self.fault == "controller":
            return
        asked = run.monitor.steering.command(sample.stamp, self.steady)
        if decision := self.control.answer(self.noise.apply(sample), asked):
            run.on_command(sample.stamp, decision.command)
            if loop.arms and run.gate.mode is Mode.DISARMED:
                loop.refusals[self.index] = run.arm()
