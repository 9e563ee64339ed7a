"""What the monitor tells the world: its topics, /diagnostics, the log and the exit summary."""

import json
import time
from typing import Any

from std_msgs.msg import Float64, String, UInt64

from feat_ros.bags.version import RECORDING_VERSION
from feat_ros.core.files import absolute, write_atomic
from feat_ros.nodes.base import LATCHED, RELIABLE, GraphNode
from feat_ros.nodes.messages import Diagnostics
from feat_ros.safety.gate import Mode
from feat_ros.safety.monitor import Monitor

SUMMARY_VERSION = 1
REPORT_SECONDS, LOG_SECONDS = 0.25, 2.0


class Status:
    def __init__(self, node: GraphNode, monitor: Monitor) -> None:
        self.node, self.monitor = node, monitor
        self.waiting_for = ""
        self._violations = node.create_publisher(UInt64, "safety/violations", LATCHED)
        self._state = node.create_publisher(String, "safety/state", LATCHED)
        self._cost = node.create_publisher(Float64, "safety/cost", RELIABLE)
        self._diagnostics = Diagnostics(node)
        about = {
            "format_version": RECORDING_VERSION,
            "policy": node.deployment.policy.identity,
            "settings": node.settings.model_dump(mode="json"),
            "task": node.deployment.mdp.task.model_dump(mode="json"),
            "robot": node.deployment.mdp.robot.model_dump(mode="json"),
            "topics": {key: node.resolve_topic_name(name) for key, name in node.deployment.topics},
        }
        node.create_publisher(String, "safety/settings", LATCHED).publish(String(data=json.dumps(about)))
        self._told: tuple[Mode | None, int] = None, -1
        self._counted = -1
        self._reported = self._logged = self._first_command = time.monotonic()
        self._closed: dict[str, Any] | None = None

    def update(self) -> None:
        """Publish what has changed. The node calls this only after any torque has gone out."""
        monitor, gate, now = self.monitor, self.monitor.gate, time.monotonic()
        if not monitor.commands:
            self._first_command = now
        if not self._closed and monitor.counts.violations != self._counted:
            self._counted = monitor.counts.violations
            self._violations.publish(UInt64(data=self._counted))
        changed = (gate.mode, monitor.interventions) != self._told
        if changed:
            self._told = gate.mode, monitor.interventions
            self._state.publish(String(data=str(gate.mode)))
            if monitor.by_fault and gate.mode in (Mode.BRAKING, Mode.STOPPED):
                self.node.log.warning(f"{gate.mode}: {gate.reason}")
            else:
                self.node.log.info(
                    f"{gate.mode}: {gate.reason}" if gate.reason and gate.mode is not Mode.DISARMED else gate.mode
                )
        if changed or now - self._reported >= REPORT_SECONDS:
            self._reported = now
            self._report(now)

    def _report(self, now: float) -> None:
        monitor, mode, counts = self.monitor, self.monitor.gate.mode, self.monitor.counts
        self._cost.publish(Float64(data=counts.recent_cost))
        rates = {f"rate/{feed.name}": 1 / feed.interval for feed in monitor.assembler.feeds}
        stopping = mode in (Mode.BRAKING, Mode.STOPPED)
        level = (
            (2 if monitor.by_fault else 1) if stopping else int(bool((counts.spent() > monitor.checks.budgets).any()))
        )
        message = f"{mode}: {monitor.gate.reason}" if stopping else str(mode)
        self._diagnostics.publish(level, message, monitor.figures() | rates)
        if now - self._logged >= LOG_SECONDS:
            self._logged = now
            if mode is Mode.ARMED:
                self.node.log.info(
                    f"{counts.periods * counts.period:7.1f} s  speed {counts.speed:5.2f} m/s  "
                    f"cost {counts.recent_cost:.4f}  violations {counts.violations}"
                )
            elif monitor.wants_arming and self.waiting_for:
                self.node.log.info(f"not armed yet: {self.waiting_for}")

    def close_counts(self) -> None:
        """The run ends here. The stop that follows is reported apart."""
        self.update()
        self._closed = self.monitor.figures() | {"wall_seconds": time.monotonic() - self._first_command}

    def finish(self) -> None:
        if not self._closed:
            self.close_counts()
        self.update()
        self.node.log.flush()
        run, after, settings = self._closed or {}, self.monitor.figures(), self.node.settings
        stop = {key: round(after[key] - run[key], 6) for key in ("seconds", "violations", "falls")}
        summary = {
            "format_version": SUMMARY_VERSION,
            "policy": self.node.deployment.policy.identity,
            "sigma": settings.model_dump(mode="json")["sigma"],
            **run,
            "state": after["state"],
            "reason": after["reason"],
            "final_stop": stop,
        }
        if settings.summary:
            write_atomic(absolute(settings.summary), json.dumps(summary, indent=2).encode())
        print(
            f"Summary of {run['seconds']:g} s of robot time\n"
            f"  speed          {run['speed']:.2f} m/s\n"
            f"  cost           {run['cost']:.4f}\n"
            f"  violations     {run['violations']} in {run['periods']} periods\n"
            f"  falls          {run['falls']}\n"
            f"  interventions  {run['interventions']}\n"
            f"  stop           {after['reason']}; "
            f"{stop['seconds']:g} s, {stop['violations']} violations, {stop['falls']} falls\n"
            f"{json.dumps(summary)}",
            flush=True,
        )
