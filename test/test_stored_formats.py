"""Files as each released format version wrote them. Never rewrite `stored/`: a new version gets a new folder."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from feat_ros.runtime.policy import load_policy
from feat_ros.training.run import Run

STORED = sorted((Path(__file__).parent / "stored").glob("version*"))
RUNS = ("own_model", "transfer", "on_robot")


@pytest.fixture(params=STORED, ids=lambda path: path.name)
def stored(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "stored")


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.mark.parametrize("name", RUNS)
def test_a_checkpoint_holds_the_policy_that_was_exported_from_it(stored, name):
    run, old = Run.load(stored / name), onnxruntime.InferenceSession(stored / name / "policy.onnx")
    rng = np.random.default_rng(0)
    inputs = {port.name: rng.normal(size=(20, port.shape[1])).astype(np.float32) for port in old.get_inputs()}
    for policy in (run.export(), load_policy(stored / name)):
        action, _ = policy.act(inputs["observation"], inputs.get("memory", policy.blank_memory(20)))
        np.testing.assert_allclose(action, old.run(None, inputs)[0], atol=1e-5)
    assert run.steps == int(rows(stored / name / "metrics.csv")[-1]["steps"])


@pytest.mark.parametrize("name", ["own_model", "transfer"])
def test_a_run_resumes_and_its_policy_is_a_source(stored, name, feat):
    before = rows(stored / name / "metrics.csv")
    assert feat("transfer", "--source", stored / name, "--steps", 64, "--envs", 4, "--batch", 64, "--out", "o")[0] == 0
    assert feat("train", "--out", stored / name, "--resume", "--steps", int(before[-1]["steps"]) + 1)[0] == 0
    *kept, added = rows(stored / name / "metrics.csv")
    assert kept == before and int(added["iteration"]) == len(before) + 1 and None not in (*added, *added.values())


def test_a_study_reports_the_figures_that_it_did(stored, feat):
    table = stored / "study/per_seed.csv"
    before = rows(table)
    table.unlink()
    assert feat("report", stored / "study")[0] == 0
    assert before and all(old.items() <= new.items() for old, new in zip(before, rows(table), strict=True))


def test_a_recording_reports_what_its_run_counted(stored, feat):
    summary = json.loads((stored / "summary.json").read_text())
    assert feat("report", stored / "bag")[0] == 0
    page = (stored / "bag/report.html").read_text()
    assert f"policy {summary['policy']}; {summary['violations']} violations" in page and summary["violations"]
    assert f"<td>tilt</td><td>{summary['violations']}</td></tr>" in page  # one spell, found again from the sensors
    assert summary["reason"] in page and "cut short" not in page
