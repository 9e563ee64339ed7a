"""The real monitor and controller around batched physics, on a simulated clock and without ROS."""

import numpy as np

from feat_ros.graph.arguments import resolve
from feat_ros.graph.deployment import Deployment
from feat_ros.runtime.control import Control, Noise
from feat_ros.runtime.readings import SECOND, to_readings
from feat_ros.safety.gate import Mode
from feat_ros.sim.physics import Physics
from feat_ros.sim.scene import scene_of


class Loop:
    """`faults[i]` may be "controller", "sensors" or "frozen". `noisy_brake` gives the brake noisy input too.

    `stuck` maps columns of the state to the values that the sensors give for them.
    """

    def __init__(
        self, count: int, seed: int, sensor_every: int = 1, noisy_brake: bool = False, **arguments: object
    ) -> None:
        deployment, rng = Deployment(resolve({"sigma": 0.1, **arguments})), np.random.default_rng(seed)
        self.mdp, self.sensor_every, self.ticks = deployment.mdp, sensor_every, 0
        self.physics = Physics(scene_of(deployment.policy), deployment.settings, count, rng, threads=1, substeps=1)
        self.physics.reset(np.arange(count))
        if not deployment.settings.simulated:
            for _ in range(200):  # a real robot stands still before it is armed
                self.physics.step(np.zeros((count, len(deployment.mdp.robot.joints))))
        self.monitors = [deployment.monitor() for _ in range(count)]
        self.controls = [Control(deployment.policy, seed) for _ in range(count)]
        self.noises = [Noise(deployment.mdp, deployment.settings, int(s)) for s in rng.integers(2**31, size=count)]
        self.noisy_brake = noisy_brake
        self.stuck: dict[int, float] = {}
        self.faults, self.fell = [""] * count, np.zeros(count, bool)
        self.torque = np.zeros((count, len(deployment.mdp.robot.joints)))
        self._read = self.physics.state.copy()

    @property
    def now(self) -> float:
        return self.ticks * self.physics.seconds

    def run(self, seconds: float) -> None:
        for _ in range(round(seconds / self.physics.seconds)):
            self.fell |= self.mdp.upright.broken(self.physics.step(self.torque / self.mdp.robot.gears))
            self.ticks += 1
            for index, monitor in enumerate(self.monitors):
                if self.faults[index] != "sensors" and self.ticks % self.sensor_every == 0:
                    self._sense(index)
                self._apply(index, monitor.watch(self.now + 0.005))

    def _sense(self, index: int) -> None:
        monitor, robot, now, stamp = self.monitors[index], self.mdp.robot, self.now, round(self.now * SECOND)
        if self.faults[index] != "frozen":
            self._read[index] = self.physics.state[index]
        state = self._read[index]
        state[list(self.stuck)] = list(self.stuck.values())
        imu, odom = to_readings(state, robot)
        monitor.assembler.imu(stamp, imu, now)
        monitor.assembler.odom(stamp, odom, now)
        sample = monitor.assembler.joints(stamp, "", robot.joints, state[robot.positions], state[robot.velocities], now)
        armed = monitor.gate.mode in (Mode.DISARMED, Mode.ARMED)
        self._apply(
            index,
            monitor.sample(self.noises[index].apply(sample) if self.noisy_brake and not armed else sample, now, now),
        )
        if (
            armed
            and self.faults[index] != "controller"
            and (decision := self.controls[index].answer(self.noises[index].apply(sample)))
        ):
            if monitor.gate.mode is Mode.DISARMED:
                monitor.arm(now, answering=True)
            self._apply(index, monitor.command(stamp, decision.torque, now, now))

    def _apply(self, index: int, torque: np.ndarray | None) -> None:
        if torque is not None:
            self.torque[index] = torque
