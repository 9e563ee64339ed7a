"""From a foreign ONNX file to a sealed policy, and its scorecard."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from onnx import helper

from feat_ros import __version__
from feat_ros.core.arrays import Array
from feat_ros.core.config import validate
from feat_ros.core.errors import InputError
from feat_ros.evaluation.acceptance import Standard, scorecard
from feat_ros.evaluation.episodes import EvaluationSettings, play, run_episodes, summarise
from feat_ros.evaluation.intervals import fewest_samples
from feat_ros.importing.formats import Description, describe
from feat_ros.importing.imported_task import imported_task
from feat_ros.importing.input_plan import InputPlan
from feat_ros.importing.layout_file import NetworkLayout
from feat_ros.importing.network import Network, answers_of
from feat_ros.importing.onnx_file import read_onnx
from feat_ros.importing.wrapper import Wrapper
from feat_ros.runtime.policy import Policy, sealed
from feat_ros.sim.envs import Envs
from feat_ros.sim.model_files import pack
from feat_ros.sim.scene import Scene
from feat_ros.task.definition import GYMNASIUM, Task
from feat_ros.task.disturbance import Disturbance
from feat_ros.task.manifest import FORMAT_VERSION, MANIFEST_KEY, Check, Gains, Manifest
from feat_ros.task.scorecard import Scorecard
from feat_ros.task.signals import ODOMETRY

TRIAL_ROBOTS, TRIAL_STEPS = 8, 250  # of the short run that shows the observation's usual values
LEAST_SPREAD = 0.01
ROUND_EPISODES, MOST_EPISODES = 500, 5000  # for a scorecard, unless the user asks for a number


class Imported(NamedTuple):
    policy: Policy
    scene: Scene
    notes: list[str]  # how the network was read, and what was assumed or changed


class Scored(NamedTuple):
    policy: Policy  # with the card in it
    card: Scorecard
    means: dict[str, float]  # of the task's reported signals


def import_policy(
    path: Path, task: Task, config: Path | None = None, motors: Sequence[str] = (), period: float | None = None
) -> Imported:
    """The network at `path` as a policy for `task`, still without a scorecard."""
    foreign = read_onnx(path)
    metadata = {entry.key: entry.value for entry in foreign.metadata_props}
    if MANIFEST_KEY in metadata:
        raise InputError(f"{path}: this is a feat_ros policy already, and needs no import")
    original = Scene(task)
    description = describe(path, metadata, config, motors, original.mdp)
    layout = _with_period(description, period)
    network = Network(foreign, str(path), layout.output, layout.state)
    try:
        changed_task, changes = imported_task(original.mdp, layout)
        scene = Scene(changed_task, original.files)
        wrapper = Wrapper(network, InputPlan(layout, scene.mdp))
        model = wrapper.model()
    except InputError as error:
        raise InputError(f"{description.origin}: {error}") from None

    notes = [f"Format: {description.format}. Input: {wrapper.plan.sum_text()}.", *description.notes, *changes]
    if ODOMETRY in scene.mdp.sensors - original.mdp.sensors:
        notes.append("The network reads the base's motion, so on hardware it needs odometry.")
    provenance = {
        "imported_from": path.name,
        "format": description.format,
        "network_sha256": hashlib.sha256(foreign.graph.SerializeToString()).hexdigest()[:12],
    }
    return Imported(_policy(model, wrapper.memory_size, scene, provenance, str(path)), scene, notes)


def episodes_needed(task: Task) -> int:
    """A round number of episodes, enough for a clean record to show the task's tightest limit."""
    tightest = min((each.limit for each in task.constraints.values() if each.limit), default=1.0)
    rounded = ROUND_EPISODES * math.ceil(fewest_samples(tightest) / ROUND_EPISODES)
    return min(rounded, MOST_EPISODES)


def scored(imported: Imported, settings: EvaluationSettings) -> Scored:
    outcomes = run_episodes(imported.policy, imported.scene, settings)
    standard = replace(Standard.of(imported.scene.task), remedy="harden it with `feat transfer`")
    card = scorecard(outcomes, standard, settings, settings.seed)
    means = summarise(outcomes, imported.scene.mdp, settings).means
    return Scored(imported.policy.amended(scorecard=card), card, means)


def _with_period(description: Description, period: float | None) -> NetworkLayout:
    layout = description.layout
    if period is None:
        return layout
    if layout.control_period is not None and not np.isclose(layout.control_period, period):
        raise InputError(f"{description.origin}: it says {layout.control_period:g} s, and --period says {period:g} s")
    return validate(NetworkLayout, dict(layout) | {"control_period": period}, "--period")


def _policy(model: onnx.ModelProto, memory_size: int, scene: Scene, provenance: dict[str, str], origin: str) -> Policy:
    """A first version takes a trial run, which gives the manifest its checks and the observation's spread."""
    task, envs = scene.task, Envs(scene, Disturbance(), TRIAL_ROBOTS, np.random.default_rng(0), threads=1)

    def checks_on(observations: Array) -> tuple[Check, ...]:
        memory = np.zeros((len(observations), memory_size), np.float32)
        inputs = {"observation": observations} | ({"memory": memory} if memory_size else {})
        actions = answers_of(model, inputs, origin)["action"]
        if not np.isfinite(actions).all():
            raise InputError(f"{origin}: the network's output is not a number; its weights are damaged")
        return tuple(
            Check(observation=seen.tolist(), memory=blank.tolist(), action=action.tolist())
            for seen, blank, action in zip(observations, memory, actions, strict=True)
        )

    manifest = Manifest(
        format_version=FORMAT_VERSION,
        robot=scene.robot,
        task=task if task.model.startswith(GYMNASIUM) else task.model_copy(update={"model": Path(task.model).name}),
        observation=scene.mdp.observation_names,
        observation_spread=(LEAST_SPREAD,) * len(scene.mdp.observed),
        memory_size=memory_size,
        exploration=(0.0,) * len(scene.robot.joints),
        training=provenance,
        checks=checks_on(envs.seen[:1]),
        drive=Gains.of(scene.mdp),
    )
    model.producer_name, model.producer_version = "feat_ros", __version__
    helper.set_model_props(model, {MANIFEST_KEY: manifest.model_dump_json(), **pack(task.model, scene.files)})
    first_version = Policy(sealed(model), origin)

    seen = _upright_observations(first_version, envs)
    spread = np.maximum(seen.std(0), LEAST_SPREAD)
    usual = np.stack((seen.mean(0), seen[0], seen[len(seen) // 2], seen[-1]))  # the first check holds the mean
    return first_version.amended(observation_spread=tuple(spread.tolist()), checks=checks_on(usual))


def _upright_observations(policy: Policy, envs: Envs) -> Array:
    seen, upright = [envs.seen.copy()], np.ones(len(envs.seen), bool)
    for _ in islice(play(policy, envs), min(TRIAL_STEPS, envs.mdp.task.episode_steps)):
        upright &= ~envs.falls.down
        if not upright.any():
            break
        seen.append(envs.seen[upright])
    return np.concatenate(seen)
