"""What the monitor tells the world: its topics, /diagnostics, the log and the exit summary."""

import json
import math
import time

from rclpy.duration import Duration
from std_msgs.msg import Float64, String, UInt64

from feat_ros.bags.version import RECORDING_VERSION
from feat_ros.core.files import absolute, write_atomic
from feat_ros.nodes.graph_node import GraphNode
from feat_ros.nodes.loop_node import BACKLOG, LATCHED, RELIABLE
from feat_ros.nodes.messages import ArrayPublisher, Diagnostics
from feat_ros.safety.deadman import BEAT_SECONDS
from feat_ros.safety.gate import Mode
from feat_ros.safety.monitored_run import MonitoredRun
from feat_ros.safety.summary import in_words, summarise

REPORT_SECONDS, REPEAT_SECONDS, LOG_SECONDS = 0.25, 1.0, 2.0


class _Every:
    """True once in so many seconds."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._last = seconds, -math.inf

    def due(self, now: float) -> bool:
        due = now - self._last >= self._seconds
        self._last = now if due else self._last
        return due


class Status:
    def __init__(self, node: GraphNode, run: MonitoredRun, command_topics: list[str]) -> None:
        self.node, self.run, self.monitor = node, run, run.monitor
        self._command_topics = command_topics
        self._heartbeats = node.create_publisher(String, "safety/heartbeat", LATCHED)
        self._violations = node.create_publisher(UInt64, "safety/violations", LATCHED)
        self._shielded = node.create_publisher(UInt64, "safety/shielded", LATCHED)
        self._state = node.create_publisher(String, "safety/state", LATCHED)
        self._cost = node.create_publisher(Float64, "safety/cost", RELIABLE)
        self._periods = ArrayPublisher(node, "safety/period", BACKLOG)
        self._summary = node.create_publisher(String, "safety/summary", LATCHED)
        self._diagnostics = Diagnostics(node)
        deployment, shielding = node.deployment, self.monitor.shielding
        self._shield = shielding and shielding.shield.policy.identity
        if shielding:
            node.log.info(f"guarding with shield {self._shield} from {shielding.shield.policy.origin}")
        about = {
            "format_version": RECORDING_VERSION,
            "policy": deployment.policy.identity,
            "shield": self._shield,
            "settings": node.settings.model_dump(mode="json"),
            "task": deployment.mdp.task.model_dump(mode="json"),
            "robot": deployment.mdp.robot.model_dump(mode="json"),
            "topics": {key: node.resolve_topic_name(name) for key, name in deployment.topics},
        }
        node.create_publisher(String, "safety/settings", LATCHED).publish(String(data=json.dumps(about)))
        self._told: tuple[Mode | None, int] = None, -1
        self._counted, self._policy_drove = -1, False
        if unseen := self.monitor.counts.unseen:
            node.log.info(f"no sensor shows these constraints, so they are not counted: {', '.join(unseen)}")
        self._beats = _Every(REPEAT_SECONDS if node.settings.simulated else BEAT_SECONDS)
        self._reports, self._repeats, self._logs = map(_Every, (REPORT_SECONDS, REPEAT_SECONDS, LOG_SECONDS))
        self._logs.due(time.monotonic())

    def update(self) -> None:
        """Publish what has changed or is due. The node calls this only after any torque has gone out."""
        monitor, mode, now = self.monitor, self.monitor.gate.mode, time.monotonic()
        changed, self._told = (mode, monitor.interventions) != self._told, (mode, monitor.interventions)
        if self._beats.due(now) or changed or monitor.gate.policy_drives != self._policy_drove:
            self._policy_drove = monitor.gate.policy_drives
            self._beat()
        while monitor.records:
            self._periods.publish(monitor.records.popleft().pack())
        repeat, closed = self._repeats.due(now), self.run.closing_figures
        violations = closed["violations"] if closed else monitor.counts.violations
        if repeat or violations != self._counted:
            self._counted = violations
            self._violations.publish(UInt64(data=violations))
        if repeat or changed:
            self._shielded.publish(UInt64(data=closed["shielded_periods"] if closed else monitor.counts.shielded))
        if repeat or changed:
            self._state.publish(String(data=str(mode)))
        if changed:
            (self.node.log.warning if self._level() == 2 else self.node.log.info)(self._headline() + self._hint())
        if self._reports.due(now) or changed:
            self._report()
        if self._logs.due(now):
            self._log_progress()

    def finish(self) -> None:
        """Each form of the summary is tried, whatever becomes of the other."""
        node, settings = self.node, self.node.settings
        self.update()
        self._beat()
        node.log.flush()
        sigma = settings.model_dump(mode="json")["sigma"]
        about = {"policy": node.deployment.policy.identity, "shield": self._shield, "sigma": sigma}
        summary = summarise(about, self.run.closing_figures or {}, self.monitor.figures())
        self._summary.publish(String(data=json.dumps(summary)))
        for publisher in (self._heartbeats, self._summary):
            publisher.wait_for_all_acked(Duration(seconds=0.3))
        try:
            if settings.summary:
                write_atomic(absolute(settings.summary), json.dumps(summary, indent=2).encode())
        finally:
            print(in_words(summary), json.dumps(summary), sep="\n", flush=True)

    def _beat(self) -> None:
        beat = self.run.heartbeat(self.node.membership.identity, self._command_topics)
        self._heartbeats.publish(String(data=beat.to_json()))

    def _is_stopping(self) -> bool:
        return self.monitor.gate.mode in (Mode.BRAKING, Mode.STOPPED)

    def _headline(self) -> str:
        gate = self.monitor.gate
        return f"{gate.mode}: {gate.reason}" if self._is_stopping() else str(gate.mode)

    def _hint(self) -> str:
        return f". To go on, call {self.node.resolve_service_name('safety/reset')}" if self.run.needs_reset else ""

    def _level(self) -> int:
        monitor = self.monitor
        if self._is_stopping():
            return 2 if monitor.by_fault else 1
        return int(monitor.limits.over_budget(monitor.counts.spent()) is not None)

    def _report(self) -> None:
        monitor = self.monitor
        self._cost.publish(Float64(data=monitor.counts.recent_cost))
        rates = {f"rate/{feed.name}": 1 / feed.interval for feed in monitor.assembler.feeds}
        recent = {f"recent_cost/{name}": cost for name, cost in monitor.counts.recent_costs().items()}
        next_step = {"waiting_for": self.run.waiting_for, "needs_reset": self.run.needs_reset}
        figures = monitor.figures() | rates | recent | next_step
        self._diagnostics.publish(self._level(), self._headline(), figures)

    def _log_progress(self) -> None:
        monitor, counts = self.monitor, self.monitor.counts
        if monitor.gate.mode is Mode.ARMED and monitor.latest:
            known = monitor.assembler.has_odometry
            speed = f"speed {counts.travel_speed(monitor.latest.state):5.2f} m/s  " if known else ""
            self.node.log.info(
                f"{counts.periods * counts.period:7.1f} s  {speed}"
                f"cost {counts.recent_cost:.4f}  violations {counts.violations}"
            )
        elif waiting_for := self.run.waiting_for:
            self.node.log.info(f"not armed yet: {waiting_for}")
