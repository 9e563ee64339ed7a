"""The velocity command that a policy follows: an operator's, or in simulation a tour until one speaks."""

import math

import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.runtime.stamps import SECOND, StampClock

TIMEOUT_SECONDS = 0.5
# Seconds, then vx, vy and yaw rate, each as a share of the trained range on that side of zero.
TOUR = ((1, 0, 0, 0), (4, 0.7, 0, 0), (4, 0.5, 0, 0.7), (3, 0, 0.8, 0), (3, -0.5, 0, 0), (3, 0, 0, -0.8), (2, 0, 0, 0))


def widened_to_zero(ranges: Array) -> tuple[Array, Array]:
    """The lowest and the highest commands that a policy is given. It can always be told to stand."""
    return np.minimum(ranges[:, 0], 0), np.maximum(ranges[:, 1], 0)


class Steering:
    """`ranges` is `[vx vy yaw_rate, low high]`. An operator's time is steady time; the tour's is the robot's."""

    def __init__(self, ranges: Array, tour: bool) -> None:
        self._low, self._high = widened_to_zero(ranges)
        self._touring = tour
        self._asked, self._asked_at = np.zeros(3), -math.inf
        self._stamps = StampClock()
        seconds, shares = np.hsplit(np.array(TOUR), [1])
        self._leg_ends = np.cumsum(seconds)
        self._legs = np.abs(shares) * np.where(shares > 0, self._high, self._low)

    def take(self, asked: tuple[float, float, float], steady: float) -> None:
        sound = all(map(math.isfinite, asked))
        self._asked = np.clip(asked, self._low, self._high) if sound else np.zeros(3)
        self._asked_at, self._touring = steady, False

    def command(self, stamp: int, steady: float) -> Array:
        """Call it with every sample."""
        if self._touring:
            self._stamps.advance(stamp)
            seconds = self._stamps.nanoseconds / SECOND % self._leg_ends[-1]
            return np.asarray(self._legs[np.searchsorted(self._leg_ends, seconds, side="right")])
        return self._asked if steady - self._asked_at <= TIMEOUT_SECONDS else np.zeros(3)

    def asks_for_motion(self, command: Array) -> bool:
        """Whether a robot that stands still under `command` cannot be following it."""
        reach = np.maximum(self._high, -self._low)
        return not reach.any() or bool((np.abs(command) > 0.3 * reach).any())
