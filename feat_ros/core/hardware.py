"""How a real robot's topics and conventions map to the model's, and the monitor's settings."""

import re
from typing import Literal

import numpy as np
from pydantic import Field, PositiveFloat, field_validator

from feat_ros.core.config import Settings
from feat_ros.core.errors import InputError, nearest
from feat_ros.core.robot import Robot
from feat_ros.core.rules import Rules
from feat_ros.core.task import Bound


def require_ros_name(name: str) -> str:
    if not re.fullmatch(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", name, re.ASCII):
        raise ValueError("use letters, digits, _ and /, and start each part with a letter")
    return name


class Topics(Settings):
    joint_states: str = "/joint_states"
    imu: str = "/imu_sensor_broadcaster/imu"
    odom: str = "/odom"
    commands: str = "/effort_controller/commands"

    @field_validator("*")
    @classmethod
    def _named(cls, name: str) -> str:
        return require_ros_name(name)


SIM_TOPICS = Topics(joint_states="sim/joint_states", imu="sim/imu", odom="sim/odom", commands="sim/commands")
NOISY_TOPICS = Topics(joint_states="noisy/joint_states", imu="noisy/imu", odom="noisy/odom")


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
    joints: dict[str, Joint] = {}  # by the model's names, in the order of the torque message; empty: the policy's
    control_period: PositiveFloat | None = None  # if given, the policy's must equal it
    imu_mounting: tuple[float, float, float] = (0.0, 0.0, 0.0)  # roll, pitch, yaw of the IMU in the body frame
    odom_velocity_frame: Literal["body", "world"] = "body"
    odom_floor: float = 0.0  # odometry's z at the floor


class Safety(Settings):
    timeout_periods: float = Field(1.8, ge=1.2, le=20)  # control periods of silence that count as a fault
    least_timeout: float = Field(0.09, ge=0, le=1)  # seconds; Linux can stall a process for tens of milliseconds
    joint_margin: float = Field(0.7, ge=0)  # rad past a joint's range; the model's stops are soft
    hard_limits: tuple[Bound, ...] = ()  # on top of the task's
    cost_window: float = Field(10.0, gt=0, le=3600)  # seconds
    cost_budget: float | None = Field(None, ge=0, le=1)  # on hardware; by default each constraint's limit
    arm_pose_tolerance: PositiveFloat = 0.5  # rad from the start pose
    arm_tilt_tolerance: PositiveFloat = 0.3  # rad
    rest_speed: PositiveFloat = 0.1  # m/s of the base
    rest_joint_speed: PositiveFloat = 1.0  # rad/s


class Wiring:
    """`Hardware` checked against a policy's robot. Arrays are in the policy's joint order."""

    def __init__(self, hardware: Hardware, rules: Rules) -> None:
        robot, period = rules.robot, rules.task.control_period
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
        self.limits = np.minimum(robot.gears, [joints[joint].torque_limit or np.inf for joint in robot.joints])
        self.order = np.array([robot.joints.index(joint) for joint in joints])  # of the torque message


def _require_same_joints(joints: dict[str, Joint], robot: Robot) -> None:
    for joint in joints:
        if joint not in robot.joints:
            raise InputError(f"hardware.joints: the policy has no joint '{joint}'; {nearest(joint, robot.joints)}")
    for joint in robot.joints:
        if joint not in joints:
            raise InputError(f"hardware.joints: the policy's joint '{joint}' is missing; add it")
