"""`feat export`."""

import argparse

from feat_ros.core.errors import InputError
from feat_ros.core.files import absolute, write_atomic


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="a run's folder, finished or not")
    parser.add_argument("--out", metavar="FILE", help="where to write (default DIR/policy.onnx)")
    parser.add_argument("--force", action="store_true", help="replace an --out file that holds something else")


def run(arguments: argparse.Namespace) -> None:
    from feat_ros.training.folder import POLICY
    from feat_ros.training.judging import result
    from feat_ros.training.run import Run

    folder = absolute(arguments.folder)
    data = result(Run.load(folder)).data
    path = absolute(arguments.out) if arguments.out else folder / POLICY
    if arguments.out and path.exists() and not arguments.force and path.read_bytes() != data:
        raise InputError(f"{path}: this file exists; choose another --out, or add --force")
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomic(path, data)
    print(f"Wrote {path}")
