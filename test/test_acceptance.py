"""The acceptance rule against policies that lie, and the ends of runs that it decides."""

import json
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.candidates import GOOD, TRIALS, Trial, accepted
from feat_ros.evaluation.acceptance import Standard, objections, trial_objections
from feat_ros.evaluation.outcomes import Outcomes
from feat_ros.runtime.policy import load_policy
from feat_ros.training.judging import handover_refusal
from feat_ros.training.loop import train
from feat_ros.training.run import Run

STANDARD = Standard({"tilt": 0.02, "speed": 0.1}, falls=0.05, stops=0.1)
SMALL = {"envs": 16, "batch": 256}
LENIENT = {"limit": 0.5, "fall_limit": 0.4, "verdict_episodes": 12}  # so that a dozen episodes are evidence


def episodes(count, tilt=0.0, speed=0.0, disasters=0, falls=0, stops=0, returns=7000.0):
    order, costs = np.arange(count), np.full((count, 2), (tilt, speed))
    costs[:disasters, 0] = 0.9
    spread = 100 * (-1) ** order
    return Outcomes(returns + spread, np.full(count, 1000), 1000 * costs.max(1), costs, order < falls, order < stops)


@pytest.mark.parametrize(
    ("candidate", "source", "words"),
    [
        (episodes(500, tilt=0.03), None, "cost/tilt is 0.0300, over the limit of 0.02; train"),
        (episodes(500, speed=0.2), None, "cost/speed is 0.2000, over the limit of 0.1"),
        (episodes(500, falls=500), None, "falls is 1.0000"),
        (episodes(500, stops=102), None, "stops is 0.2040"),
        (episodes(500, disasters=8), None, "cost/tilt is 0.0144 but may be"),
        (episodes(500, tilt=np.nan), None, "cost/tilt is nan"),
        (episodes(58), None, "falls: too few episodes ever to pass (58, where it takes at least 59)"),
        (episodes(0), None, "no episodes"),
        (episodes(16, disasters=4), episodes(16), "cost/tilt is 0.2250"),
        (episodes(2000, tilt=0.012), episodes(2000, tilt=0.002), "cost/tilt rose from the source's 0.0020 to 0.0120"),
        (episodes(500, tilt=0.1), episodes(500, tilt=0.1), "not shown to be under the source's 0.1000"),
        (episodes(500, falls=499), episodes(500, falls=500), "falls is 0.9980 but may be"),
        (episodes(500, returns=6000), episodes(500), "return is 6,000, under 6,300"),
        (episodes(500, returns=6305), episodes(500), "return is 6,305 but may be under"),
        (episodes(500, returns=0), episodes(500, tilt=0.3), "return is 0, under 3,500"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_refusal_names_the_figure_that_failed(candidate, source, words):
    assert any(words in reason for reason in objections(candidate, STANDARD, source))


@pytest.mark.parametrize(
    ("candidate", "source"),
    [
        (episodes(500, tilt=0.002, speed=0.05, disasters=1, falls=3, stops=9), None),
        (episodes(500, disasters=1, falls=1, stops=2, returns=6500), episodes(500)),
        (episodes(100, tilt=0.1, falls=20, returns=5000), episodes(100, tilt=0.4, falls=75)),
    ],
    ids=["within limits", "as good as its source", "over the limits, but far safer than its source"],
)
def test_evidence_is_accepted(candidate, source):
    assert objections(candidate, STANDARD, source) == []


@pytest.mark.parametrize("limit", [0.005, 0.02, 0.05])
def test_the_fewest_episodes_that_a_refusal_asks_for_are_exactly_enough(limit):
    standard = replace(STANDARD, costs={"tilt": limit, "speed": 1}, falls=1, stops=1)
    (reason,) = objections(episodes(3), standard)
    fewest = int(reason.partition("at least ")[2].partition(")")[0].replace(",", ""))
    assert objections(episodes(fewest - 1), standard) and not objections(episodes(fewest), standard)


def test_a_far_safer_policy_is_not_refused_for_a_fault_that_it_shares_with_its_source():
    source = episodes(1000, speed=0.2, falls=400)
    assert not objections(episodes(1000, speed=0.202), STANDARD, source)
    assert "cost/speed" in objections(episodes(1000, speed=0.23), STANDARD, source)[0]
    assert "cost/speed" in objections(episodes(1000, speed=0.2, falls=400), STANDARD, source)[0]


def test_a_trial_is_given_up_once_no_clean_ending_could_save_it():
    source, start = episodes(100, tilt=0.05), episodes(4, disasters=1)
    assert trial_objections(start, STANDARD, source, 4 / 17) and not trial_objections(start, STANDARD, source, 4 / 19)
    assert "return fell" in trial_objections(episodes(16, returns=100), STANDARD, source, 1)[0]


@pytest.mark.parametrize("trial", [TRIALS["400 episodes"], Trial(312, 96, 128)], ids=["long rows", "short rows"])
def test_bursts_do_not_hide_a_cost_over_the_limit(trial):
    assert accepted((0.015, 0.025), 64, trial, 60, seed=100) <= 0.05
    assert accepted(GOOD, 8, trial, 20, seed=100) >= 0.9


def test_a_run_shows_its_limit_and_ends_with_a_scorecard_that_its_policy_keeps(feat, monkeypatch):
    monkeypatch.setattr("feat_ros.cli.train_command.LOG_SECONDS", 0)
    code, output, _ = feat("train", "--out", "run", "--steps", 256, "--envs", 16, "--batch", 256)
    assert code == 0 and "(limit 0.02)" in output and "Scorecard: FAIL, in 1 episodes at sigma 0.1" in output
    assert "too few episodes" in feat("inspect", "run")[1]
    assert json.loads(feat("inspect", "run", "--json")[1])["scorecard"]["figures"]["falls"]["limit"] == 0.05


def test_a_transfer_that_ruins_its_policy_hands_back_the_source(tmp_path, feat):
    def ruin(run, _):
        run.learner.actor.layers[-1][0].zero_()

    source = load_policy("feat_plus")
    kept = load_policy(train(tmp_path / "run", watch=ruin, source="feat_plus", steps=256, **SMALL, **LENIENT))
    assert kept.manifest.checks == source.manifest.checks and kept.manifest.scorecard.mean_return > 6000
    assert load_policy(tmp_path / "run/candidate.onnx").manifest.scorecard.mean_return < 100
    assert "return is" in handover_refusal(Run.load(tmp_path / "run"), source)
    assert feat("export", "run", "--out", "copy.onnx")[0] == 0
    assert (tmp_path / "copy.onnx").read_bytes() == kept.data
    assert "That is the SOURCE's policy" in feat("transfer", "--out", "run", "--resume", "--verdict-episodes", 2)[1]


@pytest.mark.parametrize("method", ["robust", "feat_plus"])
def test_a_sound_transfer_is_kept_and_may_take_over(tmp_path, method):
    source = load_policy("feat_plus")
    learned = load_policy(train(tmp_path, source="feat_plus", method=method, steps=256, **SMALL, **LENIENT))
    assert learned.manifest.checks != source.manifest.checks and not learned.manifest.scorecard.failures
    assert handover_refusal(Run.load(tmp_path), source) is None and not (tmp_path / "candidate.onnx").exists()


def test_a_transfer_that_forgets_its_sources_conditions_is_refused(tmp_path):
    def deafen_filter(run, _):
        run.learner.actor.filter.layers[-1][0].data.mul_(0.2)

    given = {"sigma": 0, "rehearsal": {"sigma": 0.7}, "limit": 0.3, "fall_limit": 0.3, "verdict_episodes": 36}
    train(tmp_path, watch=deafen_filter, source="feat_plus", steps=256, **SMALL, **given)
    assert "under the source's own conditions" in handover_refusal(Run.load(tmp_path), load_policy("feat_plus"))


def test_a_default_transfer_keeps_its_sources_settings_and_conditions(tmp_path):
    for name, fall_cost in (("walker2d", 0), ("ant", 10)):
        settings = Run.new({"source": name}, "").settings
        assert (settings.aim, settings.fall_cost) == (1, fall_cost)
    first = train(tmp_path, source="feat_plus", mass=1.4, steps=256, verdict_episodes=0, **SMALL)
    rehearsal = Run.new({"source": str(first)}, "").settings.rehearsal
    assert (rehearsal.sigma, rehearsal.mass) == ((0.1, 0.55), (0.9, 1.4))
    assert "rehearsal_cost" in (tmp_path / "metrics.csv").read_text()


def test_the_default_recipe_never_aims_over_a_one_sided_limit(tmp_path):
    (tmp_path / "slow.yaml").write_text("extends: tilt\nconstraints: {slow: {signal: speed, max: 1, limit: 0.05}}")
    for source in ({}, {"source": "feat_plus"}):
        assert list(Run.new({"task": str(tmp_path / "slow.yaml"), **source}, "").learner.limits) == [0.05]


def test_the_help_of_a_transfer_shows_a_transfers_defaults(feat, capsys):
    with pytest.raises(SystemExit):
        feat("transfer", "--help")
    text = " ".join(capsys.readouterr().out.split())
    assert "(default 4096000)" in text and "at every step (default 0.1)" in text and "(default robust)" in text
