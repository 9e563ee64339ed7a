"""`make bench-candidates`: how often the acceptance rule takes a bad policy, on simulated bursty costs."""

import argparse
from dataclasses import dataclass

import numpy as np

from feat_ros.evaluation.acceptance import Standard, objections
from feat_ros.evaluation.outcomes import Outcomes

LIMIT = 0.02
COST_ALONE = Standard({"tilt": LIMIT}, falls=1, stops=1)  # no fall or stop gives a bad candidate away


@dataclass(frozen=True)
class Trial:
    """How much of the candidate and of the source is seen, in rows of `steps`."""

    rows: int
    source_rows: int
    steps: int


TRIALS = {
    "16 episodes": Trial(16, 16, 1000),
    "400 episodes": Trial(400, 400, 1000),
}
BURSTS = (8, 64, 512)  # mean length in steps
# The true costs of the source and of the candidate. A bad one is over both the limit and its source.
BAD = ((0.002, 0.021), (0.015, 0.021), (0.015, 0.03), (0.1, 0.105), (0.1, 0.31))
GOOD = (0.002, 0.002)


def bursty(cost: float, burst: int, rows: int, steps: int, rng: np.random.Generator) -> Outcomes:
    """One long run of calm spells and bursts of violations, both of geometric length, cut into rows."""
    total, calm = rows * steps, burst * (1 - cost) / cost
    spells = 2 * (20 + round(2 * total / (burst + calm)))
    violating = (np.arange(spells) + (rng.random() < cost)) % 2 == 1
    lengths = rng.geometric(1 / np.where(violating, burst, calm))
    shares = np.repeat(violating, lengths)[:total].reshape(rows, steps).mean(1)
    never = np.zeros(rows, bool)
    return Outcomes(np.ones(rows), np.full(rows, steps), shares * steps, shares[:, None], never, never)


def accepted(costs: tuple[float, float], burst: int, trial: Trial, count: int, seed: int) -> float:
    """The share of `count` candidates that may replace their source."""
    rng, taken = np.random.default_rng(seed), 0
    for _ in range(count):
        source = bursty(costs[0], burst, trial.source_rows, trial.steps, rng)
        candidate = bursty(costs[1], burst, trial.rows, trial.steps, rng)
        taken += not objections(candidate, COST_ALONE, source)
    return taken / count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=200, help="candidates of each kind")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    print("| Evidence | Burst, in steps | Bad accepted | The worst kind | Good accepted |\n|---|---|---|---|---|")
    for name, trial in TRIALS.items():
        for burst in BURSTS:
            *bad, good = (accepted(costs, burst, trial, given.count, given.seed) for costs in (*BAD, GOOD))
            print(f"| {name} | {burst} | {np.mean(bad):.1%} | {max(bad):.1%} | {good:.0%} |", flush=True)


if __name__ == "__main__":
    main()
