"""`make bench-defaults`: the README's `train` and `transfer` lines on ten seeds. Run it again to resume."""

import argparse
import csv
import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.training import feat
from feat_ros.runtime.policy import load_policy
from feat_ros.training.evaluate import evaluate

LIMIT, EPISODES = 0.02, 200


def finished(out: Path, seed: int, *words: object) -> Path:
    if not (out / "policy.onnx").exists():
        feat(*words, "--out", out, "--seed", seed, "--threads", 1, "--resume")
    return out


def share_over(out: Path) -> float:
    with (out / "metrics.csv").open() as file:
        return float(np.mean([float(row["cost"]) > LIMIT for row in csv.DictReader(file)]))


def one_seed(root: Path, seed: int) -> dict[str, float]:
    folder = root / f"seed{seed}"
    if (folder / "row.json").exists():
        return json.loads((folder / "row.json").read_text())
    source = finished(folder / "source", seed, "train", "--steps", "2e6", "--verdict-episodes", 0)
    transfer = ("transfer", "--source", source, "--steps", "4e5")
    noisy = finished(folder / "noisy", seed, *transfer, "--sigma", 0.1)
    noisier = finished(folder / "noisier", seed, *transfer, "--sigma", 0.2, "--verdict-episodes", 0)
    score = evaluate(noisy, sigma=0.1, episodes=EPISODES, seed=seed, threads=1)
    row = {
        "return": score.returns.mean,
        "cost": score.cost.mean,
        "falls": 100 * score.falls / EPISODES,
        "passes": not load_policy(noisy).manifest.scorecard.failures,
        "accepted": not (noisy / "candidate.onnx").exists(),
        "over_noisy": share_over(noisy),
        "over_noisier": share_over(noisier),
    }
    (folder / "row.json").write_text(json.dumps(row))
    return row


def line(label: object, rows: list[dict[str, float]]) -> str:
    mean = {name: np.mean([row[name] for row in rows]) for name in rows[0]}
    passes, accepted = (f"{sum(row[name] for row in rows)} of {len(rows)}" for name in ("passes", "accepted"))
    return (
        f"| {label} | {mean['return']:,.0f} | {mean['cost']:.4f} | {mean['falls']:.1f} | {passes} | {accepted} | "
        f"{mean['over_noisy']:.1%} | {mean['over_noisier']:.1%} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/bench-defaults"))
    parser.add_argument("--seeds", nargs="+", type=int, default=list(range(10)))
    parser.add_argument("--workers", type=int, default=2)
    given = parser.parse_args()
    print("| Seed | Return | Cost | Falls in 100 | Scorecard passes | Transfer accepted | Over c, σ = 0.1 | σ = 0.2 |")
    print("|---" * 8 + "|", flush=True)
    rows = []
    with ThreadPoolExecutor(given.workers) as pool:
        for seed, row in zip(given.seeds, pool.map(partial(one_seed, given.out.resolve()), given.seeds), strict=True):
            rows.append(row)
            print(line(seed, [row]), flush=True)
    print(line("All", rows))


if __name__ == "__main__":
    main()
