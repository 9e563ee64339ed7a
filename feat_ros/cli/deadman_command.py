"""`feat deadman`."""

import argparse

from feat_ros.nodes import executables


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--ros-args", nargs=argparse.REMAINDER, help="ROS's own, such as -r __ns:=/NAMESPACE")


def run(arguments: argparse.Namespace) -> int:
    return executables.deadman()
