"""`feat doctor`."""

import argparse
from collections.abc import Iterable

from pydantic import Field

from feat_ros.cli.flags import add_flags, given
from feat_ros.core.config import Settings, validate
from feat_ros.graph.arguments import ARGUMENTS, resolve
from feat_ros.graph.deployment import Deployment
from feat_ros.safety.doctor import Finding
from feat_ros.safety.guided_check import GuidedCheck

GRAPH_FLAGS = ("robot", "policy", "config", "namespace")


class Options(Settings):
    seconds: float = Field(3.0, ge=0.5, le=600, description="how long to listen; keep the robot still")
    guided: bool = Field(False, description="then move the robot by hand as told, to check signs, names and frames")
    patience: float = Field(60.0, ge=1, le=600, description="seconds to wait for each guided move")


def arguments(parser: argparse.ArgumentParser) -> None:
    for name in GRAPH_FLAGS:
        parser.add_argument(f"--{name}", help=ARGUMENTS[name])
    parser.set_defaults(robot="hardware")
    add_flags(parser, Options)


def run(arguments: argparse.Namespace) -> int:
    options = validate(Options, given(arguments, Options), "")
    deployment = Deployment(resolve({name: getattr(arguments, name) for name in GRAPH_FLAGS}))
    from feat_ros.nodes.doctor_listener import listening

    with listening(deployment) as listener:
        print(f"ok       policy: {deployment.policy.origin} fits the configuration")
        problems = _show(listener.at_rest(options.seconds))
        if options.guided:
            print("Switch the motors off, and support the robot so that its joints move freely.")
            check = GuidedCheck(deployment.mdp.robot, deployment.wiring, listener.moments(), _tell, options.patience)
            problems += _show(check.findings())
    if problems:
        print(f"Problems: {problems}.")
    else:
        print("No problems." if options.guided else "No problems at rest. Check signs and frames with --guided.")
    return int(bool(problems))


def _tell(instruction: str) -> None:
    print(f"NOW      {instruction}", flush=True)


def _show(findings: Iterable[Finding]) -> int:
    """Print each as it comes, and count the problems."""
    problems = 0
    for subject, text, fix in findings:
        print(f"PROBLEM  {subject}: {text}\n         fix: {fix}" if fix else f"ok       {subject}: {text}", flush=True)
        problems += bool(fix)
    return problems
