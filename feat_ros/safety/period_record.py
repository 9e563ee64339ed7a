"""What the monitor made of one control period. The live page and the report draw these very numbers."""

from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np

from feat_ros.core.arrays import Array

HEAD = 5  # values of a packed record that come before the costs


class Driver(IntEnum):
    """Whose command the motors had."""

    POLICY = 0
    SHIELD = 1
    FAULT_STOP = 2
    NONE = 3  # the robot was disarmed, rising or stopped, or stopping on request


class PeriodRecord(NamedTuple):
    seconds: float  # of robot time, as the summary counts it
    speed: float  # NaN without odometry
    fallen: bool
    driver: Driver
    reward: float  # of the terms that the sensors show
    costs: Array  # of each constraint
    values: Array  # of each constraint's signal, or of its group's worst; NaN if no sensor shows it

    def pack(self) -> Array:
        return np.hstack((self.seconds, self.speed, self.fallen, self.driver, self.reward, self.costs, self.values))

    @classmethod
    def unpack(cls, data: Array) -> Self:
        seconds, speed, fallen, driver, reward = data[:HEAD].tolist()
        costs, values = np.split(data[HEAD:], 2)
        return cls(seconds, speed, bool(fallen), Driver(int(driver)), reward, costs, values)
