"""`make bench-soak`: the default graph in real time, with every stop and each node's memory."""

import argparse
import sys
import tempfile
import time
from pathlib import Path

from harness import ROOT, Domain, wait_for


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--robot", choices=("sim", "hardware"), default="sim", help="hardware is test/rig.py")
    given = parser.parse_args()
    seconds = 60 * given.minutes
    limit = 1.2 * seconds + 60
    with tempfile.TemporaryDirectory() as scratch, Domain(Path(scratch)) as ros:
        states, graph, memory = ros.states(), ros.run(limit, robot=given.robot, duration=seconds), []
        if given.robot == "hardware":
            ros.start(sys.executable, ROOT / "test/rig.py", '{"rates": [100, 100, 50]}', limit=limit)
            wait_for(lambda: ros.trigger("safety/arm").success)
        wait_for(lambda: "ARMED" in states)
        for share in (0.2, 0.4, 0.38):
            time.sleep(share * seconds)
            memory.append({name: node.memory_info().rss / 1e6 for name, node in graph.nodes().items()})
        summary = graph.summary(0.2 * seconds + 60)
        print(*(line for line in graph.output.splitlines() if "BRAKING" in line), summary, sep="\n")
    for name in memory[0]:
        print(f"{name}: {', '.join(f'{sizes[name]:.1f}' for sizes in memory)} MB at 20%, 60% and 98% of the run")


if __name__ == "__main__":
    main()
