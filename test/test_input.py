"""Input as people write it, and one clear message when it is wrong."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from feat_ros.core.config import read_yaml
from feat_ros.core.errors import InputError, missing_extra
from feat_ros.core.files import write_atomic
from feat_ros.graph.arguments import resolve
from feat_ros.graph.processes import plan
from feat_ros.runtime.policy import load_policy
from harness import ROOT

CLEAN = "sigma: 0.001\nlockstep: true\nseed: 1000\ntrain: false\nsafety:\n  cost_window: 1\n"


def settings_of(path):
    return resolve({"config": str(path)}).model_dump(exclude={"config"})


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        f"# größer als σ\n---\n{CLEAN}record:\n\n...\n".encode(),
        b"sigma: 1e-3  # small\nlockstep: True\nseed: 1e3\ntrain: off\nsafety: {cost_window: 1.0}",
        b"sigma: '.001'\nlockstep: YES\nseed: 1000.0\ntrain: False\nsafety: {<<: {cost_window: 1}}\nrecord: ~",
    ],
    ids=["bom", "utf-16", "crlf", "comments", "spellings", "more spellings"],
)
def test_a_file_as_people_save_it_equals_a_clean_one(tmp_path, monkeypatch, data):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "clean.yaml").write_text(CLEAN)
    (tmp_path / "my größe.yaml").write_bytes(data)
    found = settings_of("~/my größe.yaml")
    assert found == settings_of(tmp_path / "clean.yaml")
    assert (found["sigma"], found["lockstep"], found["seed"]) == (0.001, True, 1000)


def test_arguments_read_as_files_do_and_win_over_them(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/a.yaml").write_text("sigma: 0.3\nseed: 4\npolicy: mine.onnx\nrecord: bag")
    (tmp_path / "sub/mine.onnx").touch()
    found = resolve(
        {"config": str(tmp_path / "sub/a.yaml"), "sigma": "1e-3", "lockstep": "True", "duration": "1", "train": "off"}
    )
    assert (found.sigma, found.seed, found.lockstep, found.duration, found.train) == (
        (0.001, 0.001),
        4,
        True,
        1,
        "false",
    )
    assert (found.policy, found.record) == (str(tmp_path / "sub/mine.onnx"), str(tmp_path / "sub/bag"))


def test_a_ros_parameters_file_serves_as_a_config_file(tmp_path):
    (tmp_path / "clean.yaml").write_text(CLEAN)
    (tmp_path / "ros.yaml").write_text(
        "/**: {ros__parameters: {sigma: 0.5, seed: 1000, lockstep: true, wheel_radius: 2}}\n"
        "noise_injector: {ros__parameters: {sigma: 0.001, safety.cost_window: 1}}\n"
        "other_robot: {controller: {ros__parameters: {seed: 7}}}\nplanner: {ros__parameters: {seed: 8}}"
    )
    assert settings_of(tmp_path / "ros.yaml") == settings_of(tmp_path / "clean.yaml")


def test_hardware_takes_a_policy_whose_scores_fail_only_by_its_name_or_identity():
    for name in ("cpo", load_policy("cpo").identity):
        assert plan({"robot": "hardware", "policy": "cpo", "despite_scores": name})
    assert load_policy("cpo").manifest.scorecard.failures and plan({"policy": "cpo"})


def test_hardware_asks_a_new_policy_for_a_scorecard_and_takes_one_of_format_1_as_before(tmp_path):
    (tmp_path / "unscored.onnx").write_bytes(load_policy("feat").amended(scorecard=None).data)
    with pytest.raises(InputError, match="no scorecard.*feat evaluate --save"):
        plan({"robot": "hardware", "policy": str(tmp_path / "unscored.onnx")})
    assert plan({"robot": "hardware", "policy": str(ROOT / "test/stored/version1/transfer")})


def test_a_run_folder_is_never_mistaken_for_a_shipped_policy(tmp_path, feat):
    (tmp_path / "feat_plus").mkdir()
    (tmp_path / "feat_plus/policy.onnx").write_bytes((ROOT / "models/cpo.onnx").read_bytes())
    assert "./feat_plus" in feat("inspect", "feat_plus")[2]
    assert "method=cpo" in feat("inspect", "./feat_plus")[1]
    assert "method=feat_plus" in feat("inspect", "models/feat_plus.onnx")[1]
    assert plan({})


def test_a_simulation_stays_on_this_host_and_hardware_gets_no_noise(monkeypatch):
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "SUBNET")
    assert {node.environment["ROS_AUTOMATIC_DISCOVERY_RANGE"] for node in plan({})} == {"LOCALHOST"}
    assert [node.executable for node in plan({"robot": "hardware"})] == ["controller", "safety_monitor", "deadman"]
    (hardware, control) = (
        yaml.safe_load((ROOT / f"config/{name}.yaml").read_text()) for name in ("hardware", "ros2_control")
    )
    assert [j["name"] for j in hardware["hardware"]["joints"].values()] == control["effort_controller"][
        "ros__parameters"
    ]["joints"]


def joint(text):
    return f"hardware:\n  joints:\n    bthigh: {{{text}}}"


HARDWARE = "run robot:=hardware config:=f.yaml"
BOMB = "a0: &a0 [x, x, x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("command", "text", "words"),
    [
        ("run sigam:=1", "", ["sigam", "'sigma'"]),
        ("run sigma:=-0.1", "", ["sigma", "from 0"]),
        ("run sigma:=0,2", "", ["sigma", "number"]),
        ("run sigma:=nan", "", ["sigma"]),
        ("run sigma=0.2", "", ["name:=value"]),
        ("run seed:=1 seed:=2", "", ["seed", "twice"]),
        ("run robot:=real", "", ["robot", "'hardware'"]),
        ("run policy:=feat_pluss", "", ["feat_pluss", "'feat_plus'"]),
        ("run config:=g.yaml", "", ["g.yaml", "'f.yaml'"]),
        ("run robot:=hardware lockstep:=true", "", ["lockstep", "simulation"]),
        ("run brake:=cpo", "", ["brake", "not trained to stop"]),
        ("run namespace:=my-robot", "", ["namespace"]),
        ("run record:=.", "", ["record", "not an empty folder"]),
        ("run config:=f.yaml", "sigma: 1\nsigma: 2", ["f.yaml", "line 2", "'sigma' is repeated"]),
        ("run config:=f.yaml", "safety:\n\tcost_window: 1", ["f.yaml", "line 2 has a tab"]),
        ("run config:=f.yaml", "sigma:\xa01\nseed: 2", ["f.yaml", "line 1 has a no-break space"]),
        ("run config:=f.yaml", "sigma:0.2", ["f.yaml", "space after the colon"]),
        ("run config:=f.yaml", "safety: {cost_windw: 1}", ["f.yaml", "safety", "'cost_window'"]),
        ("run config:=f.yaml", BOMB, ["f.yaml", "aliases"]),
        ("run config:=f.yaml", "a: " + "[" * 50_000, ["f.yaml", "nest"]),
        ("run config:=f.yaml", "#" * (2**20 + 1), ["f.yaml", "1 MiB"]),
        (
            "run robot:=hardware config:=f.yaml",
            "hardware: {control_period: 0.02}",
            ["f.yaml", "control_period", "0.05"],
        ),
        ("run robot:=hardware config:=f.yaml", "hardware: {joints: {bthigh: {}}}", ["f.yaml", "'bshin' is missing"]),
        ("run robot:=hardware config:=f.yaml", "hardware: {topics: {imu: my imu}}", ["f.yaml", "imu"]),
        (HARDWARE, joint("torque_limit:20"), ["f.yaml", "line 3", "`torque_limit: 20`"]),
        (HARDWARE, joint("torque_limit=20"), ["f.yaml", "`torque_limit: 20`"]),
        (HARDWARE, joint("torque_limit 20"), ["f.yaml", "`torque_limit: 20`"]),
        (HARDWARE, joint("torque_limit: "), ["f.yaml", "'torque_limit' has no value"]),
        (HARDWARE, joint("name: hip, sign:-1"), ["f.yaml", "`sign: -1`"]),
        (HARDWARE, joint("offset: 0,35"), ["f.yaml", "'offset'", "decimals with a point"]),
        (HARDWARE, "hardware: {topics: {odom: null}}", ["f.yaml", "hardware.topics.odom", "delete the key"]),
        (HARDWARE, "safety:\n  hard_limits: [{signal: pitch, min: -1, max:0.3}]", ["f.yaml", "`max: 0.3`"]),
        (HARDWARE, "safety:\n  cost_budget:\n", ["f.yaml", "'cost_budget' has no value"]),
        ("run config:=f.yaml", "{sigma:0.2}", ["f.yaml", "`sigma: 0.2`"]),
        ("run config:=f.yaml", "/**: {ros__parameters: {sigam: 1}}", ["f.yaml", "'sigma'"]),
        ("run --ros-args -p safety.max_ag:=1", "", ["safety", "'max_age'"]),
        ("run robot:=hardware policy:=cpo despite_scores:=feat", "", ["cpo.onnx", "scorecard", "despite_scores"]),
        (HARDWARE, "safety: {cost_budget: {tlit: 0.1}}", ["cost_budget", "'tilt'"]),
        ("run train:=sim method:=ppo", "", ["method", "'feat'"]),
        ("trian", "", ["'train'"]),
        ("train", "", ["--out"]),
        ("train --out o --step 5", "", ["'--steps'"]),
        ("train --out o --envs 1e6", "", ["envs", "16384"]),
        ("train --out o --method faet", "", ["'feat'"]),
        ("train --out o --task tlit", "", ["'tilt'"]),
        ("train --out o --config f.yaml", "gama: 0.9", ["f.yaml", "'gamma'"]),
        ("train --out o --task f.yaml", "extends: tilt\nobservation: [pich]", ["'pitch'"]),
        ("train --out o --task f.yaml", "extends: tilt\ncontrol_period: 0.015", ["control_period", "0.01 s"]),
        ("train --out o --task f.yaml", "extends: tilt\nmodel: gone.xml", ["gone.xml", "no such file"]),
        ("transfer --out o", "", ["--source"]),
        ("transfer --out o --source cpo --hidden 32", "", ["hidden", "[64, 64]"]),
        ("transfer --out o --source cpo --beta 0", "", ["beta"]),
        ("evaluate cpo --sigma -1", "", ["sigma"]),
        ("evaluate cpo --episodes 0", "", ["episodes"]),
        ("evaluate cpo --task ant", "", ["does not fit", "joints"]),
        ("export .", "", ["not a run folder"]),
        ("report .", "", ["neither a study"]),
        ("study f.yaml", f"methods: [cpo]\npretrain_iterations: 1\nseeds: {list(range(3000))}", ["f.yaml", "5,000"]),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 45 else "",
)
def test_a_mistake_exits_2_with_one_line_and_leaves_nothing(tmp_path, feat, command, text, words):
    (tmp_path / "f.yaml").write_text(text)
    code, _, errors = feat(*command.split())
    assert code == 2 and errors.count("\n") == 1
    assert all(word in errors for word in words), errors
    assert [path.name for path in tmp_path.iterdir()] == ["f.yaml"]


@given(st.binary(max_size=40) | st.text("ab:-[]{},&*!|>'\"#?%\n <", max_size=40).map(str.encode))
def test_any_bytes_are_read_or_refused_by_name(tmp_path_factory, data):
    path = tmp_path_factory.getbasetemp() / "fuzz.yaml"
    path.write_bytes(data)
    try:
        assert isinstance(read_yaml(path), dict)
    except InputError as error:
        assert "fuzz.yaml" in str(error)


def test_writers_of_one_file_never_mix_their_contents(tmp_path):
    contents = [bytes([n]) * 200_000 for n in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda data: write_atomic(tmp_path / "file", data), contents * 10))
    assert (tmp_path / "file").read_bytes() in contents and len(list(tmp_path.iterdir())) == 1


def test_a_write_that_fails_names_its_file_and_leaves_nothing(tmp_path):
    (tmp_path / "taken").mkdir()
    with pytest.raises(OSError, match=f"directory: '{tmp_path}/taken'$"):
        write_atomic(tmp_path / "taken", b"")
    assert len(list(tmp_path.iterdir())) == 1


def test_set_up_on_arm_asks_for_a_sourced_ros(tmp_path, monkeypatch):
    (tmp_path / "uname").write_text("#!/bin/sh\necho aarch64")
    (tmp_path / "uname").chmod(0o755)
    command = ["make", "setup", f"VENV={tmp_path}/venv", f"PYTHON={sys.executable}"]
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, timeout=30)
    assert done.returncode and "aarch64: install ROS 2" in done.stdout and not (tmp_path / "venv").exists()
    monkeypatch.setattr("platform.machine", lambda: "aarch64")
    assert "source it" in missing_extra("rclpy") and "pip" not in missing_extra("rclpy")
