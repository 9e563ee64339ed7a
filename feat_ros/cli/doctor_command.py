"""`feat doctor`."""

import argparse

from pydantic import Field

from feat_ros.cli.flags import add_flags, given
from feat_ros.core.config import Settings, validate
from feat_ros.graph.arguments import ARGUMENTS, resolve
from feat_ros.graph.deployment import Deployment

GRAPH_FLAGS = ("robot", "policy", "config", "namespace")


class Options(Settings):
    seconds: float = Field(3.0, ge=0.5, le=600, description="how long to listen; keep the robot still")


def arguments(parser: argparse.ArgumentParser) -> None:
    for name in GRAPH_FLAGS:
        parser.add_argument(f"--{name}", help=ARGUMENTS[name])
    parser.set_defaults(robot="hardware")
    add_flags(parser, Options)


def run(arguments: argparse.Namespace) -> int:
    seconds = validate(Options, given(arguments, Options), "").seconds
    deployment = Deployment(resolve({name: getattr(arguments, name) for name in GRAPH_FLAGS}))
    from feat_ros.nodes.doctor_listener import examine

    findings = examine(deployment, seconds)
    print(f"ok       policy: {deployment.policy.origin} fits the configuration")
    for subject, text, fix in findings:
        print(f"PROBLEM  {subject}: {text}\n         fix: {fix}" if fix else f"ok       {subject}: {text}")
    problems = sum(bool(finding.fix) for finding in findings)
    print(f"Problems: {problems}." if problems else "No problems. Signs and the drive's timeout need a check by hand.")
    return int(bool(problems))
