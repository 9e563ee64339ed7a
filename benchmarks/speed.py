"""`make bench`: every speed and memory figure, beside its yardstick. All parts take about 40 minutes."""

import argparse
import tempfile
from pathlib import Path

from benchmarks import gpu, graph, learning, report, training


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parts = {
        "throughput": lambda: training.throughput(folder, {"OmniSafe": given.omnisafe, "FSRL": given.fsrl}),
        "latency": lambda: graph.latency(folder),
        "start": lambda: graph.lockstep_and_start(folder),
        "loaded": lambda: graph.loaded(folder, given.seconds),
        "kilohertz": lambda: graph.kilohertz(folder, given.seconds),
        "report": lambda: report.long_bag(folder),
        "learning": lambda: learning.velocity(folder),
        "memory": lambda: learning.memory(folder),
        "gpu": lambda: gpu.table(folder, given.device, given.gpu_envs),
    }
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--seconds", type=float, default=300, help="length of the parts `loaded` and `kilohertz`")
    parser.add_argument("--device", default="cuda", help="of the part `gpu`")
    parser.add_argument("--gpu-envs", type=int, default=8192)
    for peer in ("omnisafe", "fsrl"):
        parser.add_argument(f"--{peer}", metavar="COMMAND", help="times this peer's CPO, and prints steps_per_s=N")
    given = parser.parse_args()
    print("| On the CPU | Measured |\n|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name in (name for name in parts if name in given.only):
            if name == "gpu":
                print(f"\n| With `--device {given.device}` | Measured |\n|---|---|")
            for row in parts[name]():
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
