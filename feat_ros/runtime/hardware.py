"""How a real robot's topics and conventions map to the model's."""

import copy
import re
from collections.abc import Iterable
from typing import Literal, Self

import numpy as np
from pydantic import PositiveFloat, field_validator

from feat_ros.core.arrays import Array
from feat_ros.core.config import Settings
from feat_ros.core.errors import InputError, nearest
from feat_ros.task.mdp import Mdp
from feat_ros.task.robot import Robot
from feat_ros.task.signals import ODOMETRY, SIMULATOR


def require_ros_name(name: str) -> str:
    if not re.fullmatch(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", name, re.ASCII):
        raise ValueError("use letters, digits, _ and /, and start each part with a letter")
    return name


class Topics(Settings):
    joint_states: str = "/joint_states"
    imu: str = "/imu_sensor_broadcaster/imu"
    odom: str = "/odom"
    commands: str = "/effort_controller/commands"  # torques
    targets: str = "/position_controller/commands"  # these three instead, for a position drive
    kp: str = "/kp_controller/commands"
    kd: str = "/kd_controller/commands"

    @field_validator("*")
    @classmethod
    def _named(cls, name: str) -> str:
        return require_ros_name(name)


SIM_TOPICS = Topics(joint_states="sim/joint_states", imu="sim/imu", odom="sim/odom", commands="sim/commands")
NOISY_TOPICS = Topics(joint_states="noisy/joint_states", imu="noisy/imu", odom="noisy/odom")


class Clocks(Settings):
    """A name of your choice for the clock that stamps each topic. Topics left out share one."""

    joint_states: str | None = None
    imu: str | None = None
    odom: str | None = None


class Joint(Settings):
    """The model's position is `sign * (reading - offset)`."""

    name: str | None = None  # on the robot, if not as in the model
    sign: float = 1.0
    offset: float = 0.0
    torque_limit: PositiveFloat | None = None  # N·m; the policy's gear always applies as well

    @field_validator("sign")
    @classmethod
    def _unit(cls, sign: float) -> float:
        if abs(sign) != 1:
            raise ValueError("must be 1 or -1")
        return sign


class Hardware(Settings):
    topics: Topics = Topics()
    clocks: Clocks = Clocks()
    joints: dict[str, Joint] = {}  # by the model's names, in the order of the torque message; empty: the policy's
    control_period: PositiveFloat | None = None  # if given, the policy's must equal it
    imu_mounting: tuple[float, float, float] = (0.0, 0.0, 0.0)  # roll, pitch, yaw of the IMU in the body frame
    odom_velocity_frame: Literal["body", "world"] = "body"
    odom_floor: float = 0.0  # odometry's z at the floor


class Wiring:
    """`Hardware` checked against a policy's robot. Arrays are in the policy's joint order.

    `guarded` names signals that the monitor must know, on top of the task's.
    """

    def __init__(self, hardware: Hardware, mdp: Mdp, guarded: Iterable[str] = ()) -> None:
        robot, period = mdp.robot, mdp.task.control_period
        joints = hardware.joints or dict.fromkeys(robot.joints, Joint())
        _require_same_joints(joints, robot)
        if hardware.control_period not in (None, period):
            raise InputError(f"hardware.control_period is {hardware.control_period:g}, but the policy's is {period:g}")
        self.hardware = hardware
        self.names = [joints[joint].name or joint for joint in robot.joints]
        if len(set(self.names)) < len(self.names):
            raise InputError("hardware.joints: two joints have the same name on the robot")
        self.signs = np.array([joints[joint].sign for joint in robot.joints])
        self.offsets = np.array([joints[joint].offset for joint in robot.joints])
        self.limits = np.minimum(robot.torque_limits, [joints[joint].torque_limit or np.inf for joint in robot.joints])
        self.order = np.array([robot.joints.index(joint) for joint in joints])  # of a command message
        self._is_position = mdp.actuation.is_position
        self.sensors = mdp.sensors | mdp.signals.sources(guarded)
        if SIMULATOR in self.sensors:
            raise InputError("safety.hard_limits: only the simulator knows one of these signals")
        if not self._is_position or "odom" in hardware.topics.model_fields_set:  # a brake must know when it is at rest
            self.sensors |= {ODOMETRY}

    @property
    def command_topics(self) -> list[str]:
        """Each gets an equal part of an output. Our simulator takes the whole on one."""
        topics = self.hardware.topics
        return (
            [topics.targets, topics.kp, topics.kd] if self._is_position and topics != SIM_TOPICS else [topics.commands]
        )

    def with_other_velocity_frame(self) -> Self:
        """The same, were odometry's velocity in the frame that is not configured."""
        other, frame = copy.copy(self), "world" if self.hardware.odom_velocity_frame == "body" else "body"
        other.hardware = self.hardware.model_copy(update={"odom_velocity_frame": frame})
        return other

    def to_robot(self, output: Array) -> Array:
        """Torques, or targets and gains, in the robot's own order, signs and offsets. The last axis is flat."""
        parts = output.reshape(*output.shape[:-1], -1, len(self.signs)).copy()
        parts[..., 0, :] = parts[..., 0, :] * self.signs + self.offsets * self._is_position
        return parts[..., self.order].reshape(output.shape)

    def from_robot(self, output: Array) -> Array:
        """The inverse of `to_robot`."""
        parts = output.reshape(*output.shape[:-1], -1, len(self.signs))[..., np.argsort(self.order)]
        parts[..., 0, :] = (parts[..., 0, :] - self.offsets * self._is_position) * self.signs
        return parts.reshape(output.shape)


def _require_same_joints(joints: dict[str, Joint], robot: Robot) -> None:
    for joint in joints:
        if joint not in robot.joints:
            raise InputError(f"hardware.joints: the policy has no joint '{joint}'; {nearest(joint, robot.joints)}")
    for joint in robot.joints:
        if joint not in joints:
            raise InputError(f"hardware.joints: the policy's joint '{joint}' is missing; add it")
