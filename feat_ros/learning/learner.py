"""CPO and FEAT: one update from one batch."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from feat_ros.core.arrays import Array
from feat_ros.learning.actor import Actor
from feat_ros.learning.advantages import advantages, free_energy
from feat_ros.learning.batch import Batch
from feat_ros.learning.gaussian import divergence
from feat_ros.learning.layout import Layout
from feat_ros.learning.learner_settings import LearnerSettings
from feat_ros.learning.mirror import Reflection
from feat_ros.learning.policy_step import activations_of, policy_step
from feat_ros.learning.regression import Critics, fit
from feat_ros.learning.workers import Workers


@dataclass(frozen=True)
class Anchor:
    """The source policy's answer at each state of a batch, and how far the policy is from it."""

    source: tuple[Tensor, Tensor] | None  # its mean `[n, actions]` and log std; None in pre-training
    information: Array  # [n]: k(s) = KL(π(·|s) ‖ π_source(·|s))


def _with_hidden(seen: Tensor, truth: Tensor) -> Tensor:
    """`truth`, with what was seen in place of the true observation."""
    return torch.cat((seen, truth[:, seen.shape[1] :]), 1)


class Learner:
    """The actor, its critics (reward, each cost, information) and, in a transfer, the frozen source.

    They live on the device that is torch's default while they are made.
    """

    def __init__(self, settings: LearnerSettings, layout: Layout, limits: Array, seed: int) -> None:
        self.settings, self.limits = settings, settings.aim * limits
        self.rng = np.random.default_rng([seed, 1])
        self.actor = Actor(layout, settings.hidden, settings.filter_hidden, settings.initial_std, self.rng)
        self.anchored = math.isfinite(settings.beta)
        streams = 1 + len(limits) + self.anchored
        self.critics = Critics(streams, layout.known, settings.critic_hidden, self.rng, settings.shared_critics)
        if layout.mirror:
            self.critics.network.make_symmetric(layout.mirror.known, Reflection.in_place(1))
        self.source: Tensor | None = None  # theta of the source policy
        self.filter_learns = self.actor.filter is not None  # until a source brings its own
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
        """Begin a transfer. The reward and cost critics start warm; the source's normaliser and filter stay frozen.

        A filter that the source lacks starts by correcting nothing, and the network by ignoring the last action.
        """
        adds_filter = self.actor.filter is not None and not any(name.startswith("actor.filter.") for name in weights)
        if adds_filter:
            last_action_rows = torch.zeros(self.actor.actions * self.actor.shapes[0][1])  # the first of theta
            weights = self.weights() | weights | {"actor.theta": torch.cat((last_action_rows, weights["actor.theta"]))}
        self.filter_learns = adds_filter
        shared = slice(1 + len(self.limits))
        for name, tensor in self.weights().items():
            if name.startswith("critics."):
                tensor[shared].copy_(weights[name][shared])
            else:
                tensor.copy_(weights[name])
        self.begin_transfer()

    def begin_transfer(self) -> None:
        """From here on, the information cost counts from the actor as it is now."""
        if self.settings.least_std:
            self.actor.log_std.clamp_(min=math.log(self.settings.least_std))
        self.source = self.actor.theta.clone()

    def state(self) -> dict[str, Tensor]:
        """Every tensor that a later update depends on."""
        found = self.weights() | ({} if self.source is None else {"source": self.source})
        found["tightening"] = torch.from_numpy(self.tightening)
        found["filter_learns"] = torch.tensor(self.filter_learns)
        for name, optimiser in self.optimisers.items():
            for index, moments in optimiser.state_dict()["state"].items():
                found |= {f"adam.{name}.{index}.{key}": value for key, value in moments.items()}
        return found

    def restore(self, state: dict[str, Tensor]) -> None:
        for name, tensor in self.weights().items():
            tensor.copy_(state[name])
        self.source = state["source"].to(self.actor.theta.device) if "source" in state else None
        self.tightening = state["tightening"].numpy()
        self.filter_learns = bool(state["filter_learns"])
        for name, optimiser in self.optimisers.items():
            moments: dict[int, dict[str, Tensor]] = {}
            for key, value in state.items():
                if key.startswith(f"adam.{name}."):
                    *_, index, part = key.split(".")
                    moments.setdefault(int(index), {})[part] = value.clone()
            optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})

    def update(self, batch: Batch, workers: Workers) -> dict[str, float]:
        """Improve the actor and the critics."""
        settings, actor = self.settings, self.actor
        activations = [torch.cat(parts) for parts in activations_of(actor, actor.rows(batch.features), workers)]
        anchor = self._anchor(batch, activations)
        information = float(anchor.information.mean())

        critic_inputs = self._critic_inputs(batch)
        stream_advantages, value_targets = self._advantages(batch, critic_inputs, anchor.information)
        weights = self._surrogate_weights(stream_advantages)

        cost_error = self._cost_estimate(batch.costs) - self.limits
        excess = cost_error + self.tightening + information / settings.beta
        past_leash = self.anchored and information >= settings.leash

        count = batch.reward.size
        fisher_rows = actor.tensor(self.rng.permutation(count)[: settings.fisher_samples])
        regress = partial(self._regress, batch, critic_inputs, value_targets, self._minibatches(count))
        way_back = anchor.source if past_leash else None
        action = actor.rows(batch.action)
        step = partial(
            policy_step, actor, activations, action, weights, excess, fisher_rows, settings, workers, way_back
        )
        report = workers.beside(regress, step)

        self._tighten(cost_error, in_recovery=bool(report["recovery"]))
        if self.source is None:
            self.normalise(batch)
        return report | {"information": information, "std": float(actor.log_std.exp().mean())}

    def normalise(self, batch: Batch) -> None:
        known = _with_hidden(self.actor.rows(batch.seen), self.actor.rows(batch.truth))
        mirror = self.actor.layout.mirror
        self.actor.normaliser.update(torch.cat((known, mirror.known(known))) if mirror else known)

    def warm_up(self, batch: Batch) -> None:
        """Teach the critics and the filter, and leave the actor's network as it is."""
        critic_inputs = self._critic_inputs(batch)
        _, value_targets = self._advantages(batch, critic_inputs, np.zeros(batch.reward.size, np.float32))
        self._regress(batch, critic_inputs, value_targets, self._minibatches(batch.reward.size))

    def _anchor(self, batch: Batch, activations: list[Tensor]) -> Anchor:
        features, mean = activations[0], activations[-1]
        if self.source is None:
            return Anchor(None, np.zeros(len(features), np.float32))
        if batch.source_action is None:
            source_mean = self.actor.activations(features, self.source)[-1]
        else:
            source_mean = self.actor.rows(batch.source_action)
        source_log_std = self.source[-self.actor.actions :]
        information = divergence(mean, self.actor.log_std, source_mean, source_log_std)
        return Anchor((source_mean, source_log_std), information.numpy(force=True))

    def _critic_inputs(self, batch: Batch) -> Tensor:
        """`[n + cuts, known]`: what the critics see at each step, then after each cut."""
        known = torch.cat((self.actor.rows(batch.truth), self.actor.tensor(batch.last_truth)))
        if not self.settings.true_critics:
            known = _with_hidden(torch.cat((self.actor.rows(batch.seen), self.actor.tensor(batch.last_seen))), known)
        return self.actor.normaliser.forward(known)

    def _advantages(self, batch: Batch, critic_inputs: Tensor, information: Array) -> tuple[Array, Tensor]:
        """The advantages and the value targets, each `[streams, n]`: reward, each cost, then FEAT's information."""
        settings = self.settings
        signals = [batch.reward, *np.moveaxis(batch.costs, -1, 0)]
        lambdas = [settings.lam] + [settings.cost_lam] * len(self.limits)
        if self.anchored:
            signals.append(information.reshape(batch.reward.shape))
            lambdas.append(settings.lam)
        value, next_value = self._values(batch, critic_inputs)
        found = advantages(np.stack(signals), value, next_value, batch.cut, settings.gamma, np.array(lambdas))
        targets = self.actor.tensor(found + value)
        return found.reshape(len(signals), -1), targets.flatten(1)

    def _values(self, batch: Batch, critic_inputs: Tensor) -> tuple[Array, Array]:
        """Each critic's value before and after each step, `[streams, steps, envs]`."""
        during, after_cuts = np.hsplit(self.critics(critic_inputs).numpy(force=True), [batch.reward.size])
        value = during.reshape(-1, *batch.reward.shape)
        next_value = np.roll(value, -1, axis=1)
        next_value[:, batch.cut] = after_cuts
        # After a fall no reward comes, but costs run on as usual, or falling would be a way to avoid them.
        # The critics have never learned the fallen state, and bootstrapping from it makes them diverge.
        usual = value.mean((1, 2))
        next_value[:, batch.ended] = usual[:, None]
        next_value[0, batch.ended] = 0
        return value, next_value

    def _surrogate_weights(self, stream_advantages: Array) -> Tensor:
        """`[1 + constraints, n]`: centred advantages. Only the reward's are rescaled, since costs have a limit."""
        found = stream_advantages
        if self.anchored:
            found = free_energy(found[:-1], found[-1], self.settings.beta)
        weights = self.actor.tensor(found - found.mean(1, keepdims=True))
        weights[0] /= weights[0].std(correction=0) + 1e-8
        return weights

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
        return self.actor.tensor(np.concatenate(epochs)).view(-1, size)

    def _regress(self, batch: Batch, inputs: Tensor, targets: Tensor, minibatches: Tensor) -> None:
        fit(self.critics.network, self.optimisers["critics"], inputs, self.critics.rescale(targets), minibatches)
        if self.filter_learns:
            self._fit_filter(batch, minibatches[: len(minibatches) // self.settings.critic_epochs])

    def _fit_filter(self, batch: Batch, minibatches: Tensor) -> None:
        actor = self.actor
        if actor.filter is not None:
            filter_inputs, guess = actor.filter_inputs(actor.rows(batch.seen), actor.rows(batch.memory))
            truth = actor.normaliser(actor.rows(batch.truth)[:, : actor.estimate_size])
            fit(actor.filter, self._paced("filter"), filter_inputs, (truth - guess)[None], minibatches)

    def _paced(self, name: str) -> torch.optim.Optimizer:
        self.optimisers[name].param_groups[0]["lr"] = self.settings.filter_pace * self.settings.critic_rate
        return self.optimisers[name]
