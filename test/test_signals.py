"""Position drives, derived signals, commands and the disturbances of a legged robot, against MuJoCo and literals."""

import mujoco
import numpy as np
import pytest

from feat_ros.core.errors import InputError
from feat_ros.core.files import share
from feat_ros.runtime.policy import load_policy
from feat_ros.sim.envs import Envs
from feat_ros.sim.physics import Physics
from feat_ros.sim.scene import Scene, scene_of
from feat_ros.task.definition import load_task
from feat_ros.task.disturbance import Disturbance, Sensors
from feat_ros.task.robot import HEIGHT, PITCH, ROLL, VX, VY
from feat_ros.task.signals import IMU, JOINTS, ODOMETRY

GO2 = Scene(load_task("go2"))
MDP, STANDING = GO2.mdp, np.tile((0, 0.9, -1.8), 4)
ACTIONS = np.random.default_rng(0).uniform(-0.3, 0.3, (25, 1, 12))


def variant(folder, text):
    (folder / "variant.yaml").write_text(f"extends: go2\n{text}")
    return Scene(load_task(folder / "variant.yaml"))


def envs_of(count=1, scene=GO2, **disturbance):
    return Envs(scene, Disturbance(**disturbance), count, np.random.default_rng(0), threads=1)


def named(state, signal, mdp=MDP):
    return state[..., mdp.signals.columns(signal)]


def data_of(envs):
    model, data = envs.physics.batch.get_model(0), envs.physics.batch.get_data(0)
    mujoco.mj_forward(model, data)
    return model, data


def test_a_position_drive_moves_the_robot_as_a_pd_loop_on_its_motors_does():
    model = mujoco.MjModel.from_xml_path(str(share() / "config/robots/go2.xml"))
    fine = Scene(GO2.task)
    model.opt.timestep = fine.model.opt.timestep = 0.0005
    fine.substeps = 40
    physics, data = envs_of(scene=fine).physics, mujoco.MjData(model)
    data.qpos[:], data.qvel[:] = physics.qpos[0], physics.qvel[0]
    for action in 3 * ACTIONS[:5]:
        target = STANDING + 0.8 * action[0]
        for _ in range(40):
            data.ctrl[:] = MDP.actuation.kp * (target - data.qpos[7:]) - MDP.actuation.kd * data.qvel[6:]
            mujoco.mj_step(model, data)
        np.testing.assert_allclose(physics.step(action)[0, GO2.robot.positions], data.qpos[7:], atol=0.01)


def test_a_held_target_asks_for_no_more_than_the_limit():
    rng, actuation = np.random.default_rng(0), MDP.actuation
    state, target = rng.normal(size=(50, GO2.robot.size)), rng.normal(size=(50, 12))
    kp, kd, limits = np.full(12, 20.0), np.full(12, 2.0), np.linspace(5, 40, 12)
    held = actuation.held(target, state, limits, kp, kd)
    asked, got = (20 * (t - state[:, 13:25]) - 2 * state[:, 25:37] for t in (target, held))
    np.testing.assert_allclose(got, asked.clip(-limits, limits), atol=1e-9)
    np.testing.assert_allclose(actuation.action(actuation.command(target)), target)


def test_the_go2_lies_on_its_belly_with_its_motors_off_and_stands_up_again():
    physics, actuation = Physics(GO2, Disturbance(delay=0.01), 1, np.random.default_rng(0), 1), MDP.actuation
    physics.reset(np.arange(1), GO2.posed(actuation.lying)[None])
    for _ in range(100):
        limp = physics.drive(actuation.standing, np.zeros(12), np.full(12, 2.0))[0]
    assert limp[HEIGHT] < 0.12 and np.abs(limp[[ROLL, PITCH]]).max() < 0.15
    for share_done in np.linspace(0, 2, 150).clip(max=1):
        state = physics.drive(actuation.lying + share_done * (actuation.standing - actuation.lying))[0]
    assert state[HEIGHT] > 0.24 and np.abs(state[[ROLL, PITCH]]).max() < 0.15


