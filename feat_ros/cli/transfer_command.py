"""`feat transfer`."""

import argparse
from typing import Any

from feat_ros.cli import train_command
from feat_ros.learning.learner_settings import INHERITED
from feat_ros.training.recipes import KEPT, resolve
from feat_ros.training.run_settings import SHIELD_ONLY


def defaults() -> dict[str, Any]:
    shown = dict(resolve({"source": ""}, ""))
    shown |= {name: f"the source's, or else {shown[name]}" for name in KEPT}
    shown |= dict.fromkeys(("task", "limit", "shared_critics", *INHERITED), "the source's")
    shown["aim"] = f"the lower of the source's and {shown['aim']}"
    shown["filter_hidden"] = "the source's; give widths to add a filter to a source without one"
    return shown


def arguments(parser: argparse.ArgumentParser) -> None:
    train_command.add_run_flags(parser, ("brake_for", "initial_std", "imitation", *SHIELD_ONLY), defaults())


def run(arguments: argparse.Namespace) -> int:
    return train_command.run(arguments, needs_source=True)
