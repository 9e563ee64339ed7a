"""The hardware graph on real DDS, against a separate process that behaves as a ros2_control robot."""

import json
import signal
import sys
import time

import numpy as np
import pytest
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray, String

from harness import FEAT, ROOT, stamp, wait_for

pytestmark = pytest.mark.xdist_group("real_time")  # one graph at a time

GEARS = np.array([120, 90, 60, 120, 60, 30])
TORQUES = "/effort_controller/commands"


class Bench:
    """The rig and the graph, and what can be heard of both."""

    def __init__(self, ros, rig=None, graph=True, listens=True, program="rig.py", limit=120, **arguments):
        self.ros, self.states = ros, ros.states()
        self.truth = ros.listen(String, "/rig/truth", keep=lambda m: json.loads(m.data))
        self.torques = listens and ros.listen(Float64MultiArray, TORQUES, keep=lambda m: np.array(m.data))
        self.reports = ros.reports(keep=lambda status: status)
        self.setter = ros.node.create_publisher(String, "/rig/set", 10)
        self.rig = ros.start(sys.executable, ROOT / "test" / program, json.dumps(rig or {}), limit=limit)
        self.graph = graph and ros.run(limit, robot="hardware", **arguments)
        wait_for(lambda: self.truth and (self.states or not graph) and self.setter.get_subscription_count())

    def set(self, confirm=True, **changes):
        self.setter.publish(String(data=(text := json.dumps(changes))))
        wait_for(lambda: not confirm or json.loads(text).items() <= self.truth[-1]["settings"].items())

    def fault(self, name, confirm=True):
        self.set(confirm, fault=name)

    def refusal(self, *words):
        def refuses():
            response = self.ros.trigger("safety/arm")
            assert not response.success
            return all(word in response.message for word in words)

        wait_for(refuses, 10)

    def run_at_full_speed(self):
        wait_for(lambda: self.ros.trigger("safety/arm").success, 20)
        wait_for(lambda: self.truth[-1]["speed"] > 5 and self.torques and self.states[-1] == "ARMED", 10)

    def runs_on(self):
        """It has never stopped, and is at full speed anew. The speed of one instant swings by 2 m/s in a stride."""
        count = len(self.truth)
        wait_for(lambda: any(report["speed"] > 5 for report in self.truth[count:]), 10)
        assert self.states == ["DISARMED", "ARMED"]

    def figures(self):
        count = len(self.reports)
        wait_for(lambda: len(self.reports) > count)
        return {pair.key: pair.value for pair in self.reports[-1].values}

    def stops(self, reason):
        wait_for(lambda: self.states[-1] == "STOPPED", 10)
        assert self.states[-3:] == ["ARMED", "BRAKING", "STOPPED"]
        assert reason in self.figures()["reason"]
        assert reason in self.graph.output
        assert (np.abs(self.torques) <= GEARS).all()

    def rests_upright(self):
        wait_for(lambda: abs(self.truth[-1]["speed"]) < 0.05 and self.truth[-1]["effort"] < 0.02, 10)
        assert max(abs(report["pitch"]) for report in self.truth) < 1


def test_it_starts_disarmed_and_names_each_reason_not_to_arm(ros):
    bench = Bench(ros, rig={"fault": "silent"})
    assert set(bench.graph.nodes()) == {"controller", "safety_monitor", "deadman"}
    bench.refusal("nothing has arrived")
    for fault, words in {
        "nan_velocity": ("'bfoot'", "velocity"),
        "empty_velocity": ("'bthigh'", "velocity"),
        "missing_joint": ("'fshin'", "missing"),
        "no_orientation": ("imu", "orientation_covariance[0] is -1"),
        "wxyz": ("upside down",),
        "far": ("'bthigh'", "start pose"),
    }.items():
        bench.fault(fault)
        bench.refusal(*words)
    rival = ros.node.create_publisher(Float64MultiArray, TORQUES, 1)
    wait_for(lambda: rival.get_subscription_count() == 2)
    time.sleep(0.5)
    bench.fault("")
    bench.refusal("already publishes", "probe")
    assert bench.states == ["DISARMED"] and not bench.torques
    ros.node.destroy_publisher(rival)
    wait_for(lambda: ros.trigger("safety/arm").success, 10)


