"""The monitor on a simulated clock, against sensors, clocks and drives that lie."""

from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from benchmarks.loop import Loop
from feat_ros.safety.gate import Mode
from feat_ros.safety.summary import in_words, summarise

SECOND = 10**9
PARTS = {  # a topic, and where the part lies in its values
    "orientation": ("imu", slice(0, 4)),
    "gyro": ("imu", slice(4, 7)),
    "whole imu": ("imu", slice(None)),
    "position": ("odom", slice(0, 3)),
    "height": ("odom", slice(2, 3)),
    "twist": ("odom", slice(7, 10)),
    "encoder": ("joints", slice(1, 2)),
    "joint speed": ("joints", slice(7, 8)),
}


def hardware(lie=None, seconds=2.5, **arguments):
    loop = Loop(1, **{"seed": 0, "robot": "hardware", **arguments})
    loop.lies[0] = lie
    loop.run(seconds)
    return loop, loop.monitors[0]


def running(lie=None, **arguments):
    loop, monitor = hardware(lie, **arguments)
    assert monitor.gate.mode is Mode.ARMED and loop.physics.state[0, 6] > 2, (loop.refusals, monitor.gate.reason)
    return loop, monitor


def changed(part, change):
    """`change(values, first values, seconds)` replaces one part of the readings."""
    first = {}

    def lie(topic, stamp, values):
        name, place = PARTS[part]
        if topic == name:
            began, then = first.setdefault(topic, (stamp, values[place].copy()))
            values[place] = change(values[place], then, (stamp - began) / SECOND)
        return stamp, values

    return lie


def stuck(part, noise=0.0):
    rng = np.random.default_rng(0)
    return changed(part, lambda _, then, __: then + noise * rng.standard_normal(len(then)))


def tilted(angle):
    """The IMU's orientation is off by `angle(seconds)` in pitch."""
    turn = lambda q, _, seconds: (Rotation.from_quat(q) * Rotation.from_euler("y", angle(seconds))).as_quat()  # noqa: E731
    return changed("orientation", turn)


class Delayed:
    """Each topic is sent `lag(topic, seconds)` late, with its honest stamp, on a clock `offset` seconds off."""

    def __init__(self, lag=lambda topic, seconds: 0, offset=0):
        self.lag, self.offset, self.past = lag, offset, defaultdict(list)

    def __call__(self, topic, stamp, values):
        past = self.past[topic]
        past.append((stamp, values))
        due = stamp - self.lag(topic, (stamp - past[0][0]) / SECOND) * SECOND
        sent = next((reading for reading in reversed(past) if reading[0] <= due + 1000), None)
        return sent and (sent[0] + round(self.offset * SECOND), sent[1])


@pytest.mark.parametrize("sensor_every", [1, 5], ids=["100 Hz", "20 Hz"])
@pytest.mark.parametrize(("part", "words"), [("orientation", "imu: orientation"), ("encoder", "'bshin' disagree")])
def test_a_signal_that_sticks_while_its_rate_works_is_a_blind_stop_within_0_3_s(part, words, sensor_every):
    loop, monitor = running(sensor_every=sensor_every)
    loop.lies[0] = stuck(part)
    loop.run(0.3)
    assert monitor.gate.mode is Mode.BRAKING and words in monitor.gate.reason and monitor.gate.sample is None
    loop.run(3.5)
    assert monitor.gate.mode is Mode.STOPPED and not loop.output.any()
    assert monitor.gate.sample is None  # at rest it agrees with its rate again, and is still not trusted


@pytest.mark.parametrize(
    ("lie", "words"),
    [
        (lambda: stuck("orientation", 1e-3), "imu: orientation"),
        (lambda: stuck("whole imu", 1e-3), "imu: "),
        (lambda: changed("gyro", lambda v, *_: 0 * v), "imu: orientation"),
        (lambda: changed("gyro", lambda v, *_: -v), "imu: orientation"),
        (lambda: changed("gyro", lambda v, *_: 57.3 * v), "imu: orientation"),
        (lambda: changed("joint speed", lambda v, *_: 0 * v), "'bshin' disagree"),
        (lambda: changed("twist", lambda v, *_: 0 * v), "odometry: position and twist"),
        (lambda: stuck("position"), "odometry: position and twist"),
    ],
    ids=["noisy", "dead imu", "no gyro", "inverted gyro", "degrees", "no joint speed", "no twist", "no position"],
)
def test_other_signals_that_contradict_their_rates_are_named(lie, words):
    loop, monitor = running()
    loop.lies[0] = lie()
    loop.run(0.3)
    assert monitor.gate.mode is Mode.BRAKING and words in monitor.gate.reason


