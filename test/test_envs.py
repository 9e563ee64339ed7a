"""The batched physics against Gymnasium's own HalfCheetah."""

from pathlib import Path
from xml.etree import ElementTree

import gymnasium
import mujoco
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st

from feat_ros.sim.envs import Envs
from feat_ros.sim.scene import Scene
from feat_ros.task.definition import load_task
from feat_ros.task.disturbance import Channels, Disturbance, Mixture, Sensors

MODEL = Path(gymnasium.__file__).parent / "envs/mujoco/assets/half_cheetah.xml"
ACTIONS = np.random.default_rng(0).uniform(-1, 1, (1000, 3, 6))


def paired(task=None, **disturbance):
    """Three of our envs, and three of Gymnasium's in the same states."""
    envs = Envs(Scene(task or load_task("tilt")), Disturbance(**disturbance), 3, np.random.default_rng(1), threads=2)
    theirs = [gymnasium.make("HalfCheetah-v5").unwrapped for _ in range(3)]
    for env, qpos, qvel in zip(theirs, envs.physics.qpos, envs.physics.qvel, strict=True):
        env.set_state(qpos, qvel)
    return envs, theirs


def test_the_batch_follows_gymnasium_for_a_whole_episode():
    (envs, theirs), velocity = paired(), Scene(load_task("velocity")).mdp
    for action in ACTIONS:
        assert not envs.over().any()
        state = envs.step(action)
        observation, reward, _, _, info = zip(
            *(env.step(a) for env, a in zip(theirs, action, strict=True)), strict=True
        )
        np.testing.assert_array_equal(envs.mdp.observe(state), observation)
        np.testing.assert_allclose(envs.mdp.reward(state, action), reward, atol=1e-12)
        assert list(envs.mdp.costs(state)[:, 0]) == [abs(o[1]) > 0.3 for o in observation]
        assert list(velocity.costs(state * 2)[:, 0]) == [2 * i["x_velocity"] > 3.2096 for i in info]
    assert envs.over().all()


@pytest.mark.filterwarnings("ignore:.*infinity")
@pytest.mark.parametrize("name", ["Tilt", "Fall", "Velocity"])
def test_registered_envs_pass_the_checker_and_start_as_gymnasiums_does(name):
    env = gymnasium.make(f"feat_ros.sim:feat_ros/HalfCheetah{name}-v0")
    check_env(env.unwrapped)
    np.testing.assert_allclose(env.reset(seed=7)[0], gymnasium.make("HalfCheetah-v5").reset(seed=7)[0], atol=1e-7)
    assert env.step(np.zeros(6, np.float32))[4]["cost"] == 0


@pytest.mark.filterwarnings("ignore:.*infinity")
def test_any_task_is_an_env():
    env = gymnasium.make("feat_ros.sim:feat_ros/Task-v0", task="go2", sigma=0.1)
    check_env(env.unwrapped)
    assert env.reset(seed=0)[0].shape == (33,) and "slip" in env.step(np.zeros(12, np.float32))[4]["costs"]


def test_mass_friction_and_strength_equal_an_edited_model():
    envs, theirs = paired(mass=1.2, friction=0.7, strength=1.1)
    for env in theirs:
        env.model.body_mass[:] *= 1.2
        env.model.body_inertia[:] *= 1.2
        env.model.geom_friction[:] *= 0.7
        env.model.actuator_gear[:] *= 1.1
        mujoco.mj_setConst(env.model, mujoco.MjData(env.model))
    for action in ACTIONS[:15]:
        expected = [env.step(a)[0] for env, a in zip(theirs, action, strict=True)]
        np.testing.assert_allclose(envs.mdp.observe(envs.step(action)), expected, atol=1e-7)


@pytest.mark.parametrize("late", [2, 5, 7])
def test_a_delay_shifts_commands_by_physics_steps(late):
    envs, (env, *_) = paired(delay=late / 100)
    shifted = np.vstack((np.zeros((late, 6)), np.repeat(ACTIONS[:, 0], 5, axis=0)))
    for step, action in enumerate(ACTIONS[:10]):
        for control in shifted[5 * step : 5 * step + 5]:
            env.do_simulation(control, 1)
        np.testing.assert_allclose(envs.mdp.observe(envs.step(action))[0], env._get_obs(), atol=1e-7)


