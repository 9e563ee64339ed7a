"""The executables. Each imports only its own node, so the robot's computer needs neither torch nor MuJoCo."""

import importlib
import os
import sys
from functools import partial

from feat_ros.core.errors import exit_code


def run(name: str) -> int:
    def program() -> int:
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        from feat_ros.nodes.base import run_node

        module = importlib.import_module(f"feat_ros.nodes.{name}")
        run_node(getattr(module, name.title().replace("_", "")))
        return 0

    return exit_code(name, program)


simulator = partial(run, "simulator")
noise_injector = partial(run, "noise_injector")
controller = partial(run, "controller")
safety_monitor = partial(run, "safety_monitor")
trainer = partial(run, "trainer")
recorder = partial(run, "recorder")
viewer = partial(run, "viewer")

if __name__ == "__main__":
    sys.exit(run(sys.argv[1]))
