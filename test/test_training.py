"""Whole runs: learning, repeating, resuming and failing."""

import csv
import subprocess
import time

import numpy as np
import pytest
import safetensors.numpy
import torch
import yaml
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from feat_ros.core.errors import InputError
from feat_ros.graph.arguments import resolve
from feat_ros.graph.deployment import Deployment
from feat_ros.runtime.policy import load_policy
from feat_ros.training.evaluate import evaluate
from feat_ros.training.loop import _rollout, train
from feat_ros.training.run import Run
from harness import FEAT, ROOT, wait_for

SMALL = {"envs": 16, "batch": 256}


def metrics(folder):
    with (folder / "metrics.csv").open() as file:
        return [{key: float(value) for key, value in row.items() if key != "seconds"} for row in csv.DictReader(file)]


def weights(folder):
    return {
        name: array.tobytes() for name, array in safetensors.numpy.load_file(folder / "checkpoint.safetensors").items()
    }


def test_it_learns_to_run_and_a_constraint_holds_it_back(tmp_path):
    task = tmp_path / "slow.yaml"
    task.write_text("extends: tilt\nepisode_steps: 200\nconstraints: {slow: {signal: speed, max: 1, limit: 0.05}}")
    common = {
        "task": str(task),
        "method": "cpo",
        "verdict_episodes": 0,
        "steps": 330_000,
        "batch": 2048,
        "end_on_fall": True,
        "gamma": 0.95,
        "lam": 0.9,
        "cost_lam": 0.5,
        "initial_std": 0.35,  # with more, the noise alone breaks the limit, and many seeds learn to stand still
        "seed": 1,
    }
    train(tmp_path / "held", **common)
    train(tmp_path / "free", limit=1, **common)
    held, free = (
        [np.mean([row[key] for row in metrics(tmp_path / name)[-20:]]) for key in ("return", "cost")]
        for name in ("held", "free")
    )
    assert metrics(tmp_path / "held")[0]["return"] < 0 and held[0] > 40
    assert held[1] < 0.08 and free[1] > 0.3


def test_a_seed_repeats_a_run_on_any_number_of_threads(tmp_path):
    for name, seed, threads in (("a", 1, 1), ("b", 1, 2), ("c", 2, 2)):
        train(tmp_path / name, steps=1024, seed=seed, threads=threads, method="feat_plus", **SMALL)
    assert (tmp_path / "a/policy.onnx").read_bytes() == (tmp_path / "b/policy.onnx").read_bytes()
    assert metrics(tmp_path / "a") == metrics(tmp_path / "b") != metrics(tmp_path / "c")


def test_feat_with_infinite_beta_is_cpo(tmp_path):
    for name, given in {
        "cpo": {"method": "cpo"},
        "inf": {"method": "feat", "beta": "inf"},
        "feat": {"method": "feat"},
    }.items():
        train(tmp_path / name, source="cpo", steps=2048, **given, **SMALL)
    assert weights(tmp_path / "cpo") == weights(tmp_path / "inf")
    assert weights(tmp_path / "cpo")["learner/actor.theta"] != weights(tmp_path / "feat")["learner/actor.theta"]


def test_a_transfer_freezes_the_normaliser_the_filter_and_the_source(tmp_path):
    source = Run.new({"source": "feat_plus"}, "").learner.state()
    train(tmp_path / "run", source="feat_plus", steps=1024, **SMALL)
    after = Run.load(tmp_path / "run").learner.state()
    moved = {
        name
        for name, tensor in source.items()
        if name.startswith(("actor", "source")) and not tensor.equal(after[name])
    }
    assert moved == {"actor.theta"}


