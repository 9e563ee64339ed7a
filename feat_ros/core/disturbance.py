"""How the real robot differs from the model, and the sensor faults that follow from it."""

from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer

from feat_ros.core.config import Settings
from feat_ros.core.robot import Array

Span = tuple[float, float]


def _pair(value: Any) -> Any:
    parts = value.split(":") if isinstance(value, str) else value if isinstance(value, list | tuple) else [value]
    return [*parts, *parts] if len(parts) == 1 else parts


def _span(least: float, most: float, description: str) -> Any:
    """A number, or a range (`[low, high]` or `low:high`) that each episode draws from."""

    def check(span: Span) -> Span:
        if not least <= span[0] <= span[1] <= most:
            raise ValueError(f"must be a number, or a range low:high, from {least:g} to {most:g}")
        return span

    shortest = PlainSerializer(lambda span: span[0] if span[0] == span[1] else list(span))
    return Annotated[Span, BeforeValidator(_pair), AfterValidator(check), shortest, Field(description=description)]


class Disturbance(Settings):
    sigma: _span(0, 10, "each observed value is multiplied by N(1, sigma) at every step") = (0.0, 0.0)
    gain_error: _span(0, 1, "deviation of each sensor's gain, fixed for an episode") = (0.0, 0.0)
    offset_error: _span(0, 10, "deviation of each sensor's zero, in its own unit, fixed for an episode") = (0.0, 0.0)
    dropout: _span(0, 1, "chance that a sample is lost and the last one is used again") = (0.0, 0.0)
    delay: _span(0, 1, "seconds before a command takes effect") = (0.0, 0.0)
    mass: _span(0.1, 10, "factor on every mass and inertia") = (1.0, 1.0)
    friction: _span(0.01, 10, "factor on sliding friction") = (1.0, 1.0)
    strength: _span(0, 10, "factor on motor torque") = (1.0, 1.0)

    def scaled(self, share: float) -> "Disturbance":
        """Every disturbance at `share` of its distance from none."""
        spans = {
            name: tuple(field.default[0] + share * (end - field.default[0]) for end in getattr(self, name))
            for name, field in Disturbance.model_fields.items()
        }
        return Disturbance.model_construct(None, **spans)

    def disturbance(self) -> "Disturbance":
        """These fields alone, from settings that have more."""
        return Disturbance(**{name: getattr(self, name) for name in Disturbance.model_fields})


class Sensors:
    """Turns true observations into what the policy sees, for `count` robots."""

    def __init__(self, disturbance: Disturbance, count: int, width: int, rng: np.random.Generator) -> None:
        self.disturbance, self.rng = disturbance, rng
        self.sigma = np.zeros((count, 1))
        self.dropout = np.zeros(count)
        self.gain = np.ones((count, width))
        self.offset = np.zeros((count, width))
        self.held = np.zeros((count, width))
        self.fresh = np.ones(count, bool)  # an episode's first sample has nothing to fall back on
        self._lost = np.zeros(count, bool)

    def arrays(self) -> dict[str, Array]:
        """The live arrays that hold this object's state."""
        return {name: getattr(self, name) for name in ("sigma", "dropout", "gain", "offset", "held", "fresh")}

    def reset(self, ids: Array) -> None:
        """Draw a new episode's faults."""
        spans, rng, shape = self.disturbance, self.rng, (len(ids), self.gain.shape[1])
        self.sigma[ids, 0] = rng.uniform(*spans.sigma, len(ids))
        self.dropout[ids] = rng.uniform(*spans.dropout, len(ids))
        self.gain[ids] = 1 + rng.uniform(*spans.gain_error, (len(ids), 1)) * rng.standard_normal(shape)
        self.offset[ids] = rng.uniform(*spans.offset_error, (len(ids), 1)) * rng.standard_normal(shape)
        self.fresh[ids] = True

    def read(self, truth: Array, ids: Array | slice = slice(None), new_period: bool = True) -> Array:
        """`truth * gain * N(1, sigma) + offset`. A loss lasts a whole control period."""
        seen = truth * self.gain[ids]
        if self.disturbance.sigma[1]:
            seen *= 1 + self.sigma[ids] * self.rng.standard_normal(truth.shape)
        seen += self.offset[ids]
        if self.disturbance.dropout[1]:
            if new_period:
                self._lost[ids] = (self.rng.random(len(seen)) < self.dropout[ids]) & ~self.fresh[ids]
            seen = np.where(self._lost[ids, None], self.held[ids], seen)
            if new_period:
                self.held[ids], self.fresh[ids] = seen, False
        return seen
