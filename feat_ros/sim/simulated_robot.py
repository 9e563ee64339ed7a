"""One simulated robot that behaves as a real drive does: it holds its last command until that times out."""

import math

import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.runtime.readings import Sample
from feat_ros.runtime.stamps import SECOND
from feat_ros.sim.physics import Physics
from feat_ros.sim.scene import Scene
from feat_ros.task.disturbance import Disturbance
from feat_ros.task.robot import YAW

SENSOR_SECONDS = 0.01  # in real time, as nearly as the model's timestep allows
PUSH_SPEED = 1.0  # m/s
TIMEOUT_PERIODS, LEAST_TIMEOUT = 4, 0.2


class SimulatedRobot:
    """Each `advance` gives one sensor sample: a control period in lockstep, a part of one in real time."""

    def __init__(self, scene: Scene, disturbance: Disturbance, seed: int, lockstep: bool, stamp: int) -> None:
        self.scene, task = scene, scene.task
        divisors = [n for n in range(1, scene.substeps + 1) if scene.substeps % n == 0]
        substeps = min(divisors, key=lambda n: abs(n * scene.model.opt.timestep - SENSOR_SECONDS))
        self.physics = Physics(scene, disturbance, 1, np.random.default_rng(seed), 1, None if lockstep else substeps)
        self.seconds = self.physics.seconds
        self.stamp, self.episode, self.timed_out = stamp, 0, False
        self._per_period = scene.substeps // self.physics.substeps
        self._patience = max(TIMEOUT_PERIODS * task.control_period, LEAST_TIMEOUT) / self.seconds
        self._actuation = scene.mdp.actuation
        self._steps = math.inf if task.commands.any else task.episode_steps  # nobody wants a steered robot taken away
        self._damping = np.array(scene.robot.damping) * self._per_period
        self.reset()

    def reset(self) -> None:
        self.physics.reset(np.arange(1))
        self.output = np.zeros(len(self._damping) * (3 if self._actuation.is_position else 1))
        self.stamp += round(self.seconds * SECOND)
        self.episode += 1
        self._ticks = self._silence = 0
        self._over = False

    @property
    def torque(self) -> Array:
        actuation = self._actuation
        command, *gains = self.output.reshape(-1, len(self._damping))
        return np.asarray(
            actuation.torque(command, self.physics.state[0], *gains).clip(-actuation.limits, actuation.limits)
        )

    def command(self, output: Array) -> bool:
        """Take the torques, or the targets, kp and kd, unless they are malformed."""
        usable = output.shape == self.output.shape and bool(np.isfinite(output).all())
        if usable:
            self.output, self._silence = output, 0
        return usable

    def push(self) -> None:
        """A shove from the side, or from behind if the robot is planar."""
        yaw = self.physics.state[0, YAW] + (math.pi / 2 if self.scene.free else 0.0)
        self.physics.push(np.arange(1), PUSH_SPEED * np.array([[math.cos(yaw), math.sin(yaw), 0.0]]))

    def advance(self) -> None:
        """Step, or begin a new episode once the last state of the old one has been reported."""
        if self._over:
            self.reset()
            return
        self._silence += 1
        self.timed_out = self._silence > self._patience
        if self.timed_out:
            self.output = self._damped()
        whole = self.scene.mdp.signals.complete(self._step())
        self.stamp += round(self.seconds * SECOND)
        self._ticks += 1
        periods, rest = divmod(self._ticks, self._per_period)
        self._over = not rest and (periods >= self._steps or bool(self.scene.mdp.upright.broken(whole)))

    def _step(self) -> Array:
        if self._actuation.is_position:
            targets, kp, kd = self.output.reshape(3, -1)
            return np.asarray(self.physics.drive(targets[None], kp, kd)[0])
        action = self._actuation.action(self.torque).astype(np.float32)  # as exact as the policy's own output
        return np.asarray(self.physics.step(action[None])[0])

    def _damped(self) -> Array:
        if self._actuation.is_position:
            return np.concatenate((self._actuation.standing, 0 * self._actuation.kp, self._actuation.kd))
        return np.asarray(-self._damping * self.physics.state[0, self.scene.robot.velocities])

    def sample(self) -> Sample:
        return Sample(self.stamp, f"episode_{self.episode}", self.physics.state[0])