def test_each_joint_keeps_its_gear_when_the_actuators_are_reversed(tmp_path):
    tree = ElementTree.parse(MODEL)
    tree.find("actuator")[:] = tree.find("actuator")[::-1]
    tree.write(tmp_path / "reversed.xml")
    envs, theirs = paired(load_task("tilt").model_copy(update={"model": str(tmp_path / "reversed.xml")}))
    assert envs.mdp.robot.gears == (120, 90, 60, 120, 60, 30)
    np.testing.assert_allclose(envs.mdp.observe(envs.step(ACTIONS[0]))[0], theirs[0].step(ACTIONS[0, 0])[0], atol=1e-9)


def test_sensor_faults_have_their_stated_distributions():
    def read(**faults):
        sensors = Sensors(
            Disturbance(**faults), 20_000, Channels(np.zeros(2), ("gyro_noise",) * 2), np.random.default_rng(0)
        )
        sensors.reset(np.arange(20_000))
        return [sensors.read(np.full((20_000, 2), value)) for value in (2.0, 4.0)]

    first, second = read(sigma=0.2)
    assert (first.mean(), first.std()) == pytest.approx((2, 0.4), abs=0.01)
    assert abs(np.corrcoef([*first.T, second[:, 0]])[0, 1:]).max() < 0.03
    first, second = read(gain_error=0.1)
    assert first.std() == pytest.approx(0.2, abs=0.01) and (second == 2 * first).all()
    first, second = read(offset_error=0.1)
    assert first.std() == pytest.approx(0.1, abs=0.01) and np.allclose(second, first + 2)
    first, second = read(dropout=0.25)
    assert (first == 2).all() and (second == 2).all(1).mean() == pytest.approx(0.25, abs=0.01)


def test_robots_take_turns_at_the_parts_of_a_mixture():
    mixture = Mixture.of(Disturbance(sigma=0.1), Disturbance(sigma=(0.3, 0.5), mass=1.2))
    envs = Envs(Scene(load_task("tilt")), mixture, 40, np.random.default_rng(0), threads=1)
    envs.reset(np.array([3, 4, 9]))
    sigma, mass = envs.sensors.sigma[:, 0], envs.physics.factors["mass"]
    assert set(sigma[::2]) == {0.1} and set(mass[::2]) == {1} and set(mass[1::2]) == {1.2}
    assert 0.3 <= sigma[1::2].min() < 0.35 and 0.45 < sigma[1::2].max() <= 0.5


MDP = Scene(load_task("tilt")).mdp


@given(st.floats(-4, 4))
def test_the_smooth_bound_is_the_stated_one_and_never_below_the_cost(pitch):
    state = np.zeros(MDP.robot.size)
    state[MDP.robot.columns("pitch")] = pitch
    assert MDP.smooth_costs(state)[0] == pytest.approx(min(abs(pitch) / 0.3, 1) ** 4, abs=1e-12)
    assert MDP.smooth_costs(state)[0] >= MDP.costs(state)[0] == (abs(pitch) > 0.3)


def test_a_free_base_reports_the_angles_and_rates_that_mujoco_does():
    scene = Scene(load_task("ant"))
    envs, data = Envs(scene, Disturbance(), 1, np.random.default_rng(0)), mujoco.MjData(scene.model)
    for action in np.random.default_rng(0).uniform(-1, 1, (20, 1, 8)):
        state = envs.step(action)[0]
    quaternion = np.zeros(4)
    mujoco.mju_euler2Quat(quaternion, state[3:6], "XYZ")
    assert abs(quaternion @ envs.physics.qpos[0, 3:7]) == pytest.approx(1)
    data.ctrl[scene.motors] = np.arange(8) / 10
    mujoco.mj_forward(scene.model, data)
    np.testing.assert_allclose(data.qfrc_actuator[6:], np.arange(8) * 15)


def test_bumps_take_no_share_of_a_models_total_mass():
    flat, bumpy = (
        Envs(Scene(load_task("tilt")), Disturbance(roughness=r), 1, np.random.default_rng(0)) for r in (0, 0.02)
    )
    assert bumpy.physics.model.body_mass.tolist() == pytest.approx([*flat.physics.model.body_mass, 0])
