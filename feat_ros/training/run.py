"""A run: its settings, scene, learner and progress, new or from a checkpoint."""

import math
import shlex
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from feat_ros.core.config import validate
from feat_ros.core.devices import TORCH_DEVICE, Device
from feat_ros.core.errors import InputError, RunError
from feat_ros.core.files import shipped_policy
from feat_ros.learning.batch import Batch
from feat_ros.learning.layout import Layout
from feat_ros.learning.learner import Learner
from feat_ros.learning.shield_learner import ShieldLearner
from feat_ros.learning.workers import Workers
from feat_ros.runtime.policy import Policy, load_policy
from feat_ros.safety.shield import drive_misfit
from feat_ros.sim.envs import Envs
from feat_ros.sim.model_files import pack, unpack
from feat_ros.sim.physics import require_physics
from feat_ros.sim.scene import Scene, scene_of
from feat_ros.sim.symmetry import symmetry_of
from feat_ros.task.definition import Task, load_task
from feat_ros.task.manifest import Takeover
from feat_ros.training.brakes import plan_blind_stop, running_states, stumbling_states
from feat_ros.training.distillation import AnchoredRollout, distil, scene_for_copy
from feat_ros.training.export import export, require_exportable, source_weights
from feat_ros.training.first_steps import imitate_gait
from feat_ros.training.folder import RunFolder, read_checkpoint
from feat_ros.training.recipes import (
    brake_settings,
    can_gain_a_filter,
    pretraining_settings,
    resolve,
    transfer_settings,
)
from feat_ros.training.run_settings import MAY_CHANGE, NOT_STORED, RunSettings
from feat_ros.training.run_state import Beginning, RunState, prefixed, under

SHIPPED = ("cpo", "feat", "feat_plus")
NETWORK_KEYS = ("last_action", "history", "estimated", "privileged", "symmetric")


