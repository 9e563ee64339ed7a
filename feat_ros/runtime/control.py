"""The controller and the noise injector, without ROS."""

from typing import NamedTuple

import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.core.errors import InputError
from feat_ros.runtime.policy import Policy
from feat_ros.runtime.readings import Sample
from feat_ros.runtime.stamps import PeriodClock
from feat_ros.task.disturbance import Disturbance, Sensors
from feat_ros.task.mdp import Mdp


class Decision(NamedTuple):
    stamp: int
    command: Array  # torques or targets


class Control:
    """Answers one sample in each control period. `upcoming` is the policy for the next."""

    def __init__(self, policy: Policy) -> None:
        self.policy = self.upcoming = policy
        self.mdp = policy.mdp
        self.last: Decision | None = None
        self._clock = PeriodClock(self.mdp.task.control_period)
        self._memory, self._episode = policy.blank_memory(), ""

    def require_fit(self, policy: Policy) -> None:
        if difference := policy.manifest.mismatch(self.mdp, but_for=["drive.scale"]):
            raise InputError(f"{policy.origin} does not fit the running robot, where {difference}")

    def forget(self) -> None:
        self._memory = self.policy.blank_memory()

    def answer(self, sample: Sample, asked: Array | float = 0.0) -> Decision | None:
        """The decision for a sample that begins a period. The same sample again gets the same answer.

        `asked` is the velocity command.
        """
        if self.last and sample.stamp == self.last.stamp:
            return self.last
        if sample.episode != self._episode:
            self._episode = sample.episode
            self._clock.restart()
            self.forget()
        if not self._clock.begins_period(sample.stamp):
            return None
        policy, previous = self.upcoming, self.policy
        self.policy = policy
        if _memory_layout(policy) != _memory_layout(previous):
            self.forget()
        seen = self.mdp.observe(self.mdp.signals.complete(sample.state, asked))
        actions, self._memory = policy.act(seen[None], self._memory)
        self.last = Decision(sample.stamp, policy.mdp.actuation.command(actions[0].clip(-1, 1)))
        return self.last


def _memory_layout(policy: Policy) -> tuple[object, ...]:
    """Policies that agree in this, as one does with its transfers, can go on from each other's memory."""
    return policy.manifest.memory_size, policy.manifest.observation_spread


class Noise:
    """Passes every sample through training's sensor model. The same sample again gets the same noise."""

    def __init__(self, mdp: Mdp, disturbance: Disturbance, seed: int) -> None:
        self._mdp, self._seed, self._episodes = mdp, seed, 0
        self._sensors = Sensors(disturbance, 1, mdp.channels, np.random.default_rng(seed))
        self._clock = PeriodClock(mdp.task.control_period)
        self._last: Sample | None = None

    def change(self, disturbance: Disturbance) -> None:
        self._sensors.disturbance = disturbance
        self._sensors.reset(np.arange(1))

    def apply(self, sample: Sample) -> Sample:
        if self._last and sample.stamp == self._last.stamp:
            return self._last
        if not self._last or sample.episode != self._last.episode:
            self._episodes += 1  # an episode's noise does not depend on how the one before it ended
            self._sensors.rng = np.random.default_rng([self._seed, 5, self._episodes])
            self._sensors.reset(np.arange(1))
            self._clock.restart()
        mdp, new_period = self._mdp, self._clock.begins_period(sample.stamp)
        state = mdp.signals.complete(sample.state)
        readings = self._sensors.read(mdp.observe(state)[None], new_period=new_period)[0]
        self._last = sample._replace(state=mdp.signals.with_readings(state, mdp.observed, readings)[: mdp.robot.size])
        return self._last
