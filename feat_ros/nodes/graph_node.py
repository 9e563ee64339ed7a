"""A node that knows the graph's settings, and starts only if no other graph has its place."""

import time
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.parameter import Parameter
from std_msgs.msg import String

from feat_ros.core.errors import InputError
from feat_ros.graph.arguments import ARGUMENTS, from_ros, resolve
from feat_ros.graph.deployment import Deployment
from feat_ros.graph.membership import claim
from feat_ros.nodes.loop_node import LATCHED, RELIABLE, LoopNode
from feat_ros.nodes.messages import listen_to_operator
from feat_ros.runtime.handover import PhaseLease
from feat_ros.runtime.readings import Assembler
from feat_ros.runtime.steering import Steering
from feat_ros.safety.deadman import Heartbeat

STOP_SECONDS = 8  # more than the longest stop


class GraphNode(LoopNode):
    changeable: tuple[str, ...] = ()  # the parameters that `change` takes while running
    priority_on_hardware: int | None = None

    def __init__(self, name: str) -> None:
        super().__init__(name)
        claim(f"the node {self.get_fully_qualified_name()}")
        parameters = [(key, parameter.value) for key, parameter in self.get_parameters_by_prefix("").items()]
        self.settings = resolve(from_ros(parameters) | self.membership.arguments)
        self.priority = None if self.settings.simulated else self.priority_on_hardware
        self.deployment = Deployment(self.settings)
        self.heartbeat: Heartbeat | None = None  # the monitor's last, with `follow_monitor`
        self._declare_arguments()

    def follow_monitor(self, *assemblers: Assembler) -> None:
        """Keep `heartbeat` up to date, and have `assemblers` take their heading when the monitor does."""

        def on_heartbeat(message: String) -> None:
            beat = Heartbeat.from_json(message.data)
            if beat.graph == self.membership.identity:
                self.heartbeat = beat
                for assembler in assemblers:
                    assembler.frame.driven = beat.stop is not None

        self.listen(String, "safety/heartbeat", on_heartbeat, LATCHED)

    def follow_trainer(self, lease: PhaseLease) -> None:
        self.listen(String, "trainer/phase", lambda message: lease.renew(message.data, time.monotonic()), RELIABLE)

    def follow_operator(self, steering: Steering) -> None:
        if self.deployment.mdp.task.commands.any:
            listen_to_operator(self.listen, self.settings.cmd_vel_stamped, steering)

    def change(self, values: dict[str, Any]) -> None:
        """Take new values of `changeable` parameters, or raise InputError. Runs on the executor's thread."""

    def monitor_has_left(self) -> bool:
        """For nodes that must see the robot's last stop through: a signal has come, and the monitor is gone."""
        if self.leaving_since is None:
            return False
        return not self.publishers_of("safety/state") or time.monotonic() - self.leaving_since > STOP_SECONDS

    def _declare_arguments(self) -> None:
        shown = set(ARGUMENTS) - {"use_sim_time"}  # which rclpy declares
        for key, value in self.settings.model_dump(mode="json", include=shown).items():
            if self.has_parameter(key):
                self.undeclare_parameter(key)
            fixed = key not in self.changeable
            about = ParameterDescriptor(description=ARGUMENTS[key], dynamic_typing=True, read_only=fixed)
            self.declare_parameter(key, "" if value is None else value, about, ignore_override=True)
        self.add_on_set_parameters_callback(self._on_parameters)

    def _on_parameters(self, parameters: list[Parameter]) -> SetParametersResult:
        try:
            if values := {p.name: p.value for p in parameters if p.name in self.changeable}:
                self.change(values)
        except (InputError, OSError) as error:
            self.log.error(str(error))
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)
