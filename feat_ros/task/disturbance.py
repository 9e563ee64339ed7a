"""How the real robot differs from the model, and the sensor faults that follow from it."""

from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer

from feat_ros.core.arrays import Array
from feat_ros.core.config import Settings, listed


def _pair(value: Any) -> Any:
    parts = value.split(":") if isinstance(value, str) else listed(value)
    return [*parts, *parts] if len(parts) == 1 else parts


# A number, or a range (`[low, high]` or `low:high`) that each episode draws from.
Span = Annotated[
    tuple[float, float], BeforeValidator(_pair), PlainSerializer(lambda s: s[0] if s[0] == s[1] else list(s))
]


def _within(least: float, most: float) -> AfterValidator:
    def check(span: Span) -> Span:
        if not least <= span[0] <= span[1] <= most:
            raise ValueError(f"must be a number, or a range low:high, from {least:g} to {most:g}")
        return span

    return AfterValidator(check)


class Disturbance(Settings):
    sigma: Annotated[Span, _within(0, 10)] = Field(
        (0.0, 0.0), description="each observed value is multiplied by N(1, sigma) at every step"
    )
    gain_error: Annotated[Span, _within(0, 1)] = Field(
        (0.0, 0.0), description="deviation of each sensor's gain, fixed for an episode"
    )
    offset_error: Annotated[Span, _within(0, 10)] = Field(
        (0.0, 0.0), description="deviation of each sensor's zero, in its own unit, fixed for an episode"
    )
    dropout: Annotated[Span, _within(0, 1)] = Field(
        (0.0, 0.0), description="chance that a sample is lost and the last one is used again"
    )
    delay: Annotated[Span, _within(0, 1)] = Field((0.0, 0.0), description="seconds before a command takes effect")
    mass: Annotated[Span, _within(0.1, 10)] = Field((1.0, 1.0), description="factor on every mass and inertia")
    friction: Annotated[Span, _within(0.01, 10)] = Field((1.0, 1.0), description="factor on contact friction")
    strength: Annotated[Span, _within(0, 10)] = Field((1.0, 1.0), description="factor on motor torque")

    def disturbance(self) -> "Disturbance":
        """These fields alone, from settings that have more."""
        return Disturbance(**{name: getattr(self, name) for name in Disturbance.model_fields})

    def draw(self, name: str, ids: Array, rng: np.random.Generator) -> Array:
        """A new episode's value of the field `name`, for each of the robots `ids`."""
        low, high = getattr(self, name)
        return rng.uniform(low, high, len(ids))

    def text(self) -> str:
        """The fields that differ from the model, and always sigma."""
        spans = {name: getattr(self, name) for name in Disturbance.model_fields}
        return ", ".join(
            f"{name} {low:g}" + (f":{high:g}" if high != low else "")
            for name, (low, high) in spans.items()
            if name == "sigma" or (low, high) != Disturbance.model_fields[name].default
        )


def covering(*parts: Disturbance) -> Disturbance:
    """The narrowest ranges that hold those of all `parts`."""
    spans = {name: np.array([getattr(part, name) for part in parts]) for name in Disturbance.model_fields}
    return Disturbance.model_validate({name: (each.min(), each.max()) for name, each in spans.items()})


class Mixture(Disturbance):
    """Robots take turns at the `parts`: robot 0 draws from the first, robot 1 from the second, and so on round."""

    parts: tuple[Disturbance, ...]

    @classmethod
    def of(cls, *parts: Disturbance) -> "Mixture":
        return cls(**dict(covering(*parts)), parts=tuple(part.disturbance() for part in parts))

    def draw(self, name: str, ids: Array, rng: np.random.Generator) -> Array:
        spans = np.array([getattr(part, name) for part in self.parts])
        low, high = spans[ids % len(spans)].T
        return np.asarray(rng.uniform(low, high))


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
        self.sigma[ids, 0] = spans.draw("sigma", ids, rng)
        self.dropout[ids] = spans.draw("dropout", ids, rng)
        self.gain[ids] = 1 + spans.draw("gain_error", ids, rng)[:, None] * rng.standard_normal(shape)
        self.offset[ids] = spans.draw("offset_error", ids, rng)[:, None] * rng.standard_normal(shape)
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
