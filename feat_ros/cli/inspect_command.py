"""`feat inspect`."""

import argparse
import json
import textwrap


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("policy", metavar="POLICY", help="a shipped name, a policy file or a run folder")
    parser.add_argument("--json", action="store_true", help="print the whole manifest as JSON")


def run(arguments: argparse.Namespace) -> None:
    from feat_ros.runtime.policy import load_policy

    policy = load_policy(arguments.policy)
    manifest, task, robot = policy.manifest, policy.manifest.task, policy.manifest.robot
    if arguments.json:
        print(json.dumps({"identity": policy.identity, **manifest.model_dump(mode="json")}, indent=2))
        return
    rows = {
        "file": f"{policy.origin} ({len(policy.data):,} bytes, format {manifest.format_version}, checks passed)",
        "identity": policy.identity,
        "task": f"{task.name} on {task.model}, every {task.control_period:g} s",
        "joints": ", ".join(
            f"{joint} ({most:g} N·m)" for joint, most in zip(robot.joints, robot.torque_limits, strict=True)
        ),
        "observation": ", ".join(manifest.observation),
        "memory": f"{manifest.memory_size} values" if manifest.memory_size else "none",
        "constraints": "; ".join(
            f"{name}: {c.signal} in [{c.low:g}, {c.high:g}], mean cost at most {c.limit:g}"
            for name, c in task.constraints.items()
        ),
        "training": ", ".join(
            f"{key}={value}".replace(" ", "") for key, value in manifest.training.items() if value is not None
        ),
    }
    heading, *scores = manifest.scorecard.lines() if manifest.scorecard else ["none; `feat evaluate --save` adds one"]
    for name, text in [*rows.items(), ("scorecard", heading), *(("", line) for line in scores)]:
        print(
            textwrap.fill(
                text,
                110,
                initial_indent=f"{name:<13}",
                subsequent_indent=" " * 13,
                break_long_words=False,
                break_on_hyphens=False,
            )
        )
