"""Time as a robot's stamps tell it, whatever steps its clock takes."""

import math

SECOND = 1_000_000_000
LONGEST_GAP = 0.25  # seconds; a longer one, like a negative one, is taken for a step of the clock


class StampClock:
    """Adds up the gaps between stamps. A step of the robot's clock counts as one usual gap."""

    def __init__(self) -> None:
        self.interval = math.inf  # the usual seconds between stamps
        self.nanoseconds = 0
        self._last: int | None = None

    def advance(self, stamp: int) -> float:
        """The seconds that have passed since the last stamp."""
        gap = 0 if self._last is None else stamp - self._last
        self._last = stamp
        if gap < 0 or gap > SECOND * max(LONGEST_GAP, 3 * self.interval):
            gap = round(self.interval * SECOND) if math.isfinite(self.interval) else 0
        elif gap:
            self._learn(gap / SECOND)
        self.nanoseconds += gap
        return gap / SECOND

    def _learn(self, gap: float) -> None:
        if gap < self.interval / 2:
            self.interval = gap
        else:
            self.interval = 0.9 * self.interval + 0.1 * min(gap, 2 * self.interval)


class PeriodClock:
    """Picks one sample for each control period, by its stamp, without drifting."""

    def __init__(self, period: float) -> None:
        self.length = period  # seconds of the period that ended last
        self._period = round(period * SECOND)
        self._stamps = StampClock()
        self._began = 0
        self._due: int | None = None

    def restart(self) -> None:
        """The next sample begins a period."""
        self._due = None

    def begins_period(self, stamp: int) -> bool:
        gap, time = self._stamps.advance(stamp), self._stamps.nanoseconds
        if self._due is None:
            self._began, self._due = time, time + self._period
            return True
        next_gap = min(SECOND * min(gap, self._stamps.interval), self._period)
        if not gap or time < self._due - next_gap / 2:  # the next sample will be nearer
            return False
        on_time = time - self._due < self._period // 2
        self._due = (self._due if on_time else time) + self._period
        self.length, self._began = (time - self._began) / SECOND, time
        return True
