"""The layout file: what a foreign network takes in, and what its output means. Every other format is read into it."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveFloat, model_validator

from feat_ros.core.arrays import Array
from feat_ros.core.config import Settings
from feat_ros.core.errors import InputError
from feat_ros.task.actuation import per_joint
from feat_ros.task.definition import PerJoint
from feat_ros.task.disturbance import Span, within

MAX_HISTORY = 256
MAX_TERMS = 256
TURN_RATES, LAST_ACTION, PHASE = "turn_rates", "last_action", "phase"  # the terms that are no signals of a task

CommandRange = Annotated[Span, within(-100, 100)]


class Clip(Settings):
    """Either side may be left open. In a file, a lone number `x` stands for ±x."""

    min: PerJoint | None = None
    max: PerJoint | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_number(cls, data: Any) -> Any:
        return {"min": -float(data), "max": data} if isinstance(data, str | int | float) else data

    def edges(self, names: Sequence[str], key: str) -> tuple[Array, Array]:
        """The least and the most for each of `names`."""
        unbounded = np.full(len(names), np.inf)
        low = -unbounded if self.min is None else per_joint(self.min, names, f"{key}.min")
        high = unbounded if self.max is None else per_joint(self.max, names, f"{key}.max")
        if (low > high).any():
            raise InputError(f"{key}: `min` is above `max`")
        return low, high


def _ages(history: Any) -> Any:
    """A number stands for that many steps, the oldest first."""
    if not isinstance(history, str | int):
        return history
    if not str(history).isdecimal() or not 1 <= int(history) <= MAX_HISTORY:
        raise ValueError(f"give a number of steps from 1 to {MAX_HISTORY}, or a list of ages such as [0, 1, 2]")
    return list(reversed(range(int(history))))


Age = Annotated[int, Field(ge=0, lt=MAX_HISTORY)]  # in control periods; 0 is now


class InputTerm(Settings):
    """`scaled_clip(scale * clip(signal - offset))`, at each age in `history`. In a file, a lone name will do."""

    signal: str
    offset: PerJoint | None = None  # by default 0, but `default_pose` for `joints.position`
    clip: Clip = Clip()
    scale: PerJoint = 1.0
    scaled_clip: Clip = Clip()
    history: Annotated[tuple[Age, ...], BeforeValidator(_ages), Field(min_length=1, max_length=MAX_HISTORY)] = (0,)
    seconds: PositiveFloat | None = None  # of one turn of `phase`
    still_below: NonNegativeFloat = 0.0  # `phase` reads zero while the command's length is under this

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, data: Any) -> Any:
        return {"signal": data} if isinstance(data, str) else data

    @model_validator(mode="after")
    def _clock_keys_fit(self) -> Self:
        if self.signal == PHASE and not self.seconds:
            raise ValueError("`phase` needs `seconds`, the time of one turn")
        if self.signal != PHASE and (self.seconds or self.still_below):
            raise ValueError("`seconds` and `still_below` are for `phase` alone")
        return self


class TargetDrive(Settings):
    """A joint's target is `clip(offset + scale * output)`."""

    kp: PerJoint
    kd: PerJoint
    scale: PerJoint
    offset: PerJoint | None = None  # by default `default_pose`
    clip: Clip = Clip()


class TrainedCommands(Settings):
    """The ranges that the network was trained on, where they are known."""

    vx: CommandRange | None = None
    vy: CommandRange | None = None
    yaw_rate: CommandRange | None = None


class NetworkLayout(Settings):
    """Lists of values for joints are in the order of `joints`."""

    observation: Annotated[tuple[InputTerm, ...], Field(min_length=1, max_length=MAX_TERMS)]
    history_order: Literal["term", "step"] = "term"  # which of the two stays together in the input
    history_start: Literal["first", "zeros"] = "first"  # what stands for the time before the first step
    joints: tuple[str, ...] | None = None  # by default the task's
    default_pose: PerJoint = 0.0
    output_clip: Clip = Clip()  # `last_action` is the output after this
    drive: TargetDrive | None = None  # without one, the outputs are the task's own actions
    control_period: Annotated[float, Field(ge=0.001, le=1)] | None = None  # by default the task's
    commands: TrainedCommands = TrainedCommands()
    output: str | None = None
    state: dict[str, str] = {}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.drive and "default_pose" not in self.model_fields_set:
            raise ValueError("default_pose: this key is missing, and `drive` needs it")
        if sum(term.signal == PHASE for term in self.observation) > 1:
            raise ValueError("observation: `phase` is repeated; keep one")
        if self.history_order == "step" and len({term.history for term in self.observation}) > 1:
            raise ValueError("history_order: with `step`, every term needs the same `history`")
        return self

    @property
    def phase(self) -> InputTerm | None:
        return next((term for term in self.observation if term.signal == PHASE), None)

    def joint_order(self, joints: Sequence[str]) -> Sequence[str]:
        """The network's order of the robot's `joints`."""
        order = self.joints or joints
        require_each_joint(order, joints, "joints")
        return order


def require_each_joint(given: Sequence[str], joints: Sequence[str], key: str) -> None:
    """Refuse a list that is no reordering of the robot's `joints`."""
    for name in given:
        if name not in joints:
            raise InputError(f"{key}: the task's robot has no joint '{name}'; it has {', '.join(joints)}")
        if given.count(name) > 1:
            raise InputError(f"{key}: '{name}' is repeated")
    for name in joints:
        if name not in given:
            raise InputError(f"{key}: it has {len(given)} joints, and the robot has {len(joints)}; '{name}' is missing")
