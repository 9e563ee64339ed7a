"""What a stop starts from, and the search for the safest stop without sensors."""

from itertools import islice

import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.core.progress import counting
from feat_ros.evaluation.episodes import play
from feat_ros.runtime.policy import Policy
from feat_ros.sim.envs import Envs
from feat_ros.sim.physics import Physics
from feat_ros.sim.scene import Scene, scene_of
from feat_ros.task.disturbance import Disturbance
from feat_ros.task.manifest import BlindStop
from feat_ros.task.mdp import Bounds

RUNNING = Disturbance.model_validate({"sigma": (0, 0.2), "mass": (0.9, 1.2), "friction": (0.8, 1.2)})
STUMBLING = RUNNING.model_copy(update={"sigma": (0.3, 0.7)})
RUN_UP = 100  # control periods
BLIND_TIMES = (0.0, 0.4, 1.5, 3.0)
GENERATIONS, POPULATION, ELITE, TRIALS = 12, 32, 6, 96


def running_states(policy: Policy, count: int, seed: int) -> Array:
    """About `count` upright rows of qpos and qvel from runs of `policy`.

    Two thirds come after one or two periods of a held torque, as when a fault has yet to be noticed.
    """
    scene, rng = scene_of(policy), np.random.default_rng([seed, 3])
    envs = Envs(scene, RUNNING, max(1, count // 3), rng, threads=1)
    physics, found = envs.physics, []
    moments = rng.integers(RUN_UP, size=len(envs.age))
    held, kept = np.zeros((len(moments), len(scene.robot.joints))), np.zeros_like(physics.batch.state)
    for step, (action, _) in enumerate(islice(play(policy, envs), RUN_UP)):
        now = moments == step
        held[now], kept[now] = action[now], physics.batch.state[now]
    physics.batch.state[:] = kept
    for _ in range(3):
        upright = ~scene.mdp.upright.broken(scene.mdp.signals.complete(scene.state(physics.qpos, physics.qvel)))
        found.append(np.hstack((physics.qpos, physics.qvel))[upright])
        physics.step(held)
    return np.concatenate(found)


def stumbling_states(policy: Policy, count: int, seed: int) -> Array:
    """Up to `count` rows of qpos and qvel at which a run of `policy` under heavy noise first broke a hard limit."""
    scene, rng = scene_of(policy), np.random.default_rng([seed, 7])
    envs, mdp = Envs(scene, STUMBLING, count, rng, threads=1), scene.mdp
    limits, sound, found = Bounds(mdp.task.hard_limits, mdp.signals), np.ones(count, bool), []
    for _, state in islice(play(policy, envs), RUN_UP):
        broken, fallen = limits.broken(state), mdp.upright.broken(state)
        found.append(np.hstack((envs.physics.qpos, envs.physics.qvel))[sound & broken & ~fallen])
        sound &= ~(broken | fallen)
    return np.concatenate(found)


def plan_blind_stop(scene: Scene, starts: Array, seed: int) -> BlindStop:
    """Two postures, held in turn and then released, found by the cross-entropy method."""
    rng, joints = np.random.default_rng([seed, 4]), len(scene.robot.joints)
    physics = Physics(scene, RUNNING, POPULATION * TRIALS, rng)
    mean, spread = np.zeros((2, joints)), np.full((2, joints), 0.4)
    complete = scene.mdp.signals.complete
    for _ in counting(GENERATIONS, "Searching for the safest stop without sensors"):
        postures = rng.normal(mean, spread, (POPULATION, 2, joints)).clip(-1, 1)
        physics.reset(np.arange(len(physics.state)), np.tile(rng.choice(starts, TRIALS), (POPULATION, 1)))
        plans, danger = [_plan(posture) for posture in postures], np.zeros(len(physics.state))
        widest = scene.mdp.upright.room(complete(scene.state(scene.start[None], physics.qvel[:1] * 0)))
        for time in np.arange(0, BLIND_TIMES[-1] + 0.5, physics.seconds):
            state = physics.step(np.repeat([plan.action(time) for plan in plans], TRIALS, axis=0))
            danger = np.maximum(danger, (1 - scene.mdp.upright.room(complete(state)) / widest).max(-1).clip(0, 1))
            if danger.min() == 1:
                break  # every trial has fallen, as a robot that must balance does; then the least torque wins
        ranks = np.lexsort((np.square(postures).sum((1, 2)), (danger**4).reshape(POPULATION, TRIALS).mean(1)))
        elite = postures[ranks[:ELITE]]
        mean, spread = elite.mean(0), 0.5 * spread + 0.5 * elite.std(0)
    return _plan(mean.round(3))


def _plan(postures: Array) -> BlindStop:
    first, second = map(tuple, postures.tolist())
    return BlindStop(times=BLIND_TIMES, actions=(first, second, second, (0.0,) * len(first)))
