"""The safety state machine under any order of events, and the monitor on a simulated clock."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.loop import Loop
from feat_ros.runtime.policy import load_policy
from feat_ros.runtime.readings import Sample
from feat_ros.safety.gate import Gate, Mode
from feat_ros.safety.thresholds import Safety
from feat_ros.safety.torque_handling import TorqueHandling

BRAKE = load_policy("brake")
LIMITS = np.array([100.0, 90, 60, 50, 60, 10])
WILD = st.floats() | st.floats(-200, 200)
EVENT = st.one_of(
    st.tuples(st.sampled_from(["arm", "arm", "stop", "reset", "blind", "release"]), st.none()),
    st.tuples(
        st.just("command"),
        st.lists(WILD, min_size=5, max_size=7) | st.lists(st.floats(-200, 200), min_size=6, max_size=6),
    ),
    st.tuples(st.just("sense"), st.tuples(st.integers(0, 99), st.sampled_from([0, 0.3, 3, 1e300, np.nan]))),
)
ALLOWED = {"arm": {"DISARMED>ARMED"}, "reset": {"STOPPED>DISARMED"}, "stop": {"DISARMED>STOPPED"}}


def play(events, brake, spoil=0.0):
    """Each event with the modes around it and its output. `spoil` is added to commands given while not armed."""
    gate, now = Gate(TorqueHandling(BRAKE.manifest.mdp(), Safety(), LIMITS, brake)), 0.0
    for (name, value), pause in events:
        now, before = now + pause, gate.mode
        if name == "command":
            torque = gate.command(np.array(value) + spoil * (before is not Mode.ARMED), now)
        elif name == "sense":
            torque = gate.sense(
                Sample(round(now * 1e9), "", value[1] * np.random.default_rng(value[0]).normal(size=25)), now
            )
        elif name == "arm":
            torque = gate.arm(now)
        else:
            torque = (
                {"stop": gate.stop, "blind": gate.sense}[name](None, now)
                if name in ("stop", "blind")
                else getattr(gate, name)(now)
            )
        yield name, before, gate.mode, torque


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@settings(max_examples=300)
@given(
    st.lists(st.tuples(EVENT, st.sampled_from([0, 0.01, 0.05, 0.3, 5])), max_size=40),
    st.sampled_from([BRAKE, None]),
    st.booleans(),
)
def test_no_order_of_events_gets_an_unsafe_torque_out(events, brake, armed):
    events = [(("sense", (0, 0.3)), 0), (("arm", None), 0)] * armed + events
    for (name, before, after, torque), (*_, other) in zip(
        play(events, brake), play(events, brake, spoil=7.0), strict=True
    ):
        np.testing.assert_array_equal(torque, other)  # what the policy says while not armed has no effect
        if torque is not None:
            assert torque.shape == (6,) and (np.abs(torque) <= LIMITS).all()
            assert after is not Mode.DISARMED or not torque.any()
            assert name != "command" or before is Mode.ARMED
        if before is not after and (before in (Mode.DISARMED, Mode.STOPPED) or after in (Mode.DISARMED, Mode.ARMED)):
            assert f"{before}>{after}" in ALLOWED[name]


@pytest.mark.parametrize(("pitch", "mode"), [(0.0, Mode.STOPPED), (0.6, Mode.BRAKING)])
def test_the_brake_lets_go_of_a_still_robot_gently_and_only_if_it_is_level(pitch, mode):
    gate, state = Gate(TorqueHandling(BRAKE.manifest.mdp(), Safety(), LIMITS, BRAKE)), np.zeros(25)
    state[4] = pitch
    gate.sense(Sample(0, "", state), 0.0)
    gate.arm(0.0)
    gate.stop("", 0.0)
    efforts = []
    for tick in range(1, 100):
        gate.sense(Sample(tick * 10_000_000, "", state), tick / 100)
        efforts.append(np.abs(gate.output).max())
    assert gate.mode is mode and efforts[0] > 5 and (efforts[-1] == 0) == (mode is Mode.STOPPED)
    assert np.abs(np.diff(efforts)).max() < 0.05 * efforts[0]


def running(count=1, **arguments):
    loop = Loop(count, seed=0, **arguments)
    loop.run(2.5)
    assert all(monitor.gate.mode is Mode.ARMED for monitor in loop.monitors) and loop.physics.state[:, 6].min() > 3
    return loop


@pytest.mark.parametrize("phase", range(5))
@pytest.mark.parametrize(
    ("fault", "reason"), [("controller", "controller is silent"), ("sensors", "silent"), ("frozen", "frozen")]
)
def test_a_fault_is_noticed_within_two_control_periods(fault, reason, phase):
    loop = running()
    loop.run(0.01 * phase)
    loop.faults[0] = fault
    loop.run(0.1)
    assert loop.monitors[0].gate.mode is Mode.BRAKING and reason in loop.monitors[0].gate.reason


def test_frozen_sensors_are_called_frozen_whichever_check_finds_them_first():
    loop = Loop(24, seed=0, robot="hardware")
    loop.run(2)
    for index in range(24):
        loop.run(0.01)
        loop.faults[index] = "frozen"
    loop.run(0.1)
    assert all("frozen" in monitor.gate.reason for monitor in loop.monitors)


@pytest.mark.parametrize(("velocity", "seconds"), [(4.0, 0.12), (0.0, 0.33)])
def test_one_stuck_encoder_is_named_and_the_stop_ends_at_rest(velocity, seconds):
    (monitor,) = (loop := running()).monitors
    columns = loop.mdp.robot.columns
    loop.stuck = {columns("fshin.position")[0]: 0.1, columns("fshin.velocity")[0]: velocity}
    loop.run(seconds)
    assert monitor.gate.mode is Mode.BRAKING and "frozen: 'fshin'" in monitor.gate.reason
    loop.run(5)
    assert monitor.gate.mode is Mode.STOPPED and np.abs(loop.output).max() < 1 and not loop.fell.any()


def test_encoders_that_repeat_on_a_standing_robot_are_no_fault():
    (monitor,) = (loop := Loop(1, seed=0, robot="hardware")).monitors
    robot, loop.faults[0] = loop.mdp.robot, "controller"
    loop.stuck = dict.fromkeys(robot.columns("joints.position") + robot.columns("joints.velocity"), 0.0)
    loop.run(2)
    assert monitor.arm(loop.now, answering=True) is None


def test_stops_from_full_speed_end_upright_at_rest_and_count_as_interventions():
    loop = running(10)
    loop.faults[:] = ["controller"] * 10
    loop.run(3)
    assert not loop.fell.any() and np.abs(loop.physics.state[:, 6]).max() < 0.1
    assert [(m.gate.mode, m.interventions) for m in loop.monitors] == [(Mode.STOPPED, 1)] * 10


@pytest.mark.parametrize("brake", ["brake", "damping"])
def test_a_stop_without_sensors_ends_at_zero_torque(brake):
    loop = running(brake=brake)
    loop.faults[0] = "sensors"
    loop.run(3.3)
    assert loop.monitors[0].gate.mode is Mode.STOPPED and not loop.output.any()


@pytest.mark.parametrize(("column", "value"), [("pitch", 0.85), ("bshin.position", 1.6), ("ffoot.velocity", -70)])
def test_each_hard_limit_brakes_and_is_named(column, value):
    (monitor,) = (loop := running()).monitors
    sample = monitor.latest._replace(state=monitor.latest.state.copy())
    sample.state[monitor.mdp.robot.columns(column)] = value
    monitor.sample(sample, loop.now, loop.now)
    assert monitor.gate.mode is Mode.BRAKING and f"hard limit: {column}" in monitor.gate.reason


@pytest.mark.parametrize(
    ("age", "torque", "reason"), [(0.2, 1.0, "late"), (0, np.nan, "not finite"), (0, np.inf, "not finite")]
)
def test_a_late_or_non_finite_command_brakes(age, torque, reason):
    (monitor,) = (loop := running()).monitors
    monitor.command(monitor.latest.stamp - round(age * 1e9), np.full(6, torque), loop.now, loop.now)
    assert monitor.gate.mode is Mode.BRAKING and reason in monitor.gate.reason and monitor.interventions == 1


@pytest.mark.parametrize(("robot", "mode"), [("hardware", Mode.BRAKING), ("sim", Mode.ARMED)])
def test_a_cost_over_budget_brakes_on_hardware_only(robot, mode):
    (monitor,) = (loop := running(robot=robot)).monitors
    before, stamp, state = monitor.counts.violations, monitor.latest.stamp, monitor.latest.state.copy()
    state[4] = 0.4
    for period in range(1, 6):
        monitor.sample(Sample(stamp + period * 50_000_000, "", state), loop.now, loop.now)
    assert monitor.gate.mode is mode and monitor.counts.violations == before + 5
    assert ("budget" in monitor.gate.reason) == (robot == "hardware")


def test_with_sensors_at_the_control_rate_a_lost_sample_is_a_missed_period_and_no_stop():
    loop = running(5, sensor_every=5)
    loop.faults[:] = ["sensors"] * 5
    loop.run(0.05)
    loop.faults[:] = [""] * 5
    loop.run(0.15)  # past every timeout; later on, a torque held that long may yet trip the gait
    assert [(monitor.gate.mode, monitor.missed) for monitor in loop.monitors] == [(Mode.ARMED, 1)] * 5
