"""A study file, and the runs that it stands for."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from feat_ros.core.config import Method, Seed, Settings, Whole, listed, read_yaml, validate
from feat_ros.core.errors import InputError
from feat_ros.core.files import locate, relative_to_file
from feat_ros.training.recipes import resolve
from feat_ros.training.run_settings import RunSettings

MAX_RUNS = 5000
SCRATCH = "scratch"
STUDY_FILE = "study.yaml"
SCORES = "scores.json"  # written last, so it also marks a finished job

type Overrides = dict[str, Any]
Label = Annotated[str, StringConstraints(pattern=r"^\w[\w.+-]{0,63}$")]


class Condition(Settings):
    sigma: float = Field(ge=0, le=10)
    limit: float = Field(ge=0, le=1)

    @property
    def folder(self) -> str:
        return f"sigma{self.sigma}-limit{self.limit}"


class Variant(Settings):
    """A method, with settings changed in its pre-training or its transfer."""

    method: Method
    pretrain: Overrides = {}
    transfer: Overrides = {}


def _variants(value: Any) -> Any:
    return value if isinstance(value, dict) else {str(name): {"method": name} for name in listed(value)}


@dataclass(frozen=True)
class Job:
    folder: str
    given: Overrides
    source: str | None = None  # the folder of the job that this one starts from


class Study(Settings):
    format_version: Annotated[Whole, Field(ge=1, le=1)] = 1
    title: str = "Transfer study"
    task: str = "tilt"
    methods: Annotated[dict[Label, Variant], Field(min_length=1), BeforeValidator(_variants)]
    conditions: tuple[Condition, ...] = ()
    seeds: Annotated[tuple[Seed, ...], Field(min_length=1), BeforeValidator(listed)]
    pretrain_iterations: Whole = Field(ge=1)
    transfer_iterations: Whole = Field(1000, ge=1)
    scratch: bool = True  # also train from scratch under each condition, which five of the measures need
    settings: Overrides = {}  # for every run
    evaluations: dict[Label, Overrides] = {}  # name to disturbance; each method's source is scored under each
    evaluation_sigmas: Annotated[tuple[Annotated[float, Field(ge=0, le=10)], ...], BeforeValidator(listed)] = ()
    evaluation_episodes: Whole = Field(20, ge=1, le=10_000)

    @model_validator(mode="after")
    def _distinct_and_bounded(self) -> Self:
        runs = len(self.seeds) * (len(self.methods) + 1) * (len(self.conditions) + 1)
        if runs > MAX_RUNS:
            raise ValueError(f"this grid has up to {runs:,} runs, over the limit of {MAX_RUNS:,}; split it")
        for name in ("seeds", "conditions"):
            if len(set(getattr(self, name))) < len(getattr(self, name)):
                raise ValueError(f"{name}: an entry is repeated")
        if SCRATCH in self.methods:
            raise ValueError(f"methods: the name '{SCRATCH}' is taken")
        return self

    def _job(
        self, folder: str, given: Overrides, seed: int, source: str | None = None, pretraining: bool = False
    ) -> Job:
        given = {"task": self.task, **self.settings, **given, "seed": seed, "threads": 1}
        settings = resolve(given | {"source": source}, f"the settings of {folder}")
        iterations = self.pretrain_iterations if pretraining else self.transfer_iterations
        return Job(f"{folder}/seed{seed}", given | {"steps": iterations * settings.horizon * settings.envs}, source)

    def source(self, label: str, seed: int) -> Job:
        """A method's pre-training. Methods that pre-train alike share the run of the first of them."""

        def recipe(variant: Variant) -> RunSettings:
            settings = resolve(
                {**self.settings, "method": variant.method, **variant.pretrain}, f"methods.{label}.pretrain"
            )
            return settings.model_copy(update={"method": "cpo"})

        wanted = recipe(self.methods[label])
        first, variant = next(item for item in self.methods.items() if recipe(item[1]) == wanted)
        return self._job(f"sources/{first}", {"method": variant.method, **variant.pretrain}, seed, pretraining=True)

    def run(self, label: str, condition: Condition, seed: int) -> Job:
        """A method's transfer, or for `SCRATCH` the CPO learner that starts from nothing."""
        folder = f"{condition.folder}/{label}"
        if label == SCRATCH:
            return self._job(folder, {"method": "cpo", **condition.model_dump()}, seed)
        variant = self.methods[label]
        given = {"method": variant.method, **variant.transfer, **condition.model_dump()}
        return self._job(folder, given, seed, self.source(label, seed).folder)

    @property
    def labels(self) -> list[str]:
        return [*self.methods, *[SCRATCH] * self.scratch]

    def jobs(self) -> list[Job]:
        """Every run, sources first."""
        sources = [self.source(label, seed) for label in self.methods for seed in self.seeds]
        rest = [self.run(label, c, seed) for c in self.conditions for seed in self.seeds for label in self.labels]
        return list({job.folder: job for job in sources + rest}.values())

    def scorings(self, job: Job) -> dict[str, Overrides]:
        """A job's evaluations: the named ones for a source, the sigma sweep for the first condition."""
        if job.folder.startswith("sources/"):
            wanted = self.evaluations
        elif job.source and job.folder.startswith(f"{self.conditions[0].folder}/"):
            wanted = {json.dumps(sigma): {"sigma": sigma} for sigma in self.evaluation_sigmas}
        else:
            wanted = {}
        common = {"episodes": self.evaluation_episodes, "seed": job.given["seed"], "threads": 1}
        return {name: common | given for name, given in wanted.items()}


def load_study(name: str | Path) -> Study:
    path = locate(name, "config", ".yaml")
    study = validate(Study, relative_to_file(read_yaml(path), path, names=("task",)), path)
    try:
        study.jobs()
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return study


def read_scores(path: Path) -> dict[str, Any]:
    try:
        found = json.loads(path.read_bytes())
        return {key: found[key] for key in ("job", "scorings", "scores", "episode_steps")}
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path}: damaged; delete it, and run `feat study` again to score that run anew") from None