@pytest.mark.parametrize(
    "command", [("train", "--method", "feat_plus"), ("transfer", "--source", "cpo")], ids=lambda c: c[0]
)
def test_a_run_killed_at_any_moment_resumes_to_the_same_result(tmp_path, feat, command):
    words = [*command, "--steps", "30720", "--envs", "16", "--batch", "256", "--checkpoint-seconds", "0.03", "--resume"]
    words += ["--verdict-episodes", "1"]
    assert feat(*words, "--out", "whole")[0] == 0
    log = tmp_path / "broken/metrics.csv"
    for rows, pause in ((0, 0.0), (40, 0.013)):
        with subprocess.Popen([*FEAT, *words, "--out", "broken"], stdout=subprocess.DEVNULL) as process:
            try:
                wait_for(lambda rows=rows: log.exists() and len(log.read_bytes().splitlines()) >= rows, 60)
                time.sleep(pause)
            finally:
                process.kill()
        assert not (tmp_path / "broken/policy.onnx").exists()
    assert feat("train", "--out", "broken", "--resume")[0] == 0
    assert weights(tmp_path / "broken") == weights(tmp_path / "whole")
    assert metrics(tmp_path / "broken") == metrics(tmp_path / "whole")
    events = EventAccumulator(str(tmp_path / "broken")).Reload().Scalars("cost")
    assert [event.step for event in events] == list(range(1, 121))


def test_a_run_too_short_for_an_episode_leaves_a_whole_folder(tmp_path, feat):
    assert feat("train", "--out", "run", "--steps", 1, "--envs", 1, "--batch", 1)[0] == 0
    (row,) = metrics(tmp_path / "run")
    assert np.isfinite(list(row.values())).all()
    assert (tmp_path / "run/metrics.csv").read_text().startswith("iteration,steps,seconds,return,cost")
    assert yaml.safe_load((tmp_path / "run/config.yaml").read_text())["delta"] == 0.015
    assert feat("train", "--out", "again", "--config", "run/config.yaml")[0] == 0
    assert feat("export", "run", "--out", "copy.onnx")[0] == 0
    assert (tmp_path / "copy.onnx").read_bytes() == (tmp_path / "again/policy.onnx").read_bytes()


def test_a_folder_in_use_is_never_overwritten(tmp_path):
    train(tmp_path / "run", steps=256, **SMALL)
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/metrics.csv").write_text("mine")
    before = {path: path.read_bytes() for path in tmp_path.glob("*/*")}
    for folder, given, words in (
        ("run", {}, "--resume"),
        ("notes", {"resume": True}, "not empty"),
        ("run", {"resume": True, "seed": 5}, "seed is 0"),
    ):
        with pytest.raises(InputError, match=words):
            train(tmp_path / folder, steps=512, **given, **SMALL)
    assert {path: path.read_bytes() for path in tmp_path.glob("*/*")} == before


def test_two_processes_cannot_train_in_one_folder(tmp_path):
    def intrude(*_):
        with pytest.raises(InputError, match="another process"):
            train(tmp_path, resume=True)

    assert train(tmp_path, watch=intrude, steps=256, **SMALL)


def test_a_damaged_or_newer_checkpoint_is_refused_by_name(tmp_path, feat):
    train(tmp_path / "run", steps=256, **SMALL)
    path = tmp_path / "run/checkpoint.safetensors"
    whole = path.read_bytes()
    for data, words in (
        (whole[:-9], "damaged"),
        (whole.replace(b'format_version\\": 2', b'format_version\\": 9', 1), "newer"),
    ):
        path.write_bytes(data)
        code, _, errors = feat("train", "--out", "run", "--resume")
        assert code == 2 and words in errors and str(path) in errors


def test_4_kib_of_zeros_anywhere_in_a_checkpoint_are_refused(tmp_path):
    train(tmp_path, steps=256, **SMALL)
    path = tmp_path / "checkpoint.safetensors"
    whole = path.read_bytes()
    damaged = [whole[:at] + bytes(4096) + whole[at + 4096 :] for at in range(0, len(whole) - 4096, 3001)]
    for data in {*damaged, whole[:-4096] + bytes(4096)} - {whole}:
        path.write_bytes(data)
        with pytest.raises(InputError, match="checkpoint.safetensors: .*damaged"):
            Run.load(tmp_path)