def test_derived_signals_equal_mujocos_own():
    envs = envs_of()
    envs.physics.qpos[0, 3:7] = 0.8, 0.05, -0.05, 0.6
    for action in ACTIONS:
        state = envs.step(action)[0]
    model, data = data_of(envs)
    to_body, velocity = data.body("base").xmat.reshape(3, 3).T, np.zeros(6)
    mujoco.mj_objectVelocity(model, data, mujoco.mjtObj.mjOBJ_XBODY, 1, velocity, 1)
    command = named(state, "command")
    for signal, expected in {
        "gravity": to_body @ (0, 0, -1),
        "tilt": np.arccos(to_body[2, 2]),
        "body_velocity": velocity[3:],
        "speed_error": np.linalg.norm(velocity[3:5] - command[:2]),
        "turn_error": abs(velocity[2] - command[2]),
        "last_action": ACTIONS[-1, 0],
        "action_rate": ACTIONS[-1, 0] - ACTIONS[-2, 0],
        "power": np.abs(named(state, "joints.torque") * data.qvel[6:]).sum(),
        "*_hip_joint.position": data.qpos[7::3],
    }.items():
        np.testing.assert_allclose(named(state, signal), expected, atol=1e-9, err_msg=signal)


def test_feet_and_body_report_what_touches_the_ground():
    envs = envs_of()
    envs.physics.qpos[0, 2] = 2
    falling = [envs.step(np.zeros((1, 12)))[0] for _ in range(10)][-1]
    assert not named(falling, "feet.contact").any() and named(falling, "feet.height").min() > 1
    np.testing.assert_allclose(named(falling, "feet.air_time"), 0.2)
    envs.reset(np.arange(1))
    standing = [envs.step(np.zeros((1, 12)))[0] for _ in range(100)][-1]
    assert named(standing, "feet.contact").all() and not named(standing, "body_contact")
    assert named(standing, "feet.slip").max() < 0.02 and named(standing, "feet.stance_time").min() > 1.5
    np.testing.assert_allclose(named(standing, "joints.torque"), data_of(envs)[1].qfrc_actuator[6:], atol=0.05)
    on_ice = envs_of(friction=0.01)
    on_ice.physics.push(np.arange(1), np.array([[1.0, 0, 0]]))
    sliding = np.array([on_ice.step(np.zeros((1, 12)))[0] for _ in range(60)])[30:]
    assert named(sliding, "feet.slip")[named(sliding, "feet.contact") > 0].mean() == pytest.approx(1, abs=0.3)
    envs.physics.qpos[0, 2:7] = 0.05, 0, 1, 0, 0
    assert named(envs.step(np.zeros((1, 12))), "body_contact")


def test_commands_fill_their_ranges_and_a_step_is_scored_under_the_one_it_answered(tmp_path):
    envs = envs_of(400, variant(tmp_path, "commands: {vx: [1, 2], yaw_rate: [-3, 3], seconds: 0.04, still: 0.25}"))
    first = named(envs.state, "command")
    still = ~first.any(1)
    assert still.mean() == pytest.approx(0.25, abs=0.06)
    np.testing.assert_allclose([first[~still].min(0), first[~still].max(0)], [[1, 0, -3], [2, 0, 3]], atol=0.1)
    for changes in (False, True):
        assert (named(envs.step(np.zeros((400, 12))), "command") == first).all()
        assert (envs.interrupted() == changes).all()
    assert (envs.seen[:, 6] != first[:, 0].astype(np.float32)).mean() > 0.8


def test_noise_scales_angles_from_the_standing_pose_and_spares_commands():
    def read(**faults):
        sensors = Sensors(Disturbance(**faults), 20_000, MDP.channels, np.random.default_rng(0))
        sensors.reset(np.arange(20_000))
        sensors.read(np.zeros((20_000, 33)))
        return sensors.read(np.tile(truth, (20_000, 1)))

    truth = np.r_[np.full(9, 0.5), STANDING + 0.2, np.full(12, 3)]
    np.testing.assert_allclose(read(sigma=0.1).std(0), np.repeat((0.05, 0, 0.02, 0.3), (6, 3, 12, 12)), rtol=0.03)
    added = read(gyro_noise=1, orientation_noise=2, joint_position_noise=3, joint_velocity_noise=4)
    np.testing.assert_allclose(added.std(0), np.repeat((1, 2, 0, 3, 4), (3, 3, 3, 12, 12)), rtol=0.03)
    assert (read(dropout=0.5, gain_error=0.1, offset_error=0.1)[:, 6:9] == 0.5).all()


def test_a_policy_from_a_version_1_task_keeps_its_noise_under_any_task():
    newer = load_task("ant").model_copy(update={"format_version": 2})
    assert Scene(newer).mdp.channels.zero.max() == 0.9
    assert not scene_of(load_policy("ant"), newer).mdp.channels.zero.any()


