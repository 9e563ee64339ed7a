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
from feat_ros.evaluation.episodes import Evaluation, EvaluationSettings
from feat_ros.runtime.policy import load_policy
from feat_ros.training.evaluate import evaluate

VERDICT_EPISODES = 1000


class Verdict(Settings):
    limit: float | None = Field(
        None, ge=0, le=1, description="exit 1 if the 95%% upper bound on mean cost is over this"
    )
    fall_limit: float | None = Field(None, ge=0, le=1, description="the same for the chance of a fall in an episode")

    def passes(self, result: Evaluation) -> bool | None:
        pairs = ((result.cost_bound, self.limit), (result.fall_bound, self.fall_limit))
        checks = [bound <= limit for bound, limit in pairs if limit is not None]
        return all(checks) if checks else None


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("policy", metavar="POLICY", help="a shipped name, a policy file or a run folder")
    parser.add_argument(
        "--sigma", nargs="+", action="extend", metavar="S", help="noise levels, each in turn (default 0)"
    )
    parser.add_argument("--json", action="store_true", help="print the results as JSON")
    parser.add_argument("--video", metavar="FILE", help="also render a run at the first sigma, as .mp4, .gif or .webp")
    parser.add_argument("--beside", metavar="POLICY", help="with --video: show this policy too, under the same noise")
    add_flags(parser, Verdict)
    add_flags(parser, EvaluationSettings, skip=("sigma",))


def run(arguments: argparse.Namespace) -> int:
    verdict = validate(Verdict, given(arguments, Verdict), "")
    judged = verdict.model_dump(exclude_none=True)
    common = ({"episodes": VERDICT_EPISODES} if judged else {}) | given(arguments, EvaluationSettings)
    levels = [validate(EvaluationSettings, common | {"sigma": sigma}, "") for sigma in arguments.sigma or [0]]
    if arguments.beside and not arguments.video:
        raise InputError("--beside shows a second policy in a video; add --video FILE")
    policy = load_policy(arguments.policy)
    if arguments.video:
        from feat_ros.evaluation.video import render

        render([policy, *map(load_policy, filter(None, [arguments.beside]))], levels[0], arguments.video)
    results = [evaluate(policy, **level.model_dump()) for level in sorted(levels, key=lambda level: level.sigma[::-1])]
    passing = list(takewhile(verdict.passes, results))
    report: dict[str, Any] = {
        "policy": policy.origin,
        "identity": policy.identity,
        **judged,
        "results": [_entry(result, verdict) for result in results],
    }
    if judged:
        report["largest_passing_sigma"] = passing[-1].disturbance["sigma"] if passing else None
    print(json.dumps(report, indent=2) if arguments.json else _text(results, verdict, report))
    return int(bool(judged) and len(passing) < len(results))


def _entry(result: Evaluation, verdict: Verdict) -> dict[str, Any]:
    entry = dataclasses.asdict(result)
    return {
        "sigma": result.disturbance["sigma"],
        "return": entry.pop("returns"),
        **entry,
        "passes": verdict.passes(result),
    }


def _text(results: list[Evaluation], verdict: Verdict, report: dict[str, Any]) -> str:
    rows = [("sigma", "return", "cost", "cost bound", "falls", "fall bound", "")]
    rows += [
        (
            str(r.disturbance["sigma"]),
            r.returns.text(".0f"),
            r.cost.text(".5f"),
            f"{r.cost_bound:.5f}",
            str(r.falls),
            f"{r.fall_bound:.4f}",
            {None: "", True: "pass", False: "FAIL"}[verdict.passes(r)],
        )
        for r in results
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [f"{report['policy']}: {results[0].episodes:,} episodes each; 95% intervals and upper bounds"]
    lines += ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    if len(results[0].costs) > 1:
        lines += [
            f"sigma {r.disturbance['sigma']}: " + ", ".join(f"{k} {v:.5f}" for k, v in r.costs.items()) for r in results
        ]
    if "largest_passing_sigma" in report:
        largest = report["largest_passing_sigma"]
        lines.append("No sigma passes." if largest is None else f"Largest sigma that passes: {largest}")
        if verdict.limit and any(r.cost.mean <= verdict.limit < r.cost_bound for r in results):
            lines.append("A mean cost is under the limit but its bound is not; more --episodes would narrow it.")
    return "\n".join(lines)
