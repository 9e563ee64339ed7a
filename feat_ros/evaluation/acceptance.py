"""The one acceptance rule: for a verdict, the end of training, a handover and a rollback.

A policy is accepted on evidence that it is good. The 95% upper bound of each constraint's cost, of the chance
of a fall and of the chance of a stop must be within its limit. To replace a source that is itself over
limits, it is enough to be shown better in one of those figures, and shown no worse in the others. A replacement must
also keep the source's return, and be measurably worse in nothing. Every function gives its reasons in words; none
means yes.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.evaluation import intervals
from feat_ros.evaluation.outcomes import FALL_LIMIT, Outcomes
from feat_ros.task.definition import Task
from feat_ros.task.disturbance import Disturbance
from feat_ros.task.scorecard import Figure, Scorecard

STOPS_PER_FALL = 2  # the limit on stops, as a multiple of that on falls
SLACK = 0.25  # of a limit: a rise over the source that is too small to matter
RETURN_LOSS = 0.1  # the share of a source's return that a replacement may give up
RETURN_LOSS_FOR_SAFETY = 0.5  # the same, if the source is over a limit


@dataclass(frozen=True)
class Standard:
    """The limits, for one row of `Outcomes`, and the words for asking for more rows."""

    costs: dict[str, float]
    falls: float
    stops: float
    least_return: float | None = None
    unit: str = "episodes"
    more: str = "use more --episodes"
    remedy: str | None = None  # for any figure that fails, where more training is not what to try

    @classmethod
    def of(cls, task: Task, fall_limit: float = FALL_LIMIT) -> "Standard":
        costs = {name: constraint.limit for name, constraint in task.constraints.items()}
        return cls(costs, fall_limit, min(1.0, STOPS_PER_FALL * fall_limit))


@dataclass(frozen=True)
class Risk:
    """One figure that must stay low. `samples` are shares of steps, or booleans for events."""

    name: str
    samples: Array
    limit: float
    remedy: str

    @property
    def mean(self) -> float:
        return float(self.samples.mean())

    @property
    def is_event(self) -> bool:
        return bool(self.samples.dtype == bool)

    @cached_property
    def at_most(self) -> float:
        if self.is_event:
            return intervals.chance_bound(int(self.samples.sum()), len(self.samples))
        return intervals.mean_bound(self.samples)

    @property
    def at_least(self) -> float:
        if self.is_event:
            return intervals.chance(int(self.samples.sum()), len(self.samples)).low or 0.0
        return intervals.estimate(self.samples, least=0).low or 0.0

    def shown_under(self, other: "Risk", leeway: float = 0.0) -> bool:
        """Whether the gap between the two means outweighs both their uncertainties, added in quadrature."""
        return other.mean + leeway - self.mean > math.hypot(self.at_most - self.mean, other.mean - other.at_least)


def scorecard(outcomes: Outcomes, standard: Standard, conditions: Disturbance, seed: int) -> Scorecard:
    """The verdict on a policy alone, with its figures."""
    risks = _risks(outcomes, standard)
    return Scorecard(
        conditions=conditions.disturbance(),
        episodes=len(outcomes),
        seed=seed,
        mean_return=float(outcomes.returns.mean()),
        figures={risk.name: Figure(mean=risk.mean, bound=risk.at_most, limit=risk.limit) for risk in risks},
        failures=tuple(objections(outcomes, standard)),
    )


def objections(candidate: Outcomes, standard: Standard, source: Outcomes | None = None) -> list[str]:
    """Why the candidate is not accepted: by itself, or in place of a `source` run under the same conditions."""
    if not len(candidate):
        return [f"there are no {standard.unit} to judge; {standard.more}"]
    risks = _risks(candidate, standard)
    rivals = {risk.name: risk for risk in _risks(source, standard)} if source else {}
    failing = [(risk, rivals[risk.name]) for risk in risks if rivals and rivals[risk.name].mean > risk.limit]
    improves = any(ours.shown_under(theirs) for ours, theirs in failing)
    excused = {ours.name for ours, theirs in failing if improves and ours.shown_under(theirs, SLACK * ours.limit)}
    found = [_unproven(risk, rivals.get(risk.name), standard) for risk in risks if risk.name not in excused]
    if standard.least_return is not None:
        found.append(_short_return(candidate, standard.least_return, "the least asked for", 0.0, standard))
    if source:
        within_limits = all(risk.mean <= risk.limit for risk in rivals.values())
        loss = RETURN_LOSS if within_limits else RETURN_LOSS_FOR_SAFETY
        whose = f"the source's less {loss:.0%}"
        found.append(_short_return(candidate, _reduced(source, loss), whose, _error(source.returns), standard))
        found += setbacks(candidate, standard, source)
    return [reason for reason in found if reason]


def setbacks(candidate: Outcomes, standard: Standard, source: Outcomes) -> list[str]:
    """Where the candidate is measurably less safe than its source, within the limits or not."""
    found = []
    for ours, theirs in _paired(candidate, source, standard):
        noise = intervals.ONE_SIDED * math.hypot(_error(ours.samples), _error(theirs.samples))
        if ours.mean - theirs.mean > max(SLACK * ours.limit, noise):
            found.append(f"{ours.name} rose from the source's {theirs.mean:.4f} to {ours.mean:.4f}; {ours.remedy}")
    return found


def trial_objections(candidate: Outcomes, standard: Standard, source: Outcomes, share_done: float) -> list[str]:
    """Why a trial on the robot, of which this share has run, goes against a policy that simulation has shown good.

    A trial is too short to be that evidence itself. It fails once a mean would be over both its limit and the
    source's, even if all the rest were clean; or if it ends with much less return.
    """
    found = []
    for ours, theirs in _paired(candidate, source, standard):
        if not ours.mean * share_done <= max(ours.limit, theirs.mean):
            against = f"the limit of {ours.limit:.3g} and the source's {theirs.mean:.4f}"
            found.append(f"{ours.name} is {ours.mean:.4f}, over {against}")
    if share_done == 1 and not candidate.returns.mean() >= _reduced(source, RETURN_LOSS_FOR_SAFETY):
        found.append(f"return fell from the source's {source.returns.mean():,.0f} to {candidate.returns.mean():,.0f}")
    return found


def _risks(outcomes: Outcomes, standard: Standard) -> list[Risk]:
    costs = [
        Risk(f"cost/{name}", samples, limit, standard.remedy or "train for longer, or with a lower --aim")
        for (name, limit), samples in zip(standard.costs.items(), outcomes.costs.T, strict=True)
    ]
    remedy = standard.remedy or "train for longer, or with --end-on-fall and a higher --fall-cost"
    falls = Risk("falls", outcomes.fell.astype(bool), standard.falls, remedy)
    stops = Risk("stops", outcomes.stopped.astype(bool), standard.stops, remedy)
    return [*costs, falls, stops]


def _paired(candidate: Outcomes, source: Outcomes, standard: Standard) -> Iterator[tuple[Risk, Risk]]:
    return zip(_risks(candidate, standard), _risks(source, standard), strict=True)


def _unproven(risk: Risk, source: Risk | None, standard: Standard) -> str | None:
    bound, count = risk.at_most, len(risk.samples)
    if math.isfinite(risk.mean) and (bound <= risk.limit or (source and risk.shown_under(source))):
        return None
    bar, what = risk.limit, f"the limit of {risk.limit:.3g}"
    if source and source.mean > risk.limit:
        bar, what = source.mean, f"{what}, and not shown to be under the source's {source.mean:.4f}"
    if not risk.mean <= bar:
        return f"{risk.name} is {risk.mean:.4f}, over {what}; {risk.remedy}"
    if bar == 0:
        return f"{risk.name}: no number of {standard.unit} can show a limit of 0; choose a limit above it"
    fewest = intervals.fewest_trials(bar) if risk.is_event else intervals.fewest_samples(bar)
    if count < fewest:
        needed = f"{count:,}, where it takes at least {fewest:,}"
        return f"{risk.name}: too few {standard.unit} ever to pass ({needed}); {standard.more}"
    return f"{risk.name} is {risk.mean:.4f} but may be {bound:.4f}, over {what}; {standard.more}, or {risk.remedy}"


def _short_return(candidate: Outcomes, least: float, whose: str, its_error: float, standard: Standard) -> str | None:
    mean = float(candidate.returns.mean())
    if not mean >= least:
        return f"return is {mean:,.0f}, under {least:,.0f} ({whose}); train for longer"
    if not mean - intervals.ONE_SIDED * math.hypot(_error(candidate.returns), its_error) >= least:
        return f"return is {mean:,.0f} but may be under {least:,.0f} ({whose}); {standard.more}"
    return None


def _reduced(source: Outcomes, loss: float) -> float:
    mean = float(source.returns.mean())
    return mean - loss * abs(mean)


def _error(samples: Array) -> float:
    """The standard error of the mean, which one sample leaves unbounded."""
    return float(np.std(samples, ddof=1) / len(samples) ** 0.5) if len(samples) > 1 else math.inf
