"""From an action to a joint command: a torque, or a target angle that the drive follows with kp and kd."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.core.errors import InputError, nearest
from feat_ros.task.definition import Drive, PerJoint
from feat_ros.task.robot import Robot


class Actuation:
    """Works on any batch shape. Every array's last axis is in the order of the robot's joints.

    A torque drive has zero gains, and no `lying` pose.
    """

    def __init__(self, robot: Robot, drive: Drive | None) -> None:
        self.robot = robot
        self.is_position = drive is not None
        self.limits = np.array(robot.torque_limits)
        self.standing = np.array(robot.start)
        self.lying: Array | None = None
        if drive is None:
            self.kp = self.kd = self.offset = np.zeros(len(robot.joints))
            self.scale = np.array(robot.gears)
            return
        self.kp = per_joint(drive.kp, robot.joints, "drive.kp")
        self.kd = per_joint(drive.kd, robot.joints, "drive.kd")
        self.offset = self.standing
        self.scale = per_joint(drive.scale, robot.joints, "drive.scale")
        self.lying = per_joint(drive.lying, robot.joints, "drive.lying")
        if min(self.kp.min(), self.scale.min()) <= 0 or self.kd.min() < 0:
            raise InputError("drive: kp and scale must be above zero, and kd may not be negative")
        for joint, angle, span in zip(robot.joints, self.lying, robot.ranges, strict=True):
            if span and not span[0] <= angle <= span[1]:
                raise InputError(f"drive.lying: {joint} is {angle:g}, outside its range [{span[0]:g}, {span[1]:g}]")

    def command(self, action: Array) -> Array:
        """The torques in N·m, or the targets in rad. The action is taken as it is, without clipping."""
        return np.asarray(self.offset + self.scale * action)

    def action(self, command: Array) -> Array:
        """The inverse of `command`."""
        return np.asarray((command - self.offset) / self.scale)

    def torque(self, command: Array, state: Array, kp: Array | None = None, kd: Array | None = None) -> Array:
        """The torque that `command` asks for in `state`, before any limit. The gains default to the task's."""
        if not self.is_position:
            return command
        kp, kd = self.gains(kp, kd)
        return np.asarray(kp * (command - state[..., self.robot.positions]) - kd * state[..., self.robot.velocities])

    def matching(self, command: Array, state: Array, other: "Actuation") -> Array:
        """The action that asks for the same torque in `state` as `command` does of the drive `other`."""
        if not self.is_position:
            return self.action(command)
        surplus = other.torque(command, state) - self.torque(command, state)
        return self.action(command + surplus / self.kp)

    def held(
        self, command: Array, state: Array, limits: Array, kp: Array | None = None, kd: Array | None = None
    ) -> Array:
        """The nearest command whose torque in `state` is within ±`limits`. Where kp is 0, no target can change it."""
        if not self.is_position:
            return np.asarray(command.clip(-limits, limits))
        kp, kd = self.gains(kp, kd)
        torque = self.torque(command, state, kp, kd)
        surplus = torque - torque.clip(-limits, limits)
        return np.asarray(command - surplus / np.where(kp > 0, kp, np.inf))

    def gains(self, kp: Array | None, kd: Array | None) -> tuple[Array, Array]:
        """`kp` and `kd`, with the task's in place of None."""
        return self.kp if kp is None else kp, self.kd if kd is None else kd


def per_joint(given: PerJoint, names: Sequence[str], key: str, default: Array | None = None) -> Array:
    """A value for each of `names`. In a mapping, `*` matches any text, and a later entry overrides an earlier one."""
    if isinstance(given, float | int):
        return np.full(len(names), float(given))
    if isinstance(given, tuple):
        if len(given) != len(names):
            raise InputError(f"{key}: the list has {len(given)} values, and needs {len(names)}: {', '.join(names)}")
        return np.array(given)
    values = np.full(len(names), np.nan) if default is None else np.array(default, float)
    for pattern, value in given.items():
        matches = [name == pattern or fnmatchcase(name, pattern) for name in names]
        if not any(matches):
            raise InputError(f"{key}: unknown joint '{pattern}'; {nearest(pattern, names)}")
        values[matches] = value
    if np.isnan(values).any():
        raise InputError(f"{key}: '{names[int(np.isnan(values).argmax())]}' has no value; give it one")
    return values
