"""`feat report`."""

import argparse

from feat_ros.core.errors import InputError
from feat_ros.core.files import absolute


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="STUDY_OR_BAG", help="a study's folder, or a bag (its folder, .mcap or .db3)")
    parser.add_argument("--out", metavar="FILE", help="where to write (default report.html in that folder)")


def run(arguments: argparse.Namespace) -> None:
    from feat_ros.study.grid import STUDY_FILE

    source = absolute(arguments.folder)
    if not source.exists():
        raise InputError(f"{source}: no such file or folder")
    path = absolute(arguments.out) if arguments.out else (source if source.is_dir() else source.parent) / "report.html"
    if path.exists() and not (path.is_file() and b'name="generator" content="feat_ros"' in path.read_bytes()[:400]):
        raise InputError(f"{path}: this exists and is not an earlier report; choose another --out")
    path.parent.mkdir(parents=True, exist_ok=True)
    if (source / STUDY_FILE).is_file():
        from feat_ros.reports.study_report import write_report

        write_report(source, path)
    else:
        from feat_ros.reports.run_report import write_run_report

        write_run_report(source, path)
    print(f"Wrote {path}")
