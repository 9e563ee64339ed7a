"""`make bench-soak`: the default graph in real time, with every stop and each node's memory."""

import argparse
import tempfile
import time
from pathlib import Path

from harness import Domain, wait_for


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    seconds = 60 * parser.parse_args().minutes
    with tempfile.TemporaryDirectory() as scratch, Domain(Path(scratch)) as ros:
        states, graph, memory = ros.states(), ros.run(1.2 * seconds + 60, duration=seconds), []
        wait_for(lambda: "ARMED" in states)
        for share in (0.2, 0.4, 0.39):
            time.sleep(share * seconds)
            memory.append({name: node.memory_info().rss / 1e6 for name, node in graph.nodes().items()})
        summary = graph.summary(0.2 * seconds + 60)
        print(*(line for line in graph.output.splitlines() if "BRAKING" in line), summary, sep="\n")
    for name in memory[0]:
        print(f"{name}: {', '.join(f'{sizes[name]:.1f}' for sizes in memory)} MB at 20%, 60% and 99% of the run")


if __name__ == "__main__":
    main()
