"""What the monitor said during a recorded run."""

import json
from array import array
from typing import Any, NamedTuple

import numpy as np

from feat_ros.bags.reader import Message, Recording
from feat_ros.bags.version import RECORDING_VERSION
from feat_ros.core.arrays import Array
from feat_ros.core.config import validate
from feat_ros.core.errors import InputError
from feat_ros.reports.console import stop_began
from feat_ros.reports.version1_periods import replay_periods
from feat_ros.safety.monitored_run import DURATION_OVER, SHUTTING_DOWN
from feat_ros.safety.period_record import HEAD
from feat_ros.safety.thresholds import Safety
from feat_ros.task.definition import Task
from feat_ros.task.manifest import require_version

TOPICS = ("/safety/settings", "/safety/summary", "/safety/period", "/policy/version", "/diagnostics")


class Stop(NamedTuple):
    seconds: float
    reason: str
    by_fault: bool


class RecordedRun:
    """Times are the monitor's seconds of robot time. `periods` has a packed `PeriodRecord` in each row."""

    def __init__(self, recording: Recording) -> None:
        self.about: dict[str, Any] = {}
        self.summary: dict[str, Any] = {}
        self.last_report: dict[str, str] = {}  # the monitor's diagnostics
        self.closing_report: dict[str, str] = {}  # the same as the exit began, when the summary's counts end
        self.stops: list[Stop] = []
        self.policies: list[tuple[float, str]] = []
        self._latencies, self._periods = array("d"), array("d")
        self._prefix = _namespace(recording)
        for message in recording.messages(*TOPICS):
            self._take(message)
        require_version(self.about.get("format_version"), RECORDING_VERSION, recording.path)
        self.task = validate(Task, self.about["task"], recording.path)
        self.safety = validate(Safety, self.about["settings"]["safety"], recording.path)
        if self.about["format_version"] == 1:
            self._periods = array("d", (value for row in replay_periods(recording, self.about) for value in row.pack()))
        self.periods = np.array(self._periods).reshape(-1, HEAD + 2 * len(self.task.constraints))

    @property
    def latencies(self) -> Array:
        """Rows of seconds, the median and the 99th percentile so far, in milliseconds."""
        return np.array(self._latencies).reshape(-1, 3)

    def _take(self, message: Message) -> None:
        topic, value = message.topic.removeprefix(self._prefix), message.value
        if message.topic == "/diagnostics":
            for status in value.status:
                report = {pair.key: pair.value for pair in status.values}
                if status.name == f"{self._prefix}/safety_monitor" and "reason" in report:
                    self._take_report(report)
        elif topic == "/safety/period":
            self._periods.extend(value.data)
        elif topic == "/policy/version":
            self.policies.append((float(self.last_report.get("seconds", 0)), value.data))
        elif topic == "/safety/settings":
            self.about = json.loads(value.data)
        elif topic == "/safety/summary":
            self.summary = json.loads(value.data)

    def _take_report(self, report: dict[str, str]) -> None:
        seconds, before = float(report["seconds"]), self.last_report
        if stop_began(before, report):
            self.stops.append(
                Stop(seconds, report["reason"], report["interventions"] != before.get("interventions", "0"))
            )
        if report["commands"] != "0":
            self._latencies.extend((seconds, float(report["latency_median_ms"]), float(report["latency_p99_ms"])))
        if report["reason"] in (DURATION_OVER, SHUTTING_DOWN) and not self.closing_report:
            self.closing_report = report
        self.last_report = report


def _namespace(recording: Recording) -> str:
    """That of the first graph in the bag."""
    for message in recording.messages(TOPICS[0]):
        return message.topic.removesuffix(TOPICS[0])
    raise InputError(
        f"{recording.path}: it has no safety/settings, so it is no run of ours; record every topic of the graph"
    )
