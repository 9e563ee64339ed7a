"""Files as each released format version wrote them. Never rewrite `stored/`: a new version gets a new folder."""

import csv
import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest

from feat_ros.adapting.rounds import Adaptation
from feat_ros.runtime.handover import Rounds
from feat_ros.runtime.policy import load_policy
from feat_ros.training.run import Run

STORED = sorted((Path(__file__).parent / "stored").glob("version*"))
RUNS = [path.parent for version in STORED for path in sorted(version.glob("*/checkpoint.safetensors"))]


@pytest.fixture(params=STORED, ids=lambda path: path.name)
def stored(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "stored")


@pytest.fixture(params=RUNS, ids=lambda path: f"{path.parent.name}/{path.name}")
def folder(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / request.param.name)


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_a_checkpoint_holds_the_policy_that_was_exported_from_it(folder):
    run, old = Run.load(folder), onnxruntime.InferenceSession(folder / "policy.onnx")
    rng = np.random.default_rng(0)
    inputs = {port.name: rng.normal(size=(20, port.shape[1])).astype(np.float32) for port in old.get_inputs()}
    for policy in (run.export(), load_policy(folder)):
        action, _ = policy.act(inputs["observation"], inputs.get("memory", policy.blank_memory(20)))
        np.testing.assert_allclose(action, old.run(["action"], inputs)[0], atol=1e-5)
    assert run.steps == int(rows(folder / "metrics.csv")[-1]["steps"])


def test_a_run_resumes_and_its_policy_is_a_source(folder, feat):
    before = rows(folder / "metrics.csv")
    assert feat("transfer", "--source", folder, "--steps", 64, "--envs", 4, "--batch", 64, "--out", "o")[0] == 0
    if folder.name == "on_robot":
        return  # `train:=robot` goes on from its policy; see test_adaptation.py
    assert feat("train", "--out", folder, "--resume", "--steps", int(before[-1]["steps"]) + 1)[0] == 0
    *kept, added = rows(folder / "metrics.csv")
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


def test_a_task_file_an_import_and_a_shield_of_version_2_still_run(feat):
    stored = STORED[1]
    assert feat("evaluate", stored / "own_model", "--task", stored / "task.yaml", "--episodes", 1)[0] == 0
    code, printed, _ = feat("evaluate", stored / "imported.onnx", "--shield", stored / "shield", "--episodes", 1)
    assert code == 0 and "the shield drove" in printed


def test_a_finished_adaptation_of_version_2_hands_over_its_policy_without_driving(tmp_path):
    folder, kept = shutil.copytree(STORED[1] / "adaptation", tmp_path / "adaptation"), []
    learned, source = load_policy(folder / "round1/transfer"), load_policy("cpo")
    (folder / "policy.onnx").unlink()  # so that the stored drives and the verdict must lead to it
    robot = SimpleNamespace(keep=lambda policy: kept.append(policy.identity), say=print)
    Adaptation(folder, source, Rounds(seconds=6, rounds=1), {}, None).run(robot, lambda *_: None)
    assert kept == [source.identity, learned.identity] and load_policy(folder).data == learned.data
