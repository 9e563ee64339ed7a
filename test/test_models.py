"""Users' own models: force limits, contact pairs, floors and start poses."""

import json

import mujoco
import numpy as np
import onnx
import pytest

from feat_ros.runtime.policy import Policy
from feat_ros.sim.physics import Physics
from feat_ros.sim.scene import Scene, scene_of
from feat_ros.task.definition import load_task
from feat_ros.task.disturbance import Disturbance
from feat_ros.training.run import Run

MODEL = """<mujoco><compiler angle="radian"/><option timestep="0.005"/><default>{defaults}</default>
<worldbody>{floor}<body pos="0 0 .1" {body}><freejoint/><geom name="trunk" type="box" size=".3 .3 .1"/>
<body pos="0 0 .3" euler="0 0 1.5707963"><joint name="hip" axis="0 1 0" armature=".1" {joint}/><geom size=".05"/></body>
</body></worldbody><contact>{pairs}</contact>
<actuator><motor joint="hip" gear="-25" ctrlrange="-2 2" {motor}/></actuator></mujoco>"""
FLOOR = '<geom name="floor" type="plane" size="9 9 1"/>'
TASK = """model: robot.xml
control_period: 0.02
observation: [pitch, hip.velocity]
reward: [{signal: speed, weight: 1}]
constraints: {tilt: {signal: pitch, max: 1, limit: 0.1}}
upright: [{signal: roll, min: -1, max: 1}]
"""


def write_task(folder, task="", **parts):
    blank = dict.fromkeys(("defaults", "body", "joint", "pairs", "motor"), "")
    (folder / "robot.xml").write_text(MODEL.format(**blank | {"floor": FLOOR} | parts))
    (folder / "robot.yaml").write_text(TASK + task)
    return str(folder / "robot.yaml")


def as_format_1(policy):
    model = onnx.load_from_string(policy.data)
    manifest = policy.manifest.model_dump(mode="json", exclude={"robot": {"torque_limits", "axes", "sliding"}})
    metadata = policy.metadata | {"feat_ros": json.dumps(manifest | {"format_version": 1})}
    del metadata["feat_ros.sha256"]
    onnx.helper.set_model_props(model, metadata)
    return Policy(model.SerializeToString(), "old.onnx")


@pytest.mark.parametrize(
    ("parts", "limit"),
    [
        ({}, 50),
        ({"motor": 'forcerange="-.4 .4"'}, 10),
        ({"motor": 'forcerange="-.4 .4" forcelimited="false"'}, 50),
        ({"motor": 'forcerange="-9 9"'}, 50),
        ({"joint": 'actuatorfrcrange="-7 7"', "motor": 'forcerange="-.4 .4"'}, 7),
        ({"defaults": '<general forcerange="-.2 .2"/><default class="a"/>', "motor": 'class="a"'}, 5),
        ({"defaults": '<default class="a"><joint actuatorfrcrange="-3 3"/></default>', "body": 'childclass="a"'}, 3),
        ({"defaults": '<default class="a"><joint actuatorfrcrange="-3 3"/></default>'}, 50),
    ],
)
def test_a_policy_of_either_format_knows_the_torque_that_training_applied(tmp_path, parts, limit):
    run = Run.new({"task": write_task(tmp_path, **parts)}, "")
    data = mujoco.MjData(run.scene.model)
    data.ctrl[:] = run.scene.control_scale
    mujoco.mj_forward(run.scene.model, data)
    assert data.qfrc_actuator[6] == pytest.approx(limit)
    for policy in (run.export(), as_format_1(run.export())):
        assert policy.manifest.robot.torque_limits == pytest.approx([limit])
        assert scene_of(policy).robot.gears == (50,)


def test_a_joints_axis_is_given_in_the_frame_of_the_base(tmp_path):
    robot = Scene(load_task(write_task(tmp_path, body='euler="0 0 1"', joint='type="slide"'))).robot
    assert (robot.axes, robot.sliding) == (((-1, 0, 0),), ("hip",))


@pytest.mark.parametrize("factor", [0.5, 1.0])
def test_friction_applies_to_contact_pairs(tmp_path, factor):
    task = load_task(write_task(tmp_path, pairs='<pair geom1="floor" geom2="trunk" friction=".2 .2 0 0 0"/>'))
    physics = Physics(Scene(task), Disturbance(friction=factor), 1, np.random.default_rng(0), threads=1)
    physics.reset(np.arange(1))
    physics.qvel[0, 0] = 2
    for _ in range(200):
        physics.step(np.zeros((1, 1)))
    assert physics.qpos[0, 0] == pytest.approx(2**2 / (2 * 0.2 * factor * 9.81), rel=0.1)


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        ({"floor": '<geom type="plane" size="9 9 1" contype="0" conaffinity="0"/>'}, "no floor"),
        ({"floor": '<geom type="box" size="1 1 1" pos="5 0 0"/>'}, "no floor"),
        ({"joint": 'range=".5 1"'}, "hip starts at 0, outside its range [0.5, 1]"),
        ({"joint": 'range="-1 1"', "task": "start: {pose: {hip: 45}}"}, "hip starts at 45"),
        ({"motor": 'forcerange="-1 2"'}, "hip: forcerange is -1 2"),
    ],
)
def test_a_model_that_cannot_be_what_was_meant_is_refused(tmp_path, feat, parts, words):
    code, _, errors = feat("train", "--task", write_task(tmp_path, **parts), "--out", "run")
    assert code == 2 and errors.count("\n") == 1 and words in errors
    assert not (tmp_path / "run").exists()
