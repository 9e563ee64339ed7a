"""A run: its settings, scene, learner and progress, new or from a checkpoint."""

import math
import shlex
from concurrent.futures import Executor
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from feat_ros.core.arrays import Array
from feat_ros.core.config import validate
from feat_ros.core.errors import InputError, RunError
from feat_ros.core.files import shipped_policy
from feat_ros.learning.learner import Batch, Learner
from feat_ros.learning.learner_settings import INHERITED
from feat_ros.runtime.policy import Policy, load_policy
from feat_ros.sim.model_files import pack, unpack
from feat_ros.sim.scene import Scene, scene_of
from feat_ros.task.definition import Task, load_task
from feat_ros.task.manifest import BlindStop
from feat_ros.training.brakes import plan_blind_stop, running_states, stumbling_states
from feat_ros.training.export import export, source_weights
from feat_ros.training.folder import RunFolder, read_checkpoint
from feat_ros.training.run_settings import BRAKE, RunSettings, resolve

SHIPPED = ("cpo", "feat", "feat_plus")
MAY_CHANGE = ("steps", "threads", "checkpoint_seconds")  # on resuming


class Run:
    """`arrays` and `notes` belong to whoever collects the batches, and are saved with the rest."""

    def __init__(self, settings: RunSettings, scene: Scene) -> None:
        torch.set_num_threads(1)  # the networks are small, and the cores belong to the physics
        self.settings, self.scene = settings, scene
        mdp = scene.mdp
        self.learner = Learner(settings, len(mdp.observed), len(scene.robot.joints), mdp.limits, settings.seed)
        self.iteration, self.steps, self.seconds = 0, 0, 0.0
        self.arrays: dict[str, Array] = {}
        self.notes: dict[str, Any] = {}

    @classmethod
    def new(cls, given: dict[str, Any], origin: str) -> Self:
        settings = resolve(given, origin)
        if settings.source is not None:
            return cls._transfer(given, origin, settings, load_policy(settings.source))
        if settings.task != "brake":
            task = load_task(settings.task)
            resolve(task.pretraining, f"task {task.name}: pretraining")
            settings = resolve(task.pretraining | given, origin)
            return cls(settings, Scene(task.with_limit(settings.limit)))
        settings = resolve(BRAKE | given, origin)
        runners = [load_policy(name) for name in settings.brake_for or map(shipped_policy, SHIPPED)]
        task = runners[0].manifest.task.braking().with_limit(settings.limit)
        run = cls(settings, [scene_of(runner, task) for runner in runners][0])
        running = np.concatenate([running_states(runner, 4096, settings.seed) for runner in runners])
        stumbling = [stumbling_states(runner, 1024, settings.seed) for runner in runners if task.hard_limits]
        run.arrays["starts"] = np.concatenate((running, *stumbling))
        blind = plan_blind_stop(run.scene, running, settings.seed)
        run.notes["blind_stop"] = blind.model_dump()
        run.learner.actor.layers[-1][1][:] = torch.tensor(blind.actions[0])  # begin from what is safe without sensors
        return run

    @classmethod
    def _transfer(cls, given: dict[str, Any], origin: str, settings: RunSettings, source: Policy) -> Self:
        task = source.manifest.task
        if task.name == "brake":
            raise InputError(f"{source.origin}: a brake is not transferred; train one with `feat train --task brake`")
        inherited = {name: source.manifest.training.get(name) for name in INHERITED}
        method = "feat_plus" if source.manifest.training.get("smooth_cost") else "feat"
        settings = resolve({"task": task.name, "method": method} | inherited | given, origin)
        if settings.task != task.name:
            task = load_task(settings.task)
        run = cls(settings, scene_of(source, task.with_limit(settings.limit)))
        for name, value in inherited.items():
            if list(getattr(settings, name)) != value:
                raise InputError(f"{origin}: {name}: the source has {value}, and a transfer keeps that; leave it out")
        if len(task.constraints) != len(source.manifest.task.constraints):
            raise InputError(
                f"{origin}: task: it must have as many constraints as the source's, whose critics it takes"
            )
        try:
            run.learner.start_from(source_weights(source))
        except (KeyError, RuntimeError):
            raise InputError(f"{source.origin}: its stored weights do not fit its settings; export it again") from None
        run.notes["source"] = source.identity
        return run

    @classmethod
    def load(cls, folder: Path, given: dict[str, Any] | None = None, origin: str = "") -> Self:
        """The run as of its checkpoint. `given` may repeat its settings, and change only `MAY_CHANGE`."""
        arrays, notes = read_checkpoint(folder)
        saved = validate(RunSettings, notes["settings"], folder)
        settings = validate(RunSettings, notes["settings"] | (given or {}), origin or folder)
        for name in RunSettings.model_fields.keys() - MAY_CHANGE:
            if getattr(settings, name) != getattr(saved, name):
                was = shlex.quote(str(notes["settings"][name]))
                raise InputError(
                    f"{folder}: {name} is {was} in this run; leave it out to resume, or choose another --out"
                )
        task = validate(Task, notes["task"], folder)
        run = cls(settings, Scene(task, unpack(task.model, notes["model"], str(folder))))
        learned = {
            name.removeprefix("learner/"): arrays.pop(name) for name in list(arrays) if name.startswith("learner/")
        }
        run.learner.restore({name: torch.tensor(array) for name, array in learned.items()})
        run.learner.rng.bit_generator.state = notes["rng"]
        run.iteration, run.steps, run.seconds = notes["progress"]
        run.arrays, run.notes = arrays, notes["notes"]
        return run

    def save(self, folder: RunFolder) -> None:
        learned = {f"learner/{name}": tensor.numpy() for name, tensor in self.learner.state().items()}
        notes = {
            "settings": self.settings.model_dump(mode="json"),
            "task": self.scene.task.model_dump(mode="json"),
            "model": pack(self.scene.task.model, self.scene.files),
            "rng": self.learner.rng.bit_generator.state,
            "progress": (self.iteration, self.steps, self.seconds),
            "notes": self.notes,
        }
        folder.save(learned | self.arrays, notes)

    def learn(self, batch: Batch, figures: dict[str, float], helper: Executor | None = None) -> dict[str, float]:
        """One update. Returns the batch's `figures` with the update's own."""
        batch.costs[batch.ended] += self.settings.fall_cost
        self.learner.settings = self.settings.cooled(self.steps)
        figures = figures | self.learner.update(batch, helper)
        for name, value in figures.items():
            if not math.isfinite(value):
                raise RunError(f"{name} is {value}")
        return figures

    def record(self, folder: RunFolder, steps: int, seconds: float, figures: dict[str, float]) -> dict[str, float]:
        """Count one iteration and log its row."""
        self.iteration, self.steps, self.seconds = self.iteration + 1, self.steps + steps, self.seconds + seconds
        row = {"iteration": self.iteration, "steps": self.steps, "seconds": self.seconds} | figures
        folder.log(row)
        return row

    def export(self) -> Policy:
        """The current policy. Its account of the training names no folder of this machine."""
        training = self.settings.model_dump(mode="json", exclude={"threads", "checkpoint_seconds"}) | {
            "task": self.scene.task.name,
            "source": self.notes.get("source"),
            "brake_for": [Path(name).stem for name in self.settings.brake_for],
            "steps": self.steps,
        }
        blind_stop = BlindStop(**self.notes["blind_stop"]) if "blind_stop" in self.notes else None
        return export(self.learner, self.scene, training, blind_stop)
