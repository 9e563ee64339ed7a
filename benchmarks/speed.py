"""`make bench`: every speed and memory figure, beside its yardstick. All parts take about 40 minutes."""

import argparse
import importlib
import tempfile
from pathlib import Path
from types import ModuleType

from benchmarks import gpu, training


def _module(name: str) -> ModuleType:
    """Imported only for its own parts, since a computer with a GPU may have no ROS."""
    return importlib.import_module(f"benchmarks.{name}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parts = {
        "throughput": lambda: training.throughput(folder, {"OmniSafe": given.omnisafe, "FSRL": given.fsrl}),
        "latency": lambda: _module("graph").latency(folder),
        "start": lambda: _module("graph").lockstep_and_start(folder),
        "loaded": lambda: _module("graph").loaded(folder, given.seconds),
        "kilohertz": lambda: _module("graph").kilohertz(folder, given.seconds),
        "report": lambda: _module("report").long_bag(folder),
        "learning": lambda: _module("learning").velocity(folder),
        "memory": lambda: _module("learning").memory(folder),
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
