"""What every node shares: a lean loop for the control path, and an orderly exit."""

import faulthandler
import gc
import select
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import closing

import rclpy
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions

from feat_ros.core.errors import InputError, RunError
from feat_ros.graph.membership import Membership
from feat_ros.nodes.executor_thread import executor_thread
from feat_ros.nodes.log import Log
from feat_ros.nodes.priority import NOT_PERMITTED, take_priority
from feat_ros.nodes.transport import configure_transport
from feat_ros.nodes.wait_set import FastSubscriptions

RELIABLE = QoSProfile(depth=10)
BEST_EFFORT = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
NEWEST = QoSProfile(depth=1)
BACKLOG = QoSProfile(depth=4000)
EXIT_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
IDLE_SECONDS = 0.05
TEARDOWN_SECONDS = 6


class LoopNode(Node):
    """Subscriptions made by `listen` run on the main thread, with `tick` after each round.

    rclpy's executor serves the rest (services, parameters) on a second thread; those callbacks take `lock`
    to touch what the main thread uses.
    """

    priority: int | None = None  # in real time, from when the node has started

    def __init__(self, name: str) -> None:
        super().__init__(name, automatically_declare_parameters_from_overrides=True)
        self.membership = Membership.of_this_process()
        self.lock = threading.Lock()
        self.leaving_since: float | None = None  # when a signal came
        self.log = Log(self.get_logger())
        self._fast = FastSubscriptions(self)
        self.listen = self._fast.add
        self._launcher = [self.membership.watch_launcher()] if self.membership.launcher else []

    def ros_time(self) -> float:
        return float(self.get_clock().now().nanoseconds / 1e9)

    def publishers_of(self, topic: str) -> int:
        return int(self.count_publishers(self.resolve_topic_name(topic)))

    def tick(self) -> float:
        """Called after each round of messages. Returns the most seconds to wait for the next."""
        return IDLE_SECONDS

    def finished(self) -> bool:
        return self.leaving_since is not None

    def close(self) -> None:
        """The last word, while ROS still works."""

    def run(self) -> None:
        while not self.finished():
            self.spin_round()

    def spin_round(self, at_most: float = IDLE_SECONDS) -> None:
        with self.lock:
            seconds = min(at_most, self.tick())
        self._fast.wait(seconds)
        with self.lock:
            self._fast.deliver()
        launcher_ended, _, _ = select.select(self._launcher, [], [], 0)
        if launcher_ended:
            self.leave()

    def leave(self, *_: object) -> None:
        self.leaving_since = self.leaving_since or time.monotonic()

    def serve(self) -> None:
        """Run until finished, with the executor beside."""
        for number in EXIT_SIGNALS:
            signal.signal(number, self.leave)
        with executor_thread(self) as thread:
            self._take_priority(thread)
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

    def _take_priority(self, thread: threading.Thread) -> None:
        if self.priority is None:
            return
        try:
            take_priority(self.priority, thread.native_id)
        except PermissionError:
            self.log.warning(NOT_PERMITTED)


def run_node(kind: Callable[[], LoopNode]) -> None:
    configure_transport()
    # rclpy's signal handler would close ROS before the last torque.
    rclpy.init(args=[*sys.argv, "--ros-args", "--disable-stdout-logs"], signal_handler_options=SignalHandlerOptions.NO)
    try:
        node = kind()
        node.serve()
        _limit_teardown()
        node.destroy_node()
    finally:
        rclpy.shutdown()


def _limit_teardown() -> None:
    """The node's work is done, and it ignores Ctrl-C. Should it hang as it winds down, show where, and end it."""
    faulthandler.register(signal.SIGALRM, chain=True)
    signal.alarm(TEARDOWN_SECONDS)
