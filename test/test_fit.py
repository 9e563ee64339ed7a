"""`feat fit`, on recordings of bodies that are known."""

import re

import numpy as np
import pytest
import yaml
from rosbags.highlevel import AnyReader
from rosbags.rosbag2 import StoragePlugin, Writer

from benchmarks.recording import record
from feat_ros.bags.reader import Recording
from feat_ros.core.errors import InputError
from feat_ros.fitting.clips import cut
from feat_ros.fitting.fit import fit
from feat_ros.fitting.motion import read_motion
from feat_ros.fitting.noise_fit import NoiseModel
from feat_ros.runtime.hardware import Hardware
from feat_ros.runtime.policy import load_policy
from feat_ros.sim.scene import scene_of
from feat_ros.task.disturbance import Disturbance
from feat_ros.training.run import Run

CHEETAH, GO2 = load_policy("feat_plus"), load_policy("go2")
TRUTH = {"mass": 1.2, "strength": 0.9, "delay": 0.012, "joint_damping": 1.2, "sigma": 0.08}
JOINTS = CHEETAH.manifest.robot.joints
WIRING = {
    "joints": {joint: {"name": f"leg/{joint}"} for joint in reversed(JOINTS)} | {"bshin": {"sign": -1, "offset": 0.4}}
}


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    """Of a robot with its own names, order, signs and offsets."""
    folder = tmp_path_factory.mktemp("fit") / "bag"
    record(folder, CHEETAH, Disturbance(**TRUTH), 12, seed=1, hardware=Hardware(**WIRING))
    return folder


def copy_of(bag, folder, keep=lambda topic, seconds: True, plugin=StoragePlugin.MCAP):
    with AnyReader([bag]) as reader, Writer(folder, version=9, storage_plugin=plugin) as writer:
        copies = {
            c.id: writer.add_connection(c.topic, c.msgtype, typestore=reader.typestore) for c in reader.connections
        }
        for connection, received, data in reader.messages():
            if keep(connection.topic, (received - reader.start_time) / 1e9):
                writer.write(copies[connection.id], received, data)
    return folder


def test_it_finds_the_body_the_delay_and_the_noise_and_a_transfer_takes_its_file(bag, feat, tmp_path):
    (tmp_path / "mine.yaml").write_text(yaml.safe_dump({"hardware": WIRING}, sort_keys=False))
    code, printed, _ = feat("fit", bag, "--policy", "feat_plus", "--config", "mine.yaml", "--out", "fitted/body.yaml")
    ranges = yaml.safe_load((tmp_path / "fitted/body.yaml").read_text())
    assert code == 0 and "not fitted" in printed
    for name, true in (TRUTH | {"friction": 1, "payload": 0}).items():
        assert ranges[name][0] <= true <= ranges[name][1], name
    for name, widest in (("mass", 0.15), ("strength", 0.1), ("delay", 0.006), ("sigma", 0.04)):
        assert np.ptp(ranges[name]) < widest
    assert Run.new(ranges | {"source": "feat_plus"}, "").settings.mass == tuple(ranges["mass"])
    page = (tmp_path / "fitted/body.html").read_text()
    assert "Predicted against measured motion" in page and "data:image/png" in page and "<td>bshin</td>" in page
    code, _, errors = feat("fit", bag, "--policy", "feat_plus", "--out", "fitted/body.yaml")
    assert code == 2 and "exists already" in errors


def test_a_go2_needs_no_odometry_and_its_fitted_model_predicts_better(tmp_path):
    truth = Disturbance(payload=3, delay=0.015, joint_position_noise=0.004, joint_velocity_noise=0.4, gyro_noise=0.05)
    record(tmp_path / "bag", GO2, truth, 7, seed=0)
    motion = read_motion(Recording(tmp_path / "bag"), GO2.mdp, None)
    found = fit(motion, scene_of(GO2), "bag", threads=1)
    assert not motion.has_odometry and found.values["delay"] == pytest.approx(0.015, abs=0.003)
    assert found.ranges.payload[0] < 3 < found.ranges.payload[1] and found.values["mass"] == pytest.approx(1, abs=0.05)
    assert found.values["joint_velocity_noise"] == pytest.approx(0.4, rel=0.2)
    assert found.trial.error(found.trial.fitted) < 0.5 * found.trial.error(found.trial.nominal)


def test_noisy_sensors_do_not_make_a_loaded_go2_pass_for_a_weak_one(tmp_path):
    truth = Disturbance(payload=3, delay=0.01, joint_position_noise=0.008, joint_velocity_noise=0.8, gyro_noise=0.08)
    record(tmp_path / "bag", GO2, truth, 10, seed=0)
    found = fit(read_motion(Recording(tmp_path / "bag"), GO2.mdp, None), scene_of(GO2), "bag", threads=1)
    assert found.ranges.payload[0] < 3 < found.ranges.payload[1]
    assert found.ranges.strength[0] < 1 < found.ranges.strength[1] < 1.15
    assert not any("refined" in doubt for doubt in found.doubts)


