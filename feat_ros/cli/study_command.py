"""`feat study`."""

import argparse
from pathlib import Path

from pydantic import Field
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from feat_ros.cli.flags import add_flags, given
from feat_ros.core.config import Settings, Whole, validate
from feat_ros.core.devices import DEVICE_HELP, Device
from feat_ros.core.files import absolute


class Options(Settings):
    workers: Whole = Field(0, ge=0, le=4096, description="runs at a time; 0 is one for each core")
    address: str | None = Field(None, description="an existing Ray cluster, in place of local processes")
    slice_seconds: float = Field(60, gt=0, description="on Ray: work between two returns of a run's files")
    device: Device = Field(
        "cpu", description=f"{DEVICE_HELP}; a GPU takes one run at a time, and scores come from the cpu"
    )


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "config", metavar="CONFIG", help="a study file, or a shipped name: quick, paper, strict, ablation"
    )
    parser.add_argument("--out", metavar="DIR", help="the study's folder (default runs/NAME); run again to resume")
    add_flags(parser, Options)


def run(arguments: argparse.Namespace) -> None:
    from feat_ros.study.grid import load_study
    from feat_ros.study.runner import run_study

    options, study = validate(Options, given(arguments, Options), ""), load_study(arguments.config)
    root = absolute(arguments.out or Path("runs", Path(arguments.config).stem))
    with Progress("runs", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), refresh_per_second=1) as bar:
        task = bar.add_task("runs")
        run_study(
            study,
            root,
            progress=lambda done, total: bar.update(task, completed=done, total=total),
            **options.model_dump(),
        )
    from feat_ros.reports.study_report import write_report

    print(f"Wrote {write_report(root, root / 'report.html')}")
