"""From sensor readings to what the policy sees."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.transform import Rotation

from feat_ros.runtime.control import Control, Noise
from feat_ros.runtime.frames import to_readings
from feat_ros.runtime.handover import Handover, Phase
from feat_ros.runtime.hardware import Hardware, Wiring
from feat_ros.runtime.policy import load_policy
from feat_ros.runtime.readings import Assembler, Sample
from feat_ros.runtime.stamps import PeriodClock
from feat_ros.sim.envs import Envs
from feat_ros.sim.scene import scene_of
from feat_ros.task.disturbance import Disturbance

POLICY = load_policy("cpo")
MDP = POLICY.manifest.mdp()
JOINTS = list(MDP.robot.joints)
MS = 1_000_000


LEVEL = (0, 0, 0, 1)


def assemble(
    imu=(*LEVEL, 0, 0, 0),
    odom=(0, 0, 0.7, *LEVEL, 0, 0, 0),
    readings=(JOINTS, [0] * 6, [0] * 6),
    mdp=MDP,
    aligned=False,
    **hardware,
):
    assembler = Assembler(mdp.robot, Wiring(Hardware(**hardware), mdp), aligned)
    assembler.imu(1, tuple(imu))
    assembler.odom(1, tuple(odom))
    return assembler.joints(1, "", *readings)


def through_messages(state, mdp=MDP):
    robot = mdp.robot
    joints = list(robot.joints), state[robot.positions], state[robot.velocities]
    return assemble(*to_readings(state, robot), joints, mdp, aligned=True).state


@pytest.mark.parametrize("yaw", [0, 2.5])
def test_body_velocity_becomes_world_velocity_wherever_the_robot_faces(yaw):
    orientation = Rotation.from_euler("ZY", [yaw, 0.5]).as_quat()
    seen = MDP.observe(assemble((*orientation, 0, 0, 0), (0, 0, 0.6, *LEVEL, 1, 0, 0)).state)
    assert seen[[0, 1, 8, 9]] == pytest.approx([-0.1, 0.5, 0.878, -0.479], abs=1e-3)


def test_imu_mounting_signs_offsets_and_the_odometry_frame_are_undone():
    mounting = Rotation.from_euler("xyz", [np.pi, 0.2, np.pi / 2])
    imu = (*(Rotation.from_euler("y", 0.25) * mounting).as_quat(), *mounting.inv().apply([0, 1.5, 0]))
    joints = {joint: {} for joint in JOINTS} | {"bshin": {"name": "knee", "sign": -1, "offset": 1}}
    readings = ["bthigh", "knee", *JOINTS[2:]], [0, 1.2, 0, 0, 0, 0], [0, 3, 0, 0, 0, 0]
    settings = {
        "imu_mounting": (np.pi, 0.2, np.pi / 2),
        "odom_velocity_frame": "world",
        "odom_floor": 2,
        "joints": joints,
    }
    seen = MDP.observe(assemble(imu, (0, 0, 2.7, *LEVEL, 1, 0, 0.5), readings, **settings).state)
    assert seen[[0, 1, 3, 8, 9, 10, 12]] == pytest.approx([0, 0.25, -0.2, 1, 0.5, 1.5, -3])


@given(st.permutations(range(8)))
def test_joint_order_and_extra_joints_do_not_change_the_torques(order):
    columns = [*JOINTS, "tail", "neck"], np.linspace(-0.3, 0.3, 8), np.linspace(2, -2, 8)
    shuffled = [[column[i] for i in order] for column in columns]
    torques = [
        Control(POLICY).answer(assemble(readings=joints)).command for joints in (shuffled, [c[:6] for c in columns])
    ]
    np.testing.assert_array_equal(*torques)


@given(st.integers(0, 1000))
def test_a_free_base_survives_the_trip_through_messages(other_robots, seed):
    mdp = load_policy(other_robots["ant"]).manifest.mdp()
    state = np.random.default_rng(seed).uniform(-1.4, 1.4, mdp.robot.size)
    np.testing.assert_allclose(mdp.observe(through_messages(state, mdp)), mdp.observe(state), atol=1e-9)


def test_the_noise_node_gives_the_distribution_that_training_does():
    envs = Envs(scene_of(POLICY), Disturbance(sigma=0.2), 1500, np.random.default_rng(0))
    state = np.zeros(25)
    state[MDP.observed] = truth = np.linspace(-0.6, 0.9, 17)
    trained = envs.sensors.read(np.tile(truth, (1500, 1)))
    noise = Noise(MDP, Disturbance(sigma=0.2), seed=1)
    served = np.array(
        [MDP.observe(through_messages(noise.apply(Sample(i * 50 * MS, "", state)).state)) for i in range(1500)]
    )
    assert stats.ks_2samp(trained, served).pvalue.min() > 0.001
    assert stats.kstest((served / truth).ravel(), stats.norm(1, 0.2).cdf).pvalue > 0.001
    assert np.abs(np.corrcoef(served.T) - np.eye(17)).max() < 0.1


@given(st.sampled_from([20, 33, 50, 100, 500, 1000]), st.integers(0, 1000))
def test_the_trained_period_is_kept_at_any_sensor_rate(rate, seed):
    rng, clock = np.random.default_rng(seed), PeriodClock(0.05)
    stamps = ((np.arange(10 * rate) + rng.uniform(-0.1, 0.1, 10 * rate)) * 1e9 / rate).astype(int)
    chosen = [stamp for stamp in stamps if clock.begins_period(stamp)]
    assert abs(len(chosen) - 200) <= 1
    assert np.diff(chosen).max() <= 0.05e9 + 1.3e9 / rate


def test_topics_that_share_stamps_are_joined_in_any_order_and_survive_a_loss():
    assembler, rng, heights = Assembler(MDP.robot, Wiring(Hardware(), MDP)), np.random.default_rng(0), {}
    for step in range(1, 30):
        calls = [
            (assembler.joints, "", JOINTS, [0] * 6, [0] * 6),
            (assembler.imu, (0, 0, 0, 1, 0, 0, 0)),
            (assembler.odom, (0, 0, 0.7 + step, *LEVEL, 0, 0, 0)),
        ]
        for index in rng.permutation(2 if step == 20 else 3):
            if sample := calls[index][0](step, *calls[index][1:]):
                heights[sample.stamp] = round(sample.state[2])
    assert all(heights[step] == step for step in (*range(1, 20), *range(25, 30)))
    assert set(heights) >= set(range(21, 30))


def test_a_backlog_is_joined_by_stamp_not_by_arrival():
    assembler = Assembler(MDP.robot, Wiring(Hardware(), MDP))
    for step in range(1, 9):
        assembler.imu(step, (0, 0, 0, 1, 0, step, 0))
        assembler.odom(step, (0, 0, 0.7, *LEVEL, 0, 0, 0))
    assert [assembler.joints(step, "", JOINTS, [0] * 6, [0] * 6).state[10] for step in (1, 5)] == [1, 5]


def test_another_publishers_joints_on_the_same_topic_are_ignored():
    assembler = Assembler(MDP.robot, Wiring(Hardware(), MDP))
    assembler.joints(1, "", JOINTS, [0] * 6, [0] * 6)
    assembler.joints(2, "", ["gripper"], [0], [])
    assert assembler.feeds[0].problem is None


@pytest.mark.parametrize("first", [0, 1], ids=["in step", "joined midway"])
def test_joints_in_two_messages_are_joined_and_a_half_that_ceases_is_named(first):
    assembler, found = Assembler(MDP.robot, Wiring(Hardware(), MDP)), {}
    assembler.imu(0, (*LEVEL, 0, 0, 0))
    assembler.odom(0, (0, 0, 0.7, *LEVEL, 0, 0, 0))
    messages = [(step, half) for step in range(1, 6) for half in (JOINTS[3:], JOINTS[:3])]
    for step, names in [*messages[first:], (6, JOINTS[:3]), (7, JOINTS[:3])]:
        if sample := assembler.joints(step, "", names, [step] * 3, [0] * 3):
            found[sample.stamp] = set(sample.state[MDP.robot.positions])
    assert [found[step] for step in (3, 4, 5)] == [{3}, {4}, {5}] and max(found) == 5
    assert assembler.collector.missing() == "joint 'fthigh' is missing"


def test_the_policy_on_trial_ends_within_a_second_of_the_trainers_last_word():
    control, good, trial = Control(POLICY), load_policy("feat"), load_policy("feat_plus")
    handover, ran = Handover(control), []
    handover.offer_good(good)
    handover.offer_trial(trial)
    for phase, now in ((Phase.THINKING, 10.1), (Phase.TRYING, 10.5), (Phase.TRYING, 10.9)):
        handover.lease.renew(phase, 10.0)
        handover.apply(now)
        control.answer(Sample(round(now * 1e9), "", np.zeros(25)))
        ran.append(control.policy)
    assert ran == [good, trial, good]
