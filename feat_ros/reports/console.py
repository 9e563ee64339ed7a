"""What the live page says, as HTML. It shows nothing as current that has not been heard lately."""

import math
from collections import deque
from collections.abc import Mapping
from html import escape
from typing import Any

from feat_ros.reports.wording import hard_limit_of, range_of, unit_of
from feat_ros.safety.gate import Mode
from feat_ros.safety.period_record import Driver, PeriodRecord
from feat_ros.safety.summary import in_words
from feat_ros.safety.thresholds import Safety
from feat_ros.task.definition import Constraint, Task

STALE_SECONDS = 0.7
NO_DATA, ENDED = "NO DATA", "RUN ENDED"
RED, GREY = "#b3261e", "#4a5360"
COLOURS = {Mode.DISARMED: "#1f5fa8", Mode.ARMED: "#1b7a3d", Mode.BRAKING: "#b85c00", Mode.STOPPED: RED}
NOTICE = (
    "<style>@keyframes late { to { visibility: visible } }</style>"
    '<div style="position:fixed;inset:0;z-index:99;visibility:hidden;animation:late 0s 1.5s forwards;'
    'background:#6b21a8;color:white;font-size:32px;padding:1em">NO DATA: this page has lost the robot</div>'
)
ARM = "ros2 service call {}/safety/arm std_srvs/srv/Trigger"


class Console:
    """`now` is steady time. `namespace` is empty, or starts with a slash."""

    def __init__(self, task: Task, safety: Safety, simulated: bool, namespace: str = "") -> None:
        self.policy = self.sigma = ""
        self.summary: dict[str, Any] | None = None
        self._task, self._safety, self._simulated, self._namespace = task, safety, simulated, namespace
        self._figures: Mapping[str, str] = {}
        self._period: PeriodRecord | None = None
        self._figures_at = self._period_at = -math.inf
        self._stops: deque[str] = deque(maxlen=4)

    @property
    def mode(self) -> str:
        """The last that was heard."""
        return self._figures.get("state", "")

    def hear_figures(self, figures: Mapping[str, str], now: float) -> None:
        """The monitor's diagnostics."""
        if stop_began(self._figures, figures):
            self._stops.appendleft(f"{float(figures['seconds']):.1f} s: {figures['reason']}")
        self._figures, self._figures_at = figures, now

    def hear_period(self, period: PeriodRecord, now: float) -> None:
        self._period, self._period_at = period, now

    def banner(self, now: float) -> str:
        if self.summary:
            summary = (
                f'<pre style="white-space:pre-wrap;margin:0;text-align:left">{escape(in_words(self.summary))}</pre>'
            )
            return _box(ENDED, GREY, summary)
        if now - self._figures_at > STALE_SECONDS:
            return _box(NO_DATA, "#6b21a8", "The monitor is not reporting, so the robot's state is unknown.")
        mode = Mode(self.mode)
        reason = self._figures["reason"] if mode in (Mode.BRAKING, Mode.STOPPED) else ""
        shielded = mode is Mode.ARMED and self._period is not None and self._period.driver is Driver.SHIELD
        lines = filter(None, (reason, "The shield is driving." * shielded, self._advice(mode)))
        return _box(mode, COLOURS[mode], "<br>".join(map(escape, lines)))

    def details(self, now: float) -> str:
        if self.summary:
            return ""
        figures = self._figures if now - self._figures_at <= STALE_SECONDS else {}
        period = self._period if now - self._period_at <= max(STALE_SECONDS, 2 * self._task.control_period) else None
        speed = "no data" if period is None or math.isnan(period.speed) else f"{period.speed:.1f} m/s"
        counts = {"Stops for a fault": "interventions", "Falls": "falls", "Violations": "violations"}
        counts["Shielded periods"] = "shielded_periods"
        facts = {"Policy": self.policy, "Noise σ": self.sigma, "Speed": speed}
        facts |= {name: figures.get(key, "no data") for name, key in counts.items()}
        rows = [f"<div>{name}<br><b>{escape(value)}</b></div>" for name, value in facts.items()]
        grid = f'<div style="display:grid;grid-template-columns:repeat(3,1fr);gap:.5em">{"".join(rows)}</div>'
        gauges = [
            self._gauge(name, constraint, period.values[index] if period else None, figures.get(f"recent_cost/{name}"))
            for index, (name, constraint) in enumerate(self._task.constraints.items())
        ]
        stops = "".join(f"<div>{escape(stop)}</div>" for stop in self._stops)
        last = f'<div style="margin-top:.7em"><b>Last stops</b>{stops}</div>' if stops else ""
        return (
            f'<div style="padding:.3em .9em;font-size:14px;overflow-wrap:anywhere">{grid}{"".join(gauges)}{last}</div>'
        )

    def expiry_notice(self, now: float) -> str:
        """A notice that the browser shows by itself unless it is replaced in time, as when the server hangs."""
        return "" if self.summary else f"{NOTICE}<!-- {math.floor(2 * now)} -->"

    def _advice(self, mode: Mode) -> str:
        arm = ARM.format(self._namespace)
        if mode is Mode.STOPPED and self._figures["needs_reset"] == "True":
            by_service = f"Put the cause right, then run: {arm.replace('/arm', '/reset')}"
            return "Press Reset to start again." if self._simulated else by_service
        if mode is not Mode.DISARMED:
            return ""
        return self._figures["waiting_for"] if self._simulated else f"To start, run: {arm}"

    def _gauge(self, name: str, constraint: Constraint, value: float | None, cost: str | None) -> str:
        hard = hard_limit_of(constraint.signal, self._task, self._safety.hard_limits)
        ranges = f"limit {range_of(constraint)}" + (f"; hard limit {range_of(hard)}" if hard else "")
        if value is None or math.isnan(value):
            reading, colour = "no data" if value is None else "no sensor shows it", GREY
        else:
            reading = f"{value:.2f} {unit_of(constraint.signal)}"
            colour = COLOURS[Mode.ARMED] if constraint.low <= value <= constraint.high else RED
        spent = (
            "" if cost is None else f"<br>broken lately in {float(cost):.1%} of periods; {constraint.limit:.1%} allowed"
        )
        return (
            f'<div style="margin-top:.6em;padding-left:.5em;border-left:6px solid {colour}">'
            f"<b>{escape(name)}: {reading}</b><br>{ranges}{spent}</div>"
        )


def stop_began(before: Mapping[str, str], after: Mapping[str, str]) -> bool:
    """Whether a stop lies between two of the monitor's reports. One may begin and end between them."""
    stopping = (Mode.BRAKING, Mode.STOPPED)
    intervened = after["interventions"] != before.get("interventions", "0")
    return intervened or (after["state"] in stopping and before.get("state") not in stopping)


def _box(title: str, colour: str, html: str) -> str:
    return (
        f'<div role="status" style="background:{colour};color:white;padding:.6em;margin:0 .6em;border-radius:6px;'
        f'text-align:center;font-size:14px;overflow-wrap:anywhere">'
        f'<div style="font-size:44px;font-weight:800;line-height:1.2">{title}</div>{html}</div>'
    )
