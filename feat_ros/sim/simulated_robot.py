"""One simulated robot that behaves as a real drive does: it holds its last torque until that times out."""

import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.runtime.readings import Sample
from feat_ros.runtime.stamps import SECOND
from feat_ros.sim.physics import Physics
from feat_ros.sim.scene import Scene
from feat_ros.task.disturbance import Disturbance

SENSOR_SECONDS = 0.01  # in real time, as nearly as the model's timestep allows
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
        self._gears = np.array(scene.robot.gears)
        self._damping = np.array(scene.robot.damping) * self._per_period
        self.reset()

    def reset(self) -> None:
        self.physics.reset(np.arange(1))
        self.torque = np.zeros(len(self._gears))
        self.stamp += round(self.seconds * SECOND)
        self.episode += 1
        self._ticks = self._silence = 0
        self._over = False

    def command(self, torque: Array) -> bool:
        """Take `torque`, unless it is malformed."""
        usable = torque.shape == self._gears.shape and bool(np.isfinite(torque).all())
        if usable:
            self.torque, self._silence = torque.clip(-self._gears, self._gears), 0
        return usable

    def advance(self) -> None:
        """Step, or begin a new episode once the last state of the old one has been reported."""
        if self._over:
            self.reset()
            return
        self._silence += 1
        self.timed_out = self._silence > self._patience
        if self.timed_out:
            self.torque = (-self._damping * self.physics.state[0, self.scene.robot.velocities]).clip(
                -self._gears, self._gears
            )
        state = self.physics.step((self.torque / self._gears).astype(np.float32)[None])[0]
        self.stamp += round(self.seconds * SECOND)
        self._ticks += 1
        periods, rest = divmod(self._ticks, self._per_period)
        self._over = not rest and (
            periods >= self.scene.task.episode_steps or bool(self.scene.mdp.upright.broken(state))
        )

    def sample(self) -> Sample:
        return Sample(self.stamp, f"episode_{self.episode}", self.physics.state[0])
