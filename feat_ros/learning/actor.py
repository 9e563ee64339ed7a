"""The Gaussian policy: a normaliser, an optional state filter, and a tanh network."""

import math
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from feat_ros.core.arrays import Array
from feat_ros.learning.layout import Layout
from feat_ros.learning.mirror import Reflection, weight_reflections
from feat_ros.learning.regression import Regressor, initial_weights
from feat_ros.task.definition import Gait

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
        """Takes all the values that it tracks, or the first few."""
        size = values.shape[-1]
        if size == len(self.mean):  # slicing takes as long as the arithmetic
            return (values - self.mean).div_(self.deviation).clamp_(-CLIP, CLIP)
        return (values - self.mean[:size]).div_(self.deviation[:size]).clamp_(-CLIP, CLIP)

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

    The memory is a row of frames, newest first, and then the phase of the gait's clock. A frame is an action and
    the estimate that it answered. Without a filter, an estimate is the normalised observation, and the network sees
    all of the memory. A filter reads the memory itself, to correct the observation and infer the estimated signals;
    the network then sees only its estimate, the last action and the clock.
    """

    theta: Tensor

    def __init__(
        self,
        layout: Layout,
        hidden: tuple[int, ...],
        filter_hidden: tuple[int, ...],
        std: float,
        rng: np.random.Generator,
    ) -> None:
        super().__init__()
        self.layout, self.actions = layout, (actions := layout.actions)
        self.estimate_size = layout.observations + layout.estimated * bool(filter_hidden)
        self.frame_size = actions + self.estimate_size
        self.frames = max(layout.history, bool(filter_hidden))
        self.past_size = self.frames * self.frame_size or actions * bool(layout.last_action or layout.clock)
        self.memory_size = self.past_size + bool(layout.clock)
        self.normaliser = Normaliser(layout.known)
        clock_size = Gait.CLOCK_SIZE * bool(layout.clock)
        sizes = (layout.observations + self.past_size + clock_size, *filter_hidden, self.estimate_size)
        self.filter = Regressor(1, sizes, rng) if filter_hidden else None
        features = self.estimate_size + (actions if filter_hidden else self.past_size) + clock_size
        self.shapes = list(pairwise((features, *hidden, actions)))
        self._sizes = [size for inputs, outputs in self.shapes for size in (inputs * outputs, outputs)] + [actions]
        self.register_buffer("theta", torch.zeros(sum(self._sizes)))
        self.layers = self.unpack(self.theta)  # views: theta only ever changes in place
        for weight, _ in self.layers:
            weight.copy_(initial_weights(rng, *weight.shape, gain=0.01 if weight is self.layers[-1][0] else 1.0))
        self.reflection = self._mirror(hidden)  # of theta
        if self.reflection:
            self.theta.copy_(self.reflection.symmetric(self.theta) * 2**0.5)
        self.log_std.fill_(math.log(std))

    def _mirror(self, hidden: tuple[int, ...]) -> Reflection | None:
        if not (mirror := self.layout.mirror):
            return None
        estimate = mirror.known.first(self.estimate_size)
        past = [mirror.action, estimate] * self.frames or [mirror.action] * bool(self.past_size)
        if self.filter is not None:
            observation = mirror.known.first(self.layout.observations)
            self.filter.make_symmetric(Reflection.joined([observation, *past, mirror.clock]), estimate)
            past = past[:1]
        features = Reflection.joined([*past[:1], estimate, *past[1:], mirror.clock])
        log_std = Reflection(mirror.action.index, mirror.action.sign.abs())
        return Reflection.joined([*weight_reflections(features, hidden, mirror.action), log_std])

    @property
    def log_std(self) -> Tensor:
        return self.theta[-self.actions :]

    def tensor(self, array: Array) -> Tensor:
        """On the actor's device. On the CPU it shares the array's memory."""
        return torch.from_numpy(array).to(self.theta.device)

    def rows(self, steps: Array) -> Tensor:
        """`tensor`, from `[steps, envs, ...]` to `[n, ...]`."""
        return self.tensor(steps).flatten(0, 1)

    def unpack(self, theta: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Views of each layer's weight `[..., in, out]` and bias `[..., 1, out]` in `theta` `[..., size]`."""
        parts = theta.split(self._sizes, -1)
        return [
            (parts[2 * i].unflatten(-1, shape), parts[2 * i + 1].unsqueeze(-2)) for i, shape in enumerate(self.shapes)
        ]

    @property
    def remembered_velocity(self) -> list[int]:
        """Where the last estimate holds the body's x and y velocity, if it does. They set a gait going."""
        places = self.layout.clock.velocity if self.layout.clock and self.frames else ()
        return [place for place in places if place < self.estimate_size]

    def _clock(self, observation: Tensor, memory: Tensor) -> list[Tensor]:
        """`Gait.CLOCK_SIZE` values, as a list of one; an empty list without a gait."""
        if not (clock := self.layout.clock):
            return []
        angle = 2 * math.pi * memory[:, -1:]
        beat = torch.cat((angle.sin(), angle.cos()), 1)
        if not clock.commands:
            return [beat]
        stepping = (observation[:, clock.commands].abs().amax(1, keepdim=True) > Gait.STILL).float()
        if places := self.remembered_velocity:
            velocity = (
                memory[:, self.actions :][:, places] * self.normaliser.deviation[places] + self.normaliser.mean[places]
            )
            stepping = stepping.maximum((velocity.abs().amax(1, keepdim=True) / Gait.DRIFT - 1).clamp(0, 1))
        return [beat * stepping]

    def filter_inputs(self, observation: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """What the filter reads, and the first guess that it corrects."""
        guess = self.normaliser(observation)
        inputs = torch.cat((guess, memory[:, : self.past_size], *self._clock(observation, memory)), 1)
        return inputs, nn.functional.pad(guess, (0, self.layout.estimated)) if self.layout.estimated else guess

    @torch.no_grad()
    def features(self, observation: Tensor, memory: Tensor) -> Tensor:
        """The network's input. If there is a memory, it begins with the last action and the estimate."""
        if self.filter is not None:
            inputs, guess = self.filter_inputs(observation, memory)
            estimate = (guess + self.filter(inputs)[0]).clamp_(-CLIP, CLIP)
            rest = [inputs[:, -Gait.CLOCK_SIZE :]] if self.layout.clock else []
        elif self.memory_size:
            estimate = self.normaliser(observation)
            rest = [memory[:, self.actions : self.past_size], *self._clock(observation, memory)]
        else:
            return self.normaliser.forward(observation)
        return torch.cat((memory[:, : self.actions], estimate, *rest), 1)

    def remember(self, features: Tensor, memory: Tensor, action: Tensor) -> Tensor:
        """The next memory, once `action` has been applied."""
        if not self.memory_size:
            return memory
        parts = [action]
        if self.frames:
            parts.append(features[:, self.actions : self.frame_size])
        if self.frames > 1:
            parts.append(memory[:, : self.past_size - self.frame_size])
        if self.layout.clock:
            parts.append((memory[:, -1:] + self.layout.clock.step) % 1)
        return torch.cat(parts, 1)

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
        return action, self.remember(features, memory, action)
