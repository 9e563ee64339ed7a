"""`feat train`, which `feat transfer` shares."""

import argparse
import shlex
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Column

from feat_ros.cli.flags import add_flags, given
from feat_ros.core.config import read_yaml
from feat_ros.core.errors import InputError
from feat_ros.core.files import absolute, relative_to_file
from feat_ros.task.definition import Task
from feat_ros.training.recipes import DEFAULT_METHOD, resolve
from feat_ros.training.run_settings import SHIELD_ONLY, RunSettings

LOG_SECONDS = 10
ONLY_IN_FILES = ("judged_under", "rehearsal")


def arguments(parser: argparse.ArgumentParser) -> None:
    for_transfers = ("source", "beta", "leash", "least_std", "keep_source", "rehearse", "distillation", *SHIELD_ONLY)
    add_run_flags(parser, for_transfers, dict(resolve({}, "")))


def add_run_flags(parser: argparse.ArgumentParser, skip: tuple[str, ...], defaults: dict[str, Any]) -> None:
    parser.add_argument("--out", required=True, metavar="DIR", help="the run's folder; one in use is never overwritten")
    parser.add_argument("--config", metavar="FILE", help="settings in YAML, named as the flags are; flags win")
    parser.add_argument("--resume", action="store_true", help="go on from the folder's checkpoint, if it has one")
    parser.epilog = f"The defaults shown are those of `{DEFAULT_METHOD}` on `tilt`; docs/method.md has the others."
    add_flags(parser, RunSettings, (*skip, *ONLY_IN_FILES), defaults)


def run(arguments: argparse.Namespace, needs_source: bool = False) -> int:
    settings = given(arguments, RunSettings)
    if arguments.config:
        file = absolute(arguments.config)
        settings = relative_to_file(read_yaml(file), file, names=("task", "source")) | settings
    if needs_source and "source" not in settings and not arguments.resume:
        raise InputError("--source is missing: give a shipped name, a policy file or a run folder")
    import torch  # noqa: F401  (first, so that a missing extra is named as `train`, which includes `sim`)

    from feat_ros.training.judging import will_judge
    from feat_ros.training.loop import train
    from feat_ros.training.run import Run

    bar = _progress_bar()  # started late and stopped early, since other steps have bars too
    with ExitStack() as shown:
        task, logged = bar.add_task(""), time.monotonic()

        def watch(run: Run, row: dict[str, float]) -> None:
            nonlocal logged
            text = f"{run.steps:,} steps  return {row['return']:,.0f}  {_costs(row, run.scene.task)}"
            bar.update(task, description=text, completed=run.iteration, total=run.settings.iterations)
            if not bar.live.is_started:
                shown.enter_context(bar)
            if not bar.console.is_terminal and time.monotonic() - logged > LOG_SECONDS:
                logged = time.monotonic()
                print(f"{text}  {bar.tasks[0].time_remaining or 0:.0f} s left", flush=True)
            if run.iteration == run.settings.iterations and will_judge(run):
                shown.close()
                print(f"Judging the policy on {run.settings.episodes_to_judge(run.scene.task):,} episodes.", flush=True)

        try:
            path = train(arguments.out, arguments.resume, watch, arguments.config or "settings", **settings)
        except KeyboardInterrupt:
            device = f" --device {settings['device']}" if "device" in settings else ""
            print(f"Interrupted. To go on: feat train --out {shlex.quote(arguments.out)} --resume{device}")
            return 130
    print(f"Wrote {path}", *_conclusion(absolute(arguments.out)), sep="\n")
    return 0


def _progress_bar() -> Progress:
    """Its text wraps, so that a task with many constraints leaves room for the bar."""
    return Progress(
        TextColumn("{task.description}", markup=False, table_column=Column()),
        BarColumn(20, table_column=Column(no_wrap=True)),
        TaskProgressColumn(),
        TimeRemainingColumn(elapsed_when_finished=True, table_column=Column(no_wrap=True)),
        refresh_per_second=2,
    )


def _costs(row: dict[str, float], task: Task) -> str:
    return "  ".join(
        f"cost/{name} {row[f'cost/{name}']:.4f} (limit {c.limit:g})" for name, c in task.constraints.items()
    )


def _conclusion(folder: Path) -> list[str]:
    """The scorecard of the policy that a finished run handed back, and why, if that is its source."""
    from feat_ros.training.folder import CANDIDATE
    from feat_ros.training.run import Run

    judgement = Run.load(folder).state.judgement
    if judgement is None:
        return []
    lines, card = [], judgement.scorecard
    if judgement.objections and judgement.source_scorecard:
        card = judgement.source_scorecard
        lines.append(f"That is the SOURCE's policy. The new one, {folder / CANDIDATE}, was not accepted in its place:")
        lines += [f"  {reason}" for reason in judgement.objections]
    heading, *rest = card.lines()
    return [*lines, f"Scorecard: {heading}", *(f"  {line}" for line in rest)]
