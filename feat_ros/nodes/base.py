"""What every node shares: settings from parameters, signals, and a lean loop for the control path."""

import gc
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import closing
from typing import Any

import rclpy
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.callback_groups import CallbackGroup
from rclpy.executors import SingleThreadedExecutor
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions

from feat_ros.core.errors import InputError, RunError
from feat_ros.graph.arguments import ARGUMENTS, resolve
from feat_ros.graph.deployment import Deployment
from feat_ros.graph.processes import SUPERVISOR
from feat_ros.nodes.log import Log
from feat_ros.nodes.transport import without_shared_memory

RELIABLE = QoSProfile(depth=10)
BEST_EFFORT = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
BACKLOG = QoSProfile(depth=4000)
EXIT_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
IDLE_SECONDS = 0.05
STOP_SECONDS = 8  # more than the longest stop


class _NotForTheExecutor(CallbackGroup):
    def can_execute(self, entity: object) -> bool:
        return False


class GraphNode(Node):
    """Subscriptions made by `listen` run on the main thread, with `tick` after each round.

    rclpy's executor rebuilds its wait set and makes a task for every message, which costs more than the
    control work itself. It serves the rest (services, parameters) on a second thread; those callbacks take
    `lock` to touch what the main thread uses.
    """

    changeable: tuple[str, ...] = ()  # the parameters that `change` takes while running

    def __init__(self, name: str) -> None:
        with without_shared_memory():
            super().__init__(name, automatically_declare_parameters_from_overrides=True)
        self.arguments = {key: p.value for key, p in self.get_parameters_by_prefix("").items() if _is_ours(key)}
        self.settings = resolve({key: str(value) for key, value in self.arguments.items()})
        self.deployment = Deployment(self.settings)
        self.lock = threading.Lock()
        self.leaving_since: float | None = None  # when a signal came
        self.log = Log(self.get_logger())
        self._fast: list[Any] = []
        self._unlisted = _NotForTheExecutor()
        for key, value in self.settings.model_dump(mode="json", include=set(ARGUMENTS)).items():
            if key in self.arguments:
                self.undeclare_parameter(key)
            about = ParameterDescriptor(
                description=ARGUMENTS[key], dynamic_typing=True, read_only=key not in self.changeable
            )
            self.declare_parameter(key, "" if value is None else value, about, ignore_override=True)
        self.add_on_set_parameters_callback(self._on_parameters)

    def listen(
        self, kind: type, topic: str, callback: Callable[[Any], object], qos: QoSProfile, raw: bool = False
    ) -> Any:
        self._fast.append(self.create_subscription(kind, topic, callback, qos, callback_group=self._unlisted, raw=raw))
        return self._fast[-1]

    def change(self, values: dict[str, Any]) -> None:
        """Take new values of `changeable` parameters, or raise InputError. Runs on the executor's thread."""

    def tick(self) -> float:
        """Called after each round of messages. Returns the most seconds to wait for the next."""
        return IDLE_SECONDS

    def finished(self) -> bool:
        return self.leaving_since is not None

    def monitor_has_left(self) -> bool:
        """For nodes that must see the robot's last stop through: a signal has come, and the monitor is gone."""
        if self.leaving_since is None:
            return False
        return not self.count_publishers("safety/state") or time.monotonic() - self.leaving_since > STOP_SECONDS

    def close(self) -> None:
        """The last word, while ROS still works."""

    def run(self) -> None:
        while not self.finished():
            self.spin_round()

    def spin_round(self, at_most: float = IDLE_SECONDS) -> None:
        with self.lock:
            wait = min(at_most, self.tick())
        self._waits.clear_entities()
        for subscription in self._fast:
            self._waits.add_subscription(subscription.handle)
        self._waits.add_guard_condition(self._never.handle)
        self._waits.wait(max(0, int(wait * 1e9)))
        ready = self._waits.get_ready_entities("subscription")
        with self.lock:
            for subscription in self._fast:
                if subscription.handle.pointer in ready:
                    for _ in range(subscription.qos_profile.depth):
                        if not (taken := subscription.handle.take_message(subscription.msg_type, subscription.raw)):
                            break
                        subscription.callback(taken[0])
        if self._supervisor and os.getppid() != self._supervisor:
            self.leave()

    def leave(self, *_: object) -> None:
        self.leaving_since = self.leaving_since or time.monotonic()

    def serve(self) -> None:
        """Run until finished, with the executor beside."""
        for number in EXIT_SIGNALS:
            signal.signal(number, self.leave)
        self._supervisor = int(os.environ.get(SUPERVISOR, 0))
        self._never = self.create_guard_condition(lambda: None, self._unlisted)  # a wait set may not be empty
        self._waits = rclpy_implementation.WaitSet(len(self._fast), 1, 0, 0, 0, 0, self.context.handle)
        executor, done = SingleThreadedExecutor(), rclpy.Future()
        executor.add_node(self)
        thread = threading.Thread(target=executor.spin_until_future_complete, args=(done,), daemon=True)
        thread.start()
        gc.freeze()  # a full collection of all that was imported takes half a control period
        try:
            with closing(self):
                self.run()
        except (InputError, OSError) as error:
            raise RunError(str(error)) from None  # exit code 2 is kept for a refusal to start
        finally:
            for number in EXIT_SIGNALS:  # `ros2 launch` repeats a Ctrl-C, which would kill Python as it winds down
                signal.signal(number, signal.SIG_IGN)
            self.log.flush()
            done.set_result(None)
            executor.wake()
            thread.join(1)

    def _on_parameters(self, parameters: list[Parameter]) -> SetParametersResult:
        try:
            if values := {p.name: p.value for p in parameters if p.name in self.changeable}:
                self.change(values)
        except (InputError, OSError) as error:
            self.log.error(str(error))
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)


def _is_ours(key: str) -> bool:
    """Any parameter but ROS's own must be one of the graph's arguments."""
    return key not in ("use_sim_time", "start_type_description_service") and not key.startswith("qos_overrides.")


def run_node(kind: Callable[[], GraphNode]) -> None:
    if not any(word.startswith(("robot:=", "config:=", "discovery:=", "--params-file")) for word in sys.argv):
        os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"  # a simulation's node, started by hand
    # rclpy's signal handler would close ROS before the last torque.
    rclpy.init(args=[*sys.argv, "--ros-args", "--disable-stdout-logs"], signal_handler_options=SignalHandlerOptions.NO)
    try:
        node = kind()
        node.serve()
        node.destroy_node()
    finally:
        rclpy.shutdown()
