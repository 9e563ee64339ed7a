"""Models as their makers publish them, and `feat new`."""

import mujoco
import numpy as np
import pytest
import scipy.spatial

from feat_ros.core.config import read_yaml
from feat_ros.core.files import share
from feat_ros.runtime.hardware import Hardware, Wiring
from feat_ros.runtime.policy import load_policy
from feat_ros.sim.envs import Envs
from feat_ros.sim.scene import Scene
from feat_ros.task.definition import load_task
from feat_ros.task.disturbance import Disturbance

ROBOT = """<mujoco><compiler angle="radian" strippath="true"/><option timestep="0.005"><flag sleep="enable"/></option>
<include file="look.xml"/>
<worldbody><body pos="0 0 .15"><freejoint/><geom name="trunk" type="box" size=".3 .3 .1"/>
<geom type="mesh" mesh="shell" material="paint" contype="0" conaffinity="0"/>
<body pos="0 0 .3"><joint name="hip" axis="0 1 0" range="-1 1" armature=".1"/><geom size=".05" pos=".2 0 0"/></body>
</body></worldbody><actuator><position joint="hip" kp="70" kv="3" forcerange="-9 9" inheritrange="1"/></actuator>
</mujoco>"""
LOOK = """<mujoco><asset><mesh file="C:/elsewhere/shell.obj" scale="1 2 1"/>
<texture name="skin" type="2d" file="skin.png"/>
<material name="paint" texture="skin"/></asset></mujoco>"""
INERTIAL = '<inertial><mass value="{}"/><inertia ixx=".02" iyy=".02" izz=".02" ixy="0" ixz="0" iyz="0"/></inertial>'
URDF = f"""<robot name="r"><link name="trunk">{INERTIAL.format(4)}
<visual><geometry><mesh filename="package://maker/absent.dae"/></geometry></visual>
<collision><geometry><mesh filename="package://maker/meshes/shell.obj"/></geometry></collision></link>
<link name="arm">{INERTIAL.format(1)}</link><joint name="hip" type="revolute"><parent link="trunk"/><child link="arm"/>
<axis xyz="0 1 0"/><limit lower="0.2" upper="1" effort="7" velocity="9"/></joint>{{}}</robot>"""
BOLTED = '<link name="world"/><joint name="bolt" type="fixed"><parent link="world"/><child link="trunk"/></joint>'
BRIEFLY = ("--steps", 64, "--envs", 4, "--batch", 64, "--verdict-episodes", 0)


def write_ball(path, points):
    vertices = np.random.default_rng(0).normal(size=(points, 3))
    vertices *= 0.1 / np.linalg.norm(vertices, axis=1, keepdims=True)
    faces = scipy.spatial.ConvexHull(vertices).simplices
    inward = np.linalg.det(vertices[faces]) < 0
    faces[inward] = faces[inward, ::-1]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"v {x} {y} {z}\n" for x, y, z in vertices + (0.1, 0, 0.05)))
    with path.open("a") as file:
        file.writelines(f"f {a} {b} {c}\n" for a, b, c in faces + 1)


def test_a_makers_model_keeps_its_physics_and_loses_its_visuals(tmp_path, feat):
    write_ball(tmp_path / "parts/shell.obj", 3000)
    (tmp_path / "parts/robot.xml").write_text(ROBOT)
    (tmp_path / "parts/look.xml").write_text(LOOK)
    (tmp_path / "top.xml").write_text('<mujoco><include file="parts/robot.xml"/></mujoco>')
    assert feat("new", "top.xml")[0] == 0
    scene = Scene(load_task("top.yaml"))
    assert sum(map(len, scene.files.values())) < 5000 < (tmp_path / "parts/shell.obj").stat().st_size / 20
    assert (scene.robot.torque_limits, scene.mdp.actuation.kp, scene.mdp.actuation.kd) == ((9,), [70], [3])

    plain = ROBOT.replace('<include file="look.xml"/>', '<asset><mesh file="shell.obj" scale="1 2 1"/></asset>')
    (tmp_path / "parts/plain.xml").write_text(plain.replace('material="paint"', ""))
    theirs = mujoco.MjModel.from_xml_path(str(tmp_path / "parts/plain.xml"))
    for field in ("body_mass", "body_ipos", "body_inertia"):
        np.testing.assert_allclose(getattr(scene.model, field), getattr(theirs, field), atol=1e-9)
    np.testing.assert_allclose(scene.model.geom_pos[2], theirs.geom_pos[1], atol=0.01)

    envs = Envs(scene, Disturbance(), 1, np.random.default_rng(0), threads=1)
    state = [envs.step(np.array([[0.8]]))[0] for _ in range(50)][-1]
    assert state[scene.robot.positions] == pytest.approx(0.4, abs=0.02) and state[2] == pytest.approx(0.1, abs=0.01)


def test_a_urdf_brings_its_packages_and_effort_limits(tmp_path, feat):
    write_ball(tmp_path / "maker/meshes/shell.obj", 30)
    (tmp_path / "maker/urdf").mkdir()
    (tmp_path / "maker/urdf/robot.urdf").write_text(URDF.format(""))
    assert feat("new", "maker/urdf/robot.urdf", "--out", "tasks/mine.yaml")[0] == 0
    assert feat("train", "--task", "tasks/mine.yaml", "--out", "run", *BRIEFLY)[0] == 0
    robot = load_policy("run").manifest.robot
    assert (robot.base, robot.torque_limits, robot.ranges, robot.start) == ("free", (7,), ((0.2, 1),), (0.6,))


def test_new_finds_a_quadrupeds_feet_and_writes_files_that_fit_each_other(tmp_path, feat):
    model = share() / "config/robots/go2.xml"
    assert feat("new", model, "--out", "dog.yaml", "--pose", "*thigh*=0.7", "*calf*=-1.4")[0] == 0
    task = load_task("dog.yaml")
    assert task.symmetric and task.gait.offsets == (0.5, 0, 0, 0.5)
    assert task.start.pose["height"] == pytest.approx(2 * 0.213 * np.cos(0.7) + 0.022, abs=0.01)
    assert task.feet == ("FR_foot", "FL_foot", "RR_foot", "RL_foot")
    assert feat("train", "--task", "dog.yaml", "--out", "run", "--imitation", 5, *BRIEFLY)[0] == 0
    hardware = Hardware(**read_yaml(tmp_path / "dog_hardware.yaml")["hardware"])
    assert list(Wiring(hardware, load_policy("run").manifest.mdp()).limits) == [23.7, 23.7, 45.43] * 4
    code, _, errors = feat("new", model, "--out", "dog.yaml")
    assert code == 2 and "exists" in errors


def test_an_arm_on_a_fixed_base_is_refused(tmp_path, feat):
    write_ball(tmp_path / "meshes/shell.obj", 30)
    (tmp_path / "arm.urdf").write_text(URDF.format(BOLTED))
    code, _, errors = feat("new", "arm.urdf")
    assert code == 2 and errors.count("\n") == 1 and "fixed to the world" in errors
    assert not list(tmp_path.glob("*.yaml"))
