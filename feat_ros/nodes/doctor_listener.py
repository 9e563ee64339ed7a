"""Listens to a live robot for a few seconds. It publishes no command."""

import os
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import rclpy
from rclpy.node import Node
from rclpy.qos import QoSProfile

from feat_ros.graph.deployment import Deployment
from feat_ros.nodes.messages import listen_to_sensors, type_name
from feat_ros.nodes.transport import without_shared_memory
from feat_ros.runtime.readings import Sample
from feat_ros.safety.doctor import Finding, feed_findings, state_findings

COMMAND_TYPE = "std_msgs/msg/Float64MultiArray"
DISCOVERY_SECONDS = 7  # DDS now and then misses a node, and finds it at its next announcement, 3 s later


def examine(deployment: Deployment, seconds: float) -> list[Finding]:
    os.environ.update(deployment.settings.environment)
    rclpy.init(args=[])
    with without_shared_memory():
        node = Node("doctor", namespace=deployment.settings.namespace)
    try:
        return _examine(node, deployment, seconds)
    finally:
        node.destroy_node()
        rclpy.try_shutdown()


def _examine(node: Node, deployment: Deployment, seconds: float) -> list[Finding]:
    assembler, topics = deployment.assembler(), deployment.topics
    samples: list[Sample] = []
    heard: Counter[str] = Counter()
    kinds: dict[str, str] = {}

    def listen(kind: type, topic: str, callback: Callable[[Any], None], qos: QoSProfile) -> None:
        kinds[topic] = type_name(kind)

        def count(message: Any) -> None:
            heard[topic] += 1
            callback(message)

        node.create_subscription(kind, topic, count, qos)

    listen_to_sensors(listen, topics, assembler, samples.append)
    _spin(node, DISCOVERY_SECONDS, lambda: len(heard) == len(kinds) and node.count_subscribers(topics.commands) > 0)
    _spin(node, seconds)
    found = []
    for feed, key in zip(assembler.feeds, ("joint_states", "imu", "odom"), strict=True):
        topic = getattr(topics, key)
        found.append(_publishers(node, topic, kinds[topic], key, heard[topic]))
        found += feed_findings(feed, topic, heard[topic], deployment.period) if heard[topic] else []
    found += _drive(node, topics.commands)
    if len(samples) > 1:
        found += state_findings(
            np.array([sample.state for sample in samples]), deployment.policy.manifest, deployment.settings.safety
        )
    return found


def _spin(node: Node, seconds: float, done: Callable[[], bool] = lambda: False) -> None:
    end = time.monotonic() + seconds
    while time.monotonic() < end and rclpy.ok() and not done():
        rclpy.spin_once(node, timeout_sec=0.05)


def _publishers(node: Node, topic: str, kind: str, key: str, heard: int) -> Finding:
    publishers = node.get_publishers_info_by_topic(node.resolve_topic_name(topic))
    if not publishers:
        others = [
            name for name, kinds in node.get_topic_names_and_types() if kind in kinds and node.count_publishers(name)
        ]
        hint = f"; these have the right type: {', '.join(others)}" if others else "; check ROS_DOMAIN_ID too"
        return Finding(topic, "nothing publishes it", f"start its driver, or set hardware.topics.{key}{hint}")
    if wrong := [info.topic_type for info in publishers if info.topic_type != kind]:
        return Finding(topic, f"its type is {wrong[0]}", f"publish {kind}")
    qos = publishers[0].qos_profile
    text = f"from {publishers[0].node_name}, QoS {qos.reliability.name.lower()}, {qos.durability.name.lower()}"
    return Finding(topic, text) if heard else Finding(topic, f"{text}, but silent", "activate its broadcaster")


def _drive(node: Node, topic: str) -> list[Finding]:
    name = node.resolve_topic_name(topic)
    drives = [
        i
        for i in node.get_subscriptions_info_by_topic(name)
        if i.topic_type == COMMAND_TYPE and i.node_name != "recorder"
    ]
    if drives:
        found = [Finding(topic, f"read by {drives[0].node_name}, QoS {drives[0].qos_profile.reliability.name.lower()}")]
    else:
        found = [
            Finding(
                topic,
                f"nothing reads {COMMAND_TYPE} there",
                "activate the effort controller, or set hardware.topics.commands",
            )
        ]
    rivals = [info.node_name for info in node.get_publishers_info_by_topic(name) if info.node_name != "safety_monitor"]
    return found + [
        Finding(topic, f"{rival} already publishes torques", "stop it; the monitor will not arm beside it")
        for rival in rivals
    ]
