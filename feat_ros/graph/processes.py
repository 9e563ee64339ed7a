"""The one list of the graph's processes. `feat run` and the launch file both start it."""

import time
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from feat_ros.core.errors import InputError, missing_extra
from feat_ros.core.files import absolute
from feat_ros.graph.arguments import GraphSettings, resolve
from feat_ros.graph.deployment import Deployment
from feat_ros.graph.membership import Membership

EXIT_SECONDS = 12  # enough for the longest stop
ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "PYTHONUNBUFFERED": "1"}


@dataclass(frozen=True)
class Process:
    executable: str
    namespace: str
    arguments: list[str]
    environment: dict[str, str]

    def ends_graph(self, exit_code: int) -> bool:
        """Whether the others are told to exit too. Code 2 is a node that refused its input as it started."""
        return exit_code == 2 or self.executable in ("simulator", "safety_monitor", "deadman")


def plan(arguments: dict[str, Any]) -> list[Process]:
    """The nodes to start. Whatever is wrong with the input is raised here, once, before any of them runs."""
    settings = resolve(arguments)
    deployment = Deployment(settings)
    deployment.monitor()  # building one checks the brake, the shield and the safety settings
    deployment.require_trust(deployment.policy)
    given = {name: value for name, value in arguments.items() if value != ""}
    if settings.train != "false":
        given["out"] = settings.out or time.strftime(f"runs/{settings.train}-%Y%m%d-%H%M%S")
        if not settings.resume:
            _require_unused("out", absolute(given["out"]), "add resume:=true, or choose another")
    if settings.record:
        _require_unused("record", absolute(settings.record), "choose another")
    if settings.summary and (absolute(settings.summary).is_dir() or not absolute(settings.summary).parent.is_dir()):
        raise InputError(f"summary: {settings.summary} must be a file in a folder that exists")
    words = ["--ros-args", "-p", f"use_sim_time:={str(settings.use_sim_time).lower()}"]
    membership = Membership.new(given, real_time=not settings.lockstep)
    environment = ENVIRONMENT | settings.environment | membership.environment
    return [Process(name, settings.namespace, words, environment) for name in _executables(settings)]


def _executables(settings: GraphSettings) -> list[str]:
    nodes = {  # each with whether it runs, and the modules that it needs
        "simulator": (settings.simulated, ("mujoco", "gymnasium")),
        "noise_injector": (settings.noisy, ()),
        "controller": (True, ()),
        "safety_monitor": (True, ("rclpy",)),
        "deadman": (not settings.simulated, ()),
        "trainer": (settings.train == "sim", ("torch", "mujoco")),
        "adapter": (settings.train == "robot", ("torch", "mujoco", "mcap")),
        "recorder": (settings.record is not None, ("mcap",)),
        "viewer": (settings.view, ("viser", "mujoco")),
    }
    for module in (module for runs, modules in nodes.values() if runs for module in modules):
        if not find_spec(module):
            raise InputError(missing_extra(module))
    return [name for name, (runs, _) in nodes.items() if runs]


def _require_unused(name: str, folder: Path, advice: str) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{name}: {folder} exists and is not an empty folder; {advice}")
