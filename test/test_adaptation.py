"""The loop of `train:=robot`, around a robot whose trials go as a test says."""

import shutil

import numpy as np
import pytest
import yaml

from benchmarks.recording import record
from feat_ros.adapting.rounds import Adaptation
from feat_ros.adapting.trial import to_outcomes
from feat_ros.core.errors import InputError
from feat_ros.runtime.handover import Rounds
from feat_ros.runtime.hardware import Hardware
from feat_ros.runtime.policy import load_policy
from feat_ros.safety.period_record import Driver, PeriodRecord
from feat_ros.task.disturbance import Disturbance
from feat_ros.training.loop import train
from harness import ROOT

SOURCE = load_policy("feat_plus")
# So that one update is accepted in simulation, on a dozen episodes.
TRAINING = {"steps": 256, "envs": 16, "batch": 256, "limit": 0.5, "fall_limit": 0.4, "verdict_episodes": 12}


def period(driver=Driver.POLICY, cost=0, reward=6.0, fallen=False):
    return PeriodRecord(0.0, 6.0, fallen, driver, reward, np.array([cost]), np.zeros(1))


@pytest.fixture(scope="module")
def begun(tmp_path_factory):
    """A folder in which the first round has reached its trial."""
    folder = tmp_path_factory.mktemp("adapting")
    record(folder / "recorded", SOURCE, Disturbance(mass=1.1, sigma=0.05), 6, seed=0)
    with pytest.raises(KeyboardInterrupt):
        adapt(folder / "out", Scripted(folder / "recorded", trial=None))
    return folder


class Scripted:
    """`trial` gives the record of each period of a new policy. None breaks the run off there."""

    def __init__(self, recorded, trial):
        self.recorded, self.trial, self.kept, self.said, self.periods = recorded, trial, [], [], 0

    def drive(self, policy, bag, is_enough):
        shutil.copytree(self.recorded, bag)
        is_new, records = policy.identity != SOURCE.identity, []
        if is_new and self.trial is None:
            raise KeyboardInterrupt
        while not (records and is_enough(records)):
            records.append(self.trial(len(records)) if is_new else period(Driver(len(records) % 10 == 0)))
        self.periods += len(records)
        return records

    def keep(self, policy):
        self.kept.append(policy.identity)

    def pause(self):
        pass

    def say(self, text):
        self.said.append(text)


def adapt(folder, robot, rounds=1):
    Adaptation(folder, SOURCE, Rounds(rounds=rounds), TRAINING, Hardware()).run(robot, lambda *_: None)
    return robot


def resumed(begun, tmp_path, trial, rounds=1):
    return adapt(shutil.copytree(begun / "out", tmp_path / "out"), Scripted(begun / "recorded", trial), rounds)


def test_a_broken_run_goes_on_at_its_trial_and_ends_once_a_policy_is_enough(begun, tmp_path):
    assert load_policy(begun / "out").identity == SOURCE.identity
    robot, out = resumed(begun, tmp_path, lambda _: period(), rounds=3), tmp_path / "out"
    kept, ranges = load_policy(out), yaml.safe_load((out / "baseline/fit.yaml").read_text())
    assert robot.periods == 1200 and robot.kept == [SOURCE.identity, kept.identity] and not (out / "round2").exists()
    assert kept.manifest.training["mass"] == ranges["mass"] and ranges["mass"][0] < 1.1 < ranges["mass"][1]
    assert kept.manifest.training["source"] == SOURCE.identity and (out / "round1/trial/bag-cut1").is_dir()
    again = adapt(out, Scripted(None, None), rounds=3)
    assert again.periods == 0 and again.kept[-1] == kept.identity


@pytest.mark.parametrize(
    ("trial", "words", "at_most"),
    [
        (lambda n: period(cost=n % 512 < 160), "cost/tilt", 128),
        (lambda n: period(Driver.FAULT_STOP if n == 50 else Driver.POLICY), "stops", 51),
        (lambda n: period(fallen=n == 200), "falls", 201),
        (lambda n: period(reward=2.0), "return fell", 1200),
    ],
    ids=["bursts", "a stop", "a fall", "too slow"],
)
def test_a_policy_that_was_good_in_simulation_alone_is_taken_back_at_once(begun, tmp_path, trial, words, at_most):
    robot = resumed(begun, tmp_path, trial)
    assert words in robot.said[-1] and robot.periods <= at_most
    assert set(robot.kept) == {SOURCE.identity} == {load_policy(tmp_path / "out").identity}


def test_a_drive_that_cannot_be_fitted_is_repeated_once_in_each_run(tmp_path):
    record(tmp_path / "short", SOURCE, Disturbance(), 1, seed=0)
    for drives in (2, 1):
        with pytest.raises(InputError, match="record about 60 s"):
            adapt(tmp_path / "out", robot := Scripted(tmp_path / "short", None))
        assert robot.periods == drives * 1200


def test_a_stop_counts_against_the_policy_and_rest_does_not():
    resting, stopping = [period(Driver.NONE, cost=1)] * 300, [period(Driver.FAULT_STOP, cost=1, reward=-9)] * 32
    outcomes = to_outcomes(resting + [period()] * 128 + stopping + resting + [period()] * 128, SOURCE.manifest.task)
    assert outcomes.stopped.tolist() == [True, False] and outcomes.costs[:, 0].tolist() == [0.25, 0]
    assert outcomes.returns.tolist() == [6000, 6000]


def test_no_policy_is_tried_without_a_verdict_and_a_folder_of_format_1_gives_its_last_good_policy(tmp_path):
    with pytest.raises(InputError, match="without a verdict"):
        Adaptation(tmp_path, SOURCE, Rounds(), {"verdict_episodes": 0}, None)
    stored = ROOT / "test/stored/version1/on_robot"
    assert Adaptation(stored, SOURCE, Rounds(), {}, None).good.identity == load_policy(stored).identity


def test_adapting_gives_a_fragile_source_a_filter_and_exploration_and_leaves_a_tasks_own_recipe(tmp_path):
    few = {"method": "adapt", "steps": 1, "verdict_episodes": 0}
    source, adapted = load_policy("cpo"), load_policy(train(tmp_path / "cheetah", source="cpo", **few))
    assert max(source.manifest.exploration) < 0.28 < min(adapted.manifest.exploration)
    assert adapted.manifest.memory_size > source.manifest.memory_size == 0
    go2 = load_policy(train(tmp_path / "go2", source="go2", **few))
    assert go2.manifest.exploration == pytest.approx(load_policy("go2").manifest.exploration, rel=0.1)
    with pytest.raises(InputError, match="adapt is for a transfer"):
        train(tmp_path / "fresh", **few)
