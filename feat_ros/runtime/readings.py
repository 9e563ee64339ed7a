"""Between sensor readings (joints, IMU, odometry) and the state vector, in both directions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from feat_ros.core import rotation
from feat_ros.core.arrays import Array
from feat_ros.runtime.hardware import Wiring
from feat_ros.task.robot import BASE, Robot

Values = tuple[float, ...]
SECOND = 1_000_000_000
RECENT = 16
IN_STEP = 3  # joint samples in a row whose stamp a topic shared


class Sample(NamedTuple):
    stamp: int  # nanoseconds
    episode: str  # the joint message's frame_id: a simulator changes it when it resets
    state: Array


def to_readings(state: Array, robot: Robot) -> tuple[Values, Values]:
    """The IMU's quaternion and turn rates, and odometry's position and body-frame velocity."""
    x, y, height, roll, pitch, yaw, vx, vy, vz, *rates = state[: len(BASE) - 1].tolist()
    orientation = tuple(map(float, rotation.quaternion(roll, pitch, yaw)))
    travel = tuple(map(float, rotation.quaternion(roll, pitch, 0.0))) if robot.base == "planar" and yaw else orientation
    velocity = rotation.rotate(rotation.inverse(travel), (vx, vy, vz))
    return (*orientation, *rates), (x, y, height + robot.height_zero, *velocity)


@dataclass
class Feed:
    """One topic's latest reading, and its health."""

    name: str
    may_repeat: bool  # a simulator that waits for a command sends the same sample again
    values: Values = ()
    problem: str | None = "nothing has arrived"
    stamp: int = -1
    recent: dict[int, Values] = field(default_factory=dict)  # the last few sound readings, by stamp
    heard: float = -math.inf  # when the stamp last moved
    changes: list[float] = field(default_factory=list)  # when each value last did
    interval: float = math.inf  # typical seconds between stamps
    streak: int = IN_STEP
    count: int = 0

    def take(self, stamp: int, values: Values, problem: str | None, now: float) -> None:
        if stamp != self.stamp:
            if self.count and (gap := (stamp - self.stamp) / SECOND) > 0:
                self.interval = (
                    gap if gap < self.interval / 2 else 0.9 * self.interval + 0.1 * min(gap, 2 * self.interval)
                )
            self.stamp = stamp
            self.heard, self.count = now, self.count + 1
        elif self.may_repeat:
            self.heard, self.changes = now, []
        pairs = zip(values, self.values, self.changes, strict=False)
        self.changes = [then if new == old else now for new, old, then in pairs] or [now] * len(values)
        self.values, self.problem = values, problem
        if not problem:
            self.recent[stamp] = values
            if len(self.recent) > RECENT:
                del self.recent[next(iter(self.recent))]


