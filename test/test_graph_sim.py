"""The simulated graph on real DDS, each node in its own process."""

import signal
import time
from contextlib import suppress
from itertools import islice

import gymnasium
import numpy as np
import onnxruntime
import psutil
import pytest
import rclpy
import yaml
from nav_msgs.msg import Odometry
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64, Float64MultiArray, String, UInt8MultiArray, UInt64

from feat_ros.bags.reader import Recording
from feat_ros.evaluation.episodes import play
from feat_ros.runtime.policy import load_policy
from feat_ros.sim.envs import Envs
from feat_ros.sim.scene import scene_of
from feat_ros.task.definition import load_task
from feat_ros.task.disturbance import Disturbance
from harness import LATCHED, ROOT, TUMBLING, agreeing_report, stamp, wait_for

pytestmark = pytest.mark.xdist_group("real_time")  # one graph at a time


def speeds(ros):
    return ros.listen(Odometry, "sim/odom", keep=lambda message: message.twist.twist.linear.x)


def at_full_speed(ros, *heard, **arguments):
    """DDS finds each publisher in its own time, so this also waits for a first message in each list of `heard`."""
    states, speed, graph = ros.states(), speeds(ros), ros.run(**arguments)
    wait_for(lambda: all((speed, *heard)) and speed[-1] > 5 and "ARMED" in states)
    return graph, states, speed


def test_the_main_job_runs_counts_and_stops(ros):
    states, violations = ros.states("a/b/"), ros.listen(UInt64, "a/b/safety/violations", LATCHED)
    costs = ros.listen(Float64, "a/b/safety/cost")
    summary = ros.run(duration=5, namespace="a/b", summary="out.json").summary()
    wait_for(lambda: states[-3:] == ["ARMED", "BRAKING", "STOPPED"], 5)
    assert summary["periods"] == 100 and summary["speed"] > 2 and summary["sigma"] == 0.1
    assert summary["violations"] == violations[-1] and costs
    assert summary["policy"] == load_policy("feat_plus").identity
    assert (ros.folder / "out.json").is_file()


