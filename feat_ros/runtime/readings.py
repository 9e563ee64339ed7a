"""Joining a robot's sensor topics (joints, IMU, odometry) into samples of its state."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.runtime.frames import BaseFrame, Values
from feat_ros.runtime.hardware import Wiring
from feat_ros.runtime.joint_messages import JointCollector
from feat_ros.runtime.stamps import StampClock
from feat_ros.task.robot import Robot
from feat_ros.task.signals import ODOMETRY

RECENT = 16
IN_STEP = 3  # joint samples in a row whose stamp a topic shared


class Sample(NamedTuple):
    stamp: int  # nanoseconds
    episode: str  # the joint message's frame_id: a simulator changes it when it resets
    state: Array


class Feed:
    """One topic's latest reading. `key` is its name under `hardware.topics`."""

    def __init__(self, name: str, key: str) -> None:
        self.name, self.key = name, key
        self.stamp = -1
        self.values: Values = ()
        self.problem: str | None = "nothing has arrived"
        self.clock = StampClock()
        self.recent: dict[int, Values] = {}  # the last few sound readings, by stamp
        self.streak = IN_STEP

    @property
    def interval(self) -> float:
        """The usual seconds between its stamps."""
        return self.clock.interval

    def take(self, stamp: int, values: Values, problem: str | None) -> None:
        self.stamp, self.values, self.problem = stamp, values, problem
        self.clock.advance(stamp)
        if not problem:
            self.recent[stamp] = values
            if len(self.recent) > RECENT:
                del self.recent[next(iter(self.recent))]


class Assembler:
    """Joins the topics, each at its own rate, into samples: one for each whole set of joints.

    A topic that shares the joints' stamps is waited for. Any other gives its latest reading.
    `aligned` is `BaseFrame`'s. `on_reading` hears of each reading before its sample is made.
    """

    def __init__(self, robot: Robot, wiring: Wiring, aligned: bool = False, lockstep: bool = False) -> None:
        self.robot, self.wiring, self.lockstep = robot, wiring, lockstep
        self.on_reading: Callable[[Feed], None] = lambda feed: None
        self.frame = BaseFrame(robot, wiring.hardware, aligned)
        self.collector = JointCollector(wiring.names)
        self._joints, self._imu, self._odom = (
            Feed("joints", "joint_states"),
            Feed("imu", "imu"),
            Feed("odometry", "odom"),
        )
        self.has_odometry = ODOMETRY in wiring.sensors
        self.feeds = [self._joints, self._imu, *[self._odom] * self.has_odometry]
        self._episode = ""
        self._waiting = False
        self._previous = -1  # the stamp of the joints before the latest

    def joints(
        self, stamp: int, episode: str, names: Sequence[str], position: Sequence[float], velocity: Sequence[float]
    ) -> Sample | None:
        oldest = self.collector.take(stamp, names, position, velocity)
        if oldest is None:
            return None
        if oldest != self._joints.stamp and self._joints.values:
            self._previous = self._joints.stamp
            for feed in self.feeds[1:]:
                feed.streak = feed.streak + 1 if self._previous in feed.recent else 0
        self._episode, self._waiting = episode, True
        return self._take(self._joints, oldest, tuple(self.collector.values), self.collector.problem())

    def imu(self, stamp: int, values: Values, lacking: str | None = None) -> Sample | None:
        """`lacking` names a field that the message marks as not measured."""
        problem = None
        if lacking:
            problem = f"it does not measure {lacking} ({lacking}_covariance[0] is -1); add a filter that gives it"
        elif not math.isfinite(sum(values)):
            problem = "orientation or angular_velocity is not finite"
        elif not _is_unit(values[:4]):
            problem = "orientation is not a unit quaternion"
        return self._take(self._imu, stamp, values, problem)

    def odom(self, stamp: int, values: Values) -> Sample | None:
        problem = None
        if not math.isfinite(sum(values)):
            problem = "pose or twist is not finite"
        elif self.wiring.hardware.odom_velocity_frame == "world" and not _is_unit(values[3:7]):
            problem = "orientation is not a unit quaternion, and a velocity in the world frame needs it"
        return self._take(self._odom, stamp, values, problem)

    def _take(self, feed: Feed, stamp: int, values: Values, problem: str | None) -> Sample | None:
        feed.take(stamp, values, problem)
        self.on_reading(feed)
        if not self._waiting or any(feed.problem or self._is_awaited(feed) for feed in self.feeds):
            return None
        self._waiting = False
        return Sample(self._joints.stamp, self._episode, self._state(self._joints.stamp))

    def _is_awaited(self, feed: Feed) -> bool:
        in_step = self.lockstep or (feed.streak >= IN_STEP and self._previous in feed.recent)
        return in_step and feed.stamp < self._joints.stamp

    def _state(self, stamp: int) -> Array:
        robot, wiring = self.robot, self.wiring
        imu, odom = (feed.recent.get(stamp, feed.values) for feed in (self._imu, self._odom))
        state = np.array((*self.frame.signals(stamp, imu, odom), 0.0, *self._joints.values))
        state[robot.positions] = wiring.signs * (state[robot.positions] - wiring.offsets)
        state[robot.velocities] *= wiring.signs
        return state


def _is_unit(quaternion: Values) -> bool:
    return abs(math.hypot(*quaternion) - 1) <= 0.1
