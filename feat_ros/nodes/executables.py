"""The executables. Each imports only its own node, so the robot's computer needs neither torch nor MuJoCo."""

import os
import pkgutil
import sys
from functools import partial

from feat_ros.core.errors import exit_code
from feat_ros.graph.membership import Membership

CLASSES = {
    "simulator": "simulator:Simulator",
    "noise_injector": "noise_injector:NoiseInjector",
    "controller": "controller:Controller",
    "safety_monitor": "safety_monitor:SafetyMonitor",
    "deadman": "deadman_node:DeadmanNode",
    "trainer": "trainer:Trainer",
    "adapter": "adapter:Adapter",
    "recorder": "recorder:Recorder",
    "viewer": "viewer:Viewer",
}
NICENESS = {"trainer": 15, "adapter": 15, "viewer": 10}  # control comes first, even while these import their libraries
HARDWARE_HINTS = ("robot:=", "config:=", "discovery:=", "--params-file")


def run(name: str) -> int:
    def program() -> int:
        membership = Membership.of_this_process()
        if membership.real_time:
            os.nice(NICENESS.get(name, 0))
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        from feat_ros.nodes.loop_node import run_node

        by_hand = not membership.launcher
        if by_hand and name != "deadman" and not any(word.startswith(HARDWARE_HINTS) for word in sys.argv):
            os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"  # a simulation's node
        run_node(pkgutil.resolve_name(f"feat_ros.nodes.{CLASSES[name]}"))
        return 0

    return exit_code(name, program)


simulator = partial(run, "simulator")
noise_injector = partial(run, "noise_injector")
controller = partial(run, "controller")
safety_monitor = partial(run, "safety_monitor")
deadman = partial(run, "deadman")
trainer = partial(run, "trainer")
adapter = partial(run, "adapter")
recorder = partial(run, "recorder")
viewer = partial(run, "viewer")

if __name__ == "__main__":
    sys.exit(run(sys.argv[1]))
