"""`feat transfer` from an imported policy."""

import csv
from itertools import islice

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from test_import import POSE, dense, readings, rl_sar_config, write

from feat_ros.evaluation.episodes import play
from feat_ros.importing.importer import import_policy
from feat_ros.runtime.control import Control
from feat_ros.runtime.policy import load_policy
from feat_ros.runtime.readings import Sample
from feat_ros.sim.envs import Envs
from feat_ros.sim.scene import scene_of
from feat_ros.task.definition import load_task
from feat_ros.task.disturbance import Disturbance
from feat_ros.training.evaluate import evaluate
from feat_ros.training.loop import train

SMALL = {"envs": 8, "batch": 256, "distillation": 512, "threads": 1}


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    """`cpo` as another trainer would have exported it: the bare network."""
    folder, model = tmp_path_factory.mktemp("foreign"), onnx.load_from_string(load_policy("cpo").data)
    helper.set_model_props(model, {})
    onnx.save(model, folder / "bare.onnx")
    (path := folder / "imported.onnx").write_bytes(import_policy(folder / "bare.onnx", load_task("tilt")).policy.data)
    return path


@pytest.fixture
def dog(tmp_path):
    """A Go2 policy that sways about its default pose, and reads its last output."""
    network = onnx.load(dense(tmp_path, 45))
    weights = network.graph.initializer[0]
    weights.CopyFrom(numpy_helper.from_array(0.3 * numpy_helper.to_array(weights), weights.name))
    onnx.save(network, tmp_path / "net.onnx")
    config = write(tmp_path / "config.yaml", rl_sar_config())
    (path := tmp_path / "dog.onnx").write_bytes(
        import_policy(tmp_path / "net.onnx", load_task("go2"), config).policy.data
    )
    return path


def test_the_copy_of_an_import_runs_as_it_does_and_feat_measures_the_way_from_the_import(runner, tmp_path):
    path = train(tmp_path, source=str(runner), distillation=200_000, steps=4096, sigma=0.05, verdict_episodes=0)
    copy, source = load_policy(path), load_policy(runner)
    assert copy.manifest.training["source"] == source.identity and not copy.is_imported
    assert evaluate(copy, episodes=8, threads=1).returns.mean > 5000
    envs = Envs(scene_of(copy), Disturbance(sigma=0.05), 16, np.random.default_rng(0), threads=1)
    steps, gaps = play(copy, envs), []
    for _ in range(32):
        theirs = source.act(envs.seen, source.blank_memory(16))[0]
        gaps.append(next(steps)[0] - theirs)
    expected = 0.5 * np.square(np.array(gaps) / copy.manifest.exploration).sum(-1).mean()
    (row,) = csv.DictReader((tmp_path / "metrics.csv").read_text().splitlines())
    assert 0.3 * expected < float(row["information"]) < 5 * expected  # a transfer from our own policy begins at 0


def test_an_applied_action_reaches_the_imported_network_as_its_last_output(dog):
    policy, (first, second) = load_policy(dog), readings(33)[0, :2, None]
    _, memory = policy.act(first, policy.blank_memory())
    memory[:, :12] = policy.mdp.actuation.action(POSE[np.argsort(rl_sar_config()["dog/walk"]["joint_mapping"])])
    np.testing.assert_allclose(policy.act(second, memory)[0], policy.act(second, policy.blank_memory())[0], atol=1e-6)


def test_a_hardened_go2_keeps_its_gains_resumes_exactly_and_can_replace_the_import_while_it_runs(dog, tmp_path):
    given = {"source": str(dog), "verdict_episodes": 0} | SMALL
    whole = train(tmp_path / "whole", steps=512, **given)
    train(tmp_path / "halves", steps=256, **given)
    assert train(tmp_path / "halves", resume=True, steps=512).read_bytes() == whole.read_bytes()

    source, hardened = load_policy(dog), load_policy(whole)
    assert hardened.manifest.drive == source.manifest.drive
    envs = Envs(scene_of(source), Disturbance(), 4, np.random.default_rng(0), threads=1)
    reach = max(np.abs(32 * action).max() for action, _ in islice(play(source, envs), 50))
    assert 0.8 * reach < hardened.manifest.task.drive.scale < 3 * reach

    control, sample = Control(source), Sample(1, "", envs.physics.state[0])
    control.require_fit(hardened)
    control.upcoming = hardened
    assert np.array_equal(control.answer(sample).command, Control(hardened).answer(sample).command)


def test_a_copy_that_is_not_accepted_leaves_the_import_in_place(runner, tmp_path):
    policy = load_policy(train(tmp_path, source=str(runner), steps=256, verdict_episodes=2, **SMALL))
    assert policy.is_imported and policy.manifest.scorecard and not load_policy(tmp_path / "candidate.onnx").is_imported
