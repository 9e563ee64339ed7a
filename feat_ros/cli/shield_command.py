"""`feat shield`."""

import argparse

from feat_ros.cli import train_command, transfer_command
from feat_ros.task.disturbance import Disturbance
from feat_ros.training.recipes import SHIELD

NOT_FOR_A_SHIELD = ("brake_for", "shield_for", "initial_std", "imitation", "keep_source", "rehearse")


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "shield_for", nargs="+", metavar="POLICY", help="policies to take over from; give the safest first"
    )
    defaults = transfer_command.defaults() | SHIELD | dict.fromkeys(Disturbance.model_fields, "the task's pre-training")
    defaults |= {"source": "the first POLICY", "filter_hidden": "the source's, or else 128 128"}
    train_command.add_run_flags(parser, NOT_FOR_A_SHIELD, defaults)


def run(arguments: argparse.Namespace) -> int:
    if "source" not in arguments:
        arguments.source = arguments.shield_for[0]
    return train_command.run(arguments)
