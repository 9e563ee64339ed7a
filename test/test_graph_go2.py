"""A steered robot with position drives, on real DDS: in simulation, and against an outside process."""

import signal
import time

import numpy as np
import pytest
from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Odometry
from test_graph_hardware import Bench
from visualization_msgs.msg import MarkerArray

from harness import FEAT, agreeing_report, free_port, wait_for

pytestmark = pytest.mark.xdist_group("real_time")  # one graph at a time


class Joystick:
    """Sends its command ten times a second, while it has one."""

    def __init__(self, ros, kind=Twist):
        self.command, self.kind, self.publisher = None, kind, ros.node.create_publisher(kind, "cmd_vel", 10)
        ros.node.create_timer(0.1, self.send)

    def send(self):
        if command := self.command:
            twist = Twist()
            twist.linear.x, twist.linear.y, twist.angular.z = map(float, command)
            self.publisher.publish(twist if self.kind is Twist else TwistStamped(twist=twist))


def settles_at(motions, expected, tolerance=0.2):
    """Waits until the mean of the last 15 motions is as expected."""
    wait_for(lambda: len(found := motions()) >= 15 and np.abs(np.mean(found[-15:], 0) - expected).max() < tolerance, 10)


def lies_limp(bench):
    wait_for(lambda: bench.truth[-1]["kp"] == 0 and bench.truth[-1]["height"] < 0.15, 10)
    assert bench.truth[-1]["kd"] > 0 and min(report["up"] for report in bench.truth) > 0.8


def test_it_stands_up_at_any_heading_follows_a_joystick_and_lies_down_however_it_is_stopped(ros):
    bench = Bench(ros, {"heading": 2.6}, listens=False, program="go2_rig.py", config="go2_hardware")
    joystick = Joystick(ros)

    def motions():
        return [report["motion"] for report in bench.truth]

    def walks(command):
        assert bench.truth[-1]["height"] < 0.15
        wait_for(lambda: ros.trigger("safety/arm").success, 20)
        wait_for(lambda: bench.truth[-1]["height"] > 0.24, 5)
        joystick.command = command
        settles_at(motions, command)

    walks((0.6, 0, 0))
    joystick.command = (0, 9, -0.7)
    settles_at(motions, (0, 0.5, -0.7))
    joystick.command = None
    settles_at(motions, (0, 0, 0), 0.05)
    assert bench.states[-1] == "ARMED" and ros.trigger("safety/stop").success
    lies_limp(bench)
    wait_for(lambda: ros.trigger("safety/reset").success, 5)
    walks((-0.5, 0, 0.5))
    bench.graph.nodes()["safety_monitor"].kill()
    lies_limp(bench)
    assert bench.graph.wait() == 1 and "not counted: " in bench.graph.output
    doctor = ros.start(*FEAT, "doctor", "--config", "go2_hardware", "--seconds", "0.5")
    assert doctor.wait() == 0 and "odom" not in doctor.output


def test_in_simulation_it_tours_until_a_command_comes_and_is_recorded_and_shown(ros, feat):
    def motion(message):
        twist = message.twist.twist
        return twist.linear.x, twist.linear.y, twist.angular.z

    motions, joystick = ros.listen(Odometry, "sim/odom", keep=motion), Joystick(ros, TwistStamped)
    markers = ros.listen(MarkerArray, "view/markers", keep=lambda message: len(message.markers))
    graph = ros.run(policy="go2", cmd_vel_stamped="true", record="bag", view="true", view_port=free_port())
    wait_for(lambda: markers and motions and motions[-1][0] > 0.5, 60)
    joystick.command = (-0.5, 0, 0)
    time.sleep(1)
    settles_at(lambda: motions[::5], joystick.command)
    graph.signal(signal.SIGINT)
    summary = graph.summary()
    assert (
        summary["falls"]
        == summary["interventions"]
        == summary["final_stop"]["falls"]
        == summary["final_stop"]["violations"]
        == 0
    )
    assert "body_contact" in summary["unseen_constraints"] and "violations/torque" in summary
    assert "no sensor shows it" in agreeing_report(feat, "bag", summary)


def test_the_cruising_cheetah_tours_and_the_shipped_brake_stops_it(ros, feat):
    summary = ros.run(policy="cruise", lockstep="true", duration=5, record="bag").summary()
    agreeing_report(feat, "bag", summary)
    assert 2.2 < summary["speed"] < 3.6 and summary["interventions"] == summary["final_stop"]["falls"] == 0
    assert summary["final_stop"]["seconds"] < 4
