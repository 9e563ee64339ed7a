"""`feat fit`."""

import argparse

from feat_ros.bags.reader import Recording
from feat_ros.core.devices import DEVICE_HELP, TORCH_DEVICE
from feat_ros.core.errors import InputError
from feat_ros.core.files import absolute, write_atomic
from feat_ros.fitting.fit import fit
from feat_ros.fitting.motion import read_motion
from feat_ros.fitting.ranges_file import ranges_file
from feat_ros.graph.arguments import resolve
from feat_ros.reports.fit_report import fit_report
from feat_ros.runtime.policy import load_policy
from feat_ros.sim.scene import scene_of


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bag", metavar="BAG", help="a recording of the robot's sensor and command topics")
    parser.add_argument("--policy", required=True, help="the policy that drove, whose model is fitted")
    parser.add_argument(
        "--config",
        metavar="HARDWARE.yaml",
        help="the robot's topics and joints (default: our simulator's, or the usual)",
    )
    parser.add_argument("--out", required=True, metavar="FILE.yaml", help="the ranges; the report goes to FILE.html")
    parser.add_argument("--device", type=str.lower, choices=TORCH_DEVICE, default="cpu", help=DEVICE_HELP)


def run(arguments: argparse.Namespace) -> None:
    out = absolute(arguments.out)
    page = out.with_suffix(".html")
    if out == page:
        raise InputError(f"{out}: --out names the ranges, so end it in .yaml")
    for path in (out, page):
        if path.exists():
            raise InputError(f"{path}: this exists already; choose another --out")
    policy, recording = load_policy(arguments.policy), Recording(absolute(arguments.bag))
    hardware = resolve({"robot": "hardware", "config": arguments.config}).hardware if arguments.config else None
    motion = read_motion(recording, policy.mdp, hardware)
    found = fit(motion, scene_of(policy), str(recording.path), device=arguments.device)
    out.parent.mkdir(parents=True, exist_ok=True)
    write_atomic(out, (text := ranges_file(found)).encode())
    write_atomic(page, fit_report(found, policy.mdp, f"Fit of {recording.path.name}"))
    print(f"{text}\nWrote {out} and {page}")
