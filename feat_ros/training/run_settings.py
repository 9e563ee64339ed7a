"""Every setting of a run, and the four methods as presets of them."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from feat_ros.core.config import Method, Seed, Whole, listed, validate
from feat_ros.core.errors import InputError, nearest
from feat_ros.learning.learner_settings import LearnerSettings
from feat_ros.task.disturbance import Disturbance

MAX_ENVS = 16_384
MAX_BATCH = 1 << 20
PRETRAIN_STEPS, TRANSFER_STEPS = 2500 * 4096, 1000 * 4096

_PLUS = {
    "smooth_cost": True,
    "true_critics": True,
    "feedback": 0.05,
    "aim": 2,
    "gamma": 0.98,
    "lam": 0.9,
    "cost_lam": 0.7,
}
_ROBUST_SOURCE = _PLUS | {
    "filter_hidden": (128, 128),
    "entropy": 0.006,
    "end_on_fall": True,
    "aim": 2.5,
    "fall_cost": 10,
    "sigma": (0, 0.55),
    "gain_error": (0, 0.03),
    "offset_error": (0, 0.01),
    "dropout": (0, 0.02),
    "delay": (0, 0.012),
    "mass": (0.9, 1.25),
    "friction": (0.8, 1.2),
    "strength": (0.9, 1.1),
}
PRETRAINING: dict[str, dict[str, Any]] = {
    "cpo": {},
    "feat": {},
    "cpo_plus": _ROBUST_SOURCE,
    "feat_plus": _ROBUST_SOURCE,
}
_WARM = {"critic_epochs": 1, "fisher_samples": 512}  # a transfer starts near its answer
TRANSFER: dict[str, dict[str, Any]] = {
    "cpo": _WARM,
    "feat": _WARM | {"beta": 100},
    "cpo_plus": _WARM | _PLUS,
    "feat_plus": _WARM | _PLUS | {"beta": 300, "leash": 0},
}
BRAKE = _PLUS | {
    "steps": 10_000_000,
    "aim": 12,  # some stops begin outside the constraint
    "feedback": 0,
    "delta": 0.02,
    "gamma": 0.96,
    "initial_std": 0.3,
    "sigma": (0, 0.2),
    "offset_error": (0, 0.02),
    "delay": (0, 0.015),
    "mass": (0.85, 1.3),
    "friction": (0.7, 1.3),
    "strength": (0.8, 1.1),
}


class RunSettings(LearnerSettings, Disturbance):
    task: str = Field("tilt", description="a shipped task, `brake`, or a task file")
    method: Method = Field("cpo", description="the preset that fills in what you leave out")
    source: str | None = Field(None, description="the policy to start from: a shipped name, a file or a run folder")
    brake_for: Annotated[tuple[str, ...], BeforeValidator(listed)] = Field(
        (), description="with the task `brake`: the policies whose running states it must stop from"
    )
    limit: float | None = Field(None, ge=0, le=1, description="limit on the first constraint's mean cost per step")
    end_on_fall: bool = Field(False, description="in training, end an episode at a fall even if the task does not")
    fall_cost: float = Field(
        0.0, ge=0, le=1e6, description="extra cost of a fall or a stop that ends an episode, in training"
    )
    steps: Whole = Field(
        PRETRAIN_STEPS, ge=1, le=10**12, description="control steps in all, rounded up to whole batches"
    )
    cooling: Whole = Field(
        0, ge=0, description="steps after which `entropy` has halved; `delta` takes twice as many; 0 keeps both"
    )
    seed: Seed = Field(0, description="the same seed repeats a run")
    envs: Whole = Field(128, ge=1, le=MAX_ENVS, description="robots simulated side by side")
    batch: Whole = Field(
        4096, ge=1, le=MAX_BATCH, description="steps in one iteration, rounded up to a multiple of envs"
    )
    reuse: Whole = Field(1, ge=1, le=64, description="on a robot: how many recent batches each update learns from")
    threads: Whole = Field(0, ge=0, le=1024, description="physics threads; 0 uses every core; never changes the result")
    checkpoint_seconds: float = Field(15.0, ge=0, description="time between checkpoints")

    @model_validator(mode="after")
    def _beta_needs_a_source(self) -> Self:
        if self.source is None and self.beta != float("inf"):
            raise ValueError("beta: FEAT needs a source policy; use `feat transfer --source`")
        return self

    def cooled(self, steps: int) -> Self:
        """The settings of the update after `steps`. They do not depend on the run's length, which may yet grow."""
        age = steps / self.cooling if self.cooling else 0
        return self.model_copy(update={"entropy": self.entropy / (1 + age**2), "delta": self.delta / (1 + age**2 / 4)})

    @property
    def horizon(self) -> int:
        """Steps of each env in one iteration."""
        return -(-self.batch // self.envs)

    @property
    def iterations(self) -> int:
        return -(-self.steps // (self.horizon * self.envs))


def resolve(given: dict[str, Any], origin: str) -> RunSettings:
    """`given` over its method's preset. A run with a `source` is a transfer, by default FEAT at sigma 0.1."""
    transfer = given.get("source") is not None
    defaults = {"method": "feat", "steps": TRANSFER_STEPS, "sigma": 0.1} if transfer else {"method": "cpo"}
    method = str((defaults | given)["method"])
    if method not in TRANSFER:
        raise InputError(f"{origin}: method: unknown method '{method}'; {nearest(method, TRANSFER)}")
    return validate(RunSettings, defaults | (TRANSFER if transfer else PRETRAINING)[method] | given, origin)
