"""MJX on the processor against MuJoCo itself, and the learner on a device that does not share the host's memory."""

import csv
from itertools import islice

import numpy as np
import pytest
import torch
from pretended_gpu import PretendedGpu

from feat_ros.core import devices
from feat_ros.core.errors import RunError
from feat_ros.evaluation.episodes import play
from feat_ros.runtime.policy import load_policy
from feat_ros.sim.envs import Envs
from feat_ros.sim.scene import scene_of
from feat_ros.task.disturbance import Disturbance, Mixture
from feat_ros.training.loop import train
from feat_ros.training.run import Run

VARIED = {"mass": "0.7:1.4", "friction": "0.4:1.2", "delay": "0:0.03", "strength": "0.8:1.1", "joint_friction": "0:0.4"}
SMALL = {"envs": 8, "batch": 64, "verdict_episodes": 0}


@pytest.mark.parametrize("name", ["feat_plus", "go2"])
def test_mjx_follows_mujoco_on_each_robots_own_body_and_refuses_divergence(name):
    varied, frictionless = (Disturbance.model_validate(VARIED | more) for more in ({}, {"joint_friction": 0}))
    policy, bodies = load_policy(name), Mixture.of(varied, varied, varied, frictionless)
    ours, theirs = (
        Envs(scene_of(policy), bodies, 8, np.random.default_rng(1), 1, device=device) for device in ("cpu", "mjx-cpu")
    )
    gains = policy.mdp.actuation.kp, policy.mdp.actuation.kd

    def errors(steps, softer=1.0):
        """In every signal, over runs of three periods. Contacts make longer ones part."""
        for step, action in enumerate(np.random.default_rng(0).uniform(-0.4, 0.4, (steps, 8, len(gains[0])))):
            if step % 3 == 0:
                theirs.physics.batch.state[:], theirs.state[:] = ours.physics.batch.state, ours.state
                theirs.physics.state[:] = ours.physics.state
            found, expected = (envs.step(action, softer * gains[0], gains[1]) for envs in (theirs, ours))
            yield (np.abs(found - expected) / (1 + np.abs(expected))).max(1)

    assert np.median(list(errors(30)), 0).max() < 1e-3
    for envs in (ours, theirs):
        envs.reset(np.array([1, 4, 6]))  # new bodies for three of them
    assert np.median(list(errors(30, softer=0.5)), 0).max() < 1e-3
    theirs.physics.qvel[5, 0] = 1e12
    with pytest.raises(RunError, match="diverged: .* of env 5"):
        next(islice(play(policy, theirs), 1))


def test_a_checkpoint_goes_on_on_the_other_device_as_it_would_have_on_its_own(tmp_path):
    def rows(folder, *devices):
        for turn, device in enumerate(devices, 1):
            train(tmp_path / folder, resume=True, source="feat", sigma=0, steps=64 * turn, device=device, **SMALL)
        return [float(row["return"]) for row in csv.DictReader((tmp_path / folder / "metrics.csv").open())]

    assert rows("moved", "cpu", "mjx-cpu", "cpu") == pytest.approx(rows("stayed", "cpu", "cpu", "cpu"), rel=0.05)
    assert "device" not in load_policy(tmp_path / "moved").manifest.training


@pytest.mark.filterwarnings("ignore:.*CUDA is not available")
@pytest.mark.parametrize(
    "given",
    [{"task": "go2", "imitation": 2}, {"source": "cpo", "method": "adapt"}, {"source": "cpo", "shield_for": ["cpo"]}],
    ids=["pre-training", "transfer", "shield"],
)
def test_the_learner_keeps_to_its_device(tmp_path, monkeypatch, given):
    def trained(folder):
        for steps in (64, 128):
            train(tmp_path / folder, resume=True, **SMALL | given | {"steps": steps, "threads": 1})
        return Run.load(tmp_path / folder).learner.actor.theta

    for module in ("regression", "policy_step"):
        monkeypatch.setattr(f"feat_ros.learning.{module}.quick_type", lambda *_: torch.float32)
    on_host = trained("host")
    monkeypatch.setitem(devices.TORCH_DEVICE, "cpu", "cuda")
    with PretendedGpu():
        assert trained("apart").numpy(force=True) == pytest.approx(on_host.numpy(), abs=1e-5)


@pytest.mark.parametrize("words", [("train", "--out", "run"), ("evaluate", "cpo"), ("study", "quick", "--out", "run")])
def test_without_a_gpu_one_line_says_so_and_nothing_is_written(feat, tmp_path, words):
    if torch.cuda.is_available():
        pytest.skip("this computer has a GPU")
    code, _, errors = feat(*words, "--device", "cuda")
    assert code == 2 and "no NVIDIA GPU" in errors.splitlines()[-1] and not list(tmp_path.iterdir())


def test_a_scorecard_is_never_stored_from_another_physics(feat):
    code, _, errors = feat("evaluate", "cpo", "--device", "mjx-cpu", "--save", "scored.onnx")
    assert code == 2 and "always comes from MuJoCo" in errors
