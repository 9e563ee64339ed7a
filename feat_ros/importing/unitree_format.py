"""The `deploy.yaml` of unitree_rl_lab (Isaac Lab) and unitree_rl_mjlab.

Its gains are in the order of the motors' numbers. Every other list is in the network's order.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from feat_ros.core.config import Settings, validate
from feat_ros.core.errors import InputError
from feat_ros.importing import mjlab_format
from feat_ros.importing.foreign_names import by_joint, joints_at, signal_for
from feat_ros.importing.layout_file import LAST_ACTION, PHASE, TURN_RATES, NetworkLayout

MARK = "joint_ids_map"
TERMS = {
    "base_lin_vel": "body_velocity",
    "base_ang_vel": TURN_RATES,
    "projected_gravity": "gravity",
    "velocity_commands": "command",
    "keyboard_velocity_commands": "command",
    "joint_pos": "joints.position",
    "joint_pos_rel": "joints.position",
    "joint_vel_rel": "joints.velocity",
    "last_action": LAST_ACTION,
    "gait_phase": PHASE,
}
WHOLE_SLICE = (None, None, None)  # what is left of a Python tag for `slice(None)`, which is never run
MJLAB_STILL_BELOW = 0.1  # unitree_rl_mjlab blanks its `phase` under this command; unitree_rl_lab never does

type Pair = tuple[float, float]


class Ranges(Settings):
    lin_vel_x: Pair
    lin_vel_y: Pair
    ang_vel_z: Pair
    heading: Pair | None = None  # in training it only chooses `ang_vel_z`


class VelocityCommand(Settings):
    ranges: Ranges


class DeployCommands(Settings):
    base_velocity: VelocityCommand | None = None


class PositionAction(Settings):
    scale: tuple[float, ...] | None = None
    offset: tuple[float, ...] | None = None
    clip: tuple[Pair, ...] | None = None
    joint_names: tuple[str, ...] = ()  # the patterns that `joint_ids` came from
    joint_ids: tuple[int | None, ...] | None = None


class Actions(Settings):
    JointPositionAction: PositionAction


class Parameters(Settings):
    command_name: str | None = None
    period: float | None = None


class DeployTerm(Settings):
    params: Parameters = Parameters()
    clip: Pair | None = None
    scale: tuple[float, ...] | None = None
    history_length: int = 1


class Deploy(Settings):
    joint_ids_map: tuple[int, ...]
    step_dt: float
    stiffness: tuple[float, ...]
    damping: tuple[float, ...]
    default_joint_pos: tuple[float, ...]
    commands: DeployCommands = DeployCommands()
    actions: Actions
    observations: dict[str, Any]


class Switches(Settings):
    """These stand among the terms. `scale_first` holds for the terms after it."""

    scale_first: bool = False
    use_gym_history: bool = False


def read_unitree(
    data: dict[str, Any], motors: Sequence[str], metadata: Mapping[str, str], origin: str
) -> NetworkLayout:
    """`motors` are the joints by their numbers, and `metadata` is the network's."""
    deploy = validate(Deploy, data, origin)
    joints = joints_at(deploy.joint_ids_map, motors, f"{origin}: joint_ids_map")
    named = metadata.get("joint_names", "").split(",")
    if sorted(named) == sorted(joints) and named != joints:
        raise InputError(
            f"{origin}: joint_ids_map gives the order {', '.join(joints)}, but the network's metadata says "
            f"{', '.join(named)}; give the joints in the order of their motors' numbers with --motors"
        )
    is_mjlab_phase = PHASE in metadata.get(mjlab_format.MARK, "").split(",")
    terms, switches = _terms(deploy.observations, MJLAB_STILL_BELOW * is_mjlab_phase, origin)
    layout = {
        "observation": terms,
        "history_order": "step" if switches.use_gym_history else "term",
        "joints": joints,
        "default_pose": by_joint(deploy.default_joint_pos, joints, f"{origin}: default_joint_pos"),
        "control_period": deploy.step_dt,
        "drive": {
            "kp": by_joint(deploy.stiffness, motors, f"{origin}: stiffness"),
            "kd": by_joint(deploy.damping, motors, f"{origin}: damping"),
            **_targets(deploy.actions.JointPositionAction, joints, f"{origin}: actions.JointPositionAction"),
        },
    }
    if command := deploy.commands.base_velocity:
        ranges = command.ranges
        layout["commands"] = {"vx": ranges.lin_vel_x, "vy": ranges.lin_vel_y, "yaw_rate": ranges.ang_vel_z}
    return validate(NetworkLayout, layout, origin)


def _terms(observations: dict[str, Any], still_below: float, origin: str) -> tuple[list[dict[str, Any]], Switches]:
    terms, switches = [], Switches()
    for name, entry in observations.items():
        if name in Switches.model_fields:
            switches = validate(Switches, dict(switches) | {name: entry}, f"{origin}: observations")
            continue
        signal = signal_for(name, TERMS, origin)
        found = validate(DeployTerm, entry, f"{origin}: observations.{name}")
        term: dict[str, Any] = {
            "signal": signal,
            "scale": found.scale or 1.0,
            "history": found.history_length or 1,
            "seconds": found.params.period,
        }
        if found.clip:
            term["scaled_clip" if switches.scale_first else "clip"] = {"min": found.clip[0], "max": found.clip[1]}
        if name == "joint_pos":  # as it is, and not from the default pose
            term["offset"] = 0.0
        if signal == PHASE:
            term["still_below"] = still_below
        terms.append(term)
    return terms, switches


def _targets(action: PositionAction, joints: Sequence[str], key: str) -> dict[str, Any]:
    if action.joint_ids not in (None, WHOLE_SLICE, tuple(range(len(joints)))):
        raise InputError(f"{key}.joint_ids: the actions must drive every joint, in the order of joint_ids_map")
    targets: dict[str, Any] = {
        "scale": by_joint(action.scale, joints, f"{key}.scale") if action.scale else 1.0,
        "offset": by_joint(action.offset, joints, f"{key}.offset") if action.offset else 0.0,
    }
    if action.clip:
        low, high = (by_joint(edges, joints, f"{key}.clip") for edges in zip(*action.clip, strict=True))
        targets["clip"] = {"min": low, "max": high}
    return targets
