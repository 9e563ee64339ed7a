"""The doctor's guided check, against a person who does as told with a robot that is wired wrongly."""

import re

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from feat_ros.runtime.hardware import Hardware, Wiring
from feat_ros.runtime.policy import load_policy
from feat_ros.runtime.readings import Assembler
from feat_ros.safety.guided_check import GuidedCheck, Moment

MDP = load_policy("feat_plus").manifest.mdp()
JOINTS = list(MDP.robot.joints)
STEP = 0.02


def problems(names=JOINTS, signs=(1,) * 6, gyro=1.0, frame="body", mounting=0.0, dead=None, **configured):
    wiring, moves, rng = Wiring(Hardware(**configured), MDP), [], np.random.default_rng(0)
    assemblers = [Assembler(MDP.robot, each) for each in (wiring, wiring.with_other_velocity_frame())]

    def tell(instruction):
        """Every joint of the cheetah turns about its left-pointing y axis."""
        rates = np.zeros(8)  # joints, pitch, forward
        if joint := re.search("beyond '(.*)'.*anticlockwise as seen from the robot's left", instruction):
            rates[JOINTS.index(joint[1])] = 0.3 * (joint[1] != dead)
        else:
            rates[6:] = (-0.35, 0) if "Lift" in instruction else (0, 0.5)
        moves.extend([0 * rates] * 20 + [rates] * 50)

    def moments():
        pose, north = np.zeros(8), Rotation.from_euler("z", 2)
        for tick in range(1, 10**6):
            rates = moves.pop(0) if moves else np.zeros(8)
            pose += rates * STEP
            seen = pose + rng.normal(0, 1e-3, 8)
            body, imu = north * Rotation.from_euler("y", seen[6]), Rotation.from_euler("z", mounting)
            velocity = north.apply([rates[7], 0, 0])
            twist = velocity if frame == "world" else body.inv().apply(velocity)
            states, stamp = [], round(tick * STEP * 1e9)
            for assembler in assemblers:
                assembler.imu(stamp, (*(body * imu).as_quat(), *imu.inv().apply([0, gyro * rates[6], 0])))
                assembler.odom(stamp, (*north.apply([seen[7], 0, 0.7]), *body.as_quat(), *twist))
                states.append(assembler.joints(stamp, "", names, seen[:6] * signs, rates[:6] * signs).state)
            yield Moment(tick * STEP, states[0], states[1][6:9])

    findings = list(GuidedCheck(MDP.robot, wiring, moments(), tell, patience=3).findings())
    assert len(findings) >= 8
    return [f"{subject}: {text}; {fix}" for subject, text, fix in findings if fix]


def test_a_robot_that_matches_its_configuration_passes():
    assert problems() == []
    joints = {joint: {} for joint in JOINTS} | {"bshin": {"sign": -1}}
    assert problems(signs=(1, -1, 1, 1, 1, 1), frame="world", joints=joints, odom_velocity_frame="world") == []


@pytest.mark.parametrize(
    ("robot", "expected"),
    [
        ({"signs": (1, -1, 1, 1, 1, 1)}, ["bshin: inverted.*hardware.joints.bshin.sign to -1"]),
        ({"names": ["fthigh", *JOINTS[1:3], "bthigh", *JOINTS[4:]]}, ["bthigh: swapped.*to fthigh", "fthigh: swapped"]),
        ({"dead": "ffoot"}, ["ffoot: no joint moved"]),
        ({"gyro": 57.3}, ["gyro: .*deg/s"]),
        ({"gyro": -1}, ["gyro: .*-1 times"]),
        ({"frame": "world"}, ["velocity: .*odom_velocity_frame to world"]),
        ({"odom_velocity_frame": "world"}, ["velocity: .*odom_velocity_frame to body"]),
        ({"mounting": np.pi}, ["orientation: .*front going down.*imu_mounting", "velocity: "]),
    ],
    ids=["inverted", "swapped", "dead", "deg/s", "inverted gyro", "world frame", "body frame", "imu backwards"],
)
def test_each_wiring_fault_is_named_with_its_fix(robot, expected):
    found = problems(**robot)
    assert len(found) == len(expected) and all(map(re.match, expected, found)), found
