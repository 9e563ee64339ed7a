"""`feat transfer`."""

import argparse

from feat_ros.cli import train_command
from feat_ros.learning.learner_settings import INHERITED
from feat_ros.training.recipes import KEPT, resolve


def arguments(parser: argparse.ArgumentParser) -> None:
    defaults = dict(resolve({"source": ""}, ""))
    defaults |= {name: f"the source's, or else {defaults[name]}" for name in KEPT}
    defaults |= dict.fromkeys(("task", "limit", *INHERITED), "the source's")
    defaults["aim"] = f"the lower of the source's and {defaults['aim']}"
    defaults["filter_hidden"] = "the source's; give widths to add a filter to a source without one"
    train_command.add_run_flags(parser, ("brake_for", "initial_std"), defaults)


def run(arguments: argparse.Namespace) -> int:
    return train_command.run(arguments, needs_source=True)
