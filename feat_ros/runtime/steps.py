"""The two per-step reports that learning on the robot joins by stamp, as flat lists of numbers."""

from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.runtime.control import Decision
from feat_ros.runtime.stamps import SECOND


class PolicyStep(NamedTuple):
    """From the controller: what it saw and sampled, and with which policy."""

    stamp: int
    identity: str
    density: float
    seen: Array
    action: Array
    memory: Array

    @staticmethod
    def pack(decision: Decision) -> Array:
        head = (*divmod(decision.stamp, SECOND), int(decision.policy.identity, 16), decision.density)
        return np.concatenate((head, decision.seen, decision.action, decision.memory))

    @classmethod
    def unpack(cls, data: Array, observations: int, actions: int) -> Self:
        seen, action, memory = np.split(data[4:], [observations, observations + actions])
        return cls(_stamp(data), f"{int(data[2]):012x}", float(data[3]), seen, action, memory)


class Driver(IntEnum):
    """Whose torque went to the motors."""

    POLICY = 0  # the policy's answer to this sample went to the motors
    FAULT_STOP = 1  # the monitor is braking after a fault
    REQUESTED_STOP = 2  # the monitor is braking on request


class MonitorStep(NamedTuple):
    """From the monitor: the robot's own state, before injected noise, and who was driving."""

    stamp: int
    driver: Driver
    episode: int
    state: Array

    def pack(self) -> Array:
        return np.concatenate(((*divmod(self.stamp, SECOND), self.driver, self.episode), self.state))

    @classmethod
    def unpack(cls, data: Array) -> Self:
        return cls(_stamp(data), Driver(int(data[2])), int(data[3]), data[4:])


def _stamp(data: Array) -> int:
    return int(data[0]) * SECOND + int(data[1])
