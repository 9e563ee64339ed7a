"""Confidence intervals and bounds, from independent samples such as episodes or seeds."""

import math
from bisect import bisect_left
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from feat_ros.core.arrays import Array

ALPHA = 0.05
ONE_SIDED = float(special.ndtri(1 - ALPHA))  # standard errors
STAKES = np.array([0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 0.99])


@dataclass(frozen=True)
class Estimate:
    """A mean and its 95% interval, which one sample does not have."""

    mean: float
    low: float | None
    high: float | None

    def text(self, digits: str) -> str:
        spread = "" if self.low is None else f" [{self.low:{digits}}, {self.high:{digits}}]"
        return f"{self.mean:{digits}}{spread}"


def estimate(samples: ArrayLike, least: float = -np.inf, most: float = np.inf) -> Estimate:
    """Student's t interval, cut to the values that are possible."""
    values = np.asarray(samples, float)
    mean = float(values.mean())
    if len(values) < 2:
        return Estimate(mean, None, None)
    half = float(special.stdtrit(len(values) - 1, 1 - ALPHA / 2) * values.std(ddof=1) / len(values) ** 0.5)
    return Estimate(mean, max(mean - half, least), min(mean + half, most))


def chance_bound(events: int, trials: int, alpha: float = ALPHA) -> float:
    """Clopper and Pearson's exact upper bound on a probability."""
    return 1.0 if events == trials else float(special.betaincinv(events + 1, trials - events, 1 - alpha))


def chance(events: int, trials: int) -> Estimate:
    """Clopper and Pearson's exact two-sided interval."""
    return Estimate(
        events / trials, 1 - chance_bound(trials - events, trials, ALPHA / 2), chance_bound(events, trials, ALPHA / 2)
    )


def mean_bound(samples: Array) -> float:
    """A 95% upper bound on the mean of values in [0, 1], valid for any distribution and sample size.

    Costs are mostly zero with rare disasters, where a t interval is far too narrow. This bets on each
    sample falling below a claimed mean m: if the true mean is m or more, the expected wealth is at most 1,
    so by Markov's inequality a wealth of 1 / alpha refutes the claim.
    """
    low, high = 0.0, 1.0
    for _ in range(40):
        claim = (low + high) / 2
        refuted = _refutes(_log_gains(samples, claim).sum(1))
        low, high = (low, claim) if refuted else (claim, high)
    return high


def fewest_samples(limit: float) -> int:
    """How many zeros it takes to bring `mean_bound` down to a `limit` above 0."""
    if limit == 1:
        return 1
    gain = _log_gains(np.zeros(1), limit)[:, 0]
    return bisect_left(range(10**15), True, key=lambda count: _refutes(count * gain))


def fewest_trials(limit: float) -> int:
    """How many trials without an event it takes to bring `chance_bound` down to a `limit` above 0."""
    return math.ceil(math.log(ALPHA) / math.log1p(-limit)) if limit < 1 else 1


def _log_gains(samples: Array, claim: float) -> Array:
    """`[stakes, samples]`: the log of the factor by which each bet against `claim` changes the wealth."""
    return np.asarray(np.log1p(STAKES[:, None] * (claim - samples) / (1 - claim)))


def _refutes(log_wealth: Array) -> bool:
    return bool(special.logsumexp(log_wealth) >= np.log(len(STAKES) / ALPHA))