def test_a_height_that_sticks_while_the_rest_of_odometry_works_is_named():
    loop, monitor = running()
    loop.lies[0] = stuck("height")
    loop.run(1)
    assert monitor.gate.mode is Mode.BRAKING and "odometry: its height" in monitor.gate.reason


def test_honest_sensors_with_noise_bias_and_filters_bring_no_stop():
    rng, filtered = np.random.default_rng(0), {}

    def realistic(topic, stamp, values):
        rates = {"imu": slice(4, 7), "odom": slice(7, 10), "joints": slice(6, 12)}[topic]
        filtered[topic] = values[rates] = 0.6 * values[rates] + 0.4 * filtered.get(topic, values[rates])
        values += rng.normal(0, 1e-3, len(values))
        values[rates] += rng.normal(0.02, 0.02, len(values[rates]))
        return stamp, values

    loop, monitor = running(realistic, seconds=20)
    assert monitor.interventions == monitor.blind_seconds == 0


@pytest.mark.parametrize(("topic", "name"), [("imu", "imu"), ("odom", "odometry"), ("joints", "joints")])
def test_a_topic_that_is_behind_the_others_prevents_arming(topic, name):
    loop, monitor = hardware(Delayed(lambda each, _: 0.25 * (each == topic), offset=3600), 1.5)
    assert monitor.gate.mode is Mode.DISARMED and monitor.arm(loop.now).startswith(f"{name}: late by 0.25 s")
    assert not loop.output.any()


def test_topics_that_have_all_been_late_from_the_start_prevent_arming_unless_their_clock_is_declared():
    loop, monitor = hardware(Delayed(lambda *_: 0.25), 1)
    assert monitor.gate.mode is Mode.DISARMED and "late by 0.24 s on this computer's clock" in loop.refusals[0]
    running(Delayed(offset=-0.25), hardware={"clocks": dict.fromkeys(("joint_states", "imu", "odom"), "robot")})


@pytest.mark.parametrize("growth", [0.05, 0.4, 1000], ids=["slowly", "fast", "at once"])
@pytest.mark.parametrize("topics", [("imu",), ("imu", "odom", "joints")], ids=["one", "all"])
def test_topics_that_fall_behind_are_a_blind_stop(topics, growth):
    lag = lambda topic, seconds: np.clip(growth * (seconds - 2.5), 0, 0.25) * (topic in topics)  # noqa: E731
    loop, monitor = running(Delayed(lag), safety={"cost_budget": 1})
    loop.run(0.1 / growth + 0.25)
    assert monitor.gate.mode is Mode.BRAKING and ": late by" in monitor.gate.reason and monitor.gate.sample is None


def test_a_clock_that_is_an_hour_off_and_is_stepped_changes_nothing():
    (loop, monitor), (honest_loop, honest) = running(clock := Delayed(offset=-3600)), running()
    for step in (3600, -0.033, -0.312, 7200, -5):
        clock.offset += step
        loop.run(0.53)
        honest_loop.run(0.53)
    for key in ("state", "interventions", "missed_periods", "periods", "speed", "reward"):
        assert monitor.figures()[key] == pytest.approx(honest.figures()[key])


def test_a_sensor_on_a_clock_of_its_own_must_be_declared():
    def own_clock(topic, stamp, values):
        return stamp - 50 * SECOND * (topic == "imu"), values

    loop, monitor = hardware(own_clock, 1)
    assert "hardware.clocks.imu" in monitor.arm(loop.now)
    running(own_clock, hardware={"clocks": {"imu": "its own"}})


def turned(imu_heading, odometry_heading, frame="body", reset_at=np.inf):
    """Each sensor has its own idea of north, and odometry starts again at `reset_at` metres."""

    def lie(topic, stamp, values):
        if topic == "imu":
            values[:4] = (Rotation.from_euler("z", imu_heading) * Rotation.from_quat(values[:4])).as_quat()
        if topic == "odom":
            was_reset = values[0] > reset_at
            north = Rotation.from_euler("z", 0 if was_reset else odometry_heading)
            orientation = north * Rotation.from_quat(values[3:7])
            values[:3], values[3:7] = (
                north.apply(values[:3] - (reset_at if was_reset else 0, 0, 0)),
                orientation.as_quat(),
            )
            values[7:] = orientation.apply(values[7:]) if frame == "world" else values[7:]
        return stamp, values

    return lie


