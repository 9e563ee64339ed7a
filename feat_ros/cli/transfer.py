"""`feat transfer`."""

import argparse

from feat_ros.cli import train


def arguments(parser: argparse.ArgumentParser) -> None:
    train.arguments(parser, skip=("brake_for", "initial_std"))


def run(arguments: argparse.Namespace) -> int:
    return train.run(arguments, needs_source=True)