class Assembler:
    """Joins three topics, each at its own rate, into samples: one for each joint message.

    A topic that shares the joints' stamps is waited for. Any other gives its latest reading.
    """

    def __init__(self, robot: Robot, wiring: Wiring, simulated: bool = False, lockstep: bool = False) -> None:
        self.robot, self.wiring, self.lockstep = robot, wiring, lockstep
        self.feeds = self._joints, self._imu, self._odom = [
            Feed(name, simulated) for name in ("joints", "imu", "odometry")
        ]
        mounting = wiring.hardware.imu_mounting
        self._mounting = tuple(map(float, rotation.quaternion(*mounting))) if any(mounting) else None
        self._names: Sequence[str] = ()
        self._places: list[int] = []
        self._episode = ""
        self._waiting = False
        self._previous = -1  # the stamp of the joint message before the latest

    def joints(
        self,
        stamp: int,
        episode: str,
        names: Sequence[str],
        position: Sequence[float],
        velocity: Sequence[float],
        now: float,
    ) -> Sample | None:
        if names != self._names:
            self._names, self._places = (
                names,
                [names.index(name) if name in names else -1 for name in self.wiring.names],
            )
        if max(self._places, default=-1) < 0 and self._joints.count and not self._joints.problem:
            return None  # another publisher's joints, on the shared topic
        if stamp != self._joints.stamp and self._joints.count:
            self._previous = self._joints.stamp
            for feed in self.feeds[1:]:
                feed.streak = feed.streak + 1 if self._previous in feed.recent else 0
        places = self._places or [-1] * len(self.wiring.names)
        values = tuple(part[i] if 0 <= i < len(part) else math.nan for part in (position, velocity) for i in places)
        problem = None
        if not math.isfinite(sum(values)):
            part, joint = divmod(int(np.isfinite(values).argmin()), len(places))
            fault = "is missing" if places[joint] < 0 else f"has no finite {('position', 'velocity')[part]}"
            problem = f"joint '{self.wiring.names[joint]}' {fault}"
        self._joints.take(stamp, values, problem, now)
        self._episode, self._waiting = episode, True
        return self._sample()

    def imu(self, stamp: int, values: Values, now: float) -> Sample | None:
        """`values` are the quaternion x, y, z, w and the turn rates."""
        problem = None
        if not math.isfinite(sum(values)):
            problem = "orientation or angular_velocity is not finite"
        elif abs(math.hypot(*values[:4]) - 1) > 0.1:
            problem = "orientation is not a unit quaternion"
        self._imu.take(stamp, values, problem, now)
        return self._sample()

    def odom(self, stamp: int, values: Values, now: float) -> Sample | None:
        """`values` are the position and the linear velocity."""
        self._odom.take(stamp, values, None if math.isfinite(sum(values)) else "position or twist is not finite", now)
        return self._sample()

    def _sample(self) -> Sample | None:
        joints, imu, odom = self.feeds
        if not self._waiting or joints.problem or imu.problem or odom.problem:
            return None
        stamp = joints.stamp
        for feed in (imu, odom):
            if feed.stamp < stamp and (self.lockstep or (feed.streak >= IN_STEP and self._previous in feed.recent)):
                return None
        self._waiting = False
        readings = imu.recent.get(stamp, imu.values), odom.recent.get(stamp, odom.values)
        return Sample(stamp, self._episode, self._state(*readings))

    def _state(self, imu: Values, odom: Values) -> Array:
        robot, wiring, hardware = self.robot, self.wiring, self.wiring.hardware
        length = math.hypot(*imu[:4])
        orientation, rates = tuple(part / length for part in imu[:4]), imu[4:]
        if self._mounting:
            orientation = rotation.multiply(orientation, rotation.inverse(self._mounting))
            rates = rotation.rotate(self._mounting, rates)
        roll, pitch, yaw = map(float, rotation.angles(orientation, robot.base == "planar"))
        x, y, z, *linear = odom
        velocity = (
            rotation.rotate(orientation, tuple(linear)) if hardware.odom_velocity_frame == "body" else tuple(linear)
        )
        if robot.base == "planar" and yaw:  # its plane is wherever it faces
            velocity = rotation.rotate(rotation.quaternion(0.0, 0.0, -yaw), velocity)
        height = z - hardware.odom_floor - robot.height_zero
        state = np.array((x, y, height, roll, pitch, yaw, *velocity, *rates, 0.0, *self._joints.values))
        state[robot.positions] = wiring.signs * (state[robot.positions] - wiring.offsets)
        state[robot.velocities] *= wiring.signs
        return state


class PeriodClock:
    """Picks one sample for each control period, by its stamp, without drifting."""

    def __init__(self, period: float) -> None:
        self._period = round(period * SECOND)
        self._due = self._last = 0
        self._gap = self._period
        self.restart()

    def restart(self) -> None:
        """The next sample begins a period."""
        self._running = False

    def begins_period(self, stamp: int) -> bool:
        gap, self._last = stamp - self._last, stamp
        if not self._running or gap < -self._period:
            self._running, self._due = True, stamp + self._period
            return True
        if gap > 0:
            self._gap = min((self._gap + gap) // 2, gap, self._period)
        if gap <= 0 or stamp < self._due - self._gap // 2:
            return False
        self._due = (self._due if stamp - self._due < self._period // 2 else stamp) + self._period
        return True
