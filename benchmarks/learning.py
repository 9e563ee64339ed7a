"""What `velocity` learns in a given number of steps, and the memory of run after run. Neither depends on timing."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil

from benchmarks.training import Row
from feat_ros.training.evaluate import evaluate
from feat_ros.training.loop import train

LENGTHS = (244 * 4096, 732 * 4096)  # just under 1M and 3M


def velocity(folder: Path) -> Iterator[Row]:
    def score(seed: int, steps: int) -> tuple[float, float]:
        policy = train(
            folder / f"seed{seed}", True, task="velocity", seed=seed, steps=steps, verdict_episodes=0, threads=1
        )
        result = evaluate(policy, episodes=50, threads=1)
        return result.returns.mean, 1000 * result.cost.mean

    for steps in LENGTHS:
        seeds = np.array([score(seed, steps) for seed in range(3)])
        each = "; ".join(f"{value:,.0f} at {cost:.0f}" for value, cost in seeds)
        mean_return, mean_cost = seeds.mean(0)
        yield f"`velocity` within {steps / 1e6:.0f}M steps", f"{mean_return:,.0f} at cost {mean_cost:.1f} ({each})"


def memory(folder: Path) -> Iterator[Row]:
    """Ten runs of the README's transfer line in one process, each with its scorecard."""
    peaks, process = [], psutil.Process()
    for seed in range(10):
        sizes: list[int] = []

        def watch(*_: object, sizes: list[int] = sizes) -> None:
            sizes.append(process.memory_info().rss)

        train(folder / f"run{seed}", watch=watch, source="feat_plus", steps=4e5, seed=seed, threads=1)
        peaks.append(max(sizes) / 1e6)
    yield (
        "Peak memory in the first, fifth and last of ten transfers",
        f"{peaks[0]:.0f}, {peaks[4]:.0f} and {peaks[-1]:.0f} MB",
    )
