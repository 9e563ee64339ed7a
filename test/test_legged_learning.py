"""Memory, symmetry and the policy file of a robot with a position drive."""

import json
from itertools import islice

import numpy as np
import onnxruntime
import pytest
import torch

from feat_ros.core.errors import InputError
from feat_ros.evaluation.episodes import play
from feat_ros.learning.workers import Workers
from feat_ros.sim.envs import Envs
from feat_ros.task.disturbance import Disturbance
from feat_ros.training.loop import _rollout, train
from feat_ros.training.run import Run

SMALL = {"hidden": [9, 8], "critic_hidden": [8], "filter_hidden": [8], "envs": 8, "batch": 128, "imitation": 0}
LEGS = np.array([3, 4, 5, 0, 1, 2, 9, 10, 11, 6, 7, 8])  # left for right
HIPS = np.tile([-1, 1, 1], 4)


def task_file(folder, text):
    (folder / "variant.yaml").write_text(f"extends: go2\n{text}")
    return str(folder / "variant.yaml")


def trained(updates=2, **given):
    run = Run.new({"task": "go2"} | SMALL | given, "")
    rollout = _rollout(run)
    for _ in range(updates):
        run.learn(*rollout.collect(16, smooth=True), Workers())
    return run


def test_the_file_runs_without_this_package_and_gives_targets():
    session = onnxruntime.InferenceSession(trained().export().data)
    drive = json.loads(session.get_modelmeta().custom_metadata_map["feat_ros"])["drive"]
    inputs = {port.name: np.ones((2, port.shape[1]), np.float32) for port in session.get_inputs()}
    action, target = session.run(["action", "target"], inputs)
    assert inputs["observation"].shape == (2, 33) and (drive["kp"], drive["kd"]) == ([45] * 12, [1.5] * 12)
    np.testing.assert_allclose(target, np.tile([0, 0.9, -1.8], 4) + 0.8 * action, atol=1e-6)


@pytest.mark.parametrize(("history", "size"), [(0, 12), (1, 45), (3, 135)])
def test_the_memory_holds_the_last_actions_and_observations_and_the_phase(tmp_path, history, size):
    run = trained(task=task_file(tmp_path, f"history: {history}"), filter_hidden=[])
    policy, normaliser, rng = run.export(), run.learner.actor.normaliser, np.random.default_rng(0)
    memory, frames = policy.blank_memory(), []
    for observation in rng.normal(0, 0.1, (5, 1, 33)).astype(np.float32):
        action, memory = policy.act(observation, memory)
        frames = [*action[0], *normaliser(torch.from_numpy(observation))[0], *frames]
    np.testing.assert_allclose(memory[0], [*frames[:size], 5 * 0.02 / 0.32], atol=1e-5)


def test_a_trained_policy_answers_a_mirrored_robot_with_mirrored_actions():
    policy, rng = trained(updates=4, delta=0.5).export(), np.random.default_rng(0)
    memory = policy.blank_memory(2)
    memory[1, -1] = 0.5  # the other diagonal pair
    order = np.r_[:9, 9 + LEGS, 21 + LEGS]
    signs = np.r_[-1, 1, -1, 1, -1, 1, 1, -1, -1, HIPS, HIPS]
    for observation in policy.manifest.checks[0].observation + rng.normal(0, 0.2, (5, 33)):
        (action, mirrored), memory = policy.act(np.stack((observation, signs * observation[order])), memory)
        np.testing.assert_allclose(mirrored, HIPS * action[LEGS], atol=1e-4)
    assert np.abs(action - mirrored).max() > 0.01


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("start: {keyframe: standing, pose: {FR_thigh_joint: 1}}", "no single mirror image"),
        ("drive: {kp: {'*': 30, FR_hip_joint: 20}, kd: 1, lying: {'*': 0, '*calf*': -2}}", "differ"),
        ("gait: {seconds: 1, lift: 0.1, offsets: [0, 0.25, 0.5, 0.75]}", "half a stride apart"),
        ("privileged: [FR_foot.slip]", "'FL_foot.slip' too"),
    ],
)
def test_a_lopsided_task_is_not_taken_for_symmetric(tmp_path, text, words):
    with pytest.raises(InputError, match=words):
        trained(task=task_file(tmp_path, text))


def test_imitation_alone_makes_a_robot_walk_the_way_it_is_told(tmp_path):
    task = task_file(
        tmp_path, "commands: {vx: [-0.8, 0.8], still: 0, seconds: 9}\nobservation: [command, body_velocity]"
    )
    run = trained(updates=0, task=task, hidden=[64, 64], filter_hidden=[], imitation=600)
    envs = Envs(run.scene, Disturbance(), 12, np.random.default_rng(0), threads=1)
    run.learner.actor.normaliser.deviation[:6] = 0.5  # about what the first batch would find
    states = np.array([state for _, state in islice(play(run.export(), envs), 100)])[30:]
    told, speed = (states[..., envs.mdp.signals.columns(name)[0]].mean(0) for name in ("command", "body_velocity"))
    assert np.corrcoef(told, speed)[0, 1] > 0.9 and np.polyfit(told, speed, 1)[0] > 0.3


def test_a_run_under_every_disturbance_resumes_exactly_and_transfers(tmp_path):
    given = {"task": task_file(tmp_path, "episode_steps: 20"), "roughness": "0:0.02", "verdict_episodes": 0} | SMALL
    whole = train(tmp_path / "whole", steps=512, **given)
    train(tmp_path / "halves", steps=256, **given)
    assert train(tmp_path / "halves", resume=True, steps=512).read_bytes() == whole.read_bytes()
    moved = Run.load(train(tmp_path / "moved", source=str(whole), steps=128, envs=8, batch=128, payload=6).parent)
    assert moved.settings.kronecker and not torch.equal(moved.learner.actor.theta, moved.learner.source)