@pytest.mark.parametrize("name", ["metrics.csv", "events.out.*"])
def test_a_full_disk_is_reported_with_the_file_and_the_run_resumes(tmp_path, name):
    def fill(run, _):
        (path,) = tmp_path.glob(f"run/{name}")
        path.rename(tmp_path / "kept")
        path.symlink_to("/dev/full")

    with pytest.raises(OSError, match=f"No space left.*run/{name}"):
        train(tmp_path / "run", watch=fill, steps=512, **SMALL)
    (tmp_path / "kept").replace(*tmp_path.glob(f"run/{name}"))
    assert train(tmp_path / "run", resume=True) and len(metrics(tmp_path / "run")) == 2


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--hidden" + " 2048" * 8, "over the limit of 128 MiB"),
        ("--critic-hidden 2048 2048 --batch 1.3e5", "of memory"),
    ],
    ids=["widest", "wide, on a large batch"],
)
def test_a_run_too_large_for_4_gb_ends_in_one_message(tmp_path, flags, words):
    done = subprocess.run(
        ["prlimit", f"--as={4 << 30}", *FEAT, "train", "--out", tmp_path / "run", "--threads", "1", *flags.split()],
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert done.returncode in (1, 2) and done.stderr.count("\n") == 1 and words in done.stderr


def test_a_transfer_adds_a_filter_that_starts_as_its_source_and_learns_across_a_resume(tmp_path):
    given = {"source": "cpo", "method": "feat", "filter_hidden": 32, "sigma": 0.3, **SMALL}
    source, fresh = load_policy("cpo"), Run.new(given, "").export()
    rng = np.random.default_rng(0)
    observation, memory = rng.normal(size=(50, 17)), rng.uniform(-1, 1, (50, 23)).astype(np.float32)
    expected = source.act(observation, source.blank_memory(50))[0]
    np.testing.assert_allclose(fresh.act(observation, memory)[0], expected, atol=1e-4)

    train(tmp_path / "whole", steps=30 * 256, **given)
    train(tmp_path / "parts", steps=256, **given)
    train(tmp_path / "parts", resume=True, steps=30 * 256)
    assert weights(tmp_path / "parts") == weights(tmp_path / "whole")
    run = Run.load(tmp_path / "whole")
    batch, normalise = _rollout(run).collect(64, smooth=False)[0], run.learner.actor.normaliser
    seen, truth = (normalise(torch.from_numpy(part)).numpy() for part in (batch.seen, batch.truth))
    assert np.square(batch.features[..., 6:] - truth).mean() < 0.95 * np.square(seen - truth).mean()


def test_a_task_that_returns_nan_stops_names_it_and_keeps_the_checkpoint(tmp_path, feat):
    (tmp_path / "bad.yaml").write_text(
        "extends: tilt\nreward: [{signal: x, weight: 1e308, target: -9}, {signal: x, weight: 1e308, target: 9}]"
    )
    code, _, errors = feat("train", "--task", "bad.yaml", "--out", "run", "--envs", 4, "--batch", 8)
    assert code == 1 and "reward of env 0 at step 0 is nan" in errors
    assert Run.load(tmp_path / "run").export().manifest.task.name == "bad"


def test_a_simulation_that_blows_up_is_not_mistaken_for_speed():
    rollout = _rollout(Run.new(SMALL, ""))
    rollout.envs.physics.qvel[3, 4] = np.nan
    with pytest.raises(RuntimeError, match="velocity 4 of env 3"):
        rollout.collect(2, smooth=False)


def test_a_time_limit_bootstraps_from_the_last_observation_not_the_reset_one():
    rollout = _rollout(Run.new({"source": "cpo", "sigma": 0, "envs": 1}, ""))
    rollout.envs.age[:] = 900
    batch, _ = rollout.collect(110, smooth=False)
    assert list(np.flatnonzero(batch.cut)) == [99, 109] and not batch.ended.any()
    assert batch.last_seen[0, 8] > 3 and abs(batch.seen[100, 0, 8]) < 0.5


def test_a_policy_on_a_users_own_model_travels_alone(tmp_path, feat):
    home = tmp_path / "my röbot"
    (home / "parts").mkdir(parents=True)
    (home / "parts/shell.obj").write_text("v 0 0 0\nv .2 0 0\nv 0 .2 0\nv 0 0 .2\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n")
    (home / "motors.xml").write_text(
        '<mujoco><actuator><motor joint="hip" gear="-5" ctrlrange="-2 2"/></actuator></mujoco>'
    )
    (home / "hopper.xml").write_text(
        """<mujoco><compiler meshdir="parts"/><option timestep="0.005"/><asset><mesh file="shell.obj"/></asset>
        <worldbody><geom type="plane" size="9 9 1"/><body pos="0 0 .4"><freejoint/><geom type="mesh" mesh="shell"/>
        <body><joint name="hip" axis="0 1 0" armature=".1"/><geom type="capsule" fromto="0 0 0 0 0 -.2" size=".03"/>
        </body></body></worldbody><include file="motors.xml"/></mujoco>"""
    )
    (home / "hop.yaml").write_text(
        "model: hopper.xml\ncontrol_period: 0.02\nepisode_steps: 20\nobservation: [pitch, hip.velocity]\n"
        "reward: [{signal: speed, weight: 1}]\nconstraints: {calm: {signal: joints.velocity, max: 9, limit: 0.1}}\n"
        "upright: [{signal: roll, min: -3, max: 3}]"
    )
    moved = train(tmp_path / "run", task=str(home / "hop.yaml"), steps=256, **SMALL).rename(tmp_path / "moved.onnx")
    expected = evaluate(moved, episodes=2)
    home.rename(tmp_path / "gone")
    assert evaluate(moved, episodes=2) == expected
    assert str(tmp_path).encode() not in moved.read_bytes()
    assert "hip (10 N·m)" in feat("inspect", moved)[1]
    assert feat("transfer", "--source", moved, "--out", "on", "--steps", 16, "--envs", 4, "--batch", 16)[0] == 0
    assert feat("evaluate", moved, "--episodes", 1, "--video", "hop.gif")[0] == 0


def test_a_brake_is_trained_for_a_users_own_robot_and_fits_no_other(feat, monkeypatch):
    monkeypatch.setattr("feat_ros.training.brakes.TRIALS", 4)
    runner = ROOT / "test/stored/version1/own_model"
    assert feat("train", "--task", "brake", "--brake-for", runner, "--steps", 4096, "--out", "stop")[0] == 0
    brake = Deployment(resolve({"policy": str(runner), "brake": "stop"})).brake()
    assert brake.manifest.robot.joints == ("hip",) and brake.manifest.task.episode_steps == 150
    assert brake.manifest.blind_stop.actions[-1] == (0,) and np.abs(brake.manifest.blind_stop.actions).max() <= 1
    code, _, errors = feat("run", "brake:=stop")
    assert code == 2 and "does not fit" in errors


def test_an_unfinished_run_says_how_to_get_its_policy(feat):
    train("half done", watch=lambda *_: True, steps=512, **SMALL)
    code, _, errors = feat("evaluate", "half done")
    assert code == 2 and "feat train --out 'half done' --resume" in errors and "feat export 'half done'" in errors
    assert feat("export", "half done")[0] == 0 and feat("inspect", "half done")[0] == 0


def test_cooling_shrinks_the_steps_that_training_takes(tmp_path):
    train(tmp_path, method="cpo", steps=12 * 256, cooling=512, **SMALL)
    kl = [row["kl"] for row in metrics(tmp_path)]
    assert kl[0] > 0.005 and kl[4] <= 0.005 and 0 < max(kl[8:]) <= 0.002


def test_a_narrow_terminal_shows_the_progress_beside_every_constraint(feat, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    small = ("--steps", 64, "--envs", 8, "--batch", 64, "--imitation", 0, "--verdict-episodes", 0)
    code, output, _ = feat("train", "--task", "go2", "--out", "run", *small)
    assert code == 0 and "100%" in output and "cost/torque" in output and "cost/body_contact" in output