def test_noise_on_gravity_gets_through_as_roll_and_pitch():
    state = envs_of().step(ACTIONS[0])[0]
    readings = MDP.observe(state) + np.random.default_rng(0).normal(0, 0.2, 33)
    sent = MDP.signals.with_readings(state, MDP.observed, readings)[: GO2.robot.size]
    received = MDP.observe(MDP.signals.complete(sent, command=readings[6:9]))
    np.testing.assert_allclose(np.delete(received, 5), np.delete(readings, 5), atol=1e-9)


def test_a_task_says_what_each_set_of_sensors_can_see():
    assert MDP.sensors == {JOINTS, IMU} and ODOMETRY in Scene(load_task("cruise")).mdp.sensors
    names = np.array(list(GO2.task.constraints))
    assert set(names[MDP.visible_constraints({JOINTS, IMU})]) == {"torque", "tilt"}
    assert set(names[MDP.visible_constraints({JOINTS, IMU, ODOMETRY})]) == {"torque", "tilt", "height"}


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("signal: joints.velocity, shape: exp, width: 2", np.exp(-12 * 0.25 / 4)),
        ("signal: joints.position, shape: abs, target: start", 12 * 0.1),
        ("signal: joints.velocity, target: {'*': 0.5, 'F*_hip_joint': 1.5}", -2),
    ],
)
def test_reward_shapes_and_targets(tmp_path, term, expected):
    mdp = variant(tmp_path, f"reward: [{{weight: 3, {term}}}]").mdp
    state = mdp.signals.complete(np.r_[np.zeros(13), STANDING + 0.1, np.full(12, 0.5)])
    assert mdp.reward(state, np.zeros(12)) == pytest.approx(3 * expected)


def test_payload_joint_friction_and_strength_change_the_model_as_stated():
    envs = envs_of(mass=1.1, payload=4, joint_friction=0.3, strength=0.8, joint_strength=0.1)
    model, _ = data_of(envs)
    assert model.body_mass.sum() == pytest.approx(1.1 * 15.2 + 4)
    assert list(model.dof_frictionloss) == [0] * 6 + [0.3] * 12
    envs.physics.batch.ctrl[:] = 100
    shares = data_of(envs)[1].qfrc_actuator[6:] / np.tile((23.7, 23.7, 45.43), 4) / 0.8
    assert 0.9 <= shares.min() < 0.97 and 1.03 < shares.max() <= 1.1


def test_a_push_adds_its_speed_every_four_seconds():
    physics, pushes = envs_of(push=0.5).physics, {}
    for step in range(420):
        reached = physics.step(np.zeros((1, 12)))
        if jump := np.linalg.norm((physics.state - reached)[0, [VX, VY]]):
            pushes[step] = jump
    assert list(pushes.values()) == pytest.approx([0.5, 0.5]) and np.ptp(list(pushes)) in (200, 201)


def test_rough_ground_has_its_height_and_no_edge():
    envs = envs_of(16, roughness=0.05)
    envs.physics.qpos[8:, :2] = envs.physics.state[8:, :2] = 500, -300
    state = [envs.step(np.zeros((16, 12))) for _ in range(50)][-1]
    for heights in np.split(named(state, "feet.height"), 2):
        assert -0.005 < heights.min() < 0.02 and 0.03 < heights.max() < 0.055


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("drive: {kp: [1, 2], kd: 1, lying: -1}", "drive.kp: the list has 2 values, and needs 12"),
        ("drive: {kp: {FR_hip_joint: 1}, kd: 1, lying: -1}", "'FR_thigh_joint' has no value"),
        ("drive: {kp: 20, kd: 1, lying: 0}", "drive.lying: FR_calf_joint is 0, outside its range"),
        ("start: {keyframe: stand}", "no keyframe 'stand'"),
        ("feet: [FR_foot, FL_foot, RR_foot, paw]", "no geom 'paw'"),
        ("feet: [FR_foot]", "gait.offsets needs one entry for each"),
        ("observation: [command, feet.contact]", "no sensor reports 'FR_foot.contact'"),
        ("observation: [gravity]", "must observe `command`"),
        ("observation: [last_action]", "last_action: true"),
        ("hard_limits: [{signal: body_contact, max: 0.5}]", "only the simulator knows 'body_contact'"),
    ],
)
def test_a_task_that_cannot_work_is_refused(tmp_path, text, words):
    with pytest.raises(InputError, match=words):
        variant(tmp_path, text)
