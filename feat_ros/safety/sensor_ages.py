"""How old each topic's readings are when they arrive, on a robot whose clock need not agree with ours."""

import math
from collections import deque

from feat_ros.runtime.frames import Values
from feat_ros.runtime.readings import Feed
from feat_ros.runtime.stamps import SECOND

DRIFT = 5e-4  # seconds a second by which two clocks may part: the fastest that ntpd slews
HISTORY = 2000  # readings, in which a replay is looked for
AMBIGUOUS_SECONDS = 2.0  # stamps further behind our clock than this come from a clock that is set otherwise
MOVED = 0.1  # the least change of a reading that is more than noise


class _Lag:
    """Arrival time less stamp, for one topic: its latency plus the unknown offset between the clocks."""

    def __init__(self) -> None:
        self.latest = self.least = math.inf
        self.stepped = False
        self._arrived = 0.0
        self._history: deque[tuple[int, Values]] = deque(maxlen=HISTORY)

    def take(self, stamp: int, values: Values, now: float) -> None:
        lag = now - stamp / SECOND
        if self._history and stamp < self._history[-1][0] and not self._is_replay(stamp, values):
            self.least += lag - self.latest  # the robot's clock was set back
            self.stepped |= lag - self.latest > 0.1
        self.least = min(lag, self.least + DRIFT * max(0.0, now - self._arrived))
        self.latest, self._arrived = lag, now
        self._history.append((stamp, values))

    def _is_replay(self, stamp: int, values: Values) -> bool:
        """Whether the values went back with the stamp. When only a clock steps, the motion goes on unbroken."""
        _, then = min(self._history, key=lambda reading: abs(reading[0] - stamp))
        jump = math.dist(values, self._history[-1][1])
        return jump > MOVED and math.dist(values, then) < jump / 20


class SensorAges:
    """A reading's age is its lag, less the least lag that any topic on the same clock has shown.

    `clocks` names the clock of each topic that has been declared to have its own.
    """

    def __init__(self, feeds: list[Feed], clocks: dict[str, str], limit: float) -> None:
        self._limit, self._clocks = limit, clocks
        self._lags = {feed: _Lag() for feed in feeds}
        self._peers = {
            feed: [self._lags[other] for other in feeds if clocks.get(other.key) == clocks.get(feed.key)]
            for feed in feeds
        }
        self._ages = dict.fromkeys(feeds, 0.0)
        self._fresh = dict.fromkeys(feeds, -math.inf)  # when a reading last came in time

    def take(self, feed: Feed, now: float) -> None:
        lag = self._lags[feed]
        lag.take(feed.stamp, feed.values, now)
        self._ages[feed] = lag.latest - min(peer.least for peer in self._peers[feed])
        if self._ages[feed] <= self._limit:
            self._fresh[feed] = now

    def fault(self, feed: Feed, now: float, patience: float) -> str | None:
        """A backlog after a stall, or a step of the clock, looks late too, but for less than `patience`."""
        if self._ages[feed] <= self._limit or now - self._fresh[feed] <= patience:
            return None
        if all(age > self._limit / 2 for age in self._ages.values()):
            advice = "so are the others; a simulator on /clock needs use_sim_time:=true"
        else:
            advice = f"if it has a clock of its own, declare hardware.clocks.{feed.key}"
        return f"late by {self._ages[feed]:.2f} s, over safety.max_age; {advice}"

    def doubt(self, feed: Feed, our_time: float) -> str | None:
        """Topics that have all been late from the start look like a clock that is a little behind ours."""
        behind = our_time - feed.stamp / SECOND - min(feed.interval, self._limit)
        if feed.key in self._clocks or self._lags[feed].stepped or not self._limit < behind < AMBIGUOUS_SECONDS:
            return None
        return (
            f"late by {behind:.2f} s on this computer's clock; "
            "if only the clocks differ, synchronise them, or declare the robot's under hardware.clocks"
        )
