"""Commands that need no sensors, which the monitor or the deadman can play."""

from typing import NamedTuple, Self

import numpy as np

from feat_ros.core.arrays import Array


class Schedule(NamedTuple):
    """`commands` `[knots, values]` at `times` in seconds, with straight lines between them. The last one holds."""

    times: Array
    commands: Array

    @property
    def seconds(self) -> float:
        return float(self.times[-1])

    def at(self, seconds: float) -> Array:
        return np.array([np.interp(seconds, self.times, column) for column in self.commands.T])

    def after(self, seconds: float) -> Self:
        """What is left once `seconds` have been played."""
        return self._replace(times=self.times - seconds)
