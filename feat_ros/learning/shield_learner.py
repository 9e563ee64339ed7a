"""A shield's two parts: a recovery policy, and the risk of another policy's action."""

import numpy as np
import torch
from torch import Tensor

from feat_ros.core.arrays import Array
from feat_ros.learning.batch import Batch, Guarding
from feat_ros.learning.layout import Layout
from feat_ros.learning.learner import Learner
from feat_ros.learning.learner_settings import LearnerSettings
from feat_ros.learning.regression import Regressor, fit
from feat_ros.learning.workers import Workers

RISK_HIDDEN = (128, 128)
RISK_DISCOUNT = 0.9  # for each period until the harm
RISK_LAMBDA = 0.7
FIRST_LOGIT = -3.0


class ShieldLearner(Learner):
    """The actor is the recovery policy. It learns from the steps that it drove; the filter and the risk, from all.

    The risk of an action is the discounted chance of harm if it is taken, and the recovery policy drives from then on.
    That does not depend on the policy that proposed it.
    """

    def __init__(self, settings: LearnerSettings, layout: Layout, limits: Array, seed: int) -> None:
        super().__init__(settings, layout, limits, seed)
        inputs = self.actor.shapes[0][0] + 2 * layout.actions
        self.risk_network = Regressor(1, (inputs, *RISK_HIDDEN, 1), self.rng)
        self.risk_network.layers[-1][1].detach().fill_(FIRST_LOGIT)
        self.optimisers["risk"] = torch.optim.Adam(self.risk_network.parameters(), settings.critic_rate, fused=True)

    def weights(self) -> dict[str, Tensor]:
        return super().weights() | self.risk_network.state_dict(prefix="risk.")

    def start_from(self, weights: dict[str, Tensor]) -> None:
        super().start_from(self.risk_network.state_dict(prefix="risk.") | weights)

    @torch.no_grad()
    def risk(self, features: Tensor, proposed: Tensor, recovery: Tensor) -> Tensor:
        """`[n]`. Both actions are within [-1, 1]."""
        return self.risk_network(_risk_inputs(features, proposed, recovery))[0, :, 0].sigmoid()

    def update(self, batch: Batch, workers: Workers) -> dict[str, float]:
        assert batch.guarding
        self._fit_risk(batch, batch.guarding)
        everything = self._minibatches(batch.reward.size)
        self._fit_filter(batch, everything[: len(everything) // self.settings.critic_epochs])
        self.filter_learns = False  # not again, from the recovery's steps alone
        return super().update(batch.only(batch.guarding.recovered), workers)

    def _fit_risk(self, batch: Batch, guarding: Guarding) -> None:
        features, taken, recovery = (
            self.actor.rows(batch.features),
            self.actor.rows(batch.action).clamp(-1, 1),
            self.actor.rows(guarding.recovery),
        )
        recovering = self.risk(features, recovery, recovery).numpy(force=True).reshape(batch.cut.shape)
        targets = risk_targets(guarding.harm, recovering, guarding.recovered, batch.cut)
        has_target = self.actor.rows(~batch.cut | guarding.harm)
        inputs, wanted = _risk_inputs(features, taken, recovery)[has_target], self.actor.rows(targets)[has_target]
        if len(inputs):
            minibatches = self._minibatches(len(inputs))
            fit(self.risk_network, self._paced("risk"), inputs, wanted[None, :, None], minibatches, chances=True)


def risk_targets(harm: Array, recovering: Array, recovered: Array, cut: Array) -> Array:
    """`G_t = 1` after harm, or else `γ (λ G_{t+1} + (1 - λ) recovering_{t+1})`. All are `[steps, envs]`.

    `recovering` is the estimated risk of the recovery's own action. λ is 0 unless the recovery drove the next step and
    that step has a target. A `cut` step without harm has none.
    """
    targets = harm.astype(np.float32)
    for step in reversed(range(len(cut) - 1)):
        followed = RISK_LAMBDA * (recovered[step + 1] & (~cut[step + 1] | harm[step + 1]))
        ahead = followed * targets[step + 1] + (1 - followed) * recovering[step + 1]
        targets[step] = np.where(harm[step], 1, RISK_DISCOUNT * ahead)
    return targets


def _risk_inputs(features: Tensor, proposed: Tensor, recovery: Tensor) -> Tensor:
    return torch.cat((features, proposed, proposed - recovery), 1)
