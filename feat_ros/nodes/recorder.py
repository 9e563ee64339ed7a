"""Writes the graph's topics to a bag. It only listens, so no trouble of its own can reach the control path."""

import time
from functools import partial

from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Odometry
from rcl_interfaces.msg import Log
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Imu, JointState
from std_msgs.msg import Bool, Float64, Float64MultiArray, String, UInt8MultiArray, UInt64
from visualization_msgs.msg import MarkerArray

from feat_ros.bags.writer import BagWriter
from feat_ros.core.errors import InputError
from feat_ros.core.files import absolute
from feat_ros.graph.deployment import Deployment
from feat_ros.nodes.graph_node import GraphNode
from feat_ros.nodes.loop_node import LATCHED
from feat_ros.nodes.messages import type_name
from feat_ros.runtime.hardware import NOISY_TOPICS

FLUSH_SECONDS = 0.5
STREAM = QoSProfile(depth=4000, reliability=ReliabilityPolicy.BEST_EFFORT)
KEPT = QoSProfile(depth=1000, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def write_message(bag: BagWriter, topic: str, data: bytes, info: dict[str, int]) -> None:
    """With DDS's own times, which hold however far behind the node is."""
    bag.write(topic, data, info["received_timestamp"], info["source_timestamp"])


def robot_streams(deployment: Deployment) -> dict[str, type]:
    """The topics that show what the robot did and was told to do, and what the policy saw of it."""
    streams: dict[str, type] = dict.fromkeys(deployment.wiring.command_topics, Float64MultiArray)
    for side in (deployment.topics, NOISY_TOPICS)[: 1 + deployment.settings.noisy]:
        streams |= {side.joint_states: JointState, side.imu: Imu, side.odom: Odometry}
    return streams


class Recorder(GraphNode):
    def __init__(self) -> None:
        super().__init__("recorder")
        settings, topics = self.settings, self.deployment.topics
        if not settings.record:
            raise InputError("the recorder needs a folder in record:=DIR")
        streams = {
            **robot_streams(self.deployment),
            "policy/command": JointState,
            "safety/cost": Float64,
            "safety/period": Float64MultiArray,
            "/diagnostics": DiagnosticArray,
        }
        if self.deployment.mdp.task.commands.any:
            streams["cmd_vel"] = TwistStamped if settings.cmd_vel_stamped else Twist
        sides = (topics, NOISY_TOPICS)[: 1 + settings.noisy]
        latched = {"/rosout": Log, "safety/violations": UInt64, "safety/shielded": UInt64}
        latched |= dict.fromkeys(("safety/state", "safety/settings", "safety/summary", "policy/version"), String)
        if settings.train != "false":
            latched |= {f"trainer/{name}": Float64 for name in ("progress", "return", "cost", "information")}
            latched["policy/update"] = UInt8MultiArray
        if settings.train == "robot":
            streams["trainer/phase"], latched["policy/trial"] = String, UInt8MultiArray
        if settings.view:
            streams["view/markers"] = MarkerArray
        kinds = {self.resolve_topic_name(name): (kind, name in latched) for name, kind in (streams | latched).items()}
        names = {name: (type_name(kind), kept) for name, (kind, kept) in kinds.items()}
        about = {"policy": self.deployment.policy.identity, "settings": settings.model_dump_json()}
        self.bag = BagWriter(absolute(settings.record), names, about)
        for name, (kind, kept) in kinds.items():
            self.listen(kind, name, partial(write_message, self.bag, name), KEPT if kept else STREAM, raw=True)
        self.flushed = time.monotonic()
        self.unheard = set(
            map(self.resolve_topic_name, ("safety/state", "/diagnostics", "policy/command", *(s.imu for s in sides)))
        )

    def tick(self) -> float:
        if self.unheard and self.unheard <= self.bag.counts.keys():
            self.unheard.clear()
            self.create_publisher(Bool, "recorder/ready", LATCHED).publish(Bool(data=True))  # a simulation waits for it
        if time.monotonic() - self.flushed >= FLUSH_SECONDS:
            self.flushed = time.monotonic()
            self.bag.flush()
        return super().tick()

    def finished(self) -> bool:
        return self.monitor_has_left()

    def close(self) -> None:
        self.spin_round(0)  # the summary is the monitor's last word
        self.bag.close()
