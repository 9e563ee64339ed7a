"""Whole episodes of a policy file, summed up with intervals and upper bounds."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import Field

from feat_ros.core.arrays import Array
from feat_ros.core.config import Seed, Whole
from feat_ros.evaluation.intervals import Estimate, chance, chance_bound, estimate, mean_bound
from feat_ros.runtime.policy import Policy
from feat_ros.sim.envs import Envs
from feat_ros.sim.scene import Scene, scene_of
from feat_ros.task.definition import load_task
from feat_ros.task.disturbance import Disturbance

MAX_EPISODES = 100_000
AT_ONCE = 512


class EvaluationSettings(Disturbance):
    episodes: Whole = Field(100, ge=1, le=MAX_EPISODES, description="episodes for each sigma; 1,000 with --limit")
    seed: Seed = Field(0, description="the same seed repeats an evaluation")
    task: str | None = Field(None, description="another task for the same robot")
    threads: Whole = Field(0, ge=0, le=1024, description="physics threads; 0 uses every core")


@dataclass(frozen=True)
class Evaluation:
    """`cost` is the share of an episode's steps that break any constraint. Bounds are one-sided, at 95%."""

    disturbance: dict[str, Any]
    episodes: int
    returns: Estimate
    cost: Estimate
    cost_bound: float
    costs: dict[str, float]
    violations: int
    falls: int
    fall_chance: Estimate
    fall_bound: float


def play(policy: Policy, envs: Envs) -> Iterator[tuple[Array, Array]]:
    """Each step's actions and new states, for ever."""
    memory = policy.blank_memory(len(envs.age))
    while True:
        action, memory = policy.act(envs.seen, memory)
        yield action, envs.step(action)


def run_episodes(policy: Policy, settings: EvaluationSettings) -> Evaluation:
    """Run the deterministic policy."""
    scene = scene_of(policy, load_task(settings.task) if settings.task else None)
    rng, total = np.random.default_rng(settings.seed), settings.episodes
    groups = [_episodes(policy, scene, settings, min(AT_ONCE, total - done), rng) for done in range(0, total, AT_ONCE)]
    returns, lengths, fell, violations, *each = np.concatenate(groups, axis=1)
    falls = int(np.count_nonzero(fell))
    return Evaluation(
        disturbance=settings.disturbance().model_dump(mode="json"),
        episodes=total,
        returns=estimate(returns),
        cost=estimate(violations / lengths, 0, 1),
        cost_bound=mean_bound(violations / lengths),
        costs={name: float(np.mean(count / lengths)) for name, count in zip(scene.task.constraints, each, strict=True)},
        violations=int(violations.sum()),
        falls=falls,
        fall_chance=chance(falls, total),
        fall_bound=chance_bound(falls, total),
    )


def _episodes(
    policy: Policy, scene: Scene, settings: EvaluationSettings, count: int, rng: np.random.Generator
) -> Array:
    """A column for each episode: its return, then counts of steps, fallen steps, violations and each cost."""
    mdp, envs = scene.mdp, Envs(scene, settings, count, rng, settings.threads)
    totals, running = np.zeros((4 + len(mdp.limits), count)), np.ones(count, bool)
    for action, state in play(policy, envs):
        costs = mdp.costs(state).T
        totals += running * np.vstack(
            (mdp.reward(state, action), running, mdp.upright.broken(state), costs.max(0), costs)
        )
        running &= ~envs.over()
        if not running.any():
            break
    return totals
