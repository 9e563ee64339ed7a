"""Studies: measures, resuming, the report, and Ray."""

import csv
import re
import threading
from contextlib import suppress

import numpy as np
import psutil
import pytest

from feat_ros.study.grid import load_study
from feat_ros.study.measures import Curve, measure, paired_ratio
from feat_ros.study.runner import run_study
from harness import wait_for

STUDY = """
title: "<script>alert(1)</script> $x^$"
methods: [cpo, feat]
conditions: [{sigma: 0.1, limit: 0.02}]
seeds: [0, 1]
pretrain_iterations: 3
transfer_iterations: 4
settings: {envs: 8, batch: 64}
evaluations: {heavy: {mass: 1.2}}
evaluation_sigmas: [0.2]
evaluation_episodes: 1
"""


def policies(root):
    return {str(path.relative_to(root)): path.read_bytes() for path in root.rglob("policy.onnx")}


def test_the_seven_measures_on_literal_curves():
    ours = Curve(np.array([50.0, 95, 110, 120]), np.array([0.1, 0.0, 0.03, 0.0]), episodes=2)
    scratch = Curve(np.array([0.0, 20, 80, 100]), np.array([0.3, 0.2, 0.1, 0.05]), episodes=2)
    assert measure(ours, scratch, 0.02) == pytest.approx(
        {
            "share_over": 0.5,
            "mean_return": 93.75,
            "final_return": 120,
            "mean_cost": 0.0325,
            "jump_start": 50,
            "final_gain": 20,
            "reward_gained": 350,
            "reward_ratio": 1.875,
            "time_saved": 2,
            "cost_ratio": 0.2,
            "violations_saved": 2,
        }
    )
    assert "never_reached" in measure(scratch, Curve(10 * ours.returns, ours.costs, 2), 0.02)
    assert paired_ratio(np.array([1.0, 3]), np.array([4.0, 4])).text(".2f") == "0.50 [0.25, 0.75]"
    assert paired_ratio(np.zeros(2), np.zeros(2)) is None


@pytest.mark.parametrize(
    ("name", "task", "runs"), [("paper", "fall", 10 + 2 * 2 * 10), ("strict", "tilt", 10 + 3 * 5 * 5)]
)
def test_the_shipped_studies_are_at_the_papers_scale(name, task, runs):
    jobs = load_study(name).jobs()
    assert sorted({job.given["steps"] for job in jobs}) == [1000 * 4096, 2500 * 4096]
    assert len(jobs) == runs and {job.given["task"] for job in jobs} == {task}


def test_a_study_skips_finished_runs_resumes_broken_ones_and_reports(tmp_path, feat):
    (tmp_path / "tiny.yaml").write_text(STUDY)
    assert feat("study", "tiny.yaml")[0] == 0
    root = tmp_path / "runs/tiny"
    first, broken = policies(root), root / "sigma0.1-limit0.02/feat/seed1"
    assert len(first) == 8
    for name in ("scores.json", "policy.onnx"):
        (broken / name).unlink()
    touched = {path: path.stat().st_mtime_ns for path in root.glob("*/*/*/*") if path.parent != broken}
    assert feat("study", "tiny.yaml", "--workers", 1)[0] == 0
    assert policies(root) == first and all(path.stat().st_mtime_ns == time for path, time in touched.items())

    page = (root / "report.html").read_text()
    assert "<script" not in page and "&lt;script&gt;" in page and "http" not in page.replace("http-equiv", "")[:3000]
    assert page.count("data:image/png") == 2 and "Jump-start" in page and "heavy" in page
    assert "<td>The paper</td><td>7.2%</td><td>3.5%</td><td>0.49</td>" in page and "86.7%" not in page
    with (root / "per_seed.csv").open() as file, (broken / "metrics.csv").open() as log:
        row = next(row for row in csv.DictReader(file) if (row["method"], row["seed"]) == ("feat", "1"))
        assert float(row["mean_return"]) == pytest.approx(
            np.mean([float(r["return"]) for r in csv.DictReader(log)]), rel=1e-4
        )

    assert re.search(r"<p>At σ = 0.1, c = 0.02, feat was over c in [\d.]+% of iterations and cpo in [\d.]+%: ", page)
    (root / "per_seed.csv").write_text("mine")
    assert feat("report", root, "--out", "elsewhere.html")[0] == 0 and (root / "per_seed.csv").read_text() == "mine"
    scores = (broken / "scores.json").read_bytes()
    (broken / "scores.json").write_bytes(scores[:20])
    code, _, errors = feat("report", root)
    assert code == 2 and f"{broken}/scores.json: damaged" in errors
    (broken / "scores.json").write_bytes(scores)

    (tmp_path / "tiny.yaml").write_text(STUDY.replace("batch: 64", "batch: 128"))
    code, _, errors = feat("study", "tiny.yaml")
    assert code == 2 and "other settings" in errors and policies(root) == first


def of_children(ask):
    """`ask(process)` for each process under this one. Ray's workers come and go."""
    found = {}
    for process in psutil.Process().children(True):
        with suppress(psutil.NoSuchProcess):
            found[process] = ask(process)
    return found


def test_ray_gives_the_local_result_though_a_worker_is_killed(tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # Ray's switch for staying on loopback
    from ray.cluster_utils import Cluster

    (tmp_path / "s.yaml").write_text(
        "methods: [feat]\nconditions: [{sigma: 0.1, limit: 0.02}]\nseeds: [0]\nscratch: false\n"
        "pretrain_iterations: 150\ntransfer_iterations: 5\nsettings: {envs: 16, batch: 256}"
    )
    study, killed = load_study(tmp_path / "s.yaml"), []
    run_study(study, tmp_path / "local", workers=1)

    def kill_a_worker():
        wait_for(lambda: len(list(tmp_path.glob("ray/sources/*/*/events*"))) > 1, 90)  # the first slice is back
        busy = wait_for(
            lambda: [p for p, words in of_children(psutil.Process.cmdline).items() if "work_elsewhere" in str(words)]
        )
        busy[0].kill()
        killed.append(busy[0].pid)

    head = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "include_dashboard": False, "object_store_memory": 100 << 20}
    cluster = Cluster(initialize_head=True, head_node_args=head)
    try:
        killer = threading.Thread(target=kill_a_worker, daemon=True)
        killer.start()
        run_study(study, tmp_path / "ray", address=cluster.address, slice_seconds=0.3)
        sockets = [
            c for each in of_children(lambda p: p.net_connections("tcp")).values() for c in each if c.status == "LISTEN"
        ]
    finally:
        cluster.shutdown()
    assert killed and policies(tmp_path / "ray") == policies(tmp_path / "local")
    assert sockets and all(socket.laddr.ip.endswith(("127.0.0.1", "::1")) for socket in sockets)
