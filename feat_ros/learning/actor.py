"""The Gaussian policy: a normaliser, an optional state filter, and a tanh network."""

import math
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from feat_ros.learning.regression import Regressor, initial_weights

CLIP = 10.0  # deviations from the mean


class Normaliser(nn.Module):
    mean: Tensor
    deviation: Tensor
    count: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("deviation", torch.ones(size))
        self.register_buffer("count", torch.zeros((), dtype=torch.int64))

    def forward(self, values: Tensor) -> Tensor:
        return (values - self.mean).div_(self.deviation).clamp_(-CLIP, CLIP)

    def update(self, values: Tensor) -> None:
        """Take `[n, size]` values into the running mean and deviation."""
        self.count += len(values)
        share = len(values) / int(self.count)
        mean = values.mean(0)
        variance = self.deviation.square().lerp((values - mean).square().mean(0), share)
        variance += share * (1 - share) * (mean - self.mean).square()
        self.mean, self.deviation = self.mean.lerp(mean, share), variance.sqrt().clamp(min=0.01)


class Actor(nn.Module):
    """`theta` holds all that the trust-region step moves: each layer's weight and bias, then log std.

    With a filter, the memory is the last action and the last estimate of the true observation. The filter
    corrects each new observation from that memory, and the network acts on the result and the last action.
    """

    theta: Tensor

    def __init__(
        self,
        observations: int,
        actions: int,
        hidden: tuple[int, ...],
        filter_hidden: tuple[int, ...],
        std: float,
        rng: np.random.Generator,
    ) -> None:
        super().__init__()
        self.actions = actions
        self.memory_size = actions + observations if filter_hidden else 0
        self.normaliser = Normaliser(observations)
        sizes = (observations + self.memory_size, *filter_hidden, observations)
        self.filter = Regressor(1, sizes, rng) if filter_hidden else None
        self.shapes = list(pairwise((self.memory_size or observations, *hidden, actions)))
        self._sizes = [size for inputs, outputs in self.shapes for size in (inputs * outputs, outputs)] + [actions]
        self.register_buffer("theta", torch.zeros(sum(self._sizes)))
        self.layers = self.unpack(self.theta)  # views: theta only ever changes in place
        for weight, _ in self.layers:
            weight.copy_(initial_weights(rng, *weight.shape, gain=0.01 if weight is self.layers[-1][0] else 1.0))
        self.log_std.fill_(math.log(std))

    @property
    def log_std(self) -> Tensor:
        return self.theta[-self.actions :]

    def unpack(self, theta: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Views of each layer's weight `[..., in, out]` and bias `[..., 1, out]` in `theta` `[..., size]`."""
        parts = theta.split(self._sizes, -1)
        return [
            (parts[2 * i].unflatten(-1, shape), parts[2 * i + 1].unsqueeze(-2)) for i, shape in enumerate(self.shapes)
        ]

    @torch.no_grad()
    def features(self, observation: Tensor, memory: Tensor) -> Tensor:
        """The network's input. With a filter, it has the layout of the memory."""
        estimate: Tensor = self.normaliser(observation)
        if self.filter is None:
            return estimate
        estimate = (estimate + self.filter(torch.cat((estimate, memory), 1))[0]).clamp_(-CLIP, CLIP)
        return torch.cat((memory[:, : self.actions], estimate), 1)

    def remember(self, features: Tensor, action: Tensor) -> Tensor:
        """The next memory, once `action` has been applied."""
        return torch.cat((action, features[:, self.actions :]), 1) if self.memory_size else features[:, :0]

    def activations(self, features: Tensor, theta: Tensor | None = None) -> list[Tensor]:
        """The input of each layer, then the mean action."""
        *hidden, last = self.layers if theta is None else self.unpack(theta)
        found = [features]
        for weight, bias in hidden:
            # tanh(x) = 2 sigmoid(2x) - 1, and torch's sigmoid is several times faster on some processors.
            found.append(torch.addmm(bias, found[-1], weight, beta=2, alpha=2).sigmoid_().mul_(2).sub_(1))
        return [*found, torch.addmm(last[1], found[-1], last[0])]

    def forward(self, observation: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """The deterministic action and the next memory: what the exported graph computes."""
        features = self.features(observation, memory)
        action = self.activations(features)[-1].clamp(-1, 1)
        return action, self.remember(features, action)
