"""rl_sar's `config.yaml` for one policy, and its `base.yaml` for the robot."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import PositiveFloat, PositiveInt

from feat_ros.core.config import Settings, read_yaml, validate
from feat_ros.core.errors import InputError
from feat_ros.importing.foreign_names import by_joint, joints_at, signal_for
from feat_ros.importing.layout_file import LAST_ACTION, TURN_RATES, NetworkLayout

BASE_FILE = "base.yaml"
TERMS = {
    "lin_vel": "body_velocity",
    "ang_vel": TURN_RATES,
    "gravity_vec": "gravity",
    "commands": "command",
    "dof_pos": "joints.position",
    "dof_vel": "joints.velocity",
    "actions": LAST_ACTION,
}

type Values = tuple[float, ...]


class Shared(Settings):
    """Keys of both files. The fixed gains and torque limits serve rl_sar's own standing up and its simulators."""

    num_of_dofs: int
    wheel_indices: tuple[int, ...] = ()
    default_dof_pos: Values
    joint_mapping: tuple[int, ...]
    fixed_kp: Values = ()
    fixed_kd: Values = ()
    torque_limits: Values = ()


class Base(Shared):
    dt: PositiveFloat
    decimation: PositiveInt
    joint_names: tuple[str, ...]  # by the motors' numbers
    joint_controller_names: tuple[str, ...] = ()


class PolicyConfig(Shared):
    """Its lists are in the network's order. As in rl_sar, the terms decide the input's size."""

    model_name: str = ""
    num_observations: int = 0
    observations: tuple[str, ...]
    observations_history: tuple[int, ...] = ()
    observations_history_priority: Literal["time", "term"] = "time"
    clip_obs: PositiveFloat
    clip_actions_lower: Values = ()
    clip_actions_upper: Values = ()
    rl_kp: Values
    rl_kd: Values
    action_scale: Values
    lin_vel_scale: float
    ang_vel_scale: float
    dof_pos_scale: float
    dof_vel_scale: float
    commands_scale: tuple[float, float, float]


def is_rl_sar(data: dict[str, Any]) -> bool:
    """Its files hold one mapping, under the name `ROBOT/POLICY`."""
    return len(data) == 1 and all(isinstance(entry, dict) and "rl_kp" in entry for entry in data.values())


def read_base(data: dict[str, Any], folder: Path) -> Base | None:
    """The settings of the policy's robot, if `folder` has them."""
    robot, path = next(iter(data)).partition("/")[0], folder / BASE_FILE
    if not path.exists():
        return None
    robots = read_yaml(path)
    if robot not in robots:
        raise InputError(f"{path}: it does not describe '{robot}', the policy's robot; replace or remove it")
    return validate(Base, robots[robot], path)


def read_rl_sar(data: dict[str, Any], motors: Sequence[str], base: Base | None, origin: str) -> NetworkLayout:
    """`motors` are the joints by their numbers."""
    config = validate(PolicyConfig, next(iter(data.values())), origin)
    if config.wheel_indices:
        raise InputError(f"{origin}: wheel_indices: wheels need a velocity drive, and only position drives are known")
    joints = joints_at(config.joint_mapping, motors, f"{origin}: joint_mapping")
    if config.num_of_dofs != len(joints):
        raise InputError(f"{origin}: num_of_dofs is {config.num_of_dofs}, but joint_mapping has {len(joints)} values")

    def for_joints(key: str) -> dict[str, float]:
        return by_joint(getattr(config, key), joints, f"{origin}: {key}")

    terms = [
        {
            "signal": signal_for(name, TERMS, origin),
            "scale": getattr(config, f"{name}_scale", 1.0),
            "scaled_clip": config.clip_obs,
            "history": config.observations_history or 1,
        }
        for name in config.observations
    ]
    layout: dict[str, Any] = {
        "observation": terms,
        "history_order": "step" if config.observations_history_priority == "time" else "term",
        "history_start": "zeros",
        "joints": joints,
        "default_pose": for_joints("default_dof_pos"),
        "drive": {"kp": for_joints("rl_kp"), "kd": for_joints("rl_kd"), "scale": for_joints("action_scale")},
        "control_period": base and base.dt * base.decimation,
    }
    if config.clip_actions_lower and config.clip_actions_upper:
        layout["output_clip"] = {"min": for_joints("clip_actions_lower"), "max": for_joints("clip_actions_upper")}
    return validate(NetworkLayout, layout, origin)
