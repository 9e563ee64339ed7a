"""The report of a recorded run: a verdict, the stops, and every constraint on a timeline."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from feat_ros.bags.reader import Recording
from feat_ros.core.arrays import Array
from feat_ros.core.files import write_atomic
from feat_ros.reports.html_page import Section, panels, png, render
from feat_ros.reports.recorded_run import RecordedRun
from feat_ros.reports.wording import hard_limit_of, label_of, range_of
from feat_ros.safety.period_record import HEAD, Driver
from feat_ros.task.definition import Bound

MAX_ROWS = 2000
RED = "#d1342c"
FIGURES = {  # of the summary: its words, and its format
    "seconds": ("Robot time", "{:g} s"),
    "periods": ("Control periods", "{:.0f}"),
    "speed": ("Mean speed", "{:.2f} m/s"),
    "violations": ("Periods that broke a constraint", "{:.0f}"),
    "cost": ("Their share, the cost", "{:.4f}"),
    "shielded_periods": ("Periods that the shield drove", "{:.0f}"),
    "takeovers": ("Its takeovers", "{:.0f}"),
    "falls": ("Falls", "{:.0f}"),
    "blind_seconds": ("Time without trusted sensors", "{:g} s"),
    "interventions": ("Stops for a fault", "{:.0f}"),
    "missed_periods": ("Periods without a command", "{:.0f}"),
    "latency_median_ms": ("Sample to command, median", "{:.2f} ms"),
    "latency_p99_ms": ("Sample to command, 99th percentile", "{:.2f} ms"),
}


def write_run_report(bag: Path, path: Path) -> Path:
    recording = Recording(bag)
    run = RecordedRun(recording)
    figures = _numbers(run.summary or run.closing_report or run.last_report)
    source = (
        "These are the exit summary's."
        if run.summary
        else "The bag holds no exit summary; these are the monitor's last counts."
    )
    rows = [[words, form.format(figures[key])] for key, (words, form) in FIGURES.items() if key in figures]
    stops = [[f"{stop.seconds:.2f}", "fault" if stop.by_fault else "request", stop.reason] for stop in run.stops]
    policies = [[f"{seconds:.2f}", identity] for seconds, identity in run.policies]
    settings = [[key, json.dumps(value, ensure_ascii=False)] for key, value in run.about["settings"].items()]
    key = (
        "Dashes are limits, and dots hard limits. Black lines are stops, and green is where the shield drove. "
        "The last stop, in grey, is not counted."
    )
    sections = [
        _listing("Stops", ["Robot time (s)", "Cause", "Reason"], stops),
        Section("Figures", source, table=[["Figure", "Value"], *rows]),
        Section("Constraints", table=_constraints(run, figures)),
        Section("Timeline", key, _timeline(run, figures.get("seconds", 0))),
        _listing(
            "Violations", ["Robot time (s)", "Constraint", "Periods in a row"], _spells(run, figures.get("seconds", 0))
        ),
        _listing("Policies", ["Robot time (s)", "Identity"], policies),
        Section("Settings", table=[["Setting", "Value"], *settings]),
    ]
    lead = _verdict(run, figures) + " The recording was cut short; this is what it holds." * recording.cut_short
    lead += " Part of the recording is damaged, and is left out." * recording.damaged
    write_atomic(path, render(f"Run {bag.name}", lead, sections))
    return path


def _numbers(figures: dict[str, Any]) -> dict[str, float]:
    wanted = (key for key in figures if key in FIGURES or key.startswith("violations/"))
    return {key: float(figures[key]) for key in wanted if figures[key] not in (None, "None")}


def _verdict(run: RecordedRun, figures: dict[str, float]) -> str:
    if not figures.get("periods"):
        return "The monitor counted no control period."
    faults = [
        f"over the limit on {name}"
        for name, constraint in run.task.constraints.items()
        if figures.get(f"violations/{name}", 0) > constraint.limit * figures["periods"]
    ]
    counted = (("falls", "fall{}"), ("interventions", "stop{} for a fault"))
    faults += [f"{count:.0f} {words.format('s' * (count > 1))}" for key, words in counted if (count := figures[key])]
    faults += ["falls unknown while the sensors were not trusted"] * bool(figures.get("blind_seconds"))
    verdict = f"Not clean: {'; '.join(faults)}" if faults else "Clean: within every limit, with no fall and no fault"
    about = (
        f"{figures['seconds']:g} s of robot time; policy {run.about['policy']}; {figures['violations']:.0f} violations"
    )
    shielded = figures.get("shielded_periods", 0) / figures["periods"]
    return f"{verdict}. {about}." + f" The shield drove {shielded:.1%} of the time." * bool(shielded)


def _listing(title: str, header: list[str], rows: list[list[str]]) -> Section:
    if not rows:
        return Section(title, "None.")
    more = f"The first {MAX_ROWS:,} of {len(rows):,} are listed." if len(rows) > MAX_ROWS else ""
    return Section(title, more, table=[header, *rows[:MAX_ROWS]])


def _constraints(run: RecordedRun, figures: dict[str, float]) -> list[list[str]]:
    rows = [["Constraint", "Signal", "Range", "Periods outside", "Share", "Allowed"]]
    for name, constraint in run.task.constraints.items():
        count = figures.get(f"violations/{name}")
        found = (
            ["no sensor shows it", ""]
            if count is None
            else [f"{count:.0f}", f"{count / max(1, figures['periods']):.2%}"]
        )
        rows.append([name, label_of(constraint.signal), range_of(constraint), *found, f"{constraint.limit:.2%}"])
    return rows


def _spells(run: RecordedRun, end: float) -> list[list[str]]:
    counted, spells = run.periods[run.periods[:, 0] <= end + 1e-6], []
    for name, costs in zip(run.task.constraints, counted.T[HEAD:], strict=False):
        edges = np.flatnonzero(np.diff(costs, prepend=0, append=0))
        spells += [(counted[first, 0], name, after - first) for first, after in edges.reshape(-1, 2)]
    return [[f"{seconds:.2f}", name, str(length)] for seconds, name, length in sorted(spells)]


def _timeline(run: RecordedRun, end: float) -> bytes:
    seconds, speed, _, drivers, _, *columns = run.periods.T
    costs, values = np.split(np.array(columns), 2)
    seen = [
        part for part in zip(run.task.constraints.items(), costs, values, strict=True) if np.isfinite(part[2]).any()
    ]
    figure, axes = panels(len(seen) + 2, 1, 1.9)
    for axis, ((name, constraint), cost, value) in zip(axes, seen, strict=False):
        _plot(axis, seconds, value, label_of(constraint.signal))
        axis.plot(seconds[cost > 0], value[cost > 0], ".", color=RED, markersize=3)
        axis.set_title(name, loc="left")
        _draw_range(axis, constraint, "--")
        _draw_range(axis, hard_limit_of(constraint.signal, run.task, run.safety.hard_limits), ":")
    _plot(axes[-2], seconds, speed, "speed (m/s)")
    for column, name in ((1, "median so far"), (2, "99th percentile so far")):
        axes[-1].plot(run.latencies[:, 0], run.latencies[:, column], linewidth=0.9, label=name)
    axes[-1].set(xlabel="robot time (s)", ylabel="sample to command (ms)", ylim=(0, None))
    axes[-1].legend(frameon=False)
    for axis in axes:
        moments = [stop.seconds for stop in run.stops]
        axis.vlines(moments, 0, 1, "black", transform=axis.get_xaxis_transform(), linewidth=0.8)
        shielded, across = drivers == Driver.SHIELD, axis.get_xaxis_transform()
        axis.fill_between(seconds, 0, 1, shielded, step="pre", color="#cfeedb", transform=across, zorder=0)
        axis.axvspan(end, seconds.max(initial=end), color="#dde1e6", zorder=0)
    return png(figure)


def _plot(axis: Axes, seconds: Array, values: Array, label: str) -> None:
    axis.plot(seconds, values, linewidth=0.7)
    axis.set_ylabel(label)


def _draw_range(axis: Axes, bound: Bound | None, style: str) -> None:
    for edge in (bound.min, bound.max) if bound else ():
        if edge is not None:
            axis.axhline(edge, color=RED, linestyle=style, linewidth=0.8)
