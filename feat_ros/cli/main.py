"""The entry point. Only the chosen command's module is imported, so that `feat --help` is instant."""

import argparse
import importlib
import os
import sys
from typing import NoReturn

from feat_ros import __version__
from feat_ros.core.errors import InputError, exit_code, nearest
from feat_ros.core.progress import showing_progress

COMMANDS = {
    "run": "start the ROS 2 graph, with the arguments of transfer.launch.py",
    "new": "write a task and a hardware config for a robot's model",
    "train": "pre-train a constrained policy",
    "transfer": "train a policy on under noise",
    "shield": "train a recovery policy and a risk estimate that guard a robot's policies",
    "evaluate": "measure return, cost and falls; with --verdict, judge them",
    "fit": "estimate a robot's mass, motors, delay and noise from a recording",
    "export": "write the policy of a run's latest checkpoint",
    "import": "wrap a network from another trainer into a policy file, and score it",
    "inspect": "describe a policy file",
    "study": "run a grid of methods, noise levels, limits and seeds",
    "report": "write the HTML report of a study or a recording",
    "mend": "copy a killed or damaged recording into a whole one",
    "doctor": "listen to a live robot and check that it fits a policy",
    "deadman": "beside the robot's drive: stop the robot if the monitor falls silent",
}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see `{self.prog} --help`")


def dispatch(words: list[str]) -> int | None:
    if words[:1] == ["--version"]:
        print(__version__)
        return 0
    if not words or words[0] in ("-h", "--help"):
        listing = "\n".join(f"  {name:<10}{purpose}" for name, purpose in COMMANDS.items())
        print(f"usage: feat COMMAND [--help]\n\nSafe policies, from training to a running robot.\n\n{listing}")
        return 0
    name, *rest = words
    if name not in COMMANDS:
        raise InputError(f"unknown command '{name}'; {nearest(name, COMMANDS)}")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # idle BLAS threads would spin on the physics' cores
    os.environ.setdefault("MUJOCO_GL", "disable")  # nothing here uses OpenGL, which is slow to load
    command = importlib.import_module(f"feat_ros.cli.{name}_command")
    parser = Parser(f"feat {name}", description=COMMANDS[name], allow_abbrev=False)
    command.arguments(parser)
    arguments, unknown = parser.parse_known_args(rest)
    for word in unknown:
        raise InputError(f"unknown argument '{word}'; {nearest(word.partition('=')[0], parser._option_string_actions)}")
    with showing_progress():
        code: int | None = command.run(arguments)
    return code


def main(words: list[str] | None = None) -> int:
    return exit_code("feat", lambda: dispatch(sys.argv[1:] if words is None else words))
