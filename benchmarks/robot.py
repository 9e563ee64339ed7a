"""`make bench-robot`: learning on the running robot, in lockstep through ROS, 20% heavier and at σ = 0.2."""

import argparse
import csv
import signal
import time
from pathlib import Path

from feat_ros.training.evaluate import evaluate
from harness import Domain

TARGET = {"sigma": 0.2, "mass": 1.2}
EPISODES = 300


def rows_of(out: Path) -> list[dict[str, str]]:
    path = out / "metrics.csv"
    return list(csv.DictReader(path.read_text().splitlines())) if path.exists() else []


def steps_of(out: Path) -> int:
    return int(rows[-1]["steps"]) if (rows := rows_of(out)) else 0


def learn(out: Path, method: str, seed: int, steps: int) -> None:
    """A finished run is not repeated."""
    if steps_of(out) < steps:
        logs = out.with_name(f"{out.name}-logs")
        logs.mkdir(parents=True, exist_ok=True)
        with Domain(logs) as ros:
            arguments = {"policy": "cpo", "method": method, "seed": seed, "steps": steps, "out": out, "resume": "true"}
            graph = ros.run(3600, train="robot", lockstep="true", **arguments, **TARGET)
            while "finished" not in graph.output and graph.popen.poll() is None:
                time.sleep(0.5)
            graph.signal(signal.SIGINT)
            graph.summary()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/bench-robot"))
    parser.add_argument("--methods", nargs="+", default=["robust", "cpo", "feat"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--steps", type=int, default=200_000)
    given = parser.parse_args()
    start = evaluate("cpo", episodes=EPISODES, **TARGET)
    print(f"The source has a cost of {start.cost.mean:.3f} and a return of {start.returns.mean:,.0f}.\n")
    print("| Method | Seed | Final cost | Final return | Violations | Stops | Rollbacks |")
    print("|---" * 7 + "|", flush=True)
    for method in given.methods:
        for seed in given.seeds:
            out = given.out.resolve() / f"{method}-seed{seed}"
            learn(out, method, seed, given.steps)
            end = evaluate(out, episodes=EPISODES, **TARGET)
            cells = [
                f"`{method}` | {seed}",
                f"{end.cost.mean:.3f} ({end.cost.mean / start.cost.mean:.0%})",
                f"{end.returns.mean:,.0f} ({end.returns.mean / start.returns.mean:.0%})",
                *(f"{sum(int(row[key]) for row in rows_of(out)):,}" for key in ("violations", "stops", "rolled_back")),
            ]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
