"""Every setting of a run."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from feat_ros.core.config import Method, Seed, Whole, listed
from feat_ros.core.devices import DEVICE_HELP, Device
from feat_ros.evaluation.outcomes import FALL_LIMIT
from feat_ros.learning.learner_settings import LearnerSettings
from feat_ros.task.definition import BRAKE_TASK, Task
from feat_ros.task.disturbance import Disturbance, Mixture

MAX_ENVS = 16_384
MAX_BATCH = 1 << 20
PRETRAIN_STEPS, TRANSFER_STEPS = 2500 * 4096, 1000 * 4096

VERDICT_EPISODES = 500
SETTLED_PACE = 0.05

SHIELD_ONLY = ("shield_for", "takeover", "shortest_takeover", "longest_takeover")
NOT_STORED = ("threads", "device", "checkpoint_seconds", "verdict_episodes")  # in a policy: they say nothing of it
MAY_CHANGE = ("steps", "fall_limit", *NOT_STORED, *SHIELD_ONLY[1:])  # when a run is resumed


class RunSettings(LearnerSettings, Disturbance):
    """The defaults here are plain CPO's, and what a stored run had before a setting existed. `recipes` has the rest."""

    task: str = Field("tilt", description="a shipped task, `brake`, or a task file")
    method: Method = Field(
        "cpo",
        description="the preset for what you leave out: robust, cpo, feat, cpo_plus, feat_plus, or in a transfer adapt",
    )
    source: str | None = Field(None, description="the policy to start from: a shipped name, a file or a run folder")
    brake_for: Annotated[tuple[str, ...], BeforeValidator(listed)] = Field(
        (), description="with the task `brake`: the policies whose running states it must stop from"
    )
    shield_for: Annotated[tuple[str, ...], BeforeValidator(listed)] = Field(
        (), description="policies that the run trains a shield for; `source` becomes its recovery policy"
    )
    takeover: float = Field(0.01, gt=0, lt=1, description="the risk above which a shield takes over")
    shortest_takeover: float = Field(1.0, ge=0, le=3600, description="seconds until a shield may hand back")
    longest_takeover: float = Field(5.0, gt=0, le=3600, description="seconds of one takeover, until the monitor stops")
    distillation: Whole = Field(
        600_000, ge=1, le=10**9, description="steps in which our networks first learn to copy an imported source"
    )
    limit: float | None = Field(None, ge=0, le=1, description="limit on the first constraint's mean cost per step")
    end_on_fall: bool = Field(False, description="in training, end an episode at a fall even if the task does not")
    fall_cost: float = Field(0.0, ge=0, le=1e6, description="extra cost of a fall that ends an episode, in training")
    steps: Whole = Field(
        PRETRAIN_STEPS, ge=1, le=10**12, description="control steps in all, rounded up to whole batches"
    )
    cooling: Whole = Field(
        0, ge=0, description="steps after which `entropy` has halved; `delta` takes twice as many; 0 keeps both"
    )
    settling: Whole = Field(
        0, ge=0, description="steps after which the filter learns slowly, so that the policy can fit it; 0 never"
    )
    seed: Seed = Field(0, description="the same seed repeats a run")
    envs: Whole = Field(128, ge=1, le=MAX_ENVS, description="robots simulated side by side")
    batch: Whole = Field(
        4096, ge=1, le=MAX_BATCH, description="steps in one iteration, rounded up to a multiple of envs"
    )
    threads: Whole = Field(0, ge=0, le=1024, description="0 uses every core; it never changes the result")
    device: Device = Field("cpu", description=f"{DEVICE_HELP}; the scorecard always comes from the cpu")
    checkpoint_seconds: float = Field(15.0, ge=0, description="time between checkpoints")
    verdict_episodes: Whole | None = Field(
        None,
        ge=0,
        le=100_000,
        description=f"episodes behind the scorecard; 0 skips it (default {VERDICT_EPISODES}, or a shorter run's own)",
    )
    fall_limit: float = Field(
        FALL_LIMIT, ge=0, le=1, description="limit on the chance of a fall in an episode; stops get twice it"
    )
    judged_under: Disturbance | None = Field(None, description="the scorecard's conditions, if not those of training")
    keep_source: bool = Field(False, description="hand back the source unless the new policy is accepted in its place")
    rehearse: bool = Field(False, description="keep every second env under the conditions that the source trained in")
    rehearsal: Disturbance | None = Field(None, description="those conditions; `rehearse` takes them from the source")

    @model_validator(mode="before")
    @classmethod
    def _without_retired(cls, data: Any) -> Any:
        """Every run folder of format 1 has `reuse`, which no longer means anything."""
        return {key: value for key, value in data.items() if key != "reuse"} if isinstance(data, dict) else data

    @model_validator(mode="after")
    def _needs_a_source(self) -> Self:
        if self.source is None and self.beta != float("inf"):
            raise ValueError("beta: FEAT needs a source policy; use `feat transfer --source`")
        if self.source is None and self.shield_for:
            raise ValueError("shield_for: a shield starts from a policy; use `feat shield`")
        return self

    def cooled(self, steps: int) -> Self:
        """The settings of the update after `steps`. They do not depend on the run's length, which may yet grow."""
        age = steps / self.cooling if self.cooling else 0
        changes = {"entropy": self.entropy / (1 + age**2), "delta": self.delta / (1 + age**2 / 4)}
        if 0 < self.settling <= steps:
            changes["filter_pace"] = SETTLED_PACE * self.filter_pace
        return self.model_copy(update=changes)

    def episodes_to_judge(self, task: Task) -> int:
        """Unless it is told to, a run spends no more steps on one evaluation than it did on learning."""
        return self.verdict_episodes or min(VERDICT_EPISODES, -(-self.steps // task.episode_steps))

    @property
    def conditions(self) -> Disturbance:
        """Those of the training envs."""
        return Mixture.of(self, self.rehearsal) if self.rehearsal else self

    @property
    def trains_a_brake(self) -> bool:
        return self.task == BRAKE_TASK

    @property
    def horizon(self) -> int:
        """Steps of each env in one iteration."""
        return -(-self.batch // self.envs)

    @property
    def iterations(self) -> int:
        return -(-self.steps // (self.horizon * self.envs))
