"""`feat transfer`."""

import argparse

from feat_ros.cli import train_command


def arguments(parser: argparse.ArgumentParser) -> None:
    train_command.arguments(parser, skip=("brake_for", "initial_std"))


def run(arguments: argparse.Namespace) -> int:
    return train_command.run(arguments, needs_source=True)
