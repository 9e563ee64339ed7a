"""The guards that need real DDS and real processes: the deadman, newcomers, clocks, and ROS's own conventions."""

import json
import os
import resource
import signal
import subprocess
import time

import numpy as np
import pytest
from sensor_msgs.msg import JointState
from std_msgs.msg import String, UInt64
from test_graph_hardware import GEARS, Bench

from harness import FEAT, stamp, wait_for

pytestmark = pytest.mark.xdist_group("real_time")  # one graph at a time


def test_a_robot_with_split_joints_an_odd_heading_and_a_wrong_clock_runs_and_is_eased_in(ros):
    bench = Bench(ros, rig={"split": True, "heading": 3, "clock_offset": -3600})
    bench.run_at_full_speed()
    assert (np.abs(bench.torques[0]) < 0.25 * GEARS).all()
    for offset in (0, -0.4):
        bench.set(clock_offset=offset)
        time.sleep(0.5)
    bench.runs_on()
    assert float(bench.figures()["speed"]) > 0
    bench.fault("stuck_orientation")
    bench.stops("imu: orientation and angular_velocity disagree")
    bench.graph.signal(signal.SIGINT)
    assert bench.graph.summary()["blind_seconds"] > 2 and "UNKNOWN" in bench.graph.output


def test_newcomers_exit_with_the_reason_and_the_robot_runs_on(ros):
    bench = Bench(ros)
    bench.run_at_full_speed()
    stranger = ros.node.create_publisher(JointState, "policy/command", 10)
    wait_for(stranger.get_subscription_count)
    stranger.publish(JointState(name=["bthigh"], effort=[1.0]))  # from our controller, this would be a stop
    newcomers = ({"robot": "hardware"}, "the namespace /"), ({}, "the namespace /")
    for arguments, words in (*newcomers, ({"robot": "hardware", "namespace": "other"}, "/effort_controller/commands")):
        newcomer = ros.run(**arguments)
        assert newcomer.wait() == 2 and "another feat_ros graph" in newcomer.output and words in newcomer.output
    bench.runs_on()


def test_a_graph_does_not_start_beside_one_on_another_computer(ros):
    """No claim on this host shows that one; its topics do."""
    ros.node.create_publisher(String, "safety/state", 10)
    newcomer = ros.run(robot="hardware")
    assert newcomer.wait(30) != 0 and "another feat_ros graph already publishes /safety/state" in newcomer.output


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_the_deadman_stops_the_robot_when_its_whole_job_is_gone(ros, how):
    bench = Bench(ros)
    bench.run_at_full_speed()
    deadman = bench.graph.nodes()["deadman"]
    bench.graph.signal(how)
    wait_for(lambda: "the monitor is silent" in bench.graph.output, 5)
    wait_for(lambda: bench.truth[-1]["effort"] == 0, 6)
    if how == signal.SIGKILL:
        wait_for(lambda: not deadman.is_running() or deadman.status() == "zombie", 5)
    else:
        bench.graph.signal(signal.SIGCONT)
        wait_for(lambda: bench.states[-1] == "STOPPED", 10)
        assert "the deadman took over" in bench.figures()["reason"]


def test_a_deadman_by_itself_stops_the_robot_when_the_graphs_computer_dies(ros):
    alone = ros.start(*FEAT, "deadman", "--ros-args", "-r", "__node:=drive_deadman")
    bench = Bench(ros)
    wait_for(lambda: ros.node.count_publishers("/effort_controller/commands") == 3)
    bench.run_at_full_speed()
    for node in bench.graph.nodes().values():
        node.kill()
    wait_for(lambda: "the monitor is silent" in alone.output, 5)
    wait_for(lambda: bench.truth[-1]["effort"] == 0, 6)
    assert alone.popen.poll() is None


def test_each_guard_is_scheduled_before_what_it_guards_and_after_the_drive(ros):
    if subprocess.run(["chrt", "--fifo", "50", "true"], check=False, timeout=10).returncode:
        pytest.skip("real-time priority is not permitted")
    graph = ros.run(robot="hardware", record="bag")

    def priorities(name):
        node = wait_for(lambda: graph.nodes().get(name))
        return [os.sched_getparam(thread.id).sched_priority for thread in node.threads()]

    in_order = ("controller", "safety_monitor", "deadman")
    wait_for(lambda: all(min(priorities(name)) > 0 for name in in_order))
    controller, monitor, deadman = map(priorities, in_order)
    assert max(controller) < min(monitor) and max(monitor) < min(deadman) and max(deadman) < 50
    assert not any(priorities("recorder"))


