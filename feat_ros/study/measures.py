"""The paper's seven transfer measures, from the learning curves of a transfer and of a learner from scratch."""

from dataclasses import dataclass

import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.evaluation.intervals import ALPHA, Estimate

THRESHOLD = 0.9  # of the scratch learner's final return
RESAMPLES = 10_000

# Name to heading and number format. The last seven are the paper's.
MEASURES = {
    "share_over": ("Iterations over c", ".1%"),
    "mean_return": ("Mean return", ",.0f"),
    "final_return": ("Final return", ",.0f"),
    "mean_cost": ("Mean cost", ".4f"),
    "jump_start": ("Jump-start", ",.0f"),
    "final_gain": ("Final performance gain", ",.0f"),
    "reward_gained": ("Total reward gained", ".3g"),
    "reward_ratio": ("Reward ratio", ".2f"),
    "time_saved": ("Iterations saved to threshold", ",.0f"),
    "cost_ratio": ("Total cost ratio", ".3f"),
    "violations_saved": ("Fewer iterations over c", ",.0f"),
}


@dataclass(frozen=True)
class Curve:
    """One value for each iteration."""

    returns: Array
    costs: Array
    episodes: float  # the steps of one iteration, in episodes

    @property
    def first_return(self) -> float:
        return float(self.returns[: self._part(100)].mean())

    @property
    def final_return(self) -> float:
        return float(self.returns[-self._part(10) :].mean())

    def time_to(self, level: float) -> int:
        """The iterations until a moving mean over 1% of the run reaches `level`; all of them if it never does."""
        return self.reaches(level) or len(self.returns)

    def reaches(self, level: float) -> int | None:
        window = self._part(100)
        reached = np.flatnonzero(np.convolve(self.returns, np.ones(window), "valid") / window >= level)
        return int(reached[0]) + window if len(reached) else None

    def _part(self, divisor: int) -> int:
        return max(1, len(self.returns) // divisor)


def measure(curve: Curve, scratch: Curve | None, limit: float) -> dict[str, float]:
    """The measures of one seed. A ratio whose denominator is not positive is left out."""
    found = {
        "share_over": float((curve.costs > limit).mean()),
        "mean_return": float(curve.returns.mean()),
        "final_return": curve.final_return,
        "mean_cost": float(curve.costs.mean()),
    }
    if scratch is None:
        return found
    level = scratch.final_return - (1 - THRESHOLD) * abs(scratch.final_return)
    found |= {
        "jump_start": curve.first_return - scratch.first_return,
        "final_gain": curve.final_return - scratch.final_return,
        "reward_gained": float(curve.returns.sum() * curve.episodes - scratch.returns.sum() * scratch.episodes),
        "time_saved": scratch.time_to(level) - curve.time_to(level),
        "violations_saved": int((scratch.costs > limit).sum() - (curve.costs > limit).sum()),
    }
    if not curve.reaches(level):
        found["never_reached"] = 1
    for name, ours, theirs in (
        ("reward_ratio", curve.returns, scratch.returns),
        ("cost_ratio", curve.costs, scratch.costs),
    ):
        if theirs.sum() > 0:
            found[name] = float(ours.sum() / theirs.sum())
    return found


def paired_ratio(ours: Array, theirs: Array) -> Estimate | None:
    """The ratio of two means over the same seeds, with a bootstrap interval. None if it has no value."""
    if not theirs.any():
        return None
    picks = np.random.default_rng(0).integers(len(ours), size=(RESAMPLES, len(ours)))
    tops, bottoms = ours[picks].sum(1), theirs[picks].sum(1)
    ratio = float(ours.sum() / theirs.sum())
    if len(ours) < 2:
        return Estimate(ratio, None, None)
    ratios = np.divide(tops, bottoms, out=np.full(RESAMPLES, np.inf), where=bottoms > 0)
    return Estimate(ratio, *map(float, np.quantile(ratios, (ALPHA / 2, 1 - ALPHA / 2), method="nearest")))
