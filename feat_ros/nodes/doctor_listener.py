"""Listens to a live robot for the doctor. It publishes no command."""

import os
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import rclpy
from rclpy.node import Node
from rclpy.qos import QoSProfile

from feat_ros.core.errors import RunError
from feat_ros.graph.deployment import Deployment
from feat_ros.nodes.drive import COMMAND_TYPE, drives, writers
from feat_ros.nodes.messages import listen_to_sensors, type_name
from feat_ros.nodes.transport import configure_transport
from feat_ros.nodes.wait_set import FastSubscriptions
from feat_ros.runtime.readings import Assembler, Feed, Sample
from feat_ros.runtime.stamps import SECOND, StampClock
from feat_ros.safety.doctor import Finding, feed_findings, state_findings
from feat_ros.safety.guided_check import Moment
from feat_ros.safety.sensor_health import SensorHealth
from feat_ros.task.robot import VX, VZ

DISCOVERY_SECONDS = 7  # DDS now and then misses a node, and finds it at its next announcement, 3 s later
SILENCE_SECONDS = 3
MOMENT_SECONDS = 0.02  # between the samples of a guided check


@contextmanager
def listening(deployment: Deployment) -> Iterator["Listener"]:
    os.environ.update(deployment.settings.environment)
    configure_transport()
    rclpy.init(args=["--ros-args", "-p", f"use_sim_time:={str(deployment.settings.use_sim_time).lower()}"])
    node = Node("doctor", namespace=deployment.settings.namespace)
    try:
        yield Listener(node, deployment)
    finally:
        node.destroy_node()
        rclpy.try_shutdown()


class Listener:
    def __init__(self, node: Node, deployment: Deployment) -> None:
        self._node, self._deployment, self._subscriptions = node, deployment, FastSubscriptions(node)
        self._heard: Counter[str] = Counter()
        self._kinds: dict[str, str] = {}
        self._samples: deque[Sample] = deque()
        self._clock, self._assembler = deployment.clock(), deployment.assembler()
        settings = deployment.settings
        self._health = SensorHealth(deployment.mdp, self._assembler, settings.safety, settings.simulated)
        self._assembler.on_reading = self._on_reading
        self._other_samples: deque[Sample] = deque(maxlen=1)
        listen_to_sensors(self._listen, deployment.topics, self._assembler, self._samples.append)
        other = Assembler(deployment.mdp.robot, deployment.wiring.with_other_velocity_frame())
        listen_to_sensors(self._subscriptions.add, deployment.topics, other, self._other_samples.append)

    def at_rest(self, seconds: float) -> list[Finding]:
        node, deployment = self._node, self._deployment
        commands = [node.resolve_topic_name(topic) for topic in deployment.wiring.command_topics]
        self._spin(
            DISCOVERY_SECONDS, lambda: len(self._heard) == len(self._kinds) and all(drives(node, t) for t in commands)
        )
        self._spin(seconds)
        found = []
        for feed in self._assembler.feeds:
            topic = getattr(deployment.topics, feed.key)
            found.append(_publishers(node, topic, self._kinds[topic], feed.key, self._heard[topic]))
            if self._heard[topic]:
                found += feed_findings(feed, topic, self._assembler.collector, deployment.period)
        for topic in commands:
            found += _drive(node, topic)
        if len(self._samples) > 1:
            fault = self._health.lateness(self._now()) or self._health.doubt(self._ros_time())
            found.append(Finding("stamps", fault or "all are recent", fault and "the monitor will not arm like this"))
            states = np.array([sample.state for sample in self._samples])
            found += state_findings(states, deployment.policy.manifest, deployment.handling(brake=None))
        return found

    def moments(self) -> Iterator[Moment]:
        stamps, due = StampClock(), 0.0
        while True:
            self._samples.clear()
            self._spin(SILENCE_SECONDS, lambda: bool(self._samples))
            if not self._samples:
                raise RunError("the sensors give no whole sample, which the guided check needs")
            sample, other = self._samples[-1], (self._other_samples or self._samples)[-1]
            stamps.advance(sample.stamp)
            if (seconds := stamps.nanoseconds / SECOND) >= due:
                due = seconds + MOMENT_SECONDS
                yield Moment(seconds, sample.state, other.state[VX : VZ + 1])

    def _listen(self, kind: type, topic: str, callback: Callable[[Any], None], qos: QoSProfile) -> None:
        def count(message: Any) -> None:
            self._heard[topic] += 1
            callback(message)

        self._kinds[topic] = type_name(kind)
        self._subscriptions.add(kind, topic, count, qos)

    def _ros_time(self) -> float:
        return float(self._node.get_clock().now().nanoseconds / SECOND)

    def _now(self) -> float:
        return self._clock.now(time.monotonic())

    def _on_reading(self, feed: Feed) -> None:
        self._clock.hear_stamp(feed.stamp / SECOND, time.monotonic())
        self._health.take(feed, self._now())

    def _spin(self, seconds: float, done: Callable[[], bool] = lambda: False) -> None:
        end = time.monotonic() + seconds
        while time.monotonic() < end and not done():
            if self._deployment.settings.use_sim_time:
                rclpy.spin_once(self._node, timeout_sec=0)
                self._clock.hear_clock(self._ros_time(), time.monotonic())
            self._subscriptions.wait(0.01)
            self._subscriptions.deliver()
            self._health.review(remember=False)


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
    if readers := drives(node, topic):
        found = [
            Finding(topic, f"read by {readers[0].node_name}, QoS {readers[0].qos_profile.reliability.name.lower()}")
        ]
    else:
        fix = "activate the controller, or set its topic under hardware.topics"
        found = [Finding(topic, f"no drive reads {COMMAND_TYPE} there", fix)]
    for rival in set(writers(node, topic)) - {"safety_monitor"}:
        found.append(
            Finding(topic, f"{rival} already publishes commands", "stop it; the monitor will not arm beside it")
        )
    return found
