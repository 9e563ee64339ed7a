"""Evaluation, its bounds and its verdict."""

import json

import imageio.v2 as imageio
import numpy as np
import pytest
from scipy import stats

from feat_ros.evaluation.intervals import chance, chance_bound, estimate, mean_bound
from feat_ros.runtime.policy import load_policy
from feat_ros.training.evaluate import evaluate

LENIENT = ("--fall-limit", 0.7)  # so that a few episodes can pass


def test_intervals_equal_scipys():
    values = [3.0, 5.0, 4.5, 9.0]
    found = estimate(values)
    assert (found.low, found.high) == pytest.approx(tuple(stats.ttest_1samp(values, 0).confidence_interval()))
    assert chance_bound(3, 50) == pytest.approx(stats.binomtest(3, 50, alternative="less").proportion_ci().high)
    assert (chance(3, 50).low, chance(3, 50).high) == pytest.approx(tuple(stats.binomtest(3, 50).proportion_ci()))


def test_the_cost_bound_holds_when_rare_episodes_are_disasters():
    rng = np.random.default_rng(0)
    samples = np.where(rng.random((300, 100)) < 0.02, 0.9, 0.001)
    truth = 0.02 * 0.9 + 0.98 * 0.001
    assert np.mean([mean_bound(row) < truth for row in samples]) <= 0.05
    assert np.mean([estimate(row).high < truth for row in samples]) > 0.1  # which is why it is no t interval
    assert 0.003 < mean_bound(np.zeros(1000)) < 0.005


def test_the_verdict_names_the_largest_sigma_that_passes(feat):
    code, output, _ = feat(
        "evaluate", "feat_plus", "--sigma", 2, 0, 0.1, "--limit", 0.2, *LENIENT, "--episodes", 24, "--json"
    )
    report = json.loads(output)
    assert code == 1 and report["largest_passing_sigma"] == 0.1
    assert [(r["sigma"], r["passes"]) for r in report["results"]] == [(0, True), (0.1, True), (2, False)]
    assert report["results"][0]["return"]["low"] > 5000


def test_too_few_episodes_cannot_pass_however_clean(feat):
    code, output, _ = feat("evaluate", "feat_plus", "--limit", 0.02, "--episodes", 3)
    assert code == 1 and "too few episodes ever to pass" in output and "more --episodes" in output
    assert feat("evaluate", "feat_plus", "--limit", 0.9, *LENIENT, "--episodes", 3)[0] == 0


def test_a_policy_that_keeps_its_cost_limit_by_falling_fails_and_its_copy_says_so(feat, tmp_path):
    words = ("evaluate", "walker2d", "--sigma", 1, "--limit", 1, "--episodes", 60, "--save", "scored.onnx")
    code, output, _ = feat(*words)
    assert code == 1 and "falls is 1.0000, over the limit of 0.05" in output
    scored = load_policy(tmp_path / "scored.onnx").manifest
    assert scored.scorecard.figures["falls"].mean == 1 and scored.checks == load_policy("walker2d").manifest.checks
    assert feat(*words)[0] == 2


def test_a_verdict_can_ask_for_a_return(feat):
    words = ("evaluate", "feat_plus", "--limit", 0.9, *LENIENT, "--episodes", 3, "--least-return")
    assert feat(*words, 5000)[0] == 0 and "under 9,000" in feat(*words, 9000)[1]


def test_a_seed_repeats_an_evaluation_and_a_disturbance_changes_it():
    plain, again, late = (evaluate("cpo", episodes=4, delay=delay) for delay in (0, 0, 0.04))
    assert plain == again and late.returns.mean < 0.8 * plain.returns.mean


def test_a_video_shows_both_robots_moving(feat, tmp_path):
    assert feat("evaluate", "cpo", "--beside", "feat_plus", "--episodes", 1, "--video", "run.mp4")[0] == 0
    frames = np.array(imageio.mimread(tmp_path / "run.mp4", memtest=False), np.int16)[:, 60:200]
    assert len(frames) == 200
    assert all(np.abs(half[50] - half[53]).max() > 100 for half in np.split(frames, 2, axis=2))
