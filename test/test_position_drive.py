"""The monitor around a robot with position drives and no odometry, on a simulated clock."""

import numpy as np
import pytest
import yaml
from test_lying_sensors import stuck

from benchmarks.loop import Loop
from feat_ros.core.config import read_yaml
from feat_ros.graph.arguments import resolve
from feat_ros.graph.deployment import Deployment
from feat_ros.runtime.steering import Steering
from feat_ros.safety.gate import Mode
from harness import ROOT

HEIGHT, JOINTS = 2, list(read_yaml(ROOT / "config/go2_hardware.yaml")["hardware"]["joints"])


def go2(seconds, asked=(0, 0, 0), **arguments):
    loop = Loop(1, seed=0, config="go2_hardware", **arguments)
    loop.asked = np.array([asked], float)
    loop.run(seconds)
    return loop, loop.monitors[0]


def implied_torque(loop):
    (target, kp, kd), state, robot = loop.output[0].reshape(3, 12), loop.physics.state[0], loop.mdp.robot
    return kp * (target - state[robot.positions]) - kd * state[robot.velocities]


def test_arming_stands_it_up_gently_and_only_then_does_the_policy_drive():
    loop, monitor = go2(0, asked=(1, 0, 0))
    assert loop.physics.state[0, HEIGHT] < 0.13 and not monitor.assembler.has_odometry
    speeds = []
    while not monitor.gate.policy_drives:
        loop.run(0.01)
        speeds.append(np.abs(loop.physics.state[0, loop.mdp.robot.velocities]).max())
        assert loop.now < 3.5
    assert max(speeds) < 3 and loop.physics.state[0, HEIGHT] > 0.24 and abs(loop.physics.state[0, 0]) < 0.1
    loop.run(2)
    assert loop.physics.state[0, 0] > 1.2 and monitor.figures()["speed"] is None


@pytest.mark.parametrize("fault", ["request", "controller", "sensors", "frozen", "monitor", "orientation"])
def test_every_stop_ends_lying_upright_and_limp(fault):
    loop, monitor = go2(4.5, asked=(1, 0.3, 0.5))
    loop.faults[0] = fault
    if fault == "request":
        loop.robots[0].run.stop()
    if fault == "orientation":
        loop.lies[0] = stuck("orientation")
    loop.run(0.3)
    assert fault == "monitor" or monitor.gate.mode is Mode.BRAKING
    loop.run(0.6)
    assert loop.physics.state[0, HEIGHT] > 0.16  # it comes to a stand first
    loop.run(3.2)
    _, kp, kd = loop.output[0].reshape(3, 12)
    assert not loop.fell[0] and loop.physics.state[0, HEIGHT] < 0.13 and not kp.any() and kd.all()
    assert fault == "monitor" or monitor.gate.mode is Mode.STOPPED


@pytest.mark.parametrize("fault", ["controller", "sensors", "monitor"])
def test_a_stop_while_it_stands_up_does_not_raise_it_further(fault):
    loop, _ = go2(1.3)
    loop.faults[0], before, heights = fault, loop.physics.state[0, HEIGHT], []
    for _ in range(30):
        loop.run(0.1)
        heights.append(loop.physics.state[0, HEIGHT])
    assert max(heights) < before + 0.03 and not loop.output[0, 12:24].any()


def test_the_implied_torque_stays_within_each_limit_whatever_the_policy_asks():
    limits = {joint: {"torque_limit": 12} for joint in JOINTS}
    loop, monitor = go2(3, hardware={"joints": limits}, safety={"cost_budget": 1})
    policy, rng, torques = loop.robots[0].control.policy, np.random.default_rng(0), []
    policy.act = lambda seen, memory: (rng.choice([-50.0, 50.0], (1, 12)), memory)
    while monitor.gate.sample and len(torques) < 150:
        loop.run(0.01)
        torques.append(np.abs(implied_torque(loop)).max())
    assert len(torques) > 20 and max(torques) == pytest.approx(12)


@pytest.mark.parametrize(
    ("arguments", "fault", "words"),
    [
        ({}, "drive", "commands have no effect"),
        ({"hardware": {"joints": dict.fromkeys(JOINTS, {"torque_limit": 2})}}, "", ""),
    ],
    ids=["inactive controllers", "too weak"],
)
def test_a_robot_that_does_not_stand_up_is_never_handed_to_the_policy(arguments, fault, words):
    loop, monitor = go2(0, **arguments)
    loop.faults[0] = fault
    for _ in range(400):
        loop.run(0.01)
        assert not monitor.gate.policy_drives
    assert monitor.interventions == 1 and words in monitor.gate.reason


def test_standing_still_is_no_fault_at_a_zero_command_and_is_one_at_a_brisk_command():
    loop, monitor = go2(8, sigma=0)
    assert monitor.gate.policy_drives
    loop.faults[0], loop.asked[0, 0] = "drive", 0.8
    loop.run(2)
    assert monitor.gate.mode is not Mode.ARMED


@pytest.mark.parametrize(
    ("changes", "mode"), [({}, Mode.ARMED), ({"safety": {"cost_budget": {"torque": 0}}}, Mode.BRAKING)]
)
def test_the_shipped_config_lets_it_hold_full_speed_and_a_tighter_budget_does_not(changes, mode):
    loop, monitor = go2(3, asked=(1, 0, 0), **changes)
    while monitor.gate.mode is Mode.ARMED and loop.now < 13:
        loop.run(0.1)
    assert monitor.gate.mode is mode and monitor.counts.violations


def test_targets_take_each_joints_sign_offset_and_order_and_gains_only_the_order():
    joints = {joint: {} for joint in reversed(JOINTS)} | {JOINTS[0]: {"sign": -1, "offset": 0.5}}
    wiring = Deployment(resolve({"config": "go2_hardware", "hardware": {"joints": joints}})).wiring
    targets, kp, kd = wiring.to_robot(np.arange(1.0, 37)).reshape(3, 12)
    assert (targets[0], targets[-1], kp[-1], kd[0]) == (12, -0.5, 13, 36)
    control = yaml.safe_load((ROOT / "config/go2_ros2_control.yaml").read_text())
    for topic in wiring.command_topics:
        assert control[topic.split("/")[1]]["ros__parameters"]["joints"] == JOINTS


def test_a_command_is_clamped_and_lapses_and_ends_the_tour():
    steering = Steering(np.array([[1, 6], [0, 0], [-1, 1]]), tour=True)
    toured = np.array([steering.command(tick * 10**8, 0) for tick in range(200)])
    assert not toured[0].any() and toured[:, 0].max() > 3 and toured[:, 0].min() == 0 and toured[:, 2].min() < 0
    steering.take((9, 1, -0.5), 10)
    assert list(steering.command(0, 10.4)) == [6, 0, -0.5] and not steering.command(0, 10.6).any()
    steering.take((np.nan, 0, 1), 11)
    assert not steering.command(0, 11).any()
