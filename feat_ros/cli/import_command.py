"""`feat import`."""

import argparse
from pathlib import Path

from feat_ros.cli.evaluate_command import VERDICT_EPISODES
from feat_ros.cli.flags import add_flags, given
from feat_ros.core.config import validate
from feat_ros.core.errors import InputError
from feat_ros.core.files import absolute, write_atomic
from feat_ros.evaluation.episodes import EvaluationSettings
from feat_ros.importing.importer import Scored, episodes_needed, import_policy, scored
from feat_ros.task.definition import load_task
from feat_ros.training.recipes import USUAL_NOISE

MOST = 0.5  # of the episodes; with more falls than this, the layout is the first suspect


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("network", metavar="FILE", help="the ONNX file that the other trainer exported")
    parser.add_argument("--task", required=True, help="a shipped name or a task file: the robot and its constraints")
    parser.add_argument("--out", required=True, metavar="POLICY.onnx", help="the new policy file")
    parser.add_argument(
        "--config",
        metavar="FILE",
        help="Unitree's deploy.yaml, rl_sar's config.yaml or a layout file (default: mjlab's metadata if the network "
        "has it, or else the task's own observation and actions)",
    )
    parser.add_argument(
        "--motors",
        nargs="+",
        default=(),
        metavar="JOINT",
        help="the joints in the order of their motors' numbers, for Unitree's and rl_sar's files (default: the task's)",
    )
    parser.add_argument(
        "--period", type=float, metavar="SECONDS", help="the control period, if no file gives it (default: the task's)"
    )
    defaults = {"episodes": f"{VERDICT_EPISODES}, or more if the task's limits need it", **USUAL_NOISE}
    add_flags(parser, EvaluationSettings, skip=("task", "shield"), defaults=defaults, title="the scorecard")


def run(arguments: argparse.Namespace) -> None:
    asked = given(arguments, EvaluationSettings)
    settings = validate(EvaluationSettings, USUAL_NOISE | asked, "")
    out = absolute(arguments.out)
    _require_new(out)
    config = absolute(arguments.config) if arguments.config else None
    task = load_task(arguments.task)
    imported = import_policy(absolute(arguments.network), task, config, arguments.motors, arguments.period)
    if "episodes" not in asked:
        episodes = max(VERDICT_EPISODES, episodes_needed(imported.scene.task))
        settings = settings.model_copy(update={"episodes": episodes})
    out.parent.mkdir(parents=True, exist_ok=True)
    print(*imported.notes, f"Scoring {settings.episodes:,} episodes...", sep="\n", flush=True)

    result = scored(imported, settings)
    _require_new(out)
    write_atomic(out, result.policy.data)
    print(*_verdict(result), f"Wrote {out}", sep="\n")


def _require_new(out: Path) -> None:
    if out.exists():
        raise InputError(f"{out}: this exists already; choose another --out")


def _verdict(result: Scored) -> list[str]:
    policy, card, means = result
    lines = card.lines()
    if means:
        lines.append(", ".join(f"mean {name} {mean:.3g}" for name, mean in means.items()))
    if card.figures["falls"].mean > MOST:
        lines.append("It falls in most episodes. Check the order of joints and terms, the scales, gains and period.")
    if card.failures:
        lines.append(f"Hardware refuses this policy unless you set despite_scores:={policy.identity}")
    return lines
