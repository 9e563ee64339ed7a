"""A lockstep simulator repeats its sample for minutes while a trainer thinks."""

from types import SimpleNamespace

import numpy as np
import pytest

from feat_ros.graph.arguments import resolve
from feat_ros.graph.deployment import Deployment
from feat_ros.runtime.frames import to_readings
from feat_ros.runtime.stamps import SECOND
from feat_ros.safety.monitored_run import MonitoredRun


@pytest.mark.parametrize(("answers", "reason"), [(True, ""), (False, "the controller is silent")])
def test_a_hiccup_in_a_long_wait_is_no_fault_but_a_dead_controller_is(answers, reason):
    deployment, steady = Deployment(resolve({"lockstep": True})), [0.0]
    around = SimpleNamespace(send=lambda _: None, ros_time=lambda: 0.0, graph_problem=lambda _: None)
    run, robot = MonitoredRun(deployment.monitor(), around, deployment.clock(), lambda: steady[0]), deployment.mdp.robot
    assembler, (imu, odom), still = run.monitor.assembler, to_readings(np.zeros(robot.size), robot), [0.0] * 6
    for repeat in range(200):
        steady[0] += 0.5 if repeat == 180 else 0.05
        run.tick()
        assembler.imu(SECOND, imu)
        assembler.odom(SECOND, odom)
        run.on_sample(assembler.joints(SECOND, "", robot.joints, still, still))
        if answers or repeat < 20:
            run.on_command(SECOND, np.zeros(6))
    assert run.monitor.commands and run.gate.reason == reason
