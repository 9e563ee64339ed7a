"""The monitor's node: the only publisher of commands to the drive, as long as it lives."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
from rclpy.duration import Duration
from sensor_msgs.msg import JointState
from std_msgs.msg import String
from std_srvs.srv import Trigger

from feat_ros.core.arrays import Array
from feat_ros.core.errors import InputError
from feat_ros.graph.membership import ADVICE, claim
from feat_ros.nodes.drive import drives, writers
from feat_ros.nodes.graph_node import GraphNode
from feat_ros.nodes.loop_node import NEWEST, RELIABLE
from feat_ros.nodes.messages import OutputPublisher, command_field, listen_to_sensors
from feat_ros.nodes.priority import MONITOR_PRIORITY
from feat_ros.nodes.status import Status
from feat_ros.runtime.sensor_messages import stamp_of
from feat_ros.safety.deadman import Duty
from feat_ros.safety.monitored_run import MonitoredRun

WATCH_SECONDS = 0.005
LOOK_SECONDS = 0.5  # for a monitor on another computer, before this one publishes anything
DISCOVERY_SECONDS = 4.0  # for which it goes on looking, since DDS may be that late
AWAIT_SECONDS = 20.0  # for which a simulation waits for its recorder and trainer, so that they miss nothing


class SafetyMonitor(GraphNode):
    priority_on_hardware = MONITOR_PRIORITY

    def __init__(self) -> None:
        super().__init__("safety_monitor")
        deployment, settings = self.deployment, self.settings
        self.topics = [self.resolve_topic_name(topic) for topic in deployment.wiring.command_topics]
        for topic in self.topics:
            claim(f"the commands on {topic}")
        if settings.discovery != "localhost":
            time.sleep(LOOK_SECONDS)
        self.require_no_other_monitor(own=0)
        self.newcomer_until = time.monotonic() + DISCOVERY_SECONDS
        self.joints = list(deployment.mdp.robot.joints)
        self.outputs = OutputPublisher(self, deployment.wiring.command_topics)
        self.restarts = self.create_client(Trigger, "sim/reset") if settings.simulated else None
        self.patience_ends = time.monotonic() + AWAIT_SECONDS
        self.monitored = run = MonitoredRun(
            deployment.monitor(), self, deployment.clock(), time.monotonic, settings.duration
        )
        self.status = Status(self, run, self.topics)
        self.follow_operator(run.monitor.steering)
        self.listen(String, "safety/deadman", self.on_deadman, NEWEST)
        listen_to_sensors(self.listen, deployment.topics, run.monitor.assembler, run.on_sample)
        self.listen(JointState, "policy/command", self.on_command, RELIABLE)
        for name, action in (("arm", run.arm), ("stop", run.stop), ("reset", run.reset)):
            self.create_service(Trigger, f"safety/{name}", partial(self.respond, action))

    def require_no_other_monitor(self, own: int) -> None:
        if self.publishers_of("safety/state") > own:
            topic = self.resolve_topic_name("safety/state")
            raise InputError(f"another feat_ros graph already publishes {topic}; {ADVICE}")

    def send(self, output: Array) -> None:
        self.outputs.publish(self.deployment.wiring.to_robot(output))

    def graph_problem(self, automatic: bool) -> str | None:
        for topic in self.topics:
            if len(names := writers(self, topic)) > 1:
                others = ", ".join(set(names) - {self.get_name()}) or "a second monitor"
                return f"another node already publishes commands on {topic}: {others}"
            if not (drives(self, topic) and self.outputs.is_heard()):
                return f"no drive subscribes to {topic}; is the controller loaded?"
        if self.publishers_of("safety/state") > 1:
            return "another graph publishes safety/state too; end one of them"
        if automatic and time.monotonic() < self.patience_ends:
            if self.settings.record and not self.publishers_of("recorder/ready"):
                return "waiting for the recorder"
            if self.settings.train == "robot" and not self.publishers_of("trainer/ready"):
                return "waiting for the trainer"
        return None

    def on_command(self, message: JointState) -> None:
        if message.header.frame_id != self.membership.identity:
            return  # not from this graph's controller
        values = getattr(message, command_field(self.deployment.mdp))
        if message.name != self.joints:
            by_name = dict(zip(message.name, values, strict=False))
            values = [by_name.get(joint, np.nan) for joint in self.joints]
        self.monitored.on_command(stamp_of(message), np.array(values))

    def on_deadman(self, message: String) -> None:
        duty, _, graph = message.data.partition(" ")
        if graph == self.membership.identity and duty in Duty.__members__:
            self.monitored.on_deadman(Duty(duty))

    def respond(self, action: Callable[[], str | None], *_: object) -> Trigger.Response:
        with self.lock:
            refusal = action()
            self.status.update()
        if refusal:
            self.log.warning(f"refused: {refusal}")
        return Trigger.Response(success=not refusal, message=refusal or str(self.monitored.gate.mode))

    def tick(self) -> float:
        if time.monotonic() < self.newcomer_until and not self.monitored.gate.in_charge:
            self.require_no_other_monitor(own=1)
        if self.leaving_since:
            self.monitored.end()
        self.monitored.tick()
        if self.restarts and self.monitored.claim_restart():
            self.restarts.call_async(Trigger.Request())
        self.status.update()
        return WATCH_SECONDS

    def finished(self) -> bool:
        return self.monitored.finished

    def run(self) -> None:
        """After a crash, none of this happens: the heartbeat ceases, and the deadman stops the robot."""
        super().run()
        with self.lock:
            self.monitored.release()
            for publisher in self.outputs.publishers:
                publisher.wait_for_all_acked(Duration(seconds=0.03))
            self.status.finish()
