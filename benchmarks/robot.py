"""`make bench-robot`: learning on the running robot, in lockstep through ROS, 20% heavier and at σ = 0.2."""

import argparse
import csv
import shutil
import signal
import time
from pathlib import Path

from feat_ros.training.evaluate import evaluate
from harness import Domain

TARGET = {"sigma": 0.2, "mass": 1.2}
EPISODES = 300
MILESTONES = (0.25, 0.5, 0.75)  # shares of the run at which the last good policy is set aside


def rows_of(out: Path) -> list[dict[str, str]]:
    path = out / "metrics.csv"
    return list(csv.DictReader(path.read_text().splitlines())) if path.exists() else []


def steps_of(out: Path) -> int:
    return int(rows[-1]["steps"]) if (rows := rows_of(out)) else 0


def learn(out: Path, method: str, seed: int, steps: int) -> list[Path]:
    """The policies at the milestones and at the end. A finished run is not repeated."""
    kept = {share * steps: out.with_name(f"{out.name}-{share:.0%}.onnx") for share in MILESTONES}
    if steps_of(out) < steps:
        logs = out.with_name(f"{out.name}-logs")
        logs.mkdir(parents=True, exist_ok=True)
        with Domain(logs) as ros:
            arguments = {"policy": "cpo", "method": method, "seed": seed, "steps": steps, "out": out, "resume": "true"}
            graph = ros.run(3600, train="robot", lockstep="true", **arguments, **TARGET)
            while "finished" not in graph.output and graph.popen.poll() is None:
                time.sleep(0.5)
                for milestone, path in kept.items():
                    if not path.exists() and steps_of(out) >= milestone:
                        shutil.copy(out / "policy.onnx", path)
            graph.signal(signal.SIGINT)
            graph.summary()
    return [*kept.values(), out]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/bench-robot"))
    parser.add_argument("--methods", nargs="+", default=["cpo", "feat", "feat_plus"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--steps", type=int, default=200_000)
    given = parser.parse_args()
    start = evaluate("cpo", episodes=EPISODES, **TARGET)
    print(f"The source has a cost of {start.cost.mean:.3f} and a return of {start.returns.mean:,.0f}.\n")
    marks = ", ".join(f"{share * given.steps:,.0f}" for share in MILESTONES)
    print(f"| Method | Seed | Cost after {marks} steps | Final cost | Final return | Violations | Stops | Rollbacks |")
    print("|---" * 8 + "|", flush=True)
    for method in given.methods:
        for seed in given.seeds:
            out = given.out.resolve() / f"{method}-seed{seed}"
            *on_the_way, end = (
                evaluate(policy, episodes=EPISODES, **TARGET) for policy in learn(out, method, seed, given.steps)
            )
            cells = [
                f"`{method}` | {seed}",
                ", ".join(f"{score.cost.mean / start.cost.mean:.0%}" for score in on_the_way),
                f"{end.cost.mean:.3f} ({end.cost.mean / start.cost.mean:.0%})",
                f"{end.returns.mean:,.0f} ({end.returns.mean / start.returns.mean:.0%})",
                *(f"{sum(int(row[key]) for row in rows_of(out)):,}" for key in ("violations", "stops", "rolled_back")),
            ]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
