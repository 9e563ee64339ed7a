"""Whole episodes of a policy file, summed up with intervals and upper bounds."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import Field

from feat_ros.core.arrays import Array
from feat_ros.core.config import Seed, Switch, Whole
from feat_ros.core.devices import DEVICE_HELP, Device
from feat_ros.core.progress import counting
from feat_ros.evaluation.intervals import Estimate, chance, chance_bound, estimate, mean_bound
from feat_ros.evaluation.outcomes import Outcomes
from feat_ros.runtime.policy import Policy
from feat_ros.safety.shield import NONE, load_shield
from feat_ros.sim.envs import Envs
from feat_ros.sim.players import Player, ShieldedRobots
from feat_ros.sim.scene import Scene, scene_of
from feat_ros.task.definition import load_task
from feat_ros.task.disturbance import Disturbance
from feat_ros.task.mdp import Bounds, Mdp

MAX_EPISODES = 100_000
AT_ONCE, AT_ONCE_ON_GPU = 512, 16_384


class EvaluationSettings(Disturbance):
    episodes: Whole = Field(100, ge=1, le=MAX_EPISODES, description="episodes for each sigma; 1,000 for a verdict")
    seed: Seed = Field(0, description="the same seed repeats an evaluation")
    task: str | None = Field(None, description="another task for the same robot")
    shield: Switch = Field(NONE, description="guard the policy with the robot's shipped shield, or with this file")
    threads: Whole = Field(0, ge=0, le=1024, description="physics threads; 0 uses every core")
    device: Device = Field("cpu", description=DEVICE_HELP)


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
    stops: int  # episodes that broke a hard limit or fell, where the monitor would have braked
    shielded: float  # the share of all steps that a shield drove
    means: dict[str, float]  # of the task's reported signals, over all steps


def play(policy: Policy, envs: Envs, shielded: ShieldedRobots | None = None) -> Iterator[tuple[Array, Array]]:
    """Each step's actions and new states, for ever."""
    player = Player(policy, envs)
    while True:
        action = player.act()
        yield shielded.step(action) if shielded else (action, envs.step(action))


def scene_for(policy: Policy, settings: EvaluationSettings) -> Scene:
    return scene_of(policy, load_task(settings.task) if settings.task else None)


def run_episodes(policy: Policy, scene: Scene, settings: EvaluationSettings) -> Outcomes:
    """Run the deterministic policy."""
    rng, total = np.random.default_rng(settings.seed), settings.episodes
    shield = load_shield(settings.shield, scene.mdp)
    parts, at_once = [], AT_ONCE if settings.device == "cpu" else AT_ONCE_ON_GPU
    for done in range(0, total, at_once):
        envs = Envs(scene, settings, min(at_once, total - done), rng, settings.threads, device=settings.device)
        about = f"Episodes {done + 1:,} to {done + len(envs.age):,} of {total:,}"
        parts.append(_episodes(policy, envs, ShieldedRobots(shield, envs) if shield else None, about))
    return Outcomes.joined(parts)


def summarise(outcomes: Outcomes, mdp: Mdp, conditions: Disturbance) -> Evaluation:
    total, falls = len(outcomes), int(outcomes.fell.sum())
    cost = outcomes.violations / outcomes.steps
    means = outcomes.steps @ outcomes.means / outcomes.steps.sum()
    return Evaluation(
        disturbance=conditions.disturbance().model_dump(mode="json"),
        episodes=total,
        returns=estimate(outcomes.returns),
        cost=estimate(cost, 0, 1),
        cost_bound=mean_bound(cost),
        costs=dict(zip(mdp.task.constraints, outcomes.costs.mean(0).tolist(), strict=True)),
        violations=int(outcomes.violations.sum()),
        falls=falls,
        fall_chance=chance(falls, total),
        fall_bound=chance_bound(falls, total),
        stops=int(outcomes.stopped.sum()),
        shielded=float(outcomes.shielded.sum() / outcomes.steps.sum()),
        means={mdp.signals.names[column]: float(mean) for column, mean in zip(mdp.reported, means, strict=True)},
    )


def _episodes(policy: Policy, envs: Envs, guarded: ShieldedRobots | None, about: str) -> Outcomes:
    """One episode of each env."""
    mdp, count = envs.mdp, len(envs.age)
    hard_limits = Bounds((*mdp.task.hard_limits, *mdp.task.upright), mdp.signals)
    returns, steps, violations, shielded = np.zeros((4, count))
    broken = np.zeros((count, len(mdp.limits)))
    reported = np.zeros((count, len(mdp.reported)))
    fell, stopped = np.zeros((2, count), bool)
    running = np.ones(count, bool)
    for _, (action, state) in zip(counting(mdp.task.episode_steps, about), play(policy, envs, guarded), strict=False):
        costs = mdp.costs(state) * running[:, None]
        returns += running * mdp.reward(state, action)
        steps += running
        violations += costs.max(1)
        broken += costs
        reported += state[:, mdp.reported] * running[:, None]
        fell |= running & envs.falls.down
        stopped |= running & hard_limits.broken(state)
        if guarded:
            shielded += running & guarded.shield.driving
            stopped |= running & guarded.shield.overstays
        running &= ~envs.over()
        if not running.any():
            break
    return Outcomes(
        returns, steps, violations, broken / steps[:, None], fell, stopped | fell, shielded, reported / steps[:, None]
    )
