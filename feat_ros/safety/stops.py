"""The two ways to bring a robot to rest: with its sensors, and without."""

from typing import NamedTuple

import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.runtime.policy import Policy
from feat_ros.runtime.readings import Sample
from feat_ros.runtime.stamps import PeriodClock
from feat_ros.safety.schedule import Schedule
from feat_ros.safety.thresholds import Safety
from feat_ros.task.mdp import Mdp
from feat_ros.task.robot import VX, VZ

REST_SECONDS = 0.25  # still for this long is at rest
SLOW, SLOW_SECONDS = 4, 0.1  # under this multiple of the speeds of rest for this long, damping finishes the stop
RELEASE_SECONDS = 0.4  # over which the brake then lets go, since the joints' springs would snap back
WAKING = 10  # over this multiple, the brake takes over again
BRAKE_SECONDS = 4.0  # then damping takes over, at rest or not
FADE_SECONDS = 1.0  # of the last torque, with neither sensors nor a brake policy


class Stops(NamedTuple):
    """What a robot's stops are made of."""

    mdp: Mdp
    safety: Safety
    brake: Policy | None

    def at_rest(self, state: Array, leeway: float = 1.0) -> bool:
        base, joints = np.abs(state[VX : VZ + 1]).max(), np.abs(state[self.mdp.robot.velocities]).max()
        return bool(base <= leeway * self.safety.rest_speed and joints <= leeway * self.safety.rest_joint_speed)

    def damping(self, state: Array) -> Array:
        robot = self.mdp.robot
        return -np.array(robot.damping) * state[robot.velocities].clip(-1e6, 1e6)

    def blind(self, torque: Array) -> Schedule:
        """The stop without sensors, from a moment at which `torque` is applied."""
        if self.brake and (plan := self.brake.manifest.blind_stop):
            return Schedule(np.array(plan.times), np.array(plan.actions) * self.mdp.robot.gears)
        return Schedule(np.array((0, FADE_SECONDS)), np.stack((torque, np.zeros_like(torque))))


class SightedStop:
    """The brake policy drives until the robot is slow, then fades out, and damping finishes."""

    def __init__(self, stops: Stops, limits: Array, now: float) -> None:
        self.done = False
        self._stops, self._limits = stops, limits
        self._began = self._last_moving = self._last_fast = now
        self._clock = PeriodClock(stops.mdp.task.control_period)
        self._memory = stops.brake.blank_memory() if stops.brake else np.zeros(0)
        self._brake_torque = np.zeros(len(limits))

    def torque(self, sample: Sample, now: float) -> Array | None:
        """None keeps the last one."""
        stops, state = self._stops, sample.state
        self._note_speed(state, now)
        released = (now - self._last_fast - SLOW_SECONDS) / RELEASE_SECONDS if stops.brake else 1.0
        resting = released >= 1 and now - self._last_moving >= REST_SECONDS
        self.done = resting or now - self._began >= BRAKE_SECONDS or bool(stops.mdp.upright.broken(state))
        if self.done or stops.brake is None:
            return stops.damping(state)
        if released >= 0:
            return stops.damping(state) + max(0.0, 1 - released) * self._brake_torque
        if not self._clock.begins_period(sample.stamp):
            return None
        action, self._memory = stops.brake.act(stops.mdp.observe(state)[None], self._memory)
        self._brake_torque = (action[0] * stops.mdp.robot.gears).clip(-self._limits, self._limits)
        return self._brake_torque

    def _note_speed(self, state: Array, now: float) -> None:
        stops = self._stops
        if not stops.at_rest(state):
            self._last_moving = now
        releasing = now - self._last_fast >= SLOW_SECONDS
        is_slow = stops.at_rest(state, WAKING if releasing else SLOW)
        if not is_slow or stops.mdp.costs(state).any():  # such as on its nose
            self._last_fast = now
