"""The metadata that mjlab writes into its ONNX exports."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, ConfigDict, model_validator

from feat_ros.core.config import Settings, validate
from feat_ros.core.errors import InputError
from feat_ros.importing.foreign_names import by_joint, signal_for
from feat_ros.importing.layout_file import LAST_ACTION, PHASE, TURN_RATES, NetworkLayout

MARK = "observation_names"  # the key by which the format is known
TERMS = {
    "base_lin_vel": "body_velocity",
    "base_ang_vel": TURN_RATES,
    "projected_gravity": "gravity",
    "command": "command",
    "joint_pos": "joints.position",
    "joint_vel": "joints.velocity",
    "actions": LAST_ACTION,
}
VELOCITY_COMMANDS = ("twist", "base_velocity")

type Commas[T] = Annotated[tuple[T, ...], BeforeValidator(lambda text: text.split(",") if text else [])]
type Semicolons[T] = Annotated[T, BeforeValidator(lambda text: text.split(";"))]


class Metadata(Settings):
    """Earlier releases of mjlab write none of the `observation_terms_` keys."""

    model_config = ConfigDict(allow_inf_nan=True)  # an open clip is written as `-inf;inf`

    run_path: str = ""
    joint_names: Commas[str]
    joint_stiffness: Commas[float]
    joint_damping: Commas[float]
    default_joint_pos: Commas[float]
    action_scale: Commas[float]
    command_names: Commas[str]
    observation_names: Commas[str]
    observation_terms_scale: Commas[Semicolons[tuple[float, ...]]] = ()
    observation_terms_clip: Commas[Semicolons[tuple[float, float]]] = ()
    observation_terms_history_length: Commas[int] = ()
    observation_terms_flatten_history_dim: Commas[float] = ()  # 1 or 0

    @model_validator(mode="after")
    def _one_entry_per_term(self) -> Self:
        terms = len(self.observation_names)
        for key, entries in self:
            if key.startswith("observation_terms_") and entries and len(entries) != terms:
                raise ValueError(f"{key} has {len(entries)} entries for {terms} terms")
        return self


def read_mjlab(metadata: Mapping[str, str], origin: str) -> NetworkLayout:
    found = validate(Metadata, metadata, origin)
    if "command" in found.observation_names and len(found.command_names) != 1:
        raise InputError(f"{origin}: command_names: it needs exactly one, to tell what the term 'command' holds")
    for name in set(found.command_names).difference(VELOCITY_COMMANDS):
        raise InputError(f"{origin}: command_names: '{name}' is not known as a velocity command, the only kind here")
    if PHASE in found.observation_names:
        raise InputError(
            f"{origin}: the term 'phase' needs its period, which the metadata lacks; "
            "give Unitree's deploy.yaml or a layout file as --config"
        )

    def for_joints(key: str) -> float | dict[str, float]:
        values = getattr(found, key)
        return values[0] if len(values) == 1 else by_joint(values, found.joint_names, f"{origin}: {key}")

    flattened = found.observation_terms_flatten_history_dim
    if any(flattened) and not all(flattened) and any(found.observation_terms_history_length):
        raise InputError(f"{origin}: observation_terms_flatten_history_dim: it must be the same for every term")
    layout = {
        "observation": [_term(found, index, origin) for index in range(len(found.observation_names))],
        "history_order": "term" if all(flattened) else "step",
        "joints": found.joint_names,
        "default_pose": for_joints("default_joint_pos"),
        "drive": {
            "kp": for_joints("joint_stiffness"),
            "kd": for_joints("joint_damping"),
            "scale": for_joints("action_scale"),
        },
    }
    return validate(NetworkLayout, layout, origin)


def _term(found: Metadata, index: int, origin: str) -> dict[str, Any]:
    term: dict[str, Any] = {"signal": signal_for(found.observation_names[index], TERMS, origin)}
    if found.observation_terms_scale:
        scale = found.observation_terms_scale[index]
        term["scale"] = scale[0] if len(scale) == 1 else scale
    if found.observation_terms_clip:
        edges = zip(("min", "max"), found.observation_terms_clip[index], strict=True)
        term["clip"] = {side: edge for side, edge in edges if not math.isinf(edge)}
    if found.observation_terms_history_length:
        term["history"] = found.observation_terms_history_length[index] or 1
    return term
