"""The time by which timeouts and stops run: steady time on a real robot, and the robot's own in a simulator."""

import math

LOCKSTEP_PATIENCE = 5.0  # seconds without a step, after which time runs on by itself
REAL_TIME_PATIENCE = 0.4  # the same in real time, where a busy computer holds our simulator up
OFF_CLOCK = 1.0  # seconds between a stamp and /clock, past which the sensors are not on that clock


class Clock:
    """Steady time. `steady` is always `time.monotonic()`, or what a test puts in its place."""

    patience = 0.0

    def now(self, steady: float) -> float:
        return steady

    def hear_stamp(self, seconds: float, steady: float) -> None:
        """A sensor's stamp."""

    def hear_clock(self, seconds: float, steady: float) -> None:
        """The node's ROS time."""

    def keep_waiting(self, steady: float) -> None:
        """The robot's time stands still on purpose."""


class FollowingClock(Clock):
    """Follows the stamps, and waits with them for up to `patience` seconds. It never runs backwards."""

    def __init__(self, patience: float) -> None:
        self.patience = patience
        self._now = 0.0
        self._followed: float | None = None  # the robot's time; None while there is none to follow
        self._moved = self._asked = math.inf  # in steady time

    def now(self, steady: float) -> float:
        waits_until = -math.inf if self._followed is None else self._moved + self.patience
        self._now += max(0.0, steady - max(self._asked, waits_until))
        self._asked = steady
        return self._now

    def hear_stamp(self, seconds: float, steady: float) -> None:
        self.now(steady)
        if self._followed is None or seconds < self._followed - OFF_CLOCK:  # a simulator may be reset
            self._followed, self._moved = seconds, steady
        elif seconds > self._followed:
            self._now += seconds - self._followed
            self._followed, self._moved = seconds, steady

    def keep_waiting(self, steady: float) -> None:
        self.now(steady)
        self._moved = steady


class SimulatorClock(FollowingClock):
    """Follows /clock through any pause, but only while the stamps show that the sensors are on it.

    Otherwise it runs on steady time, or a real robot under use_sim_time would never time out.
    """

    def __init__(self) -> None:
        super().__init__(math.inf)
        self._clock = 0.0

    def hear_clock(self, seconds: float, steady: float) -> None:
        if seconds != self._clock and self._followed is not None:
            super().hear_stamp(seconds, steady)
        self._clock = seconds

    def hear_stamp(self, seconds: float, steady: float) -> None:
        if self._clock and abs(seconds - self._clock) < OFF_CLOCK:
            super().hear_stamp(seconds, steady)
        else:
            self.now(steady)
            self._followed = None
