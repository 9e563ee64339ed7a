"""What counts as a fall."""

from itertools import islice

import numpy as np
import pytest

from feat_ros.evaluation.episodes import play
from feat_ros.runtime.policy import load_policy
from feat_ros.sim.envs import Envs
from feat_ros.sim.gym_env import TaskEnv
from feat_ros.sim.scene import scene_of
from feat_ros.task.disturbance import Disturbance
from feat_ros.task.falls import FallDetector
from feat_ros.task.robot import PITCH
from feat_ros.training.evaluate import evaluate
from feat_ros.training.loop import _rollout
from feat_ros.training.run import Run

CPO = load_policy("cpo")


@pytest.mark.parametrize(
    ("pitches", "falls"),
    [
        ([0.7] * 60, 1),
        ([-0.7] * 600, 1),
        ([0.45, 0.9] * 300, 1),
        ([0.9] * 15 + [0] * 100, 0),
        ([0.6] * 5 + [-0.6] * 5 + [0.35] * 600, 0),
        ([0, 1.1, 0], 1),
        (([0.7] * 100 + [0] * 100) * 3, 3),
        ([0, np.nan], 1),
    ],
    ids=["nose", "tail", "thrashing", "stumble", "leaning gait", "past upright", "righted", "unknown"],
)
def test_a_fall_is_counted_once_and_a_stumble_is_none(pitches, falls):
    mdp = CPO.manifest.mdp()
    detector, states = FallDetector(mdp), np.zeros((len(pitches), mdp.robot.size))
    states[:, PITCH] = pitches
    assert sum(bool(detector.update(state)) for state in states) == falls
    detector.reset()
    assert not detector.down and not detector.update(np.zeros(mdp.robot.size))


@pytest.fixture(scope="module")
def stumbles():
    """The envs after 500 steps of `cpo` under heavy noise, and their pitches."""
    envs = Envs(scene_of(CPO), Disturbance(sigma=0.2), 40, np.random.default_rng(0), threads=1)
    return envs, np.abs([state[:, PITCH] for _, state in islice(play(CPO, envs), 500)])


def test_robots_that_never_get_up_are_down_and_those_that_run_are_not(stumbles):
    envs, pitch = stumbles
    never_up, running = pitch[-100:].min(0) > 0.3, pitch[-100:].mean(0) < 0.2
    on_the_nose = never_up & (pitch.max(0) < 1)
    assert on_the_nose.sum() >= 5 and running.sum() >= 5
    assert envs.falls.down[never_up].all() and not envs.falls.down[running].any()
    assert evaluate(CPO, sigma=0.2, episodes=40, threads=1).falls >= never_up.sum()


def test_training_and_the_gymnasium_env_see_a_robot_stuck_on_its_nose(stumbles):
    envs, pitch = stumbles
    stuck = np.flatnonzero(envs.falls.down & (pitch.max(0) < 1))[:1]
    start = np.hstack((envs.physics.qpos, envs.physics.qvel))[stuck]

    rollout = _rollout(Run.new({"source": "cpo", "method": "cpo", "envs": 1, "end_on_fall": True}, ""))
    rollout.envs.physics.reset(np.arange(1), start)
    rollout.actor.log_std.fill_(-5)
    batch, figures = rollout.collect(60, smooth=False)
    assert figures["falls"] == batch.ended.sum() == 1 and np.abs(batch.truth[..., 1]).max() < 1

    env = TaskEnv()
    observation = env.reset(seed=0)[0]
    env.envs.physics.reset(np.arange(1), start)
    for _ in range(60):
        observation, *_, info = env.step(CPO.act(observation[None], CPO.blank_memory())[0][0])
    assert info["fell"] and abs(observation[1]) < 1
