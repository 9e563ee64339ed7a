"""How the real robot differs from the model, and the sensor faults that follow from it."""

from typing import Annotated, Any, NamedTuple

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


def within(least: float, most: float) -> AfterValidator:
    def check(span: Span) -> Span:
        if not least <= span[0] <= span[1] <= most:
            raise ValueError(f"must be a number, or a range low:high, from {least:g} to {most:g}")
        return span

    return AfterValidator(check)


PUSH_SECONDS = 4.0
ADDED_NOISE = ("joint_position_noise", "joint_velocity_noise", "gyro_noise", "orientation_noise", "odometry_noise")


def _noise(what: str) -> Any:
    return Field((0.0, 0.0), description=f"deviation of the noise added at every step to {what}")


class Disturbance(Settings):
    sigma: Annotated[Span, within(0, 10)] = Field(
        (0.0, 0.0), description="each observed value is multiplied by N(1, sigma) at every step"
    )
    gain_error: Annotated[Span, within(0, 1)] = Field(
        (0.0, 0.0), description="deviation of each sensor's gain, fixed for an episode"
    )
    offset_error: Annotated[Span, within(0, 10)] = Field(
        (0.0, 0.0), description="deviation of each sensor's zero, in its own unit, fixed for an episode"
    )
    dropout: Annotated[Span, within(0, 1)] = Field(
        (0.0, 0.0), description="chance that a sample is lost and the last one is used again"
    )
    delay: Annotated[Span, within(0, 1)] = Field((0.0, 0.0), description="seconds before a command takes effect")
    mass: Annotated[Span, within(0.1, 10)] = Field((1.0, 1.0), description="factor on every mass and inertia")
    friction: Annotated[Span, within(0.01, 10)] = Field((1.0, 1.0), description="factor on contact friction")
    strength: Annotated[Span, within(0, 10)] = Field((1.0, 1.0), description="factor on motor torque")
    joint_position_noise: Annotated[Span, within(0, 10)] = _noise("joint angles, in rad")
    joint_velocity_noise: Annotated[Span, within(0, 100)] = _noise("joint speeds, in rad/s")
    gyro_noise: Annotated[Span, within(0, 100)] = _noise("the base's turn rates, in rad/s")
    orientation_noise: Annotated[Span, within(0, 10)] = _noise("roll, pitch, yaw and gravity")
    odometry_noise: Annotated[Span, within(0, 100)] = _noise("the base's position and velocity, in m and m/s")
    payload: Annotated[Span, within(-1000, 1000)] = Field((0.0, 0.0), description="kilograms added to the base")
    joint_strength: Annotated[Span, within(0, 1)] = Field(
        (0.0, 0.0), description="each motor's strength is off by up to this share, fixed for an episode"
    )
    joint_friction: Annotated[Span, within(0, 1000)] = Field(
        (0.0, 0.0), description="dry friction added to each driven joint, in N·m"
    )
    joint_damping: Annotated[Span, within(0, 100)] = Field(
        (1.0, 1.0), description="factor on the damping of each driven joint"
    )
    push: Annotated[Span, within(0, 100)] = Field(
        (0.0, 0.0), description=f"m/s added to the base in a random level direction, every {PUSH_SECONDS:g} s"
    )
    roughness: Annotated[Span, within(0, 1)] = Field((0.0, 0.0), description="height of the ground's bumps, in m")

    def departs(self, name: str) -> bool:
        """Whether the field `name` differs from the model."""
        return bool(getattr(self, name) != Disturbance.model_fields[name].default)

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
            if name == "sigma" or self.departs(name)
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


class Channels(NamedTuple):
    """What the sensor faults need to know of each observed value."""

    zero: Array  # the value that multiplying leaves alone
    noise: tuple[str, ...]  # the field of `ADDED_NOISE` that applies; "" for a command, which no fault touches


class Sensors:
    """Turns true observations into what the policy sees, for `count` robots."""

    def __init__(self, disturbance: Disturbance, count: int, channels: Channels, rng: np.random.Generator) -> None:
        self.disturbance, self.rng = disturbance, rng
        self._zero, self._noise_fields = channels.zero, np.array(channels.noise)
        self._commanded = np.flatnonzero(self._noise_fields == "")
        self._adds_noise = False
        width = len(channels.zero)
        self.noise = np.zeros((count, width))
        self.sigma = np.zeros((count, 1))
        self.dropout = np.zeros(count)
        self.gain = np.ones((count, width))
        self.offset = np.zeros((count, width))
        self.held = np.zeros((count, width))
        self.fresh = np.ones(count, bool)  # an episode's first sample has nothing to fall back on
        self._lost = np.zeros(count, bool)

    def arrays(self) -> dict[str, Array]:
        """The live arrays that hold this object's state."""
        names = ("sigma", "dropout", "gain", "offset", "noise", "held", "fresh")
        return {name: getattr(self, name) for name in names}

    def reset(self, ids: Array) -> None:
        """Draw a new episode's faults."""
        spans, rng, shape = self.disturbance, self.rng, (len(ids), self.gain.shape[1])
        self.sigma[ids, 0] = spans.draw("sigma", ids, rng)
        self.dropout[ids] = spans.draw("dropout", ids, rng)
        self.gain[ids] = 1 + spans.draw("gain_error", ids, rng)[:, None] * rng.standard_normal(shape)
        self.offset[ids] = spans.draw("offset_error", ids, rng)[:, None] * rng.standard_normal(shape)
        self.fresh[ids] = True
        self.noise[ids] = 0
        for name in filter(spans.departs, ADDED_NOISE):
            self.noise[ids] += np.outer(spans.draw(name, ids, rng), self._noise_fields == name)
        self._adds_noise = any(map(spans.departs, ADDED_NOISE))

    def read(self, truth: Array, ids: Array | slice = slice(None), new_period: bool = True) -> Array:
        """`zero + (truth - zero) * gain * N(1, sigma) + offset + N(0, noise)`. A loss lasts a whole control period."""
        seen = (truth - self._zero) * self.gain[ids]
        if self.disturbance.sigma[1]:
            seen *= 1 + self.sigma[ids] * self.rng.standard_normal(truth.shape)
        seen += self.offset[ids] + self._zero
        if self._adds_noise:
            seen += self.noise[ids] * self.rng.standard_normal(truth.shape)
        if self.disturbance.dropout[1]:
            if new_period:
                self._lost[ids] = (self.rng.random(len(seen)) < self.dropout[ids]) & ~self.fresh[ids]
            seen = np.where(self._lost[ids, None], self.held[ids], seen)
            if new_period:
                self.held[ids], self.fresh[ids] = seen, False
        if len(self._commanded):
            seen[:, self._commanded] = truth[:, self._commanded]
        return seen