def test_fast_jittery_sensors_a_requested_stop_and_a_reset(ros):
    commands = ros.listen(JointState, "policy/command", keep=stamp)
    bench = Bench(ros, rig={"rates": [500, 200, 100]})
    bench.run_at_full_speed()
    wait_for(lambda: len(commands) > 30)
    assert np.diff(commands[-30:]).mean() == pytest.approx(0.05e9, rel=0.03)
    assert "ARMED" in ros.trigger("safety/reset").message
    assert ros.trigger("safety/stop").success
    bench.stops("stop requested")
    bench.rests_upright()
    assert bench.figures()["interventions"] == "0"
    bench.refusal("STOPPED", "safety/reset")
    assert ros.trigger("safety/reset").success
    bench.run_at_full_speed()


def test_other_names_signs_order_and_limits_come_from_the_config(ros, tmp_path):
    order = ["ffoot", "bthigh", "fshin", "bfoot", "fthigh", "bshin"]
    joints = {joint: {"name": f"leg_{joint}", "sign": -1 if joint[0] == "b" else 1} for joint in order}
    joints["ffoot"]["torque_limit"] = 25
    (tmp_path / "my robot.yaml").write_text(json.dumps({"hardware": {"joints": joints}}))
    rig = {"order": order, "prefix": "leg_", "flipped": ["bthigh", "bshin", "bfoot"]}
    bench = Bench(ros, rig, config="my robot.yaml")
    bench.run_at_full_speed()
    assert np.abs(bench.torques)[:, 0].max() == 25


def test_one_lost_sample_causes_no_stop(ros):
    bench = Bench(ros, rig={"rates": [100, 100, 50]})
    bench.run_at_full_speed()
    for _ in range(10):
        bench.fault("lose_one", confirm=False)
        time.sleep(0.11)
    bench.runs_on()


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
@pytest.mark.parametrize("node", ["controller", "noise_injector"])
def test_the_monitor_brings_the_robot_to_rest_without_a_controller(ros, node, how):
    bench = Bench(ros, sigma=0.05)
    bench.run_at_full_speed()
    victim = bench.graph.nodes()[node]
    victim.send_signal(how)
    bench.stops("controller is silent")
    if how == signal.SIGSTOP:
        victim.resume()
    bench.rests_upright()
    assert bench.states[-1] == "STOPPED" and bench.figures()["interventions"] == "1"


@pytest.mark.parametrize(
    ("fault", "reason"),
    [("silent", "silent"), ("silent_imu", "imu: silent"), ("frozen", "frozen"), ("nan_velocity", "bfoot")],
)
def test_bad_sensors_latch_a_stop_that_ends_at_zero_torque(ros, fault, reason):
    bench = Bench(ros)
    bench.run_at_full_speed()
    bench.fault(fault)
    bench.stops(reason)
    wait_for(lambda: bench.truth[-1]["effort"] == 0, 2)
    bench.fault("")
    bench.refusal("STOPPED")
    assert not bench.torques[-1].any()


@pytest.mark.parametrize(
    "how", [signal.SIGINT, signal.SIGTERM, signal.SIGQUIT], ids=["ctrl_c", "sigterm", "ctrl_backslash"]
)
def test_a_signal_brakes_first_and_exits_afterwards(ros, how):
    bench = Bench(ros)
    bench.run_at_full_speed()
    bench.graph.signal(how)
    summary = bench.graph.summary()
    assert (summary["state"], summary["interventions"], summary["final_stop"]["falls"]) == ("STOPPED", 0, 0)
    bench.rests_upright()
    assert bench.truth[-1]["effort"] == 0


def test_the_nodes_brake_and_leave_when_their_launcher_is_killed(ros):
    bench = Bench(ros)
    bench.run_at_full_speed()
    bench.graph.popen.kill()
    wait_for(lambda: "Summary" in bench.graph.output)
    bench.rests_upright()


def test_doctor_passes_a_good_robot_names_each_fix_and_commands_nothing(ros):
    bench = Bench(ros, graph=False)

    def doctor(code, *flags):
        process = ros.start(*FEAT, "doctor", "--seconds", "1.5", *flags)
        assert process.wait() == code, process.output
        return process.output

    assert "QoS best_effort" in doctor(0)
    bench.fault("degrees")
    (ros.folder / "wrong.yaml").write_text("hardware: {odom_floor: 2}")
    report = doctor(1, "--config", "wrong.yaml")
    assert "degrees" in report and "hardware.odom_floor" in report
    bench.fault("no_orientation")
    assert "orientation_covariance[0] is -1" in doctor(1)
    bench.fault("missing_joint")
    (ros.folder / "wrong.yaml").write_text("hardware: {topics: {imu: /imu}}")
    report = doctor(1, "--config", "wrong.yaml")
    assert "'fshin' is missing" in report and "right type: /imu_sensor_broadcaster/imu" in report
    assert not bench.torques
