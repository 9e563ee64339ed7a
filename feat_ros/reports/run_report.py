"""The report of a recorded run: each violation and stop on a timeline, with pitch, speed and latency."""

import bisect
import json
from array import array
from collections import defaultdict
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from feat_ros.bags.reader import Message, Recording
from feat_ros.bags.version import RECORDING_VERSION
from feat_ros.core import rotation
from feat_ros.core.arrays import Array
from feat_ros.core.errors import InputError
from feat_ros.core.files import write_atomic
from feat_ros.reports.html_page import Section, panels, png, render
from feat_ros.runtime.stamps import SECOND
from feat_ros.task.manifest import require_version

IMU, ODOMETRY, JOINTS = "sensor_msgs/msg/Imu", "nav_msgs/msg/Odometry", "sensor_msgs/msg/JointState"
KINDS = (IMU, ODOMETRY, JOINTS, "std_msgs/msg/UInt64", "std_msgs/msg/String", "diagnostic_msgs/msg/DiagnosticArray")
MAX_ROWS, MAX_POINTS = 2000, 20_000
STOPPING = ("BRAKING", "STOPPED")


class Trace:
    """The parts of a bag that the report draws. Times are seconds of robot time from the first IMU message."""

    def __init__(self, recording: Recording) -> None:
        self.about: dict[str, Any] = {}
        self.counts: list[tuple[int, int]] = []
        self.states: list[tuple[int, str]] = []
        self.policies: list[tuple[int, str]] = []
        self.reports: list[tuple[int, dict[str, str]]] = []  # the monitor's diagnostics
        self._rows: dict[tuple[str, str], array[float]] = defaultdict(lambda: array("d"))
        for message in recording.messages(KINDS):
            self._take(message)
        if self.about:
            require_version(self.about.get("format_version"), RECORDING_VERSION, recording.path)
        self.imu, self.odometry, self.joints = self._robot(IMU, 6), self._robot(ODOMETRY, 5), self._robot(JOINTS, 2)
        self.commands = self._table([key for key in self._rows if key[1].endswith("policy/command")], 2)
        if not len(self.imu):
            raise InputError(
                f"{recording.path}: it holds no IMU message of the robot's; record every topic of the graph"
            )

    def _take(self, message: Message) -> None:
        topic, kind, received, value = message
        if kind in (IMU, ODOMETRY, JOINTS):
            row = [received / SECOND, value.header.stamp.sec + value.header.stamp.nanosec / SECOND]
            if kind == IMU:
                row += value.orientation.x, value.orientation.y, value.orientation.z, value.orientation.w
            elif kind == ODOMETRY:
                row += value.twist.twist.linear.x, value.twist.twist.linear.y, value.twist.twist.linear.z
            self._rows[kind, topic].extend(row)
        elif topic.endswith("safety/violations"):
            self.counts.append((received, value.data))
        elif topic.endswith("safety/state"):
            if not self.states or self.states[-1][1] != value.data:  # it is repeated every second
                self.states.append((received, value.data))
        elif topic.endswith("policy/version"):
            self.policies.append((received, value.data))
        elif topic.endswith("safety/settings"):
            self.about = json.loads(value.data)
        elif topic == "/diagnostics":
            ours = (status for status in value.status if status.name.endswith("safety_monitor"))
            self.reports += [(received, {pair.key: pair.value for pair in status.values}) for status in ours]

    def _robot(self, kind: str, width: int) -> Array:
        keys = [
            key
            for key in self._rows
            if key[0] == kind and "noisy/" not in key[1] and not key[1].endswith("policy/command")
        ]
        return self._table([key for key in keys if key[1] in self.about.get("topics", {}).values()] or keys, width)

    def _table(self, keys: list[tuple[str, str]], width: int) -> Array:
        return np.array(self._rows[keys[0]] if keys else ()).reshape(-1, width)

    def seconds(self, received: int) -> float:
        return float(np.interp(received / SECOND, self.imu[:, 0], self.imu[:, 1]) - self.imu[0, 1])

    def report_after(self, received: int, state: str = "") -> dict[str, str]:
        """The monitor's first diagnostics from about that moment on."""
        start = bisect.bisect(self.reports, received - SECOND // 50 * bool(state), key=lambda report: report[0])
        later = (
            values for _, values in islice(self.reports, start, start + 20) if values.get("state") == state or not state
        )
        return next(later, {})


def write_run_report(bag: Path, path: Path) -> Path:
    recording = Recording(bag)
    trace = Trace(recording)
    events = _events(trace)
    last = trace.reports[-1][1] if trace.reports else {}
    rows = [[f"{seconds:.2f}", kind, text] for seconds, kind, text in events[:MAX_ROWS]]
    more = f" The first {MAX_ROWS:,} of {len(events):,} are listed." if len(events) > MAX_ROWS else ""
    settings = [[key, json.dumps(value, ensure_ascii=False)] for key, value in trace.about.get("settings", {}).items()]
    sections = [
        Section("Timeline", "Red marks are violations; black lines are stops.", _timeline(trace, events)),
        Section(
            "Events", f"Violations in a row are joined.{more}", table=[["Robot time (s)", "Event", "Reason"], *rows]
        ),
        Section("The monitor's last figures", table=[["Figure", "Value"], *map(list, last.items())]),
        Section("Settings", table=[["Setting", "Value"], *settings]),
    ]
    lead = (
        f"{np.ptp(trace.imu[:, 1]):.1f} s of robot time; policy {trace.about.get('policy', 'unknown')}; "
        f"{trace.counts[-1][1] if trace.counts else 'unknown'} violations."
    )
    lead += " The recording was cut short; this is what it holds." * recording.cut_short
    write_atomic(path, render(f"Run {bag.name}", lead, sections))
    return path


def _events(trace: Trace) -> list[tuple[float, str, str]]:
    events = [(trace.seconds(at), "policy", identity) for at, identity in trace.policies]
    events += [
        (trace.seconds(at), state, trace.report_after(at, state).get("reason", "") * (state in STOPPING))
        for at, state in trace.states
    ]
    task = trace.about.get("task", {})
    gap = 1.5 * task.get("control_period", 0.05)
    spells: list[list[Any]] = []  # first and last time, count, when the last was received
    for (_, before), (at, count) in pairwise([(0, 0), *trace.counts]):
        if count > before:
            seconds = trace.seconds(at)
            if spells and seconds - spells[-1][1] <= gap * (count - before):
                spells[-1][1:] = seconds, spells[-1][2] + count - before, at
            else:
                spells.append([seconds, seconds, count - before, at])
    for first, _, count, at in spells:
        name = trace.report_after(at).get("last_violation", "")
        bound = task.get("constraints", {}).get(name)
        why = f": {name}, {bound['signal']} outside [{bound['min']}, {bound['max']}]" if bound else ""
        events.append((first, "violation", f"{count} period{'s' * (count > 1)}{why}"))
    return sorted(events, key=lambda event: event[0])


def _timeline(trace: Trace, events: list[tuple[float, str, str]]) -> bytes:
    figure, (pitch, speed, latency) = panels(3, 1, 2.0)
    start, settings = trace.imu[0, 1], trace.about.get("settings", {})
    mounting = settings["hardware"]["imu_mounting"] if settings.get("robot") == "hardware" else (0, 0, 0)
    orientation = rotation.multiply(tuple(trace.imu[:, 2:].T), rotation.inverse(rotation.quaternion(*mounting)))
    angles = rotation.angles(orientation, trace.about.get("robot", {}).get("base") != "free")
    pitch.plot(trace.imu[:, 1] - start, angles[1], linewidth=0.7)
    for bound in trace.about.get("task", {}).get("constraints", {}).values():
        for edge in (bound["min"], bound["max"]) if bound["signal"] == "pitch" else ():
            if edge is not None:
                pitch.axhline(edge, color="#d1342c", linestyle="--", linewidth=0.8)
    speed.plot(trace.odometry[:, 1] - start, np.linalg.norm(trace.odometry[:, 2:], axis=1), linewidth=0.7)
    _, sensed, answered = np.intersect1d(trace.joints[:, 1], trace.commands[:, 1], return_indices=True)
    every = slice(None, None, 1 + len(sensed) // MAX_POINTS)
    delay = 1000 * (trace.commands[answered, 0] - trace.joints[sensed, 0])
    steady = slice(1, None)  # the first sample is repeated until the graph is up
    latency.plot((trace.joints[sensed, 1] - start)[steady][every], delay[steady][every], ".", markersize=2)
    for axis, label in ((pitch, "pitch (rad)"), (speed, "speed (m/s)"), (latency, "sample to command (ms)")):
        axis.set_ylabel(label)
        for kind, colour, top in (("violation", "#d1342c", 0.12), ("BRAKING", "black", 1)):
            moments = [seconds for seconds, name, _ in events if name == kind]
            axis.vlines(moments, 0, top, colour, transform=axis.get_xaxis_transform(), linewidth=1)
    latency.set_xlabel("robot time (s)")
    return png(figure)
