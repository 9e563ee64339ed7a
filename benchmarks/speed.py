"""`make bench`: every speed and memory figure, beside its yardstick. All parts take about 20 minutes."""

import argparse
import tempfile
from pathlib import Path

from benchmarks import graph, training


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parts = {
        "throughput": lambda: training.throughput(folder, {"OmniSafe": (20, given.omnisafe), "FSRL": (6, given.fsrl)}),
        "latency": lambda: graph.latency(folder),
        "start": lambda: graph.lockstep_and_start(folder),
        "loaded": lambda: graph.loaded(folder, given.loaded_seconds),
        "learning": lambda: training.learning(folder, given.workers),
    }
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--workers", type=int, default=2, help="seeds that the learning part trains at a time")
    parser.add_argument("--loaded-seconds", type=float, default=300, help="length of the loaded part")
    for peer in ("omnisafe", "fsrl"):
        parser.add_argument(f"--{peer}", metavar="COMMAND", help="times this peer's CPO, and prints steps_per_s=N")
    given = parser.parse_args()
    print("| Work | Goal | Measured |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name in given.only:
            for row in parts[name]():
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
