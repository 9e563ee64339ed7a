"""Telling which format describes a network."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from feat_ros.core.config import read_yaml, validate
from feat_ros.core.errors import InputError
from feat_ros.importing import mjlab_format, rl_sar_format, unitree_format
from feat_ros.importing.layout_file import InputTerm, NetworkLayout, require_each_joint
from feat_ros.task.mdp import Mdp


class Description(NamedTuple):
    layout: NetworkLayout
    format: str
    origin: str  # what an error in the layout is reported under
    notes: tuple[str, ...] = ()  # what had to be assumed


def describe(
    network: Path, metadata: Mapping[str, str], config: Path | None, motors: Sequence[str], mdp: Mdp
) -> Description:
    """The layout from `config`, or else from the network's metadata, or else the task's own.

    `motors` are the joints by their motors' numbers, for the formats that give only those.
    """
    if motors:
        require_each_joint(motors, mdp.robot.joints, "--motors")
    data = read_yaml(config) if config else {}
    origin = str(config or network)

    def numbered(names: Sequence[str]) -> tuple[Sequence[str], tuple[str, ...]]:
        assumed = "The motors' numbers are taken to follow the task's order of joints; --motors gives another."
        return (names, ()) if names else (mdp.robot.joints, (assumed,))

    if unitree_format.MARK in data:
        motors, notes = numbered(motors)
        return Description(unitree_format.read_unitree(data, motors, metadata, origin), "unitree", origin, notes)
    if rl_sar_format.is_rl_sar(data):
        base = rl_sar_format.read_base(data, network.parent)
        if base and not motors:
            motors = base.joint_names
            require_each_joint(motors, mdp.robot.joints, f"{network.parent / rl_sar_format.BASE_FILE}: joint_names")
        motors, notes = numbered(motors)
        return Description(rl_sar_format.read_rl_sar(data, motors, base, origin), "rl_sar", origin, notes)
    if motors:
        raise InputError("--motors is for Unitree's and rl_sar's files, which number the joints; leave it out")
    if config:
        if not data.keys() & NetworkLayout.model_fields:
            raise InputError(f"{config}: neither Unitree's deploy.yaml, rl_sar's config.yaml nor a layout file")
        return Description(validate(NetworkLayout, data, origin), "layout", origin)
    if mjlab_format.MARK in metadata:
        origin = f"{network}: mjlab metadata"
        return Description(mjlab_format.read_mjlab(metadata, origin), "mjlab", origin)
    own = NetworkLayout(observation=tuple(InputTerm(signal=name) for name in mdp.task.observation))
    return Description(own, "bare", f"{network}, read without --config as taking the task's own observation")
