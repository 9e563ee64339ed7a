"""Serves the live page and publishes markers for RViz, at a low priority. It can stop a robot, and never arm one."""

import json
import time
from contextlib import suppress
from functools import partial

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Twist, TwistStamped
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from std_msgs.msg import Float64MultiArray, String
from std_srvs.srv import Trigger
from visualization_msgs.msg import MarkerArray

from feat_ros.core.errors import InputError
from feat_ros.core.files import share
from feat_ros.nodes.graph_node import GraphNode
from feat_ros.nodes.live_page import Page, SimulationControls
from feat_ros.nodes.loop_node import LATCHED, NEWEST, RELIABLE
from feat_ros.nodes.markers import marker_array
from feat_ros.nodes.messages import listen_to_sensors
from feat_ros.reports.console import Console
from feat_ros.runtime.hardware import NOISY_TOPICS
from feat_ros.runtime.policy import load_policy
from feat_ros.runtime.readings import Sample
from feat_ros.runtime.stamps import SECOND, StampClock
from feat_ros.safety.gate import Mode
from feat_ros.safety.period_record import PeriodRecord
from feat_ros.sim.scene import scene_of
from feat_ros.sim.shapes import Figure

FRAME_SECONDS = 0.05
FAREWELL_SECONDS = 0.3  # for the last words to reach the browser


class Viewer(GraphNode):
    def __init__(self) -> None:
        super().__init__("viewer")
        settings, deployment = self.settings, self.deployment
        self.console = Console(
            deployment.mdp.task, settings.safety, settings.simulated, self.get_namespace().rstrip("/")
        )
        self.console.sigma = f"{settings.model_dump(mode='json')['sigma']}"
        self.policies = {deployment.policy.identity: deployment.policy}
        self.figure, self.stamps = Figure(scene_of(deployment.policy)), StampClock()
        self.triggers = {"safety/stop": self.create_client(Trigger, "safety/stop")}
        self.page = Page(self.figure, settings.view_host, settings.view_port, partial(self.trigger, "safety/stop"))
        self.log.info(f"the live page is at http://{settings.view_host}:{self.page.server.get_port()}")
        self.markers = self.create_publisher(MarkerArray, "view/markers", RELIABLE)
        self.true: dict[int, Sample] = {}
        self.noisy: dict[int, Sample] = {}
        for topics, kept in [(deployment.topics, self.true), (NOISY_TOPICS, self.noisy)][: 1 + settings.noisy]:
            assembler = deployment.assembler(after_noise=kept is self.noisy)
            self.follow_monitor(assembler)
            listen_to_sensors(self.listen, topics, assembler, partial(_keep, kept))
        self.listen(DiagnosticArray, "/diagnostics", self.on_diagnostics, RELIABLE)
        self.listen(Float64MultiArray, "safety/period", self.on_period, NEWEST)
        self.listen(String, "safety/summary", lambda m: setattr(self.console, "summary", json.loads(m.data)), LATCHED)
        self.listen(String, "policy/version", self.on_version, LATCHED)
        if settings.simulated:
            self.offer_controls()

    def offer_controls(self) -> None:
        self.triggers |= {name: self.create_client(Trigger, name) for name in ("safety/reset", "sim/reset", "sim/push")}
        self.setters = {
            name: self.create_client(SetParameters, f"{name}/set_parameters")
            for name in ("noise_injector", "controller")
        }
        self.joystick = self.create_publisher(
            TwistStamped if self.settings.cmd_vel_stamped else Twist, "cmd_vel", RELIABLE
        )
        for path in sorted((share() / "models").glob("*.onnx")):
            with suppress(InputError):
                policy = load_policy(path)
                manifest = policy.manifest
                if not (manifest.task.is_brake or manifest.shield or manifest.mismatch(self.deployment.mdp)):
                    self.policies.setdefault(policy.identity, policy)
        paths = {policy.name: policy.origin for policy in reversed(self.policies.values())}
        controls = SimulationControls(
            reset=lambda: self.trigger("safety/reset" if self.console.mode == Mode.STOPPED else "sim/reset"),
            push=partial(self.trigger, "sim/push"),
            set_sigma=self.set_sigma,
            set_policy=lambda name: self.set_parameter_of("controller", "policy", paths[name]),
            sigma=self.settings.sigma[1],
            policies=list(dict.fromkeys(policy.name for policy in self.policies.values())),
        )
        self.page.add_controls(controls)

    def trigger(self, service: str) -> None:
        self.triggers[service].call_async(Trigger.Request())

    def set_parameter_of(self, node: str, name: str, value: object) -> None:
        self.setters[node].call_async(
            SetParameters.Request(parameters=[Parameter(name, value=value).to_parameter_msg()])
        )

    def set_sigma(self, sigma: float) -> None:
        self.set_parameter_of("noise_injector", "sigma", float(sigma))

    def on_diagnostics(self, message: DiagnosticArray) -> None:
        for status in message.status:
            place, _, node = status.name.rpartition("/")
            values = {pair.key: pair.value for pair in status.values}
            if place == self.get_namespace().rstrip("/") and node == "safety_monitor":
                self.console.hear_figures(values, time.monotonic())
            elif place == self.get_namespace().rstrip("/") and node == "noise_injector":
                self.console.sigma = values["sigma"]

    def on_period(self, message: Float64MultiArray) -> None:
        self.console.hear_period(PeriodRecord.unpack(np.array(message.data)), time.monotonic())

    def on_version(self, message: String) -> None:
        self.console.policy = policy.name if (policy := self.policies.get(message.data)) else message.data

    def run(self) -> None:
        """Sleep between frames, then read the backlog: waking for every message would cost far more."""
        while not self.finished():
            time.sleep(FRAME_SECONDS)
            self.spin_round(0)
            self.draw()
            self.steer()
        self.spin_round(0)
        self.draw()
        time.sleep(FAREWELL_SECONDS)

    def draw(self) -> None:
        self.page.show_console(self.console, time.monotonic())
        if self.true:
            stamp = max(self.true.keys() & self.noisy.keys() or self.true)
            complete, true = self.deployment.mdp.signals.complete, self.true[stamp]
            self.stamps.advance(stamp)
            pose, noisy = self.figure.pose(true.state), self.noisy.get(stamp, true)
            self.page.show_robot(self.stamps.nanoseconds / SECOND, complete(true.state), complete(noisy.state), pose)
            if self.markers.get_subscription_count():
                self.markers.publish(marker_array(self.figure.shapes, pose))
        self.true.clear()
        self.noisy.clear()

    def steer(self) -> None:
        if command := self.page.velocity_command():
            twist = Twist()
            twist.linear.x, twist.linear.y, twist.angular.z = command
            self.joystick.publish(TwistStamped(twist=twist) if self.settings.cmd_vel_stamped else twist)

    def finished(self) -> bool:
        return self.monitor_has_left()

    def close(self) -> None:
        self.page.close()


def _keep(samples: dict[int, Sample], sample: Sample) -> None:
    samples[sample.stamp] = sample
