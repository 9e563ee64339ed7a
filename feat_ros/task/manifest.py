"""What a policy file says of itself, under the ONNX metadata key `feat_ros`."""

import base64
import json
from collections.abc import Collection, Mapping
from typing import Annotated, Any, Self
from xml.etree.ElementTree import ParseError

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, model_validator

from feat_ros.core.arrays import Array
from feat_ros.core.config import Settings, validate
from feat_ros.core.errors import InputError
from feat_ros.task.definition import GYMNASIUM, Task
from feat_ros.task.mdp import Mdp
from feat_ros.task.robot import Robot
from feat_ros.task.scorecard import Scorecard
from feat_ros.task.torque_limits import clamps_in

FORMAT_VERSION = 2
MANIFEST_KEY = "feat_ros"
LEARNER_KEY = "feat_ros.learner"  # base64 safetensors: what a transfer starts from
MODEL_KEY = "feat_ros.model"  # JSON, file name to base64: a user's own MuJoCo model
MAIN_MODEL = "model.xml"  # the one of those files that MuJoCo opens


class Check(Settings):
    """An input, and the action that the trainer's own network gave for it."""

    observation: tuple[float, ...]
    memory: tuple[float, ...]
    action: tuple[float, ...]


class BlindStop(Settings):
    """A stop without sensors: `actions` at `times`, straight lines between them, zero at the end."""

    times: Annotated[tuple[Annotated[float, Field(ge=0, le=4)], ...], Field(min_length=2)]
    actions: tuple[tuple[float, ...], ...]

    def action(self, seconds: float) -> Array:
        return np.array([np.interp(seconds, self.times, column) for column in zip(*self.actions, strict=True)])


class Takeover(Settings):
    """When a shield's recovery policy drives. A risk is the chance of soon breaking a limit that the shield guards."""

    above: float = Field(ge=0, le=1)  # it takes over from an action with a higher risk
    shortest: NonNegativeFloat  # seconds until it hands back, at an action within that risk
    longest: PositiveFloat  # seconds on end, after which the monitor stops the robot


class Gains(Settings):
    """What a position drive must be set to, joint by joint, for programs that run the file by themselves."""

    kp: tuple[float, ...]
    kd: tuple[float, ...]

    @classmethod
    def of(cls, mdp: Mdp) -> Self | None:
        actuation = mdp.actuation
        return cls(kp=actuation.kp.tolist(), kd=actuation.kd.tolist()) if actuation.is_position else None


class Manifest(Settings):
    format_version: int
    robot: Robot
    task: Task
    observation: tuple[str, ...]
    observation_spread: tuple[PositiveFloat, ...]  # each value's deviation in training
    memory_size: NonNegativeInt  # the last action comes first
    exploration: tuple[NonNegativeFloat, ...]  # the deviation of each action in training
    training: dict[str, Any]
    checks: Annotated[tuple[Check, ...], Field(min_length=1, max_length=64)]
    drive: Gains | None = None
    blind_stop: BlindStop | None = None
    shield: Takeover | None = None  # a shield also takes `proposed`, and gives its `risk`
    scorecard: Scorecard | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        joints = len(self.robot.joints)
        mdp = self.mdp()
        if self.observation != mdp.observation_names:
            raise ValueError("observation differs from task.observation")
        if self.drive != Gains.of(mdp):
            raise ValueError("drive differs from task.drive")
        if (len(self.exploration), len(self.observation_spread)) != (joints, len(self.observation)):
            raise ValueError("exploration needs one entry for each joint, and observation_spread one for each value")
        sizes = (len(self.observation), self.memory_size, joints)
        if any((len(c.observation), len(c.memory), len(c.action)) != sizes for c in self.checks):
            raise ValueError("checks do not have the sizes of the observation, memory and action")
        stop = self.blind_stop
        if stop and (
            [len(action) for action in stop.actions] != [joints] * len(stop.times)
            or any(stop.actions[-1])
            or sorted(stop.times) != list(stop.times)
        ):
            raise ValueError("blind_stop needs rising times with one action each, and must end at zero")
        return self

    def mdp(self) -> Mdp:
        return Mdp(self.task, self.robot)

    def mismatch(self, other: Mdp, but_for: Collection[str] = ()) -> str | None:
        """The first difference that keeps this policy from driving the robot of `other`, but for the named ones."""
        own = self.mdp()
        shared = ("joints", "gears", "torque_limits", "base", "height_zero")
        pairs = {
            **{key: (getattr(self.robot, key), getattr(other.robot, key)) for key in shared},
            "control_period": (self.task.control_period, other.task.control_period),
            "drive": (self.drive, Gains.of(other)),
            "drive.scale": (own.actuation.scale.tolist(), other.actuation.scale.tolist()),
            "the standing pose": (own.actuation.offset.tolist(), other.actuation.offset.tolist()),
            "observation": (self.observation, other.observation_names),
        }
        for key, (ours, theirs) in pairs.items():
            if ours != theirs and key not in but_for:
                return f"{key} is {theirs}, not {ours}"
        return None


def require_version(found: Any, known: int, origin: object) -> None:
    """Refuse a file that a later release wrote."""
    if not isinstance(found, int) or found < 1:
        raise InputError(f"{origin}: format_version is missing or not a version number")
    if found > known:
        raise InputError(
            f"{origin}: format_version {found} is newer than this release reads ({known}); upgrade feat_ros"
        )


def stored_model(metadata: Mapping[str, str], origin: str) -> dict[str, bytes]:
    """The files of the user's own model that a policy or a checkpoint carries."""
    try:
        return {name: base64.b64decode(data) for name, data in json.loads(metadata[MODEL_KEY]).items()}
    except (KeyError, ValueError, TypeError, AttributeError):
        raise InputError(f"{origin}: the metadata key '{MODEL_KEY}' is missing or damaged; export it again") from None


def parse_manifest(metadata: Mapping[str, str], origin: str) -> Manifest:
    """The manifest in a policy's metadata, with what an earlier format left out filled in."""
    text = metadata.get(MANIFEST_KEY)
    if text is None:
        raise InputError(
            f"{origin}: the metadata key '{MANIFEST_KEY}' is missing; write the file with `feat export`, "
            "or wrap a network from another trainer with `feat import`"
        )
    try:
        data = dict(json.loads(text))
    except (ValueError, TypeError, RecursionError):
        raise InputError(f"{origin}: the metadata key '{MANIFEST_KEY}' is damaged, or holds no JSON object") from None
    require_version(data.get("format_version"), FORMAT_VERSION, origin)
    manifest = validate(Manifest, data, f"{origin}: metadata")
    if manifest.format_version == 1 and not manifest.task.model.startswith(GYMNASIUM):
        return _with_torque_limits(manifest, stored_model(metadata, origin), origin)
    return manifest


def _with_torque_limits(manifest: Manifest, files: dict[str, bytes], origin: str) -> Manifest:
    robot = manifest.robot
    try:
        clamps = clamps_in(files[MAIN_MODEL], robot.joints)
    except (KeyError, IndexError, ValueError, ParseError, RecursionError):
        raise InputError(f"{origin}: the torque limits in its model cannot be read; export it again") from None
    limits = tuple(np.clip(clamps, 0, robot.gears).tolist())
    return manifest.model_copy(update={"robot": robot.model_copy(update={"torque_limits": limits})})
