"""Joining a robot's reports into steps, and rolling back."""

import numpy as np
import pytest
import torch

from feat_ros.learning.gaussian import log_density
from feat_ros.runtime.control import Control
from feat_ros.runtime.policy import Policy, load_policy
from feat_ros.runtime.readings import Sample
from feat_ros.runtime.steps import Driver, MonitorStep, PolicyStep
from feat_ros.training.loop import open_run
from feat_ros.training.on_robot import RobotTrainer
from feat_ros.training.robot_steps import Joiner, Step, step_costs, to_batch
from feat_ros.training.run import Run

MDP = load_policy("cpo").manifest.mdp()
EPOCH, PERIOD = 1_798_880_458_123_456_789, 50_000_000


def state(period, pitch=0.0):
    found = np.zeros(25)
    found[[0, 4]] = 0.1 * period, pitch
    return found


def policy_step(period, identity="0" * 12):
    return PolicyStep(
        EPOCH + period * PERIOD, identity, -1.0, np.full(17, 0.01 * (period % 9)), np.zeros(6), np.zeros(0)
    )


def test_steps_are_dropped_across_gaps_resets_and_stops_but_a_stop_is_paid_for():
    a, o, r = Driver.POLICY, Driver.FAULT_STOP, Driver.REQUESTED_STOP
    script = [
        *[(0, a, 1), (1, a, 1), (2, a, 1)],
        *[(4, a, 1), (5, a, 1)],  # after a gap
        *[(6, a, 2), (7, a, 2), (8, a, 2)],  # after a reset; the choice of 7 is lost
        *[(9, o, 2), (10, o, 2), (11, o, 2)],  # a fault, tilted throughout
        *[(20, a, 2), (21, a, 2), (22, r, 2), (23, r, 2)],  # a stop on request
        *[(30 + n, a, 3 + n) for n in range(4)],
    ]
    joiner, steps = Joiner(MDP), []
    for period, driver, episode in script:
        if period != 7:
            joiner.add_policy_step(policy_step(period))
        packed = MonitorStep(EPOCH + period * PERIOD, driver, episode, state(period, 0.5 * (driver is not a))).pack()
        steps += filter(None, [joiner.add_monitor_step(MonitorStep.unpack(packed))])
    assert [(step.policy_step.stamp - EPOCH) // PERIOD for step in steps] == [0, 1, 4, 6, 8, 20]
    assert list(step_costs(steps, MDP)) == [0, 0, 0, 0, 3, 0]
    batch = to_batch(steps, MDP, Run.new({"source": "cpo"}, "").learner.actor, smooth=False)
    assert batch.costs.ravel().tolist() == [0, 0, 0, 0, 3, 0] and batch.reward.ravel() == pytest.approx(2)
    assert batch.cut.ravel().tolist() == [0, 1, 1, 1, 1, 1] and batch.ended.ravel().tolist() == [0, 0, 0, 0, 1, 0]


def test_the_controller_explores_with_the_distribution_that_the_learner_assumes():
    actor = Run.new({"source": "feat_plus"}, "").learner.actor
    control = Control(Policy(load_policy("feat_plus").data, "", unclipped=True), seed=0)
    control.exploring = True
    for period in range(5):
        report = PolicyStep.unpack(
            PolicyStep.pack(control.answer(Sample(EPOCH + period * PERIOD, "", state(period, 0.1)))), 17, 6
        )
        seen, memory, action = (
            torch.tensor(part[None], dtype=torch.float32) for part in (report.seen, report.memory, report.action)
        )
        features = actor.features(seen, memory)
        assert report.density == pytest.approx(
            float(log_density(action, actor.activations(features)[-1], actor.log_std)), abs=1e-3
        )
        assert period == 0 or torch.allclose(memory, remembered, atol=1e-4)  # noqa: F821
        remembered = actor.remember(features, action.clamp(-1, 1))  # noqa: F841
    assert (report.stamp, report.identity) == (EPOCH + 4 * PERIOD, control.policy.identity)


def test_a_policy_is_rolled_back_only_when_it_is_worse_beyond_noise(tmp_path):
    rng = np.random.default_rng(0)
    with open_run(tmp_path, {"source": "cpo", "batch": 512, "envs": 1}, False, "", "robot") as (run, folder):
        trainer = RobotTrainer(run, folder)

        def trial(cost):
            tried = trainer.policy
            control = Control(Policy(tried.data, "", unclipped=True), seed=0)
            control.exploring = True
            for period in range(513):
                decision = control.answer(Sample(EPOCH + period * PERIOD, "", state(0, 0.01 * (period % 9))))
                taken = PolicyStep.unpack(PolicyStep.pack(decision), 17, 6)
                trainer.add(
                    Step(taken, state(0), state(1, 0.5 * (rng.random() < cost)), np.zeros(17), taken.stamp + PERIOD)
                )
                if row := trainer.advance():
                    return tried, row["rolled_back"], period + 1
            raise AssertionError("the trial never ended")

        assert trial(0.10)[1:] == (0, 512)
        good, *monitor_step = trial(0.11)
        assert monitor_step == [0, 512] and trainer.policy.manifest.checks != good.manifest.checks
        assert trial(0.6)[1:] == (1, 256) and trainer.policy is good
        assert trial(0.1)[:2] == (good, 0)
        untried = trainer.theta.clone()
        trainer.save()
        assert trainer.theta.equal(untried)
    assert load_policy(tmp_path).identity == good.identity
    stored = Run.load(tmp_path).learner.actor.theta
    assert stored.equal(Run.new({"source": str(tmp_path)}, "").learner.actor.theta) and not stored.equal(untried)


def test_a_transfer_widens_a_narrow_exploration_without_counting_it_as_information():
    source = np.array(load_policy("cpo").manifest.exploration)
    floor = float(np.median(source))
    run = Run.new({"source": "cpo", "least_std": floor}, "")
    assert run.export().manifest.exploration == pytest.approx(np.maximum(source, floor), rel=1e-5)
    assert run.learner.source.equal(run.learner.actor.theta)
