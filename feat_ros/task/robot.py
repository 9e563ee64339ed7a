"""A robot's description, and the layout of its state vector.

A state is `[..., 13 + 2 * joints]`: the base signals below, the joint positions, the joint velocities.
Linear velocities are in the world frame and turn rates in the body frame. Angles are yaw-pitch-roll.
`speed` is the forward displacement over the last control period, per second.
"""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from feat_ros.core.arrays import Array
from feat_ros.core.config import Settings
from feat_ros.core.errors import InputError, nearest

BASE = (
    *("x", "y", "height", "roll", "pitch", "yaw"),
    *("vx", "vy", "vz", "roll_rate", "pitch_rate", "yaw_rate", "speed"),
)
X, Y, HEIGHT, ROLL, PITCH, YAW, VX, VY, VZ, ROLL_RATE, PITCH_RATE, YAW_RATE, SPEED = range(len(BASE))


class Robot(Settings):
    """What the nodes need to know of a model. Every tuple is in the order of `joints`."""

    base: Literal["planar", "free"]
    joints: Annotated[tuple[str, ...], Field(min_length=1, max_length=256)]
    gears: tuple[PositiveFloat, ...]  # N·m at an action of 1, before `torque_limits`
    torque_limits: tuple[NonNegativeFloat, ...]  # N·m: the gear, or less where the model clamps the force
    ranges: tuple[tuple[float, float] | None, ...]
    start: tuple[float, ...]
    damping: tuple[NonNegativeFloat, ...]  # N·m·s/rad, stable at the control period
    height_zero: float  # metres above the floor at which `height` reads 0
    axes: tuple[tuple[float, float, float], ...] = ()  # in the base's frame, at the start pose; none in format 1
    sliding: tuple[str, ...] = ()  # the joints that are slides

    @model_validator(mode="before")
    @classmethod
    def _unclamped_by_default(cls, data: Any) -> Any:
        return {"torque_limits": data["gears"], **data} if isinstance(data, dict) and "gears" in data else data

    @model_validator(mode="after")
    def _one_per_joint(self) -> Self:
        for name in ("gears", "torque_limits", "ranges", "start", "damping", *["axes"] * bool(self.axes)):
            if len(getattr(self, name)) != len(self.joints):
                raise ValueError(f"{name} needs one entry for each of the {len(self.joints)} joints")
        return self

    @property
    def size(self) -> int:
        return len(BASE) + 2 * len(self.joints)

    @property
    def positions(self) -> slice:
        return slice(len(BASE), len(BASE) + len(self.joints))

    @property
    def velocities(self) -> slice:
        return slice(len(BASE) + len(self.joints), self.size)

    @property
    def signals(self) -> list[str]:
        """The name of each value in a state."""
        return [*BASE, *(f"{joint}.{part}" for part in ("position", "velocity") for joint in self.joints)]

    def columns(self, signal: str) -> list[int]:
        """Where a signal, or the group `joints.position` or `joints.velocity`, lies in a state."""
        known = {name: [index] for index, name in enumerate(self.signals)}
        known["joints.position"] = list(range(self.size)[self.positions])
        known["joints.velocity"] = list(range(self.size)[self.velocities])
        if signal not in known:
            raise InputError(f"unknown signal '{signal}'; {nearest(signal, known)}")
        return known[signal]

    def forward_speed(self, before: Array, after: Array, seconds: float) -> Array:
        """Displacement along world x, per second."""
        return np.asarray((after[..., X] - before[..., X]) / seconds)
