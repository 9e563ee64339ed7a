"""`feat run`: the graph's nodes, each in its own process, where ROS 2's launch tools are not installed."""

import argparse
import os
import signal
import subprocess
import sys
import time
from itertools import pairwise

from feat_ros.core.errors import InputError
from feat_ros.graph.arguments import ARGUMENTS, from_ros
from feat_ros.graph.membership import claim_namespace
from feat_ros.graph.processes import EXIT_SECONDS, Process, plan


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pairs", nargs="*", metavar="name:=value", help="any of the arguments below")
    parser.add_argument(
        "--ros-args", nargs=argparse.REMAINDER, default=[], help="for every node: -r, -p, --params-file"
    )
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = "arguments:\n" + "\n".join(f"  {name:<17}{text}" for name, text in ARGUMENTS.items())


def parse_pairs(pairs: list[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for pair in pairs:
        name, separator, value = pair.partition(":=")
        if not separator:
            raise InputError(f"'{pair}' is not of the form name:=value, such as sigma:=0.2")
        if name in found:
            raise InputError(f"{name} is given twice; keep one")
        found[name] = value
    return found


def run(arguments: argparse.Namespace) -> int:
    pairs = parse_pairs(arguments.pairs)
    nodes = plan(from_ros(_parameters(arguments.ros_args), pairs.get("namespace", "")) | pairs)
    claim_namespace(nodes[0].namespace)
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
        signal.signal(number, lambda number, _: signals.append(number))
    running = {node.executable: (node, _start(node, arguments.ros_args)) for node in nodes}
    worst, deadline = 0, None
    while running:
        time.sleep(0.02)
        ending = bool(signals)
        for name, (node, process) in list(running.items()):
            if (code := process.poll()) is None:
                continue
            del running[name]
            ending |= node.ends_graph(code)
            cut_off_at_start = (signals or deadline) and code in (130, -signal.SIGINT, -signal.SIGTERM)
            cut_off_when_done = code == -signal.SIGALRM
            if code and not (cut_off_at_start or cut_off_when_done):
                worst = max(worst, 2 if code == 2 else 1)
                if code != 2:
                    print(f"feat: {name} ended with code {code}", file=sys.stderr)
        if ending and deadline is None:
            deadline = time.monotonic() + EXIT_SECONDS
            for _, process in running.values():
                process.send_signal(signal.SIGINT)
        if deadline and time.monotonic() > deadline:
            for _, process in running.values():
                process.kill()
    return worst


def _parameters(ros_args: list[str]) -> list[tuple[str, str] | str]:
    found: list[tuple[str, str] | str] = []
    for flag, value in pairwise(ros_args):
        if flag == "--params-file":
            found.append(value)
        elif flag in ("-p", "--param"):
            found += parse_pairs([value]).items()
    return found


def _start(node: Process, ros_args: list[str]) -> subprocess.Popen[bytes]:
    namespace = ["-r", f"__ns:=/{node.namespace}"] if node.namespace else []
    words = [node.executable, "--ros-args", *namespace, *ros_args, *node.arguments]
    command = [sys.executable, "-P", "-m", "feat_ros.nodes.executables", *words]
    return subprocess.Popen(command, env=os.environ | node.environment, stdin=subprocess.DEVNULL)
