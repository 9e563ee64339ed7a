"""What the monitor made of one control period. The live page and the report draw these very numbers."""

from typing import NamedTuple, Self

import numpy as np

from feat_ros.core.arrays import Array


class PeriodRecord(NamedTuple):
    seconds: float  # of robot time, as the summary counts it
    speed: float  # NaN without odometry
    fallen: bool
    costs: Array  # of each constraint
    values: Array  # of each constraint's signal, or of its group's worst; NaN if no sensor shows it

    def pack(self) -> Array:
        return np.concatenate((self[:3], self.costs, self.values))

    @classmethod
    def unpack(cls, data: Array) -> Self:
        costs, values = np.split(data[3:], 2)
        return cls(float(data[0]), float(data[1]), bool(data[2]), costs, values)
