"""A robot's mirror image from left to right, found from where its joints and feet are at the start pose."""

from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.core.errors import InputError
from feat_ros.sim.scene import Scene

FLIP = np.array((1, -1, 1))
NEAR = 2e-3  # metres, radians, or parts of a unit axis
REVERSED = {
    *("y", "roll", "yaw", "vy", "roll_rate", "yaw_rate"),
    *("gravity.y", "body_velocity.y", "command.vy", "command.yaw_rate"),
}


class Swap(NamedTuple):
    """Value `i` of the mirror image is `sign[i]` times value `index[i]`."""

    source: Array
    sign: Array


class Symmetry(NamedTuple):
    known: Swap  # of `Mdp.truth`
    action: Swap
    clock: Swap


def symmetry_of(scene: Scene) -> Symmetry:
    """Refuses a robot or a task that differs between left and right."""
    model, data, task = scene.model, mujoco.MjData(scene.model), scene.task
    data.qpos[:] = scene.start
    mujoco.mj_kinematics(model, data)
    origin, to_world = data.xpos[scene.base_body], data.xmat[scene.base_body].reshape(3, 3)
    anchors = np.array([data.joint(name).xanchor for name in scene.robot.joints])
    feet = np.array([data.geom(name).xpos for name in task.feet]).reshape(-1, 3)
    action = _joint_swap(scene, (anchors - origin) @ to_world)
    foot_twins = _twins(task.feet, _mirrored_places((feet - origin) @ to_world))
    clock = Swap(np.arange(0), np.ones(0))
    if task.gait:
        clock = Swap(np.arange(task.gait.CLOCK_SIZE), np.full(task.gait.CLOCK_SIZE, _clock_sign(scene, foot_twins)))
    return Symmetry(_known_swap(scene, action, foot_twins, clock), action, clock)


def _mirrored_places(places: Array) -> Array:
    return np.asarray(np.abs(places[:, None] * FLIP - places).max(-1) < NEAR)


def _twins(names: Sequence[str], matches: Array) -> Array:
    for name, row in zip(names, matches, strict=True):
        if row.sum() != 1:
            raise InputError(f"symmetric: '{name}' has no single mirror image at the start pose; leave the key out")
    return matches.nonzero()[1]


def _joint_swap(scene: Scene, anchors: Array) -> Swap:
    robot, actuation = scene.robot, scene.mdp.actuation
    axes = np.array(robot.axes)
    handedness = np.where(np.isin(robot.joints, robot.sliding), 1, -1)  # a mirror reverses every rotation
    alignment = (handedness[:, None] * axes * FLIP) @ axes.T
    twins = _twins(robot.joints, _mirrored_places(anchors) & (np.abs(alignment) > 1 - NEAR))
    signs = np.sign(alignment[np.arange(len(twins)), twins])
    drives = np.array((actuation.scale, actuation.kp, actuation.kd))
    alike = np.isclose(drives, drives[:, twins]).all(0) & (
        abs(actuation.standing - signs * actuation.standing[twins]) < NEAR
    )
    if not alike.all():
        name, twin = robot.joints[alike.argmin()], robot.joints[twins[alike.argmin()]]
        raise InputError(f"symmetric: '{name}' and '{twin}' differ in their start angle or their drive")
    return Swap(twins, signs)


def _clock_sign(scene: Scene, twins: Array) -> float:
    """In the mirror, a gait is itself, either at the same moment or half a stride later."""
    offsets = np.array(scene.task.gait.offsets if scene.task.gait else ())
    for lag, sign in ((0.0, 1.0), (0.5, -1.0)):
        if np.allclose(np.cos(2 * np.pi * (offsets[twins] - offsets - lag)), 1):
            return sign
    raise InputError("symmetric: in gait.offsets, left and right feet must lift together, or half a stride apart")


def _known_swap(scene: Scene, action: Swap, foot_twins: Array, clock: Swap) -> Swap:
    signals, known = scene.mdp.signals, scene.mdp.known.tolist()
    source = np.arange(signals.size)
    sign = np.where(np.isin(signals.names, list(REVERSED)), -1.0, 1.0)
    swaps = {
        **dict.fromkeys(("joints.position", "joints.velocity", "joints.torque", "last_action", "action_rate"), action),
        "joints.power": Swap(action.source, np.abs(action.sign)),
        "clock": clock,
    }
    for group in {signal.group for signal in signals.all}:
        swap = Swap(foot_twins, np.ones(len(foot_twins))) if group.startswith("feet.") else swaps.get(group)
        if swap:
            columns = np.array(signals.columns(group))
            source[columns], sign[columns] = columns[swap.source], swap.sign
    places: list[int] = []
    for listed in np.split(known, np.cumsum((len(scene.mdp.observed), len(scene.mdp.estimated)))):
        columns_here, first = listed.tolist(), len(places)
        for column in columns_here:
            if source[column] not in columns_here or columns_here.count(column) > 1:
                name, twin = signals.names[column], signals.names[source[column]]
                raise InputError(f"symmetric: the list that has '{name}' must have it once, and '{twin}' too")
            places.append(first + columns_here.index(source[column]))
    return Swap(np.array(places), sign[known])
