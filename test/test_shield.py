"""Shields: training one, scoring under one, and the monitor with one that works and with some that lie."""

import json

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from benchmarks.loop import Loop
from feat_ros.core.errors import InputError
from feat_ros.graph.arguments import resolve
from feat_ros.graph.deployment import Deployment
from feat_ros.learning.batch import Batch
from feat_ros.learning.shield_learner import risk_targets
from feat_ros.runtime.policy import Policy, load_policy, sealed
from feat_ros.safety.gate import Mode
from feat_ros.safety.period_record import Driver
from feat_ros.safety.shield import load_shield, shipped_shield
from feat_ros.sim.physics import Physics
from feat_ros.sim.scene import Scene, scene_of
from feat_ros.task.actuation import Actuation
from feat_ros.task.definition import load_task
from feat_ros.task.disturbance import Disturbance
from feat_ros.training.evaluate import evaluate

SMALL = ("--envs", 6, "--batch", 192, "--verdict-episodes", 0, "--threads", 1)


def lying(tmp_path, logit, name="shield"):
    """A shipped shield whose risk ignores its input."""
    model = onnx.load_from_string(load_policy(name).data)
    *_, weight, bias = model.graph.initializer
    for tensor, value in ((weight, 0), (bias, logit)):
        tensor.CopyFrom(numpy_helper.from_array(np.full(tensor.dims, value, np.float32), tensor.name))
    (path := tmp_path / "lying.onnx").write_bytes(Policy(sealed(model), "").data)
    return str(path)


def test_the_shipped_shield_keeps_a_fragile_policy_up_and_costs_a_good_one_nothing(feat):
    def scores(policy, sigma, *flags):
        return json.loads(feat("evaluate", policy, "--sigma", sigma, "--episodes", 12, "--json", *flags)[1])["results"][
            0
        ]

    bare, guarded = scores("cpo", 0.2), scores("cpo", 0.2, "--shield")
    assert bare["falls"] >= 6 and bare["shielded"] == 0 and 0 < guarded["shielded"] < 1
    assert guarded["falls"] <= 1 and guarded["cost"]["mean"] < 0.02 and guarded["return"]["mean"] > 5500
    bare, good = scores("feat_plus", 0.1), scores("feat_plus", 0.1, "--shield")
    assert good["return"]["mean"] > 0.99 * bare["return"]["mean"] and good["shielded"] < guarded["shielded"] / 3


@pytest.mark.parametrize("policies", [("cpo", "feat_plus"), ("go2",), ("walker2d",), ("feat_plus", "cruise")], ids=str)
def test_one_command_trains_a_shield_for_any_task_and_resumes_exactly(feat, policies):
    assert feat("shield", *policies, "--out", "whole", "--steps", 384, *SMALL)[0] == 0
    assert feat("shield", *policies, "--out", "halves", "--steps", 192, *SMALL)[0] == 0
    assert feat("shield", *policies, "--out", "halves", "--steps", 384, "--resume", *SMALL)[0] == 0
    shield, guarded = load_policy("whole"), load_policy(policies[0])
    assert load_policy("halves").data == shield.data
    assert load_shield("whole", guarded.mdp).manifest.training["shield_for"][0] == guarded.identity


def test_a_risk_is_the_discounted_chance_of_harm_under_the_recovery():
    def column(*values):
        return np.array(values)[:, None]

    harm, recovered, cut = column(0, 0, 0, 1, 0) > 0, column(0, 0, 1, 1, 1) > 0, column(0, 0, 0, 0, 1) > 0
    targets = risk_targets(harm, column(0.1, 0.2, 0.3, 0.4, 0.5), recovered, cut)[:4, 0]
    third = 0.9 * (0.7 + 0.3 * 0.4)
    assert targets == pytest.approx([0.9 * 0.2, 0.9 * (0.7 * third + 0.3 * 0.3), third, 1])


def test_the_recoverys_own_steps_end_where_it_hands_back():
    steps, cut = np.arange(8, dtype=np.float32).reshape(4, 2, 1), np.arange(8).reshape(4, 2) > 5
    batch = Batch(*[steps] * 5, steps[..., 0], steps, cut, cut & False, *[np.array([[60.0], [70.0]], np.float32)] * 2)
    own = batch.only(np.array([[1, 0], [1, 1], [0, 1], [1, 1]], bool))
    assert own.seen.ravel().tolist() == [0, 2, 6, 3, 5, 7] and own.cut.ravel().tolist() == [0, 1, 1, 0, 0, 1]
    assert own.last_seen.ravel().tolist() == [4, 60, 70]


def test_another_drives_target_is_judged_by_the_torque_that_it_asks_for():
    mdp, rng = load_policy("go2").mdp, np.random.default_rng(0)
    soft = Actuation(mdp.robot, mdp.task.drive.model_copy(update={"kp": 20, "kd": 0.5}))
    state, target = rng.normal(size=mdp.robot.size), rng.normal(size=12)
    ours = mdp.actuation.command(mdp.actuation.matching(target, state, soft))
    angles, speeds = state[mdp.robot.positions], state[mdp.robot.velocities]
    np.testing.assert_allclose(45 * (ours - angles) - 1.5 * speeds, 20 * (target - angles) - 0.5 * speeds)


