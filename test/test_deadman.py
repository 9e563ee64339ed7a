"""The deadman, the monitor's clocks and its ending, without ROS."""

import numpy as np
import pytest

from benchmarks.loop import Loop
from feat_ros.safety.clocks import SimulatorClock
from feat_ros.safety.deadman import Duty, Heartbeat
from feat_ros.safety.gate import Mode
from feat_ros.safety.thresholds import Safety


def running(count=1, **arguments):
    loop = Loop(count, seed=0, robot="hardware", **arguments)
    loop.run(2.5)
    assert all(monitor.gate.mode is Mode.ARMED for monitor in loop.monitors)
    return loop


@pytest.mark.parametrize("brake", ["brake", "damping"])
def test_the_deadman_plays_the_blind_stop_of_a_dead_monitor_to_zero_torque(brake):
    loop = running(brake=brake)
    held, loop.faults[0] = loop.output[0].copy(), "monitor"
    loop.run(0.16)
    plan = loop.monitors[0].handling.brake
    if plan:
        stop, played = plan.manifest.blind_stop, 0.16 - Safety().monitor_timeout
        due = [np.interp(played, stop.times, joint) for joint in np.transpose(stop.actions)]
        np.testing.assert_allclose(loop.output[0], np.multiply(due, loop.mdp.robot.gears), atol=4)
    else:
        np.testing.assert_allclose(loop.output[0], held, atol=12)
    loop.run(3.3)
    assert loop.robots[0].deadman.duty is Duty.STOPPED and not loop.output.any()


def test_it_takes_a_blind_stop_up_where_the_monitor_left_it():
    loop = running()
    loop.faults[0] = "sensors"
    loop.run(2)
    loop.faults[0] = "monitor"
    loop.run(1.3)
    assert not loop.output.any()


@pytest.mark.parametrize(("seconds", "mode"), [(0.3, Mode.BRAKING), (4, Mode.STOPPED)])
def test_a_monitor_that_wakes_up_does_not_drive_on(seconds, mode):
    loop = running()
    loop.faults[0] = "monitor"
    loop.run(seconds)
    run = loop.robots[0].run
    run.tick()
    assert run.gate.mode is mode and "deadman took over" in run.gate.reason and run.monitor.interventions == 1


def test_another_graphs_heartbeat_does_not_call_the_deadman_off():
    loop = running()
    deadman, loop.faults[0] = loop.robots[0].deadman, "monitor"
    for _ in range(20):
        deadman.hear(Heartbeat("other", "DISARMED", False, ["torques"], 0.1, None), loop.now)
        loop.run(0.01)
    assert deadman.duty is Duty.STOPPING


def test_it_leaves_a_robot_alone_that_was_never_armed():
    loop = Loop(1, seed=0, robot="hardware")
    loop.arms = False
    loop.run(0.5)
    loop.faults[0] = "monitor"
    loop.run(0.5)
    assert not loop.robots[0].deadman.needed and not loop.output.any()


def test_without_a_deadman_the_monitor_neither_arms_nor_drives_on():
    loop = Loop(1, seed=0, robot="hardware")
    loop.faults[0] = "deadman"
    loop.run(0.5)
    assert "no deadman" in loop.refusals[0]
    loop = running()
    loop.faults[0] = "deadman"
    loop.run(1.1)
    assert loop.monitors[0].gate.reason == "the deadman is silent"


def test_a_reset_during_the_exit_does_not_keep_the_monitor_alive():
    loop = running()
    run = loop.robots[0].run
    run.end()
    while not run.finished:
        loop.run(0.01)
    assert run.reset() == run.arm() == "the monitor is shutting down" and run.finished


@pytest.mark.parametrize(("stamps_begin", "expected"), [(100, 1), (1.8e9, 12)], ids=["simulator", "real robot"])
def test_time_waits_with_a_paused_clock_only_if_the_sensors_are_on_it(stamps_begin, expected):
    clock = SimulatorClock()
    for tick in range(201):  # two seconds at half speed, then ten of silence
        clock.hear_clock(100 + tick / 200, tick / 100)
        clock.hear_stamp(stamps_begin + tick / 200, tick / 100)
    assert clock.now(12) == pytest.approx(expected)


def test_sensors_that_go_on_without_their_clock_still_time_out():
    clock = SimulatorClock()
    clock.hear_clock(100, 0)
    for tick in range(201):
        clock.hear_stamp(100 + tick / 100, tick / 100)
    assert clock.now(3) == pytest.approx(3, abs=0.02)


def test_a_stall_just_before_a_heartbeat_is_noticed():
    robot = running().robots[0]
    robot.steady += 4
    assert robot.run.heartbeat("", ["torques"]).mode == Mode.STOPPED
    assert "the deadman took over" in robot.run.gate.reason


def test_a_stop_that_was_asked_for_during_a_stall_does_not_stir_a_robot_at_rest():
    robot = running().robots[0]
    robot.steady += 4
    robot.run.stop()
    assert robot.run.gate.mode is Mode.STOPPED and not robot.run.gate.output.any()