def test_without_the_right_to_real_time_it_says_so_and_starts(ros):
    as_a_user = ("setpriv", "--bounding-set=-sys_nice") if os.geteuid() == 0 else ()
    states = ros.states()
    graph = ros.start("prlimit", "--rtprio=0", *as_a_user, *FEAT, "run", "robot:=hardware")
    wait_for(lambda: graph.output.count("no real-time priority") == 3 and states == ["DISARMED"])


def test_a_recorder_is_no_drive_and_an_inactive_controller_is_a_stop(ros):
    bench = Bench(ros, rig={"drive": "absent"}, listens=False, record="bag")
    wait_for(lambda: ros.node.count_subscribers("/effort_controller/commands"))
    bench.refusal("no drive subscribes")
    bench.set(drive="inactive")
    wait_for(lambda: ros.trigger("safety/arm").success, 20)
    wait_for(lambda: "commands have no effect" in bench.graph.output, 5)


def test_a_simulator_on_a_slow_clock_runs_and_a_pause_is_no_fault(ros):
    commands = ros.listen(JointState, "policy/command", keep=stamp)
    bench = Bench(ros, rig={"clock_rate": 0.5}, use_sim_time="true")
    bench.run_at_full_speed()
    bench.set(clock_rate=0)
    time.sleep(1.5)
    paused_at = len(commands)
    bench.set(clock_rate=0.3)
    wait_for(lambda: len(commands) > paused_at + 8)
    assert np.diff(commands[-20:]).mean() == pytest.approx(0.05e9, rel=0.03)
    bench.runs_on()


def test_remaps_and_a_ros_parameters_file_work_and_plain_subscribers_hear_the_state(ros, tmp_path):
    (tmp_path / "params.yaml").write_text(
        "/**:\n  ros__parameters:\n    sigma: 0.05\n    seed: 3\n    wheel_radius: 0.1\n"
        "safety_monitor:\n  ros__parameters:\n    safety.cost_window: 5.0\n"
    )
    words = ["seed:=4", "--ros-args", "--params-file", "params.yaml", "-r", "safety/state:=state", "-r", "sim/imu:=imu"]
    graph = ros.start(*FEAT, "run", *words)
    wait_for(lambda: ": ARMED" in graph.output)
    states, violations = ros.listen(String, "state", 10), ros.listen(UInt64, "safety/violations", 10)
    about = ros.latched(String, "safety/settings")
    wait_for(lambda: len(states) > 1 and len(violations) > 1 and about, 10)
    settings = json.loads(about[0])["settings"]
    assert (settings["sigma"], settings["seed"], settings["safety"]["cost_window"]) == (0.05, 4, 5)
    assert set(states) == {"ARMED"} and json.loads(about[0])["topics"]["imu"] == "/imu"
    for node in graph.nodes().values():
        bound = [socket.laddr.ip for socket in node.net_connections("udp")]
        assert bound and set(bound) == {"127.0.0.1"}
        assert not [part.path for part in node.memory_maps() if part.path.startswith("/dev/shm/fast")]


def test_a_typo_in_a_dds_profile_is_shown_and_a_full_disk_keeps_the_printed_summary(ros, tmp_path):
    (tmp_path / "dds.xml").write_text('<profiles><participant profile_name="mine"><rtsp/></participant></profiles>')
    (tmp_path / "out").mkdir()
    env = ros.env | {"FASTRTPS_DEFAULT_PROFILES_FILE": str(tmp_path / "dds.xml")}
    graph = ros.start(
        "bash", "-c", '"$@" 2>&1 | cat', "", *FEAT, "run", "lockstep:=true", "summary:=out/s.json", env=env
    )
    wait_for(lambda: ": ARMED" in graph.output)
    monitor = graph.nodes()["safety_monitor"]
    monitor.rlimit(resource.RLIMIT_FSIZE, (100, 100))
    monitor.send_signal(signal.SIGINT)
    graph.wait()
    assert "rtsp" in graph.output and "dds.xml" in graph.output
    assert "Summary of" in graph.output and "out/s.json" in graph.output and not any((tmp_path / "out").iterdir())


def test_the_guided_doctor_names_a_joint_that_is_inverted_on_a_live_robot(ros):
    bench = Bench(ros, rig={"flipped": ["bshin"], "hand": {}}, graph=False)
    doctor, hand = ros.start(*FEAT, "doctor", "--seconds", "0.5", "--guided"), {}
    moves = [*((3 + joint, 0.25) for joint in range(6)), (2, -0.35), (0, 0.5)]
    for told, (coordinate, amount) in enumerate(moves, 1):
        wait_for(lambda told=told: doctor.output.count("NOW ") == told)
        hand[coordinate] = amount
        bench.set(hand=hand)
    assert doctor.wait() == 1 and "Problems: 1." in doctor.output
    assert "hardware.joints.bshin.sign to -1" in doctor.output and "body frame, as configured" in doctor.output