def test_lockstep_follows_gymnasiums_rollout_and_counts_the_same_violations(ros, tmp_path):
    """The gait is chaotic, so the offline rollout can only be followed if no bit of an observation differs."""
    summary = ros.run(policy="cpo", sigma=0, lockstep="true", duration=50, seed=3, record="bag").summary()
    env, session = gymnasium.make("HalfCheetah-v5"), onnxruntime.InferenceSession(ROOT / "models/cpo.onnx")
    observations, total = [env.reset(seed=3)[0]], 0.0
    for _ in range(1000):
        (action,) = session.run(None, {"observation": observations[-1][None].astype(np.float32)})
        observation, reward, *_ = env.step(action[0])
        observations.append(observation)
        total += reward
    assert summary["violations"] == sum(abs(observation[1]) > 0.3 for observation in observations[1:]) > 0
    assert summary["reward"] == pytest.approx(total, rel=1e-6)
    joints = [m.value for m in Recording(tmp_path / "bag").messages("/sim/joint_states")]
    steps = {(stamp(message) - 1_050_000_000) // 50_000_000: message.position for message in joints}
    compared = [step for step in steps if step <= 1000]
    assert len(compared) > 200 and min(compared) == 0
    np.testing.assert_allclose([steps[s] for s in compared], [observations[s][2:8] for s in compared], atol=1e-9)


def test_lockstep_repeats_through_stops_and_new_episodes(ros):
    runs = [ros.run(config=TUMBLING, duration=40).summary() for _ in range(2)]
    keys = ("reward", "violations", "falls", "interventions", "episodes")
    assert [runs[0][key] for key in keys] == [runs[1][key] for key in keys]
    assert runs[0]["interventions"] >= 2 and runs[0]["episodes"] > 2 and runs[0]["speed"] > 0.5


def test_a_node_that_hangs_once_its_work_is_done_shows_where_and_ends(ros):
    (ros.folder / "sitecustomize.py").write_text(
        "import atexit, sys, time\n"
        "def hang(): time.sleep(100)\n"
        "if 'noise_injector' in sys.orig_argv: atexit.register(hang)\n"
    )
    ros.env["PYTHONPATH"] = f"{ros.folder}:{ros.env.get('PYTHONPATH', '')}"
    graph = ros.run(lockstep=True, duration=1)
    assert graph.summary()["periods"] == 20 and "in hang" in graph.output


def test_ctrl_c_ends_every_process_and_prints_the_summary(ros):
    graph, _, speed = at_full_speed(ros)
    nodes = graph.nodes()
    graph.signal(signal.SIGINT)
    summary = graph.summary()
    assert set(nodes) == {"simulator", "noise_injector", "controller", "safety_monitor"}
    assert not any(node.is_running() for node in nodes.values())
    assert (summary["state"], summary["interventions"]) == ("STOPPED", 0) and abs(speed[-1]) < 0.3


def test_repeated_signals_still_end_every_node_cleanly(ros):
    graph, _, _ = at_full_speed(ros)
    nodes = graph.nodes().values()
    while graph.popen.poll() is None:
        for node in nodes:
            with suppress(psutil.NoSuchProcess):
                node.send_signal(signal.SIGINT)
        time.sleep(0.01)
    assert graph.summary()["state"] == "STOPPED" and "ended with code" not in graph.output


def test_tools_that_join_and_leave_do_not_stop_the_robot(ros):
    _, states, _ = at_full_speed(ros)
    for _ in range(12):
        context = rclpy.Context()
        context.init(args=[], domain_id=ros.node.context.get_domain_id())
        tool = rclpy.create_node("tool", context=context)
        tool.create_subscription(Odometry, "sim/odom", print, 10)
        time.sleep(0.4)
        tool.destroy_node()
        context.shutdown()
    assert states[-1] == "ARMED"


def test_a_simulator_that_is_held_up_is_no_fault(ros):
    """Its robot stands still meanwhile, so no command is overdue."""
    graph, states, speed = at_full_speed(ros)
    simulator = graph.nodes()["simulator"]
    for _ in range(3):
        simulator.suspend()
        time.sleep(0.15)
        simulator.resume()
        wait_for(lambda heard=len(speed): len(speed) > heard + 20)  # noqa: B008
    assert states[-1] == "ARMED" and "BRAKING" not in states


def test_a_requested_stop_holds_until_reset(ros):
    _, states, speed = at_full_speed(ros)
    ros.trigger("safety/stop")
    wait_for(lambda: states[-1] == "STOPPED")
    time.sleep(0.5)
    assert states[-1] == "STOPPED" and not ros.trigger("safety/arm").success
    assert ros.trigger("safety/reset").success
    wait_for(lambda: states[-1] == "ARMED" and speed[-1] > 3)


def test_sigma_changes_while_running_however_it_is_typed(ros):
    true, noisy = (
        ros.listen(JointState, f"{side}/joint_states", keep=lambda m: (stamp(m), np.array(m.velocity)))
        for side in ("sim", "noisy")
    )
    at_full_speed(ros, true, noisy, sigma=0)
    for typed, sigma in (("2e-1", 0.2), (0, 0.0), (0.05, 0.05)):
        assert ros.set_parameter("noise_injector", "sigma", typed).successful
        time.sleep(0.1)
        start = len(noisy)
        wait_for(lambda start=start: len(noisy) > start + 70)
        seen, truth = noisy[start:], dict(true)
        ratios = [value / truth[moment] for moment, value in seen if moment in truth]
        assert np.std(ratios) == pytest.approx(sigma, rel=0.2, abs=1e-12)
    refusal = ros.set_parameter("noise_injector", "sigma", -1)
    assert not refusal.successful and "sigma" in refusal.reason


def test_bad_policies_are_refused_on_a_swap_and_a_good_one_is_taken(ros, tmp_path, other_robots):
    versions = ros.listen(String, "policy/version", LATCHED)
    graph, states, _ = at_full_speed(ros, versions, accept_policies="true")
    (tmp_path / "cut.onnx").write_bytes(load_policy("cpo").data[:5000])
    for name, words in (("cut.onnx", "cut.onnx"), (str(other_robots["ant"]), "joints")):
        result = ros.set_parameter("controller", "policy", name)
        assert not result.successful and words in result.reason
    ros.node.create_publisher(UInt8MultiArray, "policy/update", LATCHED).publish(UInt8MultiArray(data=b"junk"))
    wait_for(lambda: "carries on" in graph.output)
    assert versions == [load_policy("feat_plus").identity] and states[-1] == "ARMED"
    assert ros.set_parameter("controller", "policy", "feat").successful
    wait_for(lambda: versions[-1] == load_policy("feat").identity)


@pytest.mark.parametrize("accepts", [False, True])
def test_a_strangers_policy_is_taken_only_by_a_setting(ros, accepts):
    versions, policy = ros.latched(String, "policy/version"), load_policy("feat")
    ros.node.create_publisher(UInt8MultiArray, "policy/update", LATCHED).publish(UInt8MultiArray(data=policy.data))
    graph = ros.run(lockstep="true", accept_policies=accepts)
    wait_for(lambda: versions and (versions[-1] == policy.identity or "accept_policies:=true" in graph.output))
    assert (policy.identity in versions) == accepts


def test_a_transfer_beside_the_robot_is_taken_up_without_a_gap(ros, tmp_path):
    versions, progress = ros.listen(String, "policy/version", LATCHED), ros.listen(Float64, "trainer/progress", LATCHED)
    commands = ros.listen(JointState, "policy/command", 100, keep=stamp)
    (tmp_path / "lax.yaml").write_text("training: {limit: 0.5, fall_limit: 0.4, verdict_episodes: 12}")
    graph = ros.run(train="sim", steps=20_000, out="transfer", config="lax.yaml")
    wait_for(lambda: len(versions) == 2 and len(commands) > 25 and progress[-1:] == [1], 90)
    time.sleep(0.5)
    gaps = np.diff(commands[-25:])
    graph.signal(signal.SIGINT)
    assert graph.summary()["interventions"] == 0
    assert versions[1] == load_policy(tmp_path / "transfer").identity
    assert gaps.max() < 0.075e9


def test_adapting_to_the_running_robot_finds_its_body_survives_the_trainer_and_resumes(ros, tmp_path, feat):
    training = "{envs: 16, batch: 256, limit: 0.5, fall_limit: 0.4, verdict_episodes: 12}"
    (tmp_path / "small.yaml").write_text(f"training: {training}\nadaptation: {{seconds: 10, rounds: 1}}")
    versions, states = ros.latched(String, "policy/version"), ros.states()
    body = {"mass": 1.2, "delay": 0.01, "sigma": 0.15}
    common = {"train": "robot", "lockstep": "true", "config": "small.yaml", "out": "learn", "steps": 256, **body}
    graph = ros.run(**common)
    wait_for(lambda: (tmp_path / "learn/baseline/fit.yaml").exists(), 60)
    graph.nodes()["adapter"].kill()
    torques = ros.listen(Float64MultiArray, "sim/commands")
    wait_for(lambda: len(torques) > 300 and states[-1:] == ["ARMED"])
    graph.signal(signal.SIGINT)
    assert graph.wait() == 1
    fitted = yaml.safe_load((tmp_path / "learn/baseline/fit.yaml").read_text())
    assert all(fitted[name][0] <= true <= fitted[name][1] < 1.5 * true for name, true in body.items())

    graph = ros.run(**common, resume="true", record="bag")
    wait_for(lambda: "finished" in graph.output, 90)
    learned = load_policy(tmp_path / "learn")
    wait_for(lambda: versions[-1] == learned.identity)
    assert "kept policy" in graph.output and learned.manifest.training["source"] == load_policy("feat_plus").identity
    graph.signal(signal.SIGINT)
    assert (summary := graph.summary())["shield"] == load_policy("shield").identity and summary["periods"] >= 200


def test_shielded_periods_are_published_recorded_and_reported(ros, feat):
    shielded = ros.listen(UInt64, "safety/shielded", LATCHED)
    graph = ros.run(policy="cpo", sigma=0.3, shield="true", lockstep="true", duration=40, record="bag")
    summary = graph.summary()
    wait_for(lambda: shielded[-1:] == [summary["shielded_periods"]], 5)
    assert summary["shielded_periods"] > 50 and f"{summary['takeovers']} takeovers" in graph.output
    assert f"shield drove</td><td>{summary['shielded_periods']}</td>" in agreeing_report(feat, "bag", summary)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_the_drive_times_out_without_a_monitor(ros, how):
    graph, states, speed = at_full_speed(ros)
    monitor = graph.nodes()["safety_monitor"]
    monitor.send_signal(how)
    wait_for(lambda: "the drive damps its joints" in graph.output, 5)
    if how == signal.SIGKILL:
        assert graph.wait() == 1
    else:
        wait_for(lambda: abs(speed[-1]) < 0.2, 10)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_a_dead_simulator_is_a_sensor_fault(ros, how):
    reports = ros.reports(keep=lambda status: status.message)
    torques = ros.listen(Float64MultiArray, "sim/commands")
    graph, states, _ = at_full_speed(ros, reports, torques)
    graph.nodes()["simulator"].send_signal(how)
    wait_for(lambda: states[-1] == "STOPPED" and not any(torques[-1]), 10)
    wait_for(lambda: how == signal.SIGKILL or "silent" in reports[-1], 5)


def test_frozen_bystanders_and_busy_cores_leave_control_alone(ros):
    reports = ros.reports(keep=lambda status: {pair.key: pair.value for pair in status.values})
    graph, states, speed = at_full_speed(ros, reports, train="sim", steps="1e9", record="bag")
    wait_for(lambda: "of training" in graph.output, 60)
    nodes = graph.nodes()
    for how in (signal.SIGSTOP, signal.SIGKILL):
        for name in ("trainer", "recorder"):
            nodes[name].send_signal(how)
        time.sleep(1)
    assert states[-1] == "ARMED" and max(speed[-50:]) > 4
    assert reports[-1]["missed_periods"].isdigit() and reports[-1]["interventions"] == "0"


@pytest.mark.parametrize("robot", ["walker2d", "ant"])
def test_other_robots_run_from_their_policy_file_alone_and_follow_the_offline_rollout(ros, other_robots, robot):
    policy = load_policy(other_robots[robot])
    summary = ros.run(
        policy=policy.origin, sigma=0, lockstep="true", duration=12 * policy.manifest.task.control_period
    ).summary()
    envs = Envs(scene_of(policy), Disturbance(), 1, np.random.default_rng(0))
    offline = sum(envs.mdp.reward(state, action)[0] for action, state in islice(play(policy, envs), 12))
    assert summary["periods"] == 12 and summary["reward"] == pytest.approx(offline, rel=1e-4)
    assert len([key for key in summary if key.startswith("violations/")]) == 2


@pytest.mark.parametrize("robot", ["walker2d", "ant"])
def test_the_shipped_walker_and_ant_move_within_their_limits(ros, feat, robot):
    summary = ros.run(policy=robot, lockstep="true", duration=10, record="bag").summary()
    assert "Clean: " in agreeing_report(feat, "bag", summary)
    assert summary["speed"] > 1.5 and summary["falls"] == summary["interventions"] == 0
    for name, constraint in load_task(robot).constraints.items():
        assert summary[f"violations/{name}"] <= constraint.limit * summary["periods"]
