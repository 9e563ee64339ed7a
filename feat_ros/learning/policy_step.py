"""One CPO step of the actor: the constrained direction, then a line search on the real surrogates."""

import torch
from torch import Tensor

from feat_ros.core.arrays import Array
from feat_ros.learning.actor import Actor
from feat_ros.learning.gaussian import Linearised, divergence, log_density
from feat_ros.learning.learner_settings import LearnerSettings
from feat_ros.learning.trust_region import constrained_step


def policy_step(
    actor: Actor,
    activations: list[Tensor],
    action: Tensor,
    advantages: Tensor,
    excess: Array,
    subsample: Tensor,
    settings: LearnerSettings,
    source: tuple[Tensor, Tensor] | None = None,
) -> dict[str, float]:
    """Move `actor.theta`. `advantages` is `[1 + constraints, n]`, and `excess` is each cost less its limit.

    Given the `source` policy's mean and log std, the step also answers for how it changes FEAT's margin
    `mean(k) / β`, and so can regain room by going back towards the source.
    """
    features, mean, log_std = activations[0], activations[-1], actor.log_std
    linear = Linearised(actor, activations)
    gradients = linear.gradients(action, advantages)
    gradients[0, -actor.actions :] += settings.entropy
    if source:
        gradients[1:] += linear.divergence_gradient(*source) / settings.beta
        information = divergence(mean, log_std, *source).mean()
    curvature = Linearised(actor, [part.index_select(0, subsample) for part in activations])
    step, feasible = constrained_step(
        lambda vectors: curvature.fisher(vectors).add_(vectors, alpha=settings.damping),
        gradients,
        excess,
        settings.delta,
        settings.cg_iterations,
        curvature.kronecker_inverse(settings.damping) if settings.kronecker else None,
        settings.urgency,
    )
    density = log_density(action, mean, log_std)
    allowed = torch.from_numpy(-excess).clamp(min=0)  # a broken constraint may not get worse
    for attempt in range(settings.backtracks):
        theta = actor.theta + settings.backtrack**attempt * step
        new_mean, new_log_std = actor.activations(features, theta)[-1], theta[-actor.actions :]
        kl = float(divergence(mean, log_std, new_mean, new_log_std).mean())
        change = advantages @ (log_density(action, new_mean, new_log_std) - density).expm1() / len(action)
        if source:
            change[1:] += (divergence(new_mean, new_log_std, *source).mean() - information) / settings.beta
        gain = change[0] + settings.entropy * (new_log_std - log_std).sum()
        if kl <= settings.delta and (change[1:] <= allowed).all() and (gain > 0 or (excess > 0).any()):
            actor.theta.copy_(theta)
            return {"kl": kl, "recovery": float(not feasible), "backtracks": attempt}
    return {"kl": 0.0, "recovery": float(not feasible), "backtracks": settings.backtracks}
