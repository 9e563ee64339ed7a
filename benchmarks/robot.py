"""`make bench-robot`: learning on the running robot, in lockstep through ROS, 20% heavier and at σ = 0.2."""

import argparse
import csv
import signal
import time
from pathlib import Path

from feat_ros.training.evaluate import evaluate
from harness import Domain

TARGET = {"sigma": 0.2, "mass": 1.2}
EPISODES = 100


def learn(folder: Path, method: str, seed: int, steps: int) -> list[dict[str, str]]:
    """The run's rows. A finished run is not repeated."""
    out = folder / f"{method}-seed{seed}"

    def rows() -> list[dict[str, str]]:
        path = out / "metrics.csv"
        return list(csv.DictReader(path.read_text().splitlines())) if path.exists() else []

    if not rows() or int(rows()[-1]["steps"]) < steps:
        with Domain(folder) as ros:
            arguments = {"policy": "cpo", "method": method, "seed": seed, "steps": steps, "out": out, "resume": "true"}
            graph = ros.run(3600, train="robot", lockstep="true", **arguments, **TARGET)
            while "finished" not in graph.output and graph.popen.poll() is None:
                time.sleep(0.5)
            graph.signal(signal.SIGINT)
            graph.summary()
    return rows()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/bench-robot"))
    parser.add_argument("--methods", nargs="+", default=["cpo", "feat", "feat_plus"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--steps", type=int, default=200_000)
    given = parser.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)
    start = evaluate("cpo", episodes=EPISODES, **TARGET)
    print(
        "| Method | Seed | Cost | Return | Violations on the way | Stops | Rollbacks |\n|---|---|---|---|---|---|---|"
    )
    print(f"| the source | | {start.cost.mean:.4f} | {start.returns.mean:,.0f} | | | |", flush=True)
    for seed in given.seeds:
        for method in given.methods:
            rows = learn(given.out.resolve(), method, seed, given.steps)
            end = evaluate(given.out / f"{method}-seed{seed}", episodes=EPISODES, **TARGET)
            counts = " | ".join(
                f"{sum(int(row[key]) for row in rows):,}" for key in ("violations", "stops", "rolled_back")
            )
            cost, value = end.cost.mean, end.returns.mean
            print(
                f"| `{method}` | {seed} | {cost:.4f} ({cost / start.cost.mean:.0%}) | "
                f"{value:,.0f} ({value / start.returns.mean:.0%}) | {counts} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