def test_gains_reach_a_late_drive_together_with_their_targets():
    scene = scene_of(load_policy("go2"))

    def after_one_period(kp):
        physics = Physics(scene, Disturbance(delay=0.02), 1, np.random.default_rng(0), threads=1)
        physics.reset(np.arange(1))
        return [physics.drive(scene.mdp.actuation.lying[None], np.full(12, kp)) for _ in range(2)]

    (soft, softer), (stiff, stiffer) = after_one_period(5.0), after_one_period(90.0)
    assert np.allclose(soft, stiff) and not np.allclose(softer, stiffer, atol=0.1)


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        ({}, None),
        ({"shield": "True"}, "shield"),
        ({"train": "robot"}, "shield"),
        ({"robot": "hardware"}, "shield"),
        ({"robot": "hardware", "shield": False}, None),
        ({"robot": "hardware", "policy": "cruise"}, "cruise_shield"),
        ({"config": "go2_hardware"}, "go2_shield"),
        ({"policy": "ant", "train": "robot"}, None),
    ],
    ids=str,
)
def test_the_shield_is_on_where_it_matters_and_the_robot_has_one(arguments, name):
    shield = Deployment(resolve(arguments)).shield()
    assert (shield and shield.name) == name


def test_a_shield_that_runs_flat_out_is_never_the_default_for_a_policy_that_must_not():
    assert shipped_shield(Scene(load_task("velocity")).mdp) is None and shipped_shield(Scene(load_task("fall")).mdp)


@pytest.mark.parametrize(
    ("policy", "shield", "words"),
    [
        ("ant", "true", "no shipped shield fits"),
        ("cpo", "feat", "no shield"),
        ("cruise", "shield", "velocity command"),
        ("cpo", "go2_shield", "does not fit"),
    ],
)
def test_a_shield_that_does_not_fit_is_refused(policy, shield, words):
    with pytest.raises(InputError, match=words):
        Deployment(resolve({"policy": policy, "shield": shield})).shield()


def test_the_monitor_counts_shielded_periods_and_still_counts_every_violation():
    (monitor,) = (loop := Loop(1, seed=0, policy="cpo", sigma=0.3, shield="true")).monitors
    records = []
    for _ in range(300):
        loop.run(0.05)
        records += [monitor.records.popleft() for _ in list(monitor.records)]
    tilted = sum(abs(record.values[0]) > 0.3 for record in records)
    figures = monitor.figures()
    assert figures["shielded_periods"] == sum(record.driver is Driver.SHIELD for record in records) > 20
    assert figures["violations"] == tilted and 1 < figures["takeovers"] < figures["shielded_periods"] / 10
    assert not loop.fell[0] and sum(record.driver is Driver.POLICY for record in records) > 10


@pytest.mark.parametrize("logit", [20, np.nan], ids=["always", "not a number"])
def test_a_shield_that_never_hands_back_ends_in_a_stop(tmp_path, logit):
    (monitor,) = (loop := Loop(1, seed=0, shield=lying(tmp_path, logit))).monitors
    loop.run(4.9)
    assert monitor.gate.mode is Mode.ARMED and monitor.counts.shielded == monitor.counts.periods
    loop.run(0.3)
    assert monitor.gate.mode is Mode.BRAKING and "too risky for 5 s" in monitor.gate.reason
    assert evaluate("feat_plus", episodes=1, shield=lying(tmp_path, logit)).stops == 1


def test_a_shield_that_sees_no_risk_changes_nothing_and_the_hard_limits_still_hold(tmp_path):
    bare, guarded = (Loop(1, seed=0, policy="cpo", sigma=0.5, shield=s) for s in ("false", lying(tmp_path, -20)))
    while not bare.monitors[0].interventions:
        bare.run(0.1)
        guarded.run(0.1)
    assert np.array_equal(bare.physics.state, guarded.physics.state) and "hard limit" in guarded.monitors[0].gate.reason


def test_a_shield_does_not_cover_for_a_policy_that_sends_nonsense(tmp_path):
    (monitor,) = (loop := Loop(1, seed=0, shield=lying(tmp_path, 20))).monitors
    loop.run(1)
    monitor.command(monitor.latest.stamp, np.full(6, np.nan), loop.now, loop.now)
    assert monitor.gate.mode is Mode.BRAKING and "not finite" in monitor.gate.reason


def test_a_go2s_shield_brings_it_to_a_stand_when_the_controller_dies():
    (monitor,) = (loop := Loop(1, seed=0, config="go2_hardware")).monitors
    loop.asked = np.array([[1.0, 0, 0]])
    loop.run(4)
    loop.faults[0], targets = "controller", []
    for _ in range(50):
        loop.run(0.02)
        targets.append(loop.output[0, :12].copy())
    assert monitor.gate.mode is Mode.BRAKING and np.ptp(targets[8:25], axis=0).max() > 0.1  # it steps; a brace holds
    assert np.abs(loop.physics.state[0, 6:8]).max() < 0.15 and loop.physics.state[0, 2] > 0.24
