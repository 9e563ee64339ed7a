"""Networks that learn by regression: the critics, and the policy's state filter."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from feat_ros.learning.mirror import Reflection, weight_reflections
from feat_ros.learning.workers import quick_type


def initial_weights(rng: np.random.Generator, *shape: int, gain: float = 1.0) -> Tensor:
    """Normal weights `[..., inputs, outputs]` with variance `gain² / inputs`."""
    return torch.as_tensor(rng.standard_normal(shape, np.float32)) * (gain / shape[-2] ** 0.5)


class Regressor(nn.Module):
    """`count` ReLU networks on the same input, run as one batched product. They may share their hidden layers."""

    def __init__(self, count: int, sizes: tuple[int, ...], rng: np.random.Generator, shared: bool = False) -> None:
        super().__init__()
        self.hidden = sizes[1:-1]
        counts = [1 if shared else count] * len(self.hidden) + [count]
        gains = [1.0] * len(self.hidden) + [0.0]
        self.weights = nn.ParameterList(
            initial_weights(rng, copies, *pair, gain=gain)
            for copies, pair, gain in zip(counts, pairwise(sizes), gains, strict=True)
        )
        self.biases = nn.ParameterList(torch.zeros(len(weight), 1, weight.shape[2]) for weight in self.weights)
        self.layers = list(zip(self.weights, self.biases, strict=True))
        self._reflections: list[tuple[Tensor, Reflection]] = []

    def forward(self, inputs: Tensor) -> Tensor:
        """`[n, inputs]` to `[count, n, outputs]`."""
        x = inputs.expand(len(self.layers[0][0]), -1, -1)
        for weight, bias in self.layers[:-1]:
            x = torch.baddbmm(bias, x, weight).relu_()
        weight, bias = self.layers[-1]
        if len(x) < len(weight):
            return torch.einsum("ni,cio->cno", x[0], weight) + bias
        return torch.baddbmm(bias, x, weight)

    @torch.no_grad()
    def make_symmetric(self, inputs: Reflection, outputs: Reflection) -> None:
        """Give new networks mirrored weights, which `fit` then keeps so."""
        parameters = [parameter for layer in self.layers for parameter in layer]
        self._reflections = list(zip(parameters, weight_reflections(inputs, self.hidden, outputs), strict=True))
        for parameter, reflection in self._reflections:
            parameter.copy_(reflection.symmetric(parameter.flatten(1)).view_as(parameter) * 2**0.5)

    def mirror_gradients(self) -> None:
        for parameter, reflection in self._reflections:
            if parameter.grad is not None:
                parameter.grad = reflection.symmetric(parameter.grad.flatten(1)).view_as(parameter)


def fit(
    network: Regressor,
    optimiser: torch.optim.Optimizer,
    inputs: Tensor,
    targets: Tensor,
    batches: Tensor,
    chances: bool = False,
) -> None:
    """One step for each row of sample indices in `batches`.

    The loss is the squared error, or for `chances` the cross-entropy, of which the outputs are the logits.
    """
    dtype = quick_type(batches[0], sum(weight.numel() for weight in network.weights))
    for rows in batches:
        optimiser.zero_grad()
        with torch.autocast("cuda" if inputs.is_cuda else "cpu", torch.bfloat16, enabled=dtype == torch.bfloat16):
            output = network(inputs.index_select(0, rows)).float()
        prediction = output.detach().sigmoid() if chances else output.detach()
        output.backward((prediction - targets.index_select(1, rows)) / len(rows))
        network.mirror_gradients()
        optimiser.step()


class Critics(nn.Module):
    """One value function for each stream. Each learns in units of its own targets' spread (PopArt)."""

    mean: Tensor
    spread: Tensor

    def __init__(
        self, count: int, inputs: int, hidden: tuple[int, ...], rng: np.random.Generator, shared: bool = False
    ) -> None:
        super().__init__()
        self.network = Regressor(count, (inputs, *hidden, 1), rng, shared)
        self.register_buffer("mean", torch.zeros(count, 1, 1))
        self.register_buffer("spread", torch.full((count, 1, 1), 0.01))

    @torch.no_grad()
    def forward(self, inputs: Tensor) -> Tensor:
        """`[n, inputs]` to values `[count, n]`."""
        return torch.addcmul(self.mean, self.network(inputs), self.spread)[..., 0]

    @torch.no_grad()
    def rescale(self, targets: Tensor, rate: float = 0.05) -> Tensor:
        """Move the units towards `targets` `[count, n]` without changing any value; return them in those units."""
        targets = targets[..., None]
        mean = self.mean.lerp(targets.mean(1, keepdim=True), rate)
        variance = self.spread.square().lerp((targets - mean).square().mean(1, keepdim=True), rate)
        spread = variance.sqrt().clamp(min=0.01)
        weight, bias = self.network.layers[-1]
        weight *= self.spread / spread
        bias.copy_((bias * self.spread + self.mean - mean) / spread)
        self.mean, self.spread = mean, spread
        return (targets - mean) / spread
