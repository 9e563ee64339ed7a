"""Joining a robot's reports into steps, and rolling back."""

import numpy as np
import pytest
import torch

from feat_ros.learning.gaussian import log_density
from feat_ros.runtime.control import Control
from feat_ros.runtime.policy import Policy, load_policy
from feat_ros.runtime.readings import Sample
from feat_ros.runtime.steps import Driver, MonitorStep, PolicyStep
from feat_ros.task.robot import SPEED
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
        remembered = actor.remember(features, memory, action.clamp(-1, 1))  # noqa: F841
    assert (report.stamp, report.identity) == (EPOCH + 4 * PERIOD, control.policy.identity)


ROBOT = {"source": "cpo", "batch": 512, "envs": 1, "steps": 60 * 512, "fall_limit": 0.45}


def play_round(trainer, cost, burst=8, stop_every=0):
    """Feed steps, `cost` of them tilted, until a round ends. Returns the policy tried, and the round's row."""
    tried = trainer.policy
    rng = np.random.default_rng(trainer.run.iteration)
    memory = np.zeros(tried.manifest.memory_size)
    for period in range(513):
        tilted = period % round(burst / cost) < burst if cost else False
        taken = policy_step(period, tried.identity)._replace(action=rng.normal(0, 0.3, 6), memory=memory)
        after = state(1, 0.5 * tilted)
        after[SPEED] = 5
        stopped = bool(stop_every) and period % stop_every == 0
        trainer.add(Step(taken, state(0), after, np.zeros(17), taken.stamp + PERIOD, stopped))
        if row := trainer.advance():
            return tried, row
    raise AssertionError("the round never ended")


@pytest.fixture
def trainer(tmp_path):
    """A trainer that has measured its source at a cost of 0.125, and has a first policy to try."""
    with open_run(tmp_path, ROBOT | {"filter_hidden": 8}, False, "", "robot") as (run, folder):
        trainer = RobotTrainer(run, folder)
        assert [play_round(trainer, 0.125)[0] for _ in range(4)] == [trainer.good] * 4
        assert trainer.policy is not trainer.good
        yield trainer


@pytest.mark.parametrize(
    ("lie", "words"), [({"cost": 0.31, "burst": 160}, "cost/tilt"), ({"cost": 0, "stop_every": 5}, "stops")]
)
def test_bursts_and_stops_are_rolled_back_with_the_whole_actor(trainer, lie, words):
    source = trainer.good
    harmless, _ = play_round(trainer, 0.06)
    _, row = play_round(trainer, **lie)
    assert row["rolled_back"] and words in trainer.reasons[0]
    assert trainer.policy is harmless and trainer.good is source
    assert trainer.run.export().manifest.checks == harmless.manifest.checks
    while trainer.policy is harmless:
        play_round(trainer, **lie)
    assert trainer.policy is source


def test_a_cost_cannot_creep_up_from_round_to_round(trainer):
    rolled_back = [play_round(trainer, cost)[1]["rolled_back"] for cost in (0.11, 0.125, 0.14)]
    assert rolled_back == [0, 0, 1]


@pytest.mark.parametrize(("cost", "accepted"), [(0, True), (0.11, False)])
def test_only_a_policy_that_passes_its_proof_is_handed_back(trainer, tmp_path, cost, accepted):
    source, tried = trainer.good, []
    while not trainer.done:
        assert trainer.good is source
        tried.append(play_round(trainer, cost)[0])
    assert len(set(tried[-8:])) == 1 and len(set(tried)) > 20
    assert trainer.policy is trainer.good is (tried[-1] if accepted else source)
    assert bool(trainer.reasons) != accepted and load_policy(tmp_path).identity == trainer.good.identity


def test_a_checkpoint_exports_the_good_policy_and_resumes_from_the_last_harmless_one(trainer, tmp_path):
    harmless, _ = play_round(trainer, 0.06)
    untried = trainer.policy
    trainer.save()
    assert trainer.run.export().manifest.checks == untried.manifest.checks
    run = Run.load(tmp_path)
    assert run.export().manifest.checks == load_policy(tmp_path).manifest.checks == trainer.good.manifest.checks
    assert Run.new({"source": str(tmp_path)}, "").learner.actor.theta.equal(run.learner.actor.theta)
    resumed = RobotTrainer(run, trainer.folder)
    assert resumed.policy.manifest.checks == harmless.manifest.checks != untried.manifest.checks
    assert play_round(resumed, 0.5)[1]["rolled_back"] and resumed.policy is resumed.good


def test_a_transfer_widens_a_narrow_exploration_without_counting_it_as_information():
    source = np.array(load_policy("cpo").manifest.exploration)
    floor = float(np.median(source))
    run = Run.new({"source": "cpo", "least_std": floor}, "")
    assert run.export().manifest.exploration == pytest.approx(np.maximum(source, floor), rel=1e-5)
    assert run.learner.source.equal(run.learner.actor.theta)
