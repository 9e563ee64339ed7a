"""`feat new`."""

import argparse
import math
import os
import shlex
from contextlib import suppress
from pathlib import Path

from feat_ros.core.errors import InputError
from feat_ros.core.files import absolute, write_atomic
from feat_ros.sim.new_task import draft
from feat_ros.task.definition import PROVIDERS


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a MuJoCo XML or URDF file, menagerie:NAME or gymnasium:FILE")
    parser.add_argument("--out", metavar="FILE", help="the task file; the hardware config goes beside it")
    parser.add_argument(
        "--pose", nargs="+", default=[], metavar="JOINT=RAD", help="standing angles; * in a name matches any text"
    )


def run(arguments: argparse.Namespace) -> None:
    provided = arguments.model.startswith(PROVIDERS)
    name = Path(arguments.out or f"{Path(arguments.model.rpartition(':')[2]).stem}.yaml")
    task, hardware = absolute(name), absolute(name.with_name(f"{name.stem}_hardware.yaml"))
    for path in (task, hardware):
        if path.exists():
            raise InputError(f"{path}: this file exists; choose another --out")
    model = arguments.model if provided else str(absolute(arguments.model))
    drafts = draft(model, model if provided else os.path.relpath(model, task.parent), _pose(arguments.pose))
    task.parent.mkdir(parents=True, exist_ok=True)
    write_atomic(task, drafts.task.encode())
    write_atomic(hardware, drafts.hardware.encode())
    print(f"Wrote {task} and {hardware}. Check the standing pose and the gains, and then:")
    print(shlex.join(("feat", "train", "--task", str(name), "--out", f"runs/{name.stem}")))


def _pose(words: list[str]) -> dict[str, float]:
    pose = {}
    for word in words:
        joint, _, angle = word.rpartition("=")
        with suppress(ValueError):
            pose[joint] = float(angle)
        if not math.isfinite(pose.get(joint, math.nan)):
            raise InputError(f"--pose {word}: write JOINT=RAD, such as '*_thigh_joint=0.9'")
    return pose
