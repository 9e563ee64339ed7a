"""Training in simulation: collect, update, log, checkpoint."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from feat_ros.core.config import to_yaml
from feat_ros.core.errors import RunError
from feat_ros.core.files import absolute, write_atomic
from feat_ros.learning.shield_learner import ShieldLearner
from feat_ros.learning.workers import Workers
from feat_ros.training import judging
from feat_ros.training.distillation import AnchoredRollout
from feat_ros.training.folder import CANDIDATE, CONFIG, POLICY, RunFolder, has_checkpoint
from feat_ros.training.rollout import Rollout
from feat_ros.training.run import Run
from feat_ros.training.shield_rollout import ShieldRollout

type Watcher = Callable[[Run, dict[str, float]], bool | None]

# What torch, C++ and the threading module say, in a RuntimeError, when an allocation fails.
OUT_OF_MEMORY = ("can't allocate memory", "bad_alloc", "can't start new thread")


@contextmanager
def _memory_guard() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and not any(words in str(error) for words in OUT_OF_MEMORY):
            raise
        raise RunError("out of memory; choose smaller networks, a smaller batch or fewer envs") from None


@contextmanager
def open_run(out: str | Path, given: dict[str, Any], resume: bool, origin: str) -> Iterator[tuple[Run, RunFolder]]:
    """A run and its folder, ready to log. Nothing is written until the settings have passed."""
    path = absolute(out)
    with _memory_guard():
        fresh = None if resume and has_checkpoint(path) else Run.new(given, origin)
        with RunFolder(path, resume and not fresh) as folder:
            run = fresh or Run.load(path, given, origin)
            if fresh:
                run.save(folder)
            write_atomic(path / CONFIG, to_yaml(run.settings))
            folder.open_logs(run.iteration)
            yield run, folder


def train(
    out: str | Path, resume: bool = False, watch: Watcher | None = None, origin: str = "settings", **given: Any
) -> Path | None:
    """Pre-train, or transfer if `source` is given. `given` are fields of `RunSettings`. Returns the policy's path.

    `watch` sees each iteration's row. If it returns true, training saves a checkpoint and returns None.
    """
    with open_run(out, given, resume, origin) as (run, folder):
        return optimise(run, folder, watch)


def optimise(run: Run, folder: RunFolder, watch: Watcher | None) -> Path | None:
    settings, rollout = run.settings, _rollout(run)
    with Workers(rollout.envs.physics.batch.nthread) as workers:
        saved = began = time.monotonic()
        while run.iteration < settings.iterations:
            try:
                batch, figures = rollout.collect(settings.horizon, settings.smooth_cost)
                figures = run.learn(batch, figures, workers)
            except RunError as error:
                raise RunError(
                    f"iteration {run.iteration + 1}: {error}; {folder.path} keeps its last good checkpoint"
                ) from None
            now = time.monotonic()
            row = run.record(folder, batch.reward.size, now - began, figures)
            began = now
            pause = bool(watch and watch(run, row)) and run.iteration < settings.iterations
            if pause or now - saved >= settings.checkpoint_seconds or run.iteration == settings.iterations:
                run.state.rollout = rollout.state()
                run.save(folder)
                saved = now
            if pause:
                return None
    return _conclude(run, folder)


def _conclude(run: Run, folder: RunFolder) -> Path:
    """Judge the policy and write the result. A refused candidate is kept beside it."""
    run.state.judgement = judgement = judging.judge(run)
    run.save(folder)
    if judgement and judgement.objections:
        write_atomic(folder.path / CANDIDATE, judging.candidate(run).data)
    else:
        (folder.path / CANDIDATE).unlink(missing_ok=True)
    write_atomic(folder.path / POLICY, judging.result(run).data)
    return folder.path / POLICY


def _rollout(run: Run) -> Rollout:
    """The run's envs, where its checkpoint left them."""
    rng, beginning = np.random.default_rng([run.settings.seed, 2]), run.state.beginning
    rollout: Rollout
    if isinstance(run.learner, ShieldLearner):
        rollout = ShieldRollout(run.envs(rng), run.learner, rng, beginning.guarded)
    elif beginning.source and beginning.source.is_imported:
        rollout = AnchoredRollout(run.envs(rng), run.learner.actor, rng, beginning.source)
    else:
        rollout = Rollout(run.envs(rng), run.learner.actor, rng)
    if run.state.rollout:
        rollout.restore(run.state.rollout)
    return rollout