def test_a_robot_of_another_form_than_the_model_keeps_its_mass_strength_and_noise(tmp_path):
    other = scene_of(GO2).finer(5)
    other.model.geom_solref[:, 0] *= 0.5
    other.model.dof_armature[:] *= 1.8
    truth = Disturbance(joint_position_noise=0.002, joint_velocity_noise=0.1)
    record(tmp_path / "bag", GO2, truth, 7, seed=0, scene=other)
    found = fit(read_motion(Recording(tmp_path / "bag"), GO2.mdp, None), scene_of(GO2), "bag", threads=1)
    assert found.ranges.mass == (1, 1) and found.values["strength"] == pytest.approx(1, abs=0.1)
    assert found.values["joint_velocity_noise"] < 0.17
    assert found.trial.error(found.trial.fitted) < 0.5 * found.trial.error(found.trial.nominal)
    assert "Weigh the robot" in found.doubts[0]
    softness, inertia = map(float, re.findall(r"([\d.]+) times", found.doubts[-1]))
    assert "2.5 ms" in found.doubts[-1] and (softness, inertia) == pytest.approx((0.5, 1.8), rel=0.3)


def test_sqlite_gives_the_same_clips_and_none_spans_a_gap(bag, tmp_path):
    def clips(folder):
        return cut(read_motion(Recording(folder), CHEETAH.mdp, Hardware(**WIRING)), scene_of(CHEETAH))

    whole, stored = clips(bag), clips(copy_of(bag, tmp_path / "sqlite", plugin=StoragePlugin.SQLITE3))
    assert np.array_equal(whole.readings, stored.readings) and np.array_equal(whole.outputs(0.01), stored.outputs(0.01))
    for index, lost in enumerate(("/joint_states", "/effort_controller/commands")):
        starts = clips(copy_of(bag, tmp_path / str(index), lambda t, s, lost=lost: t != lost or not 4 < s < 6)).starts
        assert len(starts) > 30 and not ((starts > 3.85) & (starts < 5.95)).any()


@pytest.mark.parametrize(
    ("keep", "wiring", "words"),
    [
        (lambda topic, _: "commands" not in topic, WIRING, "no /effort_controller/commands"),
        (lambda topic, _: "imu" not in topic, WIRING, "no /imu_sensor_broadcaster/imu"),
        (lambda _, seconds: seconds < 2, WIRING, "record about 60 s"),
        (lambda *_: True, {}, "joints' names"),
        (
            lambda _, s: s < 6,
            {"joints": {j: {"name": f"leg/{j}"} for j in JOINTS} | {"bshin": {}}},
            "signs and offsets",
        ),
    ],
    ids=["no commands", "no IMU", "too short", "other names", "wrong order and sign"],
)
def test_a_recording_that_cannot_be_fitted_is_refused_with_the_cause(bag, tmp_path, keep, wiring, words):
    with pytest.raises(InputError, match=words):
        motion = read_motion(Recording(copy_of(bag, tmp_path / "copy", keep)), CHEETAH.mdp, Hardware(**wiring))
        fit(motion, scene_of(CHEETAH), "copy", threads=1)


@pytest.mark.parametrize("joint", JOINTS)
def test_one_reversed_joint_is_refused_by_its_name(bag, joint):
    wired = WIRING["joints"][joint]
    wiring = Hardware(joints=WIRING["joints"] | {joint: wired | {"sign": -wired.get("sign", 1)}})
    with pytest.raises(InputError, match=f"'{joint}' moves as if its sign were reversed"):
        fit(read_motion(Recording(bag), CHEETAH.mdp, wiring), scene_of(CHEETAH), "bag", threads=1)


def test_noise_that_multiplies_is_told_from_noise_that_adds():
    model, rng = NoiseModel(CHEETAH.mdp, has_odometry=True), np.random.default_rng(0)
    values = rng.normal(0, 1, (3000, len(model.measured)))
    errors = 0.1 * values * rng.standard_normal(values.shape)
    errors[:, 6:12] += 0.3 * rng.standard_normal((3000, 6))
    errors[::200] = 50  # a few wild readings
    levels = model.levels(model.fit(values, errors))
    assert (levels["sigma"], levels["joint_velocity_noise"]) == pytest.approx((0.1, 0.3), rel=0.1)
    assert levels["joint_position_noise"] < 0.01