@pytest.mark.parametrize("frame", ["body", "world"])
def test_the_figures_are_the_same_at_any_heading_and_through_an_odometry_reset(frame):
    safety = {"hard_limits": [{"signal": "speed", "min": -2, "max": 12}]}
    arguments = {"sigma": 0, "safety": safety, "hardware": {"odom_velocity_frame": frame}}
    figures = []
    for lie in (turned(0, 0, frame), turned(3, 0, frame), turned(-1, 2, frame, reset_at=4)):
        loop, monitor = running(lie, **arguments)
        figures.append([monitor.figures()[key] for key in ("speed", "reward", "violations")])
        assert monitor.counts.distance == pytest.approx(loop.physics.state[0, 0], rel=0.04)
    np.testing.assert_allclose(figures, [figures[0]] * 3, rtol=1e-3)


def test_an_ant_runs_the_way_that_it_faced_when_it_was_armed():
    loop = Loop(
        1,
        seed=0,
        robot="hardware",
        policy="ant",
        brake="damping",
        hardware={},
        sigma=0,
        safety={"cost_budget": 1},
        despite_scores="ant",
    )
    loop.physics.qpos[0, 3:7] = (
        Rotation.from_euler("z", 2.5) * Rotation.from_quat(loop.physics.qpos[0, 3:7], scalar_first=True)
    ).as_quat(scalar_first=True)
    loop.run(3)
    x, y = loop.physics.state[0, :2]
    assert loop.monitors[0].gate.mode is Mode.ARMED and np.hypot(x, y) > 3
    assert np.arctan2(y, x) == pytest.approx(2.5, abs=0.4)
    assert loop.monitors[0].counts.distance == pytest.approx(x * np.cos(2.5) + y * np.sin(2.5), rel=0.1)


def test_the_first_commands_are_eased_in():
    loop, monitor = hardware(seconds=0)
    while monitor.gate.mode is not Mode.ARMED:
        loop.run(0.01)
    shares = []
    for _ in range(8):
        loop.run(0.1)
        shares.append(np.abs(loop.output / loop.mdp.robot.gears).max())
    assert (np.array(shares[:4]) <= (0.21, 0.41, 0.61, 0.81)).all() and shares[0] > 0 and max(shares) == 1


@pytest.mark.parametrize("noise", [0, 0.003])
@pytest.mark.parametrize(("after", "seconds"), [(0, 1), (0.7, 4)], ids=["from the start", "while running"])
def test_commands_without_effect_are_a_stop(after, seconds, noise):
    rng = np.random.default_rng(0)

    def noisy(topic, stamp, values):
        return stamp, values + rng.normal(0, noise if topic == "joints" else 0, len(values)) + rng.normal(0, 1e-5)

    loop, monitor = hardware(noisy, after, safety={"cost_budget": 1})
    loop.faults[0], loop.output[:] = "drive", 0
    loop.run(seconds)
    assert monitor.interventions == 1 and "commands have no effect" in monitor.gate.reason


FAULTS = st.one_of(
    st.builds(stuck, st.sampled_from(list(PARTS)), st.sampled_from([0, 1e-3])),
    st.builds(
        lambda part, factor: changed(part, lambda values, *_: factor * values),
        st.sampled_from(list(PARTS)),
        st.sampled_from([0, -1, 0.3, 3, 57.3, np.nan]),
    ),
    st.builds(lambda step: tilted(lambda seconds: step * (seconds > 0)), st.floats(-1, 1)),
    st.builds(lambda rate: tilted(lambda seconds: rate * seconds), st.floats(-1, 1)),
    st.builds(
        lambda topics, lag: Delayed(lambda topic, seconds: min(lag, seconds / 2) * (topic in topics)),
        st.sets(st.sampled_from(["imu", "odom", "joints"]), min_size=1),
        st.floats(0.02, 0.5),
    ),
)


@settings(max_examples=40)
@given(FAULTS, st.integers(0, 999), st.sampled_from([1, 1, 2, 5]), st.sampled_from([0.1, 0.5]))
def test_no_sensor_fault_leaves_a_fallen_robot_under_a_summary_of_no_falls(fault, seed, sensor_every, sigma):
    loop, monitor = hardware(seconds=1.5, seed=seed, sensor_every=sensor_every, sigma=sigma, brake="damping")
    loop.lies[0] = fault
    loop.run(4.5)
    fell = loop.fell[0]
    loop.run(0.5 * fell)
    figures = monitor.figures()
    assert not fell or "falls          0\n" not in in_words(summarise({"shield": None}, figures, figures))
    assert not fell or figures["interventions"] == 1
