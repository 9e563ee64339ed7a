"""The monitor's heartbeat, and the deadman that stops the robot when it ceases.

ros2_control writes its last command to the drive for ever, so no timeout in the drive can notice a dead monitor.
Each heartbeat carries the stop to play if it is the last, so the deadman needs no policy and no configuration.
"""

import json
import math
from enum import StrEnum
from typing import NamedTuple, Self

import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.safety.schedule import Schedule

BEAT_SECONDS = 0.02
COMMAND_SECONDS = 0.02  # between two commands of the stop
LINGER_SECONDS = 0.2  # for which the last command is repeated


class Heartbeat(NamedTuple):
    graph: str  # the identity that all nodes of one graph share
    mode: str
    policy_drives: bool  # it does not while the robot is standing up
    topics: list[str]  # each gets an equal part of a command
    timeout: float  # seconds
    stop: Schedule | None  # in the robot's own order and signs; None while the monitor is not in charge

    def to_json(self) -> str:
        stop = self.stop and [part.tolist() for part in self.stop]
        return json.dumps(self._asdict() | {"stop": stop})

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields = json.loads(text)
        stop = fields["stop"] and Schedule(*map(np.array, fields["stop"]))
        return cls(**fields | {"stop": stop})


class Duty(StrEnum):
    WATCHING = "WATCHING"
    STOPPING = "STOPPING"
    STOPPED = "STOPPED"


class Deadman:
    """Silence is measured in `steady` time. The stop is played in `now`, which may be a simulator's."""

    def __init__(self) -> None:
        self.beat: Heartbeat | None = None
        self.duty = Duty.WATCHING
        self._heard = self._began = self._sent = -math.inf

    @property
    def needed(self) -> bool:
        """Whether a robot may be moving that nobody else would stop."""
        return bool(self.beat and self.beat.stop) and self.duty is not Duty.STOPPED

    def hear(self, beat: Heartbeat, steady: float) -> None:
        if self.needed and self.beat and beat.graph != self.beat.graph:
            return  # another graph's monitor cannot vouch for this robot
        self.beat, self.duty, self._heard = beat, Duty.WATCHING, steady

    def command(self, steady: float, now: float) -> Array | None:
        """The command to publish now, if any. Call it often."""
        if not (self.needed and self.beat and self.beat.stop) or steady - self._heard <= self.beat.timeout:
            return None
        if self.duty is Duty.WATCHING:
            self.duty, self._began, self._sent = Duty.STOPPING, now, -math.inf
        if now - self._sent < COMMAND_SECONDS:
            return None
        self._sent, played = now, now - self._began
        if played >= self.beat.stop.seconds + LINGER_SECONDS:
            self.duty = Duty.STOPPED
        return self.beat.stop.at(played)
