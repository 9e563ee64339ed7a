"""`feat evaluate`."""

import argparse
import dataclasses
import json
from itertools import takewhile
from typing import Any

from pydantic import Field

from feat_ros.cli.flags import add_flags, given
from feat_ros.core.config import Settings, validate
from feat_ros.core.errors import InputError
from feat_ros.core.files import absolute, write_atomic
from feat_ros.evaluation.acceptance import Standard, scorecard
from feat_ros.evaluation.episodes import Evaluation, EvaluationSettings, run_episodes, scene_for, summarise
from feat_ros.evaluation.outcomes import FALL_LIMIT
from feat_ros.runtime.policy import load_policy
from feat_ros.safety.shield import NONE
from feat_ros.task.definition import Task
from feat_ros.task.scorecard import Scorecard

VERDICT_EPISODES = 1000

type Result = tuple[Evaluation, Scorecard | None]


class Verdict(Settings):
    """Any of these asks for a verdict."""

    limit: float | None = Field(None, ge=0, le=1, description="limit on the first constraint, in place of the task's")
    fall_limit: float = Field(
        FALL_LIMIT, ge=0, le=1, description="limit on the chance of a fall in an episode; stops get twice it"
    )
    least_return: float | None = Field(None, description="the mean return must be shown to reach this")

    def standard(self, task: Task) -> Standard:
        limits = Standard.of(task.with_limit(self.limit), self.fall_limit)
        return dataclasses.replace(limits, least_return=self.least_return)


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("policy", metavar="POLICY", help="a shipped name, a policy file or a run folder")
    parser.add_argument(
        "--sigma", nargs="+", action="extend", metavar="S", help="noise levels, each in turn (default 0)"
    )
    parser.add_argument("--json", action="store_true", help="print the results as JSON")
    parser.add_argument("--video", metavar="FILE", help="also render a run at the first sigma, as .mp4, .gif or .webp")
    parser.add_argument("--beside", metavar="POLICY", help="with --video: show this policy too, under the same noise")
    parser.add_argument(
        "--verdict", action="store_true", help="exit 1 unless every constraint, falls and stops are shown within limits"
    )
    parser.add_argument("--save", metavar="FILE", help="write a copy of the policy with this verdict as its scorecard")
    add_flags(parser, Verdict, title="limits (each asks for a verdict)")
    add_flags(parser, EvaluationSettings, skip=("sigma",))


def run(arguments: argparse.Namespace) -> int:
    limits = given(arguments, Verdict)
    verdict, judged = validate(Verdict, limits, ""), bool(limits or arguments.verdict or arguments.save)
    common = ({"episodes": VERDICT_EPISODES} if judged else {}) | given(arguments, EvaluationSettings)
    levels = [validate(EvaluationSettings, common | {"sigma": sigma}, "") for sigma in arguments.sigma or [0]]
    if arguments.beside and not arguments.video:
        raise InputError("--beside shows a second policy in a video; add --video FILE")
    if arguments.save:
        _require_savable(arguments.save, levels)
    policy = load_policy(arguments.policy)
    if arguments.video:
        from feat_ros.evaluation.video import render

        render([policy, *map(load_policy, filter(None, [arguments.beside]))], levels[0], arguments.video)

    scene = scene_for(policy, levels[0])
    results: list[Result] = []
    for level in sorted(levels, key=lambda level: level.sigma[::-1]):
        outcomes = run_episodes(policy, scene, level)
        card = scorecard(outcomes, verdict.standard(scene.task), level, level.seed) if judged else None
        results.append((summarise(outcomes, scene.mdp, level), card))
    passing = [evaluation for evaluation, _ in takewhile(lambda result: _passes(result[1]), results)]

    report: dict[str, Any] = {"policy": policy.origin, "identity": policy.identity, "shield": levels[0].shield}
    report["results"] = [_entry(*result) for result in results]
    if judged:
        report |= verdict.model_dump(exclude_none=True)
        report["largest_passing_sigma"] = passing[-1].disturbance["sigma"] if passing else None
    print(json.dumps(report, indent=2) if arguments.json else _text(results, report))
    if arguments.save:
        write_atomic(absolute(arguments.save), policy.amended(robot=scene.robot, scorecard=results[0][1]).data)
    return int(judged and len(passing) < len(results))


def _require_savable(name: str, levels: list[EvaluationSettings]) -> None:
    if len(levels) > 1 or levels[0].task or levels[0].shield != NONE:
        raise InputError("--save stores the policy's own scorecard; give one --sigma, and neither --task nor --shield")
    if levels[0].device != "cpu":
        raise InputError("--save: a stored scorecard always comes from MuJoCo on the cpu; leave out --device")
    if absolute(name).exists() or not absolute(name).parent.is_dir():
        raise InputError(f"{name}: --save needs a new file in a folder that exists")


def _passes(card: Scorecard | None) -> bool | None:
    return None if card is None else not card.failures


def _entry(evaluation: Evaluation, card: Scorecard | None) -> dict[str, Any]:
    entry = dataclasses.asdict(evaluation)
    return {
        "sigma": evaluation.disturbance["sigma"],
        "return": entry.pop("returns"),
        **entry,
        "passes": _passes(card),
        **(card.model_dump(include={"figures", "failures"}) if card else {}),
    }


def _text(results: list[Result], report: dict[str, Any]) -> str:
    rows = [("sigma", "return", "cost", "cost bound", "falls", "fall bound", "stops", "")]
    rows += [
        (
            str(r.disturbance["sigma"]),
            r.returns.text(".0f"),
            r.cost.text(".5f"),
            f"{r.cost_bound:.5f}",
            str(r.falls),
            f"{r.fall_bound:.4f}",
            str(r.stops),
            {None: "", True: "pass", False: "FAIL"}[_passes(card)],
        )
        for r, card in results
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [f"{report['policy']}: {results[0][0].episodes:,} episodes each; 95% intervals and upper bounds"]
    lines += ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    for evaluation, card in results:
        each_cost = ", ".join(f"{name} {cost:.5f}" for name, cost in evaluation.costs.items())
        means = ", ".join(f"mean {name} {mean:.4g}" for name, mean in evaluation.means.items())
        notes = [*[each_cost] * (len(evaluation.costs) > 1), *[means] * bool(means)]
        notes += [f"the shield drove {evaluation.shielded:.1%} of the steps"] * (report["shield"] != NONE)
        notes += card.failures if card else ()
        lines += [f"sigma {evaluation.disturbance['sigma']}: {note}" for note in notes]
    if "largest_passing_sigma" in report:
        largest = report["largest_passing_sigma"]
        lines.append("No sigma passes." if largest is None else f"Largest sigma that passes: {largest}")
    return "\n".join(lines)
