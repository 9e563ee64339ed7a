"""CPO and FEAT: one update from one batch, whether it came from simulation or from a robot."""

import math
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from feat_ros.core.arrays import Array
from feat_ros.learning.actor import Actor
from feat_ros.learning.advantages import advantages, free_energy
from feat_ros.learning.gaussian import divergence, log_density
from feat_ros.learning.learner_settings import LearnerSettings
from feat_ros.learning.policy_step import policy_step
from feat_ros.learning.regression import Critics, fit


@dataclass
class Batch:
    """Steps as `[steps, envs, ...]` float32 arrays."""

    seen: Array  # the observation that the policy was given
    truth: Array  # the same before noise
    memory: Array
    features: Array
    action: Array  # as sampled, before clipping
    reward: Array
    costs: Array  # [..., constraints]: the 0/1 costs, or their smooth bounds
    cut: Array  # the next row does not follow from this one; true throughout the last row
    ended: Array  # no more reward will come
    last_seen: Array  # [cuts, ...]: the observation after each cut step, in the order of np.nonzero(cut)
    last_truth: Array
    density: Array | None = None  # log density of the action, if an earlier policy sampled it


def flat(array: Array) -> Tensor:
    return torch.from_numpy(array).flatten(0, 1)


class Learner:
    """The actor, its critics (reward, each cost, information) and, in a transfer, the frozen source."""

    def __init__(self, settings: LearnerSettings, observations: int, actions: int, limits: Array, seed: int) -> None:
        self.settings, self.limits = settings, settings.aim * limits
        self.rng = np.random.default_rng([seed, 1])
        self.actor = Actor(
            observations, actions, settings.hidden, settings.filter_hidden, settings.initial_std, self.rng
        )
        self.anchored = math.isfinite(settings.beta)
        self.critics = Critics(1 + len(limits) + self.anchored, observations, settings.critic_hidden, self.rng)
        self.source: Tensor | None = None  # theta of the source policy
        self.tightening = np.zeros(len(limits))  # taken off each limit
        networks = {"critics": self.critics.network, "filter": self.actor.filter}
        self.optimisers = {
            name: torch.optim.Adam(network.parameters(), settings.critic_rate, fused=True)
            for name, network in networks.items()
            if network is not None
        }

    def weights(self) -> dict[str, Tensor]:
        return self.actor.state_dict(prefix="actor.") | self.critics.state_dict(prefix="critics.")

    def start_from(self, weights: dict[str, Tensor]) -> None:
        """Begin a transfer. The reward and cost critics start warm; the normaliser and filter stay frozen."""
        shared = slice(1 + len(self.limits))
        for name, tensor in self.weights().items():
            if name.startswith("critics."):
                tensor[shared] = weights[name][shared]
            else:
                tensor.copy_(weights[name])
        if self.settings.least_std:
            self.actor.log_std.clamp_(min=math.log(self.settings.least_std))
        self.source = self.actor.theta.clone()

    def state(self) -> dict[str, Tensor]:
        """Every tensor that a later update depends on."""
        found = self.weights() | ({} if self.source is None else {"source": self.source})
        found["tightening"] = torch.from_numpy(self.tightening)
        for name, optimiser in self.optimisers.items():
            for index, moments in optimiser.state_dict()["state"].items():
                found |= {f"adam.{name}.{index}.{key}": value for key, value in moments.items()}
        return found

    def restore(self, state: dict[str, Tensor]) -> None:
        for name, tensor in self.weights().items():
            tensor.copy_(state[name])
        self.source, self.tightening = state.get("source"), state["tightening"].numpy()
        for name, optimiser in self.optimisers.items():
            moments: dict[int, dict[str, Tensor]] = {}
            for key, value in state.items():
                if key.startswith(f"adam.{name}."):
                    *_, index, part = key.split(".")
                    moments.setdefault(int(index), {})[part] = value.clone()
            optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})

    def update(self, batch: Batch, helper: Executor | None = None) -> dict[str, float]:
        """Improve the actor and the critics. With a `helper` they learn side by side, to the same result."""
        settings, actor = self.settings, self.actor
        action, count = flat(batch.action), batch.reward.size
        activations = actor.activations(flat(batch.features))
        source, information = None, np.zeros(count, np.float32)  # k(s) = KL(π(·|s) ‖ π_source(·|s))
        if self.source is not None:
            source = actor.activations(activations[0], self.source)[-1], self.source[-actor.actions :]
            information = divergence(activations[-1], actor.log_std, *source).numpy()
        leashed = source if self.anchored and information.mean() >= settings.leash else None
        views = (batch.truth, batch.last_truth) if settings.true_critics else (batch.seen, batch.last_seen)
        inputs = actor.normaliser(torch.cat((flat(views[0]), torch.from_numpy(views[1]))))
        found, targets = self._advantages(batch, inputs, information)
        if self.anchored:
            found = free_energy(found[:-1], found[-1], settings.beta)
        weighted = torch.from_numpy(found - found.mean(1, keepdims=True))
        weighted[0] /= weighted[0].std(correction=0) + 1e-8
        if batch.density is not None:
            weighted *= (log_density(action, activations[-1], actor.log_std) - flat(batch.density)).exp().clamp(max=2)
        error = self._cost_estimate(batch.costs) - self.limits
        excess = error + self.tightening + float(information.mean()) / settings.beta

        subsample = torch.from_numpy(self.rng.permutation(count)[: settings.fisher_samples])
        regress = partial(self._regress, batch, inputs, targets, self._minibatches(count))
        pending = helper.submit(regress) if helper else regress()
        report = policy_step(actor, activations, action, weighted, excess, subsample, settings, leashed)
        self._tighten(error, in_recovery=bool(report["recovery"]))
        if pending:
            pending.result()
        if self.source is None:
            actor.normaliser.update(flat(batch.seen))
        return report | {"information": float(information.mean()), "std": float(actor.log_std.exp().mean())}

    def _advantages(self, batch: Batch, inputs: Tensor, information: Array) -> tuple[Array, Tensor]:
        """The advantages and the value targets of every stream, each `[streams, n]`."""
        settings, shape = self.settings, batch.reward.shape
        streams = [batch.reward, *np.moveaxis(batch.costs, -1, 0), *[information.reshape(shape)] * self.anchored]
        lam = [settings.lam, *[settings.cost_lam] * len(self.limits), *[settings.lam] * self.anchored]
        value, last_value = np.hsplit(self.critics(inputs).numpy(), [batch.reward.size])
        value = value.reshape(-1, *shape)
        next_value = np.roll(value, -1, axis=1)
        next_value[:, batch.cut] = last_value
        # After a fall no reward comes, but costs run on as usual, or falling would be a way to avoid them.
        # The critics have never learned the fallen state, and bootstrapping from it makes them diverge.
        next_value[:, batch.ended] = value.mean((1, 2))[:, None]
        next_value[0, batch.ended] = 0
        found = advantages(np.stack(streams), value, next_value, batch.cut, settings.gamma, np.array(lam))
        return found.reshape(len(found), -1), torch.from_numpy(found + value).flatten(1)

    def _cost_estimate(self, costs: Array) -> Array:
        """The mean cost per step, plus `margin` standard errors across the envs."""
        means = costs.mean(0, dtype=float)
        return np.asarray(means.mean(0) + self.settings.margin * means.std(0) / len(means) ** 0.5)

    def _tighten(self, error: Array, in_recovery: bool) -> None:
        """Integral feedback on the limits.

        A step is fitted to the batch that judges it, so it promises more relief than it brings and the cost
        settles above its limit. Recovery is all that can be done, so it tightens no further.
        """
        change = error.clip(-self.limits, 0 if in_recovery else self.limits)
        self.tightening = (self.tightening + self.settings.feedback * change).clip(min=0)

    def _minibatches(self, count: int) -> Tensor:
        size = min(count, self.settings.minibatch)
        epochs = [self.rng.permutation(count)[: count - count % size] for _ in range(self.settings.critic_epochs)]
        return torch.from_numpy(np.concatenate(epochs)).view(-1, size)

    def _regress(self, batch: Batch, inputs: Tensor, targets: Tensor, minibatches: Tensor) -> None:
        fit(self.critics.network, self.optimisers["critics"], inputs, self.critics.rescale(targets), minibatches)
        actor = self.actor
        if actor.filter is not None and self.source is None:
            seen, truth = actor.normaliser(flat(batch.seen)), actor.normaliser(flat(batch.truth))
            one_epoch = minibatches[: len(minibatches) // self.settings.critic_epochs]
            known = torch.cat((seen, flat(batch.memory)), 1)
            fit(actor.filter, self.optimisers["filter"], known, (truth - seen)[None], one_epoch)
