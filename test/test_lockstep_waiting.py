"""A lockstep simulator repeats its sample for minutes while a trainer thinks."""

from types import SimpleNamespace

import numpy as np
import pytest

from feat_ros.graph.arguments import resolve
from feat_ros.graph.deployment import Deployment
from feat_ros.runtime.frames import to_readings
from feat_ros.runtime.stamps import SECOND
from feat_ros.safety.monitored_run import MonitoredRun


class Waiting:
    """A monitor, and a simulator that stands at its first sample."""

    def __init__(self, policy):
        deployment, self.steady = Deployment(resolve({"lockstep": True, "policy": policy})), 0.0
        around = SimpleNamespace(send=lambda _: None, ros_time=lambda: 0.0, graph_problem=lambda _: None)
        self.run, self.mdp = (
            MonitoredRun(deployment.monitor(), around, deployment.clock(), lambda: self.steady),
            deployment.mdp,
        )

    def wait(self, seconds):
        self.steady += seconds
        self.run.tick()

    def repeat(self, answered):
        robot, assembler = self.mdp.robot, self.run.monitor.assembler
        imu, odom = to_readings(np.zeros(robot.size), robot)
        assembler.imu(SECOND, imu)
        if assembler.has_odometry:
            assembler.odom(SECOND, odom)
        self.run.on_sample(assembler.joints(SECOND, "", robot.joints, robot.start, [0.0] * len(robot.joints)))
        if answered:
            self.run.on_command(SECOND, self.mdp.actuation.offset)


@pytest.mark.parametrize(("answers", "reason"), [(True, ""), (False, "the controller is silent")])
def test_a_hiccup_in_a_long_wait_is_no_fault_but_a_dead_controller_is(answers, reason):
    robot = Waiting("feat_plus")
    for repeat in range(200):
        robot.wait(0.5 if repeat == 180 else 0.05)
        robot.repeat(answers or repeat < 20)
    assert robot.run.monitor.commands and robot.run.gate.reason == reason


@pytest.mark.parametrize("ticks_apart", [5, 6, 7, 30])
@pytest.mark.parametrize(("repeats", "reason"), [(True, "the controller is silent"), (False, "joints: silent")])
def test_the_part_that_fell_silent_is_named_however_the_repeats_are_timed(ticks_apart, repeats, reason):
    robot = Waiting("go2")
    robot.repeat(answered=True)
    for tick in range(600):
        robot.wait(0.01)
        if repeats and tick % ticks_apart == 0:
            robot.repeat(answered=False)
    assert robot.run.gate.reason.startswith(reason)
