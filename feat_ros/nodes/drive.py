"""Who else is on a command topic: drives that read it, and rivals that write to it."""

from typing import Any

from rclpy.node import Node

COMMAND_TYPE = "std_msgs/msg/Float64MultiArray"
BYSTANDERS = ("recorder", "_ros2cli", "rqt", "rviz", "plotjuggler", "foxglove", "rosbridge")  # parts of node names


def drives(node: Node, topic: str) -> list[Any]:
    """The subscriptions to the resolved name `topic` that may belong to a drive."""
    readers = [info for info in node.get_subscriptions_info_by_topic(topic) if info.topic_type == COMMAND_TYPE]
    return [info for info in readers if not any(word in info.node_name for word in BYSTANDERS)]


def writers(node: Node, topic: str) -> list[str]:
    """The name of each node that publishes on the resolved name `topic`, other than a deadman."""
    return [info.node_name for info in node.get_publishers_info_by_topic(topic) if "deadman" not in info.node_name]
