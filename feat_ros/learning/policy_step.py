"""One CPO step of the actor: the constrained direction, then a line search on the real surrogates."""

from collections.abc import Callable

import torch
from torch import Tensor

from feat_ros.core.arrays import Array
from feat_ros.learning.actor import Actor
from feat_ros.learning.gaussian import Linearised, divergence, log_density
from feat_ros.learning.learner_settings import LearnerSettings
from feat_ros.learning.trust_region import constrained_step
from feat_ros.learning.workers import Workers, quick_type, shares


def activations_of(actor: Actor, features: Tensor, workers: Workers, theta: Tensor | None = None) -> list[list[Tensor]]:
    """`actor.activations`, as the parts of each that the workers made."""
    found = workers.map(lambda rows: actor.activations(features[rows], theta), shares(features, len(actor.theta)))
    return list(map(list, zip(*found, strict=True)))


class _Samples:
    """`Linearised` in shares, for means over all the samples with `vectors` vectors at once."""

    def __init__(self, actor: Actor, activations: list[Tensor], vectors: int, workers: Workers) -> None:
        features, work = activations[0], vectors * len(actor.theta)
        dtype, self._workers, self._count = quick_type(features, work), workers, len(features)
        self._shares = workers.map(
            lambda rows: (rows, Linearised(actor, [part[rows] for part in activations], dtype)), shares(features, work)
        )

    def mean(self, of_share: Callable[[slice, Linearised], Tensor]) -> Tensor:
        def weighted(share: tuple[slice, Linearised]) -> Tensor:
            return of_share(*share).mul_(len(share[1].mean) / self._count)

        first, *rest = self._workers.map(weighted, self._shares)
        return sum(rest, first)


def policy_step(
    actor: Actor,
    activations: list[Tensor],
    action: Tensor,
    advantages: Tensor,
    excess: Array,
    subsample: Tensor,
    settings: LearnerSettings,
    workers: Workers,
    source: tuple[Tensor, Tensor] | None = None,
) -> dict[str, float]:
    """Move `actor.theta`. `advantages` is `[1 + constraints, n]`, and `excess` is each cost less its limit.

    Given the `source` policy's mean and log std, the step also answers for how it changes FEAT's margin
    `mean(k) / β`, and so can regain room by going back towards the source.
    """
    features, mean, log_std = activations[0], activations[-1], actor.log_std
    samples = _Samples(actor, activations, len(advantages), workers)
    gradients = samples.mean(lambda rows, linear: linear.gradients(action[rows], advantages[:, rows]))
    gradients[0, -actor.actions :] += settings.entropy
    if source:
        source_mean, source_log_std = source
        away = samples.mean(lambda rows, linear: linear.divergence_gradient(source_mean[rows], source_log_std))
        gradients[1:] += away / settings.beta
        information = divergence(mean, log_std, *source).mean()
    chosen = [part.index_select(0, subsample) for part in activations]
    curvature = _Samples(actor, chosen, len(advantages), workers)
    step, feasible = constrained_step(
        lambda vectors: curvature.mean(lambda _, linear: linear.fisher(vectors)).add_(vectors, alpha=settings.damping),
        gradients,
        excess,
        settings.delta,
        settings.cg_iterations,
        Linearised(actor, chosen).kronecker_inverse(settings.damping) if settings.kronecker else None,
        settings.urgency,
    )
    density = log_density(action, mean, log_std)
    allowed = torch.as_tensor(-excess, device=mean.device).clamp(min=0)  # a broken constraint may not get worse
    for attempt in range(settings.backtracks):
        theta = actor.theta + settings.backtrack**attempt * step
        new_mean, new_log_std = torch.cat(activations_of(actor, features, workers, theta)[-1]), theta[-actor.actions :]
        kl = float(divergence(mean, log_std, new_mean, new_log_std).mean())
        change = advantages @ (log_density(action, new_mean, new_log_std) - density).expm1() / len(action)
        if source:
            change[1:] += (divergence(new_mean, new_log_std, *source).mean() - information) / settings.beta
        gain = change[0] + settings.entropy * (new_log_std - log_std).sum()
        if kl <= settings.delta and (change[1:] <= allowed).all() and (gain > 0 or (excess > 0).any()):
            actor.theta.copy_(theta)
            return {"kl": kl, "recovery": float(not feasible), "backtracks": attempt}
    return {"kl": 0.0, "recovery": float(not feasible), "backtracks": settings.backtracks}
