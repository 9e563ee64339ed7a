"""Between ROS messages and plain values."""

import array
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Odometry
from rclpy.node import Node
from sensor_msgs.msg import Imu, JointState
from std_msgs.msg import Float64MultiArray, MultiArrayDimension, UInt8MultiArray

from feat_ros.core.arrays import Array
from feat_ros.nodes.loop_node import BEST_EFFORT, RELIABLE
from feat_ros.runtime.frames import to_readings
from feat_ros.runtime.hardware import Topics
from feat_ros.runtime.readings import Assembler, Sample
from feat_ros.runtime.sensor_messages import SensorReader
from feat_ros.runtime.stamps import SECOND
from feat_ros.runtime.steering import Steering
from feat_ros.task.mdp import Mdp
from feat_ros.task.robot import Robot


def type_name(kind: type) -> str:
    return f"{kind.__module__.partition('.')[0]}/msg/{kind.__name__}"


def set_stamp(message: Any, stamp: int) -> None:
    message.header.stamp.sec, message.header.stamp.nanosec = divmod(stamp, SECOND)


def command_field(mdp: Mdp) -> str:
    """The field of `policy/command` that carries a policy's answer."""
    return "position" if mdp.actuation.is_position else "effort"


def doubles(values: Array) -> "array.array[float]":
    return array.array("d", values.astype(float).tobytes())


class ArrayPublisher:
    """Publishes numbers, in one message that it keeps."""

    def __init__(self, node: Node, topic: str, qos: Any = RELIABLE) -> None:
        self.publisher, self._message = node.create_publisher(Float64MultiArray, topic, qos), Float64MultiArray()

    def publish(self, values: Array) -> None:
        self._message.data = doubles(values)
        self.publisher.publish(self._message)


class OutputPublisher:
    """Publishes an equal part of each output on each of a drive's topics."""

    def __init__(self, node: Node, topics: list[str]) -> None:
        self._parts = [ArrayPublisher(node, topic) for topic in topics]
        self.publishers = [part.publisher for part in self._parts]

    def publish(self, output: Array) -> None:
        for publisher, part in zip(self._parts, output.reshape(len(self._parts), -1), strict=True):
            publisher.publish(part)

    def is_heard(self) -> bool:
        return all(publisher.get_subscription_count() for publisher in self.publishers)


def policy_message(data: bytes, graph: str) -> UInt8MultiArray:
    """A policy file, labelled with the identity of the graph that sends it."""
    message = UInt8MultiArray(data=array.array("B", data))
    message.layout.dim = [MultiArrayDimension(label=graph, size=len(data), stride=len(data))]
    return message


def sender_of(message: UInt8MultiArray) -> str | None:
    return message.layout.dim[0].label if message.layout.dim else None


def listen_to_sensors(
    listen: Callable[..., object], topics: Topics, assembler: Assembler, take: Callable[[Sample], object]
) -> None:
    """Feed `assembler` from a robot's topics, and pass on each sample."""
    reader = SensorReader(assembler)

    def on_message(read: Callable[[Any], Sample | None], message: Any) -> None:
        if sample := read(message):
            take(sample)

    listen(Imu, topics.imu, partial(on_message, reader.imu), BEST_EFFORT)
    if assembler.has_odometry:
        listen(Odometry, topics.odom, partial(on_message, reader.odom), BEST_EFFORT)
    listen(JointState, topics.joint_states, partial(on_message, reader.joints), BEST_EFFORT)


def listen_to_operator(listen: Callable[..., object], stamped: bool, steering: Steering) -> None:
    def on_twist(message: Twist | TwistStamped) -> None:
        twist = message.twist if stamped else message
        steering.take((twist.linear.x, twist.linear.y, twist.angular.z), time.monotonic())

    listen(TwistStamped if stamped else Twist, "cmd_vel", on_twist, BEST_EFFORT)


class SensorPublisher:
    """Publishes a state as a robot's three sensor messages, in the model's own names and signs."""

    def __init__(self, node: Node, topics: Topics, robot: Robot, with_odometry: bool = True) -> None:
        self._robot = robot
        self._imu, self._odom, self._joints = Imu(), Odometry(child_frame_id="base_link"), JointState(name=robot.joints)
        self._imu.header.frame_id, self._odom.header.frame_id = "base_link", "odom"
        self._imu.linear_acceleration_covariance[0] = -1  # not measured
        self._odom.pose.pose.orientation, self._odom.twist.twist.angular = (
            self._imu.orientation,
            self._imu.angular_velocity,
        )
        self._odom.header.stamp = self._imu.header.stamp = self._joints.header.stamp
        pairs = ((self._imu, topics.imu), (self._odom, topics.odom), (self._joints, topics.joint_states))
        self._outputs = [
            (node.create_publisher(type(message), topic, RELIABLE), message)
            for message, topic in pairs
            if with_odometry or message is not self._odom
        ]

    def publish(self, sample: Sample, effort: Array | None = None) -> None:
        q, w, joints = self._imu.orientation, self._imu.angular_velocity, self._joints
        p, v = self._odom.pose.pose.position, self._odom.twist.twist.linear
        imu, odom = to_readings(sample.state, self._robot)
        q.x, q.y, q.z, q.w, w.x, w.y, w.z = imu
        p.x, p.y, p.z, *_, v.x, v.y, v.z = odom  # its orientation is the IMU's
        set_stamp(joints, sample.stamp)
        joints.header.frame_id = sample.episode
        joints.position, joints.velocity = (
            doubles(sample.state[self._robot.positions]),
            doubles(sample.state[self._robot.velocities]),
        )
        if effort is not None:
            joints.effort = doubles(effort)
        for publisher, message in self._outputs:
            publisher.publish(message)


class Diagnostics:
    """One node's status on /diagnostics."""

    def __init__(self, node: Node) -> None:
        self._node, self._publisher = node, node.create_publisher(DiagnosticArray, "/diagnostics", RELIABLE)

    def publish(self, level: int, message: str, values: dict[str, Any]) -> None:
        """`level` is 0 for OK, 1 for a warning and 2 for an error."""
        pairs = [
            KeyValue(key=key, value=f"{value:.6g}" if isinstance(value, float) else str(value))
            for key, value in values.items()
        ]
        name = self._node.get_fully_qualified_name()
        report = DiagnosticArray(
            status=[
                DiagnosticStatus(level=bytes([level]), name=name, message=message, hardware_id="feat_ros", values=pairs)
            ]
        )
        set_stamp(report, self._node.get_clock().now().nanoseconds)
        self._publisher.publish(report)
