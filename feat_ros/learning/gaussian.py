"""Diagonal Gaussians, and the derivatives of a Gaussian policy in closed form."""

from collections.abc import Callable, Iterable, Iterator

import torch
from torch import Tensor

from feat_ros.learning.actor import Actor


def log_density(action: Tensor, mean: Tensor, log_std: Tensor) -> Tensor:
    """`log N(action; mean, std)` without its constant: `[n, actions]` to `[n]`."""
    return -0.5 * ((action - mean) * (-log_std).exp()).square().sum(-1) - log_std.sum(-1)


def divergence(mean: Tensor, log_std: Tensor, other_mean: Tensor, other_log_std: Tensor) -> Tensor:
    """`KL(N(mean, std) ‖ N(other_mean, other_std))`: `[n, actions]` to `[n]`."""
    gap = log_std - other_log_std
    shift = ((mean - other_mean) * (-other_log_std).exp()).square().sum(-1)
    return 0.5 * shift + (0.5 * (2 * gap).expm1() - gap).sum(-1)


class Linearised:
    """The actor's Jacobian J = ∂mean/∂theta at fixed inputs, applied to `k` vectors at once. Products use `dtype`."""

    def __init__(self, actor: Actor, activations: list[Tensor], dtype: torch.dtype = torch.float32) -> None:
        self.actor, self.dtype = actor, dtype
        *inputs, self.mean = activations
        self.inputs = [part.to(dtype) for part in inputs]
        self.slopes = [(1 - hidden.square()).to(dtype)[:, None] for hidden in inputs[1:]]
        self.weights = [weight.to(dtype) for weight, _ in actor.layers]
        self.precision = (-2 * actor.log_std).exp()

    def _push(self, vectors: Tensor) -> Tensor:
        """J v: `[k, size]` to `[n, k, actions]`. With the vectors side by side, each layer is one plain product."""
        for layer, (weight, bias) in enumerate(self.actor.unpack(vectors.to(self.dtype))):
            own = torch.addmm(bias.flatten(), self.inputs[layer], weight.transpose(0, 1).flatten(1))
            own = own.unflatten(1, (len(vectors), -1))
            if layer == 0:
                change = own
            else:
                carried = change.mul_(self.slopes[layer - 1]).flatten(0, 1)
                own.flatten(0, 1).addmm_(carried, self.weights[layer])
                change = own
        return change

    def _backwards(self, signal: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """Each layer's input, and `signal` `[n, k, actions]` carried back to its output. The last layer is first."""
        signal = signal.to(self.dtype)
        for layer in reversed(range(len(self.inputs))):
            yield self.inputs[layer], signal
            if layer:
                signal = (signal @ self.weights[layer].T).mul_(self.slopes[layer - 1])

    def _pull(self, layers: Iterable[tuple[Tensor, Tensor]], log_std_part: Tensor) -> Tensor:
        """Jᵀ u, `[k, size]`, from what `_backwards` gives for u. It ends in `log_std_part`."""
        parts = [log_std_part]
        for inputs, signal in layers:
            by_weight = (inputs.T @ signal.flatten(1)).unflatten(1, (len(log_std_part), -1))
            parts += [signal.sum(0), by_weight.transpose(0, 1).flatten(1)]
        return self._symmetric(torch.cat(parts[::-1], 1))

    def gradients(self, action: Tensor, weights: Tensor) -> Tensor:
        """`∇ mean(weights * log π(action))` for each row of `weights` `[k, n]`. One backward pass serves them all."""
        error = action - self.mean
        score, weights = error * self.precision, weights / len(action)
        by_sample = weights.T.contiguous()[..., None].to(self.dtype)
        layers = ((inputs, by_sample * signal) for inputs, signal in self._backwards(score[:, None]))
        return self._pull(layers, weights @ (error * score - 1))

    def divergence_gradient(self, other_mean: Tensor, other_log_std: Tensor) -> Tensor:
        """`∇ mean(KL(π ‖ other))`, `[1, size]`."""
        signal = (self.mean - other_mean) * ((-2 * other_log_std).exp() / len(self.mean))
        return self._pull(self._backwards(signal[:, None]), (2 * (self.actor.log_std - other_log_std)).expm1()[None])

    def fisher(self, vectors: Tensor) -> Tensor:
        """The Hessian of the mean KL times each row: `Jᵀ Σ⁻¹ J v / n`, and `2 v` for log std."""
        signal = self._push(vectors) * (self.precision / len(self.mean))
        return self._pull(self._backwards(signal), 2 * vectors[:, -self.actor.actions :])

    def kronecker_inverse(self, damping: float) -> Callable[[Tensor], Tensor]:
        """Nearly the inverse of `fisher` plus `damping` (K-FAC; Martens and Grosse, 2015).

        Each layer's block is taken as the second moment of its inputs ⊗ that of the gradients at its outputs.
        """
        count, actions = self.mean.shape
        # The samples take turns at the actions, in place of a sum over all actions for each sample.
        turns = torch.arange(count, device=self.mean.device) % actions
        blocks = []
        for inputs, signal in self._backwards(torch.diag((actions * self.precision).sqrt())[turns, None]):
            signal = signal[:, 0]
            inputs = torch.nn.functional.pad(inputs, (0, 1), value=1.0)  # the bias is one more row
            input_values, input_axes = torch.linalg.eigh((inputs.T @ inputs).double() / count)
            output_values, output_axes = torch.linalg.eigh((signal.T @ signal).double() / count)
            curvature = torch.outer(input_values, output_values).clamp(min=0) + damping
            blocks.append([part.float() for part in (input_axes, output_axes, curvature)])

        def inverse(vectors: Tensor) -> Tensor:
            parts = []
            for layer, (left, right, curvature) in zip(self.actor.unpack(vectors), blocks[::-1], strict=True):
                along_axes = left.T @ torch.cat(layer, 1) @ right
                parts.append((left @ (along_axes / curvature) @ right.T).flatten(1))
            solved = torch.cat((*parts, vectors[:, -actions:] / (2 + damping)), 1)
            return self._symmetric(solved)

        return inverse

    def _symmetric(self, vectors: Tensor) -> Tensor:
        return self.actor.reflection.symmetric(vectors) if self.actor.reflection else vectors