class Run:
    def __init__(self, settings: RunSettings, scene: Scene, state: RunState | None = None) -> None:
        torch.set_num_threads(1)  # its threads would spin on the physics' cores, and their number would show
        self.settings, self.scene = settings, scene
        self.state = state or RunState(Beginning())
        require_device(settings.device)
        symmetry = symmetry_of(scene) if scene.task.symmetric else None
        kind = ShieldLearner if settings.shield_for else Learner
        with torch.device(TORCH_DEVICE[settings.device]):
            self.learner = kind(settings, Layout.of(scene.mdp, symmetry), scene.mdp.limits, settings.seed)
        self.iteration, self.steps, self.seconds = 0, 0, 0.0

    @classmethod
    def new(cls, given: dict[str, Any], origin: str) -> Self:
        asked = resolve(given, origin)
        if asked.source is not None:
            run = cls._transfer(given, origin, load_policy(asked.source))
        elif asked.trains_a_brake:
            run = cls._brake(brake_settings(given, origin))
        else:
            task = load_task(asked.task)
            settings = pretraining_settings(given, origin, task)
            run = cls(settings, Scene(task.with_limit(settings.limit)))
            if settings.imitation:
                imitate_gait(run.learner, run.scene)
        require_exportable(run.learner, run.scene)
        return run

    @classmethod
    def _brake(cls, settings: RunSettings) -> Self:
        runners = [load_policy(name) for name in settings.brake_for or map(shipped_policy, SHIPPED)]
        task = runners[0].manifest.task.braking().with_limit(settings.limit)
        scene, *_ = [scene_of(runner, task) for runner in runners]  # each must fit
        running = np.concatenate([running_states(runner, 4096, settings.seed) for runner in runners])
        stumbling = [stumbling_states(runner, 1024, settings.seed) for runner in runners if task.hard_limits]
        blind = plan_blind_stop(scene, running, settings.seed)
        run = cls(settings, scene, RunState(Beginning(starts=np.concatenate((running, *stumbling)), blind_stop=blind)))
        run.learner.actor.layers[-1][1].copy_(torch.tensor(blind.actions[0]))  # begin from what is safe when blind
        return run

    @classmethod
    def _transfer(cls, given: dict[str, Any], origin: str, source: Policy) -> Self:
        own = source.manifest.task
        if own.is_brake:
            raise InputError(f"{source.origin}: a brake is not transferred; train one with `feat train --task brake`")
        name = str(given.get("task", own.name))
        task = own if name == own.name else load_task(name)
        settings = transfer_settings(given, origin, task, source)
        scene = scene_of(source, task.with_limit(settings.limit))
        guarded = tuple(_guardable(name, scene) for name in settings.shield_for)
        state = RunState(Beginning(source_identity=source.identity, source=source, guarded=guarded))
        if source.is_imported:
            run = cls(settings, scene_for_copy(source, scene, settings.conditions), state)
            require_exportable(run.learner, run.scene)
            rng = np.random.default_rng([settings.seed, 8])
            distil(run.learner, AnchoredRollout(run.envs(rng), run.learner.actor, rng, source), settings)
            return run
        _require_same_networks(task, settings, source, origin)
        run = cls(settings, scene, state)
        try:
            run.learner.start_from(source_weights(source))
        except (KeyError, RuntimeError):
            raise InputError(f"{source.origin}: its stored weights do not fit its settings; export it again") from None
        return run

    @classmethod
    def load(cls, folder: Path, given: dict[str, Any] | None = None, origin: str = "") -> Self:
        """The run as of its checkpoint. `given` may repeat its settings, and change only `MAY_CHANGE`.

        It is on the CPU unless `given` says otherwise, so that it opens on any computer.
        """
        arrays, notes = read_checkpoint(folder)
        saved = validate(RunSettings, notes["settings"], folder)
        settings = validate(RunSettings, notes["settings"] | {"device": "cpu"} | (given or {}), origin or folder)
        for name in RunSettings.model_fields.keys() - MAY_CHANGE:
            if getattr(settings, name) != getattr(saved, name):
                was = shlex.quote(str(saved.model_dump(mode="json")[name]))
                raise InputError(
                    f"{folder}: {name} is {was} in this run; leave it out to resume, or choose another --out"
                )
        task = validate(Task, notes["task"], folder)
        scene = Scene(task, unpack(task.model, notes["model"], str(folder)))
        run = cls(settings, scene, RunState.unpack(arrays, notes["notes"], str(folder)))
        run.learner.restore({name: torch.tensor(array) for name, array in under("learner/", arrays).items()})
        run.learner.rng.bit_generator.state = notes["rng"]
        run.iteration, run.steps, run.seconds = notes["progress"]
        return run

    def save(self, folder: RunFolder) -> None:
        learned = {name: tensor.numpy(force=True) for name, tensor in self.learner.state().items()}
        state_arrays, state_notes = self.state.pack()
        notes = {
            "settings": self.settings.model_dump(mode="json"),
            "task": self.scene.task.model_dump(mode="json"),
            "model": pack(self.scene.task.model, self.scene.files),
            "rng": self.learner.rng.bit_generator.state,
            "progress": (self.iteration, self.steps, self.seconds),
            "notes": state_notes,
        }
        folder.save(prefixed("learner/", learned) | state_arrays, notes)

    def envs(self, rng: np.random.Generator) -> Envs:
        own, starts = self.settings, self.state.beginning.starts
        return Envs(self.scene, own.conditions, own.envs, rng, own.threads, starts, own.end_on_fall, own.device)

    def learn(self, batch: Batch, figures: dict[str, float], workers: Workers) -> dict[str, float]:
        """One update. Returns the batch's `figures` with the update's own."""
        batch.costs[batch.ended] += self.settings.fall_cost
        self.learner.settings = self.settings.cooled(self.steps)
        figures = figures | self.learner.update(batch, workers)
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
        settings, beginning = self.settings, self.state.beginning
        training = settings.model_dump(mode="json", exclude=set(NOT_STORED)) | {
            "task": self.scene.task.name,
            "source": beginning.source_identity,
            "brake_for": [Path(name).stem for name in settings.brake_for],
            "shield_for": [policy.identity for policy in beginning.guarded],
            "steps": self.steps,
        }
        takeover = Takeover(
            above=settings.takeover, shortest=settings.shortest_takeover, longest=settings.longest_takeover
        )
        return export(self.learner, self.scene, training, beginning.blind_stop, takeover if beginning.guarded else None)


def require_device(device: Device) -> None:
    require_physics(device)
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("device: this torch has no CUDA; install a build with it, as docs/gpu.md shows")


def _guardable(name: str, scene: Scene) -> Policy:
    policy = load_policy(name)
    if difference := drive_misfit(policy, scene.mdp):
        raise InputError(f"{policy.origin} does not fit the first policy's robot, where {difference}")
    return policy


def _require_same_networks(task: Task, settings: RunSettings, source: Policy, origin: str) -> None:
    own = source.manifest.task
    if len(task.constraints) != len(own.constraints):
        raise InputError(f"{origin}: task: it must have as many constraints as the source's, whose critics it takes")
    for key in NETWORK_KEYS:
        if getattr(task, key) != getattr(own, key):
            raise InputError(f"{origin}: task: its `{key}` must be the source's, whose networks it takes")
    if settings.filter_hidden and not source.manifest.training.get("filter_hidden") and not can_gain_a_filter(own):
        raise InputError(f"{origin}: filter_hidden: a filter cannot be added under this task; leave it out")
