"""The safety monitor without ROS: it judges the sensors and the commands, feeds the gate and keeps the counts."""

import math
from collections import deque
from typing import Any, NamedTuple

import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.runtime.readings import Assembler, Sample
from feat_ros.runtime.stamps import SECOND, StampClock
from feat_ros.runtime.steering import Steering
from feat_ros.safety.counts import Counts
from feat_ros.safety.drive_check import DriveCheck
from feat_ros.safety.gate import Gate, Mode
from feat_ros.safety.handling import Handling
from feat_ros.safety.limits import Limits
from feat_ros.safety.period_record import Driver, PeriodRecord
from feat_ros.safety.sensor_health import SensorHealth
from feat_ros.task.robot import SPEED

LATE_PERIODS = 1.5
ARMING_SPEED = 3  # times the speeds that count as rest
STUCK = "the robot is stuck, leaning far over"
NO_COMMANDS = "no commands are arriving on policy/command; are the controller and the nodes that feed it running?"
ARRIVALS = 512  # samples that a command may name


class _Arrival(NamedTuple):
    robot_time: int  # nanoseconds, without the steps of the robot's clock
    steady: float


class Monitor:
    """Every event returns the output to publish now, or None. `now` is a `Clock`'s time.

    The owner passes each of the assembler's readings to `health.take`, and each of its samples to `sample`.
    """

    def __init__(self, handling: Handling, assembler: Assembler, steering: Steering, simulated: bool) -> None:
        mdp, safety = handling.mdp, handling.safety
        self.mdp, self.period, self.simulated = mdp, mdp.task.control_period, simulated
        self.assembler, self.handling, self.steering = assembler, handling, steering
        self.gate, self.shielding = Gate(handling, simulated), handling.shielding
        self.health = SensorHealth(mdp, assembler, safety, simulated)
        self.limits = Limits(handling)
        self.counts = Counts(mdp, assembler.wiring.sensors, safety.cost_window)
        self.wants_arming = simulated  # at the next command
        self.wants_restart = False  # a simulated robot that broke a limit starts a new episode
        self.by_fault = False  # whether the last stop was an intervention
        self.interventions = self.missed = self.commands = 0
        self.blind_seconds = 0.0  # for which the robot was ours, and the sensors could not be trusted
        self.latencies: deque[float] = deque(maxlen=6000)
        self.records: deque[PeriodRecord] = deque(maxlen=64)  # for the owner to take
        self.latest: Sample | None = None
        self._drive = DriveCheck(handling.limits)
        self._last_action = np.zeros(len(handling.limits))
        self._asked, self._should_move_since = np.zeros(3), math.inf
        self._late_seconds = max(LATE_PERIODS * self.period, safety.least_timeout)
        self._stamps = StampClock()
        self._arrivals: dict[int, _Arrival] = {}
        self._commanded = self._watched = -math.inf

    def sample(self, sample: Sample, now: float, steady: float) -> Array | None:
        gate = self.gate
        self._note_arrival(sample.stamp, steady)
        if self.latest and sample.episode != self.latest.episode and self.wants_restart:
            gate.reset(now, teleported=True)
            self.wants_restart, self.wants_arming = False, True
        asked = self._asked = self.steering.command(sample.stamp, steady)
        should_move = gate.policy_drives and self.steering.asks_for_motion(asked)
        self._should_move_since = min(self._should_move_since, now) if should_move else math.inf
        sample, ended_period = self._count(sample, asked)
        self.latest = sample
        self.health.take_state(sample.state)
        if fault := self._sensor_fault(now):
            return self._blind(fault, now)
        gate.sample = sample
        if gate.mode is Mode.DISARMED:
            self._drive.rest(sample.state[self.mdp.robot.positions], now)
        if gate.mode is Mode.ARMED and (fault := self._robot_fault(sample.state, ended_period, now)):
            self.wants_restart = self.simulated
            return self.intervene(fault, now)
        if gate.has_risen(now):
            gate.hand_over()
            self.counts.clear_window()
        return gate.sense(sample, now)

    def is_late(self, stamp: int) -> bool:
        """Whether a command for the sample with `stamp` is too old to apply, or answers nothing that we know."""
        if arrival := self._arrivals.get(stamp):
            return self._stamps.nanoseconds - arrival.robot_time > self._late_seconds * SECOND
        return self.latest is None or abs(self.latest.stamp - stamp) > self._late_seconds * SECOND

    def commands_silent(self, now: float) -> bool:
        return now - self._commanded > self.health.timeout(self.assembler.feeds[0])

    def command(self, stamp: int, command: Array, now: float, steady: float) -> Array | None:
        """A command that answers the sample with `stamp`."""
        previous, self._commanded = self._commanded, now
        if self.gate.mode is not Mode.ARMED:
            return None
        if self.is_late(stamp):
            return self.intervene(
                f"the command is late: it answers no sample of the last {self._late_seconds:g} s", now
            )
        sent = self._pass_on(stamp, command, now)
        if self.gate.mode is not Mode.ARMED:
            self._count_intervention()
            return sent
        self.commands += 1
        if previous >= self.gate.armed_at:
            self.missed += max(0, round((now - previous) / self.period) - 1)
        if arrival := self._arrivals.get(stamp):
            self.latencies.append(steady - arrival.steady)
        return sent

    def watch(self, now: float) -> Array | None:
        """The watchdog. Call it often, whether or not anything arrives."""
        gate = self.gate
        if gate.in_charge and gate.sample is None:
            self.blind_seconds += now - max(self._watched, gate.armed_at)
        self._watched = now
        self.health.review(remember=gate.in_charge)
        if fault := self._sensor_fault(now):
            return self._blind(fault, now)
        if gate.mode is not Mode.ARMED or not self.commands_silent(now):
            return None
        if fault := self.health.overdue(now):  # commands cease with a sensor, and a brake must not act on a stale state
            return self._blind(fault, now)
        return self.intervene("the controller is silent", now)

    def arm(self, now: float, answering: bool = False, outside_problem: str | None = None) -> str | None:
        """Arm, or say why not. `answering` means that a command has just arrived."""
        gate = self.gate
        if gate.mode is Mode.ARMED:
            return "the monitor is ARMED"
        if gate.mode is not Mode.DISARMED:
            return f"the monitor is {gate.mode} ({gate.reason}); call safety/reset"
        if problem := self._sensor_fault(now) or self._robot_problem():
            return problem
        if not answering and self.commands_silent(now):
            return NO_COMMANDS
        if outside_problem:
            return outside_problem
        gate.arm(now)
        self.counts.clear_window()
        if self.shielding:
            self.shielding.restart()
        self.wants_arming, self.assembler.frame.driven = False, True
        return None

    def stop(self, reason: str, now: float) -> Array | None:
        """A stop on request, which is no intervention and holds in simulation too."""
        self.wants_arming = self.wants_restart = False
        if self.gate.mode in (Mode.DISARMED, Mode.ARMED):
            self.by_fault = False
        return self.gate.stop(reason, now)

    def intervene(self, reason: str, now: float, at_rest: bool = False) -> Array | None:
        """A stop for a fault. `at_rest` means that someone else has already made it."""
        if self.gate.mode is Mode.ARMED:
            self._count_intervention()
        elif self.gate.mode is not Mode.BRAKING:
            return None
        return self.gate.stopped_elsewhere(reason, now) if at_rest else self.gate.stop(reason, now)

    def reset(self, now: float) -> Array | None:
        """Leave STOPPED: at once on hardware, and with a new episode in simulation."""
        self.wants_restart = self.simulated
        self.health.forgive()
        if self.simulated:
            return None
        self.assembler.frame.driven = False
        return self.gate.reset(now)

    def figures(self) -> dict[str, Any]:
        median, tail = np.percentile(self.latencies or [0.0], (50, 99)) * 1000
        return self.counts.figures() | {
            "blind_seconds": round(self.blind_seconds, 3),
            "interventions": self.interventions,
            "takeovers": self.shielding.takeovers if self.shielding else 0,
            "commands": self.commands,
            "missed_periods": self.missed,
            "latency_median_ms": float(median),
            "latency_p99_ms": float(tail),
            "state": str(self.gate.mode),
            "reason": self.gate.reason,
        }

    def _pass_on(self, stamp: int, command: Array, now: float) -> Array | None:
        gate, shielding = self.gate, self.shielding
        if not (shielding and gate.policy_drives and gate.sample and gate.is_sound(command)):
            return gate.command(command, now)
        command, drive = shielding.guard(stamp, command, gate.sample, self._asked)
        return gate.stop(shielding.fault, now) if shielding.fault else gate.command(command, now, drive)

    def _driver(self) -> Driver:
        if self.gate.policy_drives:
            return Driver.SHIELD if self.shielding and self.shielding.driving else Driver.POLICY
        return Driver.FAULT_STOP if self.gate.mode is Mode.BRAKING and self.by_fault else Driver.NONE

    def _note_arrival(self, stamp: int, steady: float) -> None:
        self._stamps.advance(stamp)
        self._arrivals.pop(stamp, None)  # a clock that was set back gives old stamps again
        self._arrivals[stamp] = _Arrival(self._stamps.nanoseconds, steady)
        if len(self._arrivals) > ARRIVALS:
            del self._arrivals[next(iter(self._arrivals))]

    def _count(self, sample: Sample, asked: Array) -> tuple[Sample, bool]:
        """The sample with at least the signals that the limits need, and whether it ended a period."""
        ended_period = self.counts.advance(sample)
        sample.state[SPEED] = self.counts.speed
        if not (ended_period or self.limits.need_whole_states):
            return sample, False
        action = self.mdp.actuation.action(self.handling.joint_command(self.gate.output))
        whole = self.mdp.signals.complete(sample.state, asked, action, self._last_action, self._torque(sample.state))
        if ended_period:
            lying_on_purpose = self.mdp.actuation.is_position and not self.gate.policy_drives
            self.records.append(self.counts.score(whole, action, self._driver(), constrained=not lying_on_purpose))
            self._last_action = action
        return sample._replace(state=whole), ended_period

    def _torque(self, state: Array) -> Array:
        limits = self.mdp.actuation.limits
        return np.asarray(self.handling.torque(self.gate.output, state).clip(-limits, limits))

    def _sensor_fault(self, now: float) -> str | None:
        return self.health.fault(now, self._should_move_since if self.gate.policy_drives else math.inf)

    def _robot_fault(self, state: Array, ended_period: bool, now: float) -> str | None:
        if complaint := self.limits.hard.complaint(state) or (STUCK if self.counts.fallen else None):
            return f"hard limit: {complaint}"
        if self.gate.has_risen(now) and (problem := self.limits.stance_problem(state)):
            return problem
        if self.simulated or not ended_period:
            return None
        positions = state[self.mdp.robot.positions]
        if no_effect := self._drive.fault(positions, self._torque(state), now, self._should_move_since):
            return no_effect
        return self.limits.over_budget(self.counts.spent()) if self.gate.policy_drives else None

    def _robot_problem(self) -> str | None:
        if self.gate.sample is None:
            return "no complete sensor sample has arrived yet"
        state = self.gate.sample.state
        if self.simulated:
            return self.limits.hard.complaint(state)
        if problem := self.limits.pose_problem(state):
            return problem
        return None if self.handling.at_rest(state, ARMING_SPEED) else "the robot is moving; let it come to rest"

    def _blind(self, fault: str, now: float) -> Array | None:
        self.gate.sample = None
        return self.intervene(fault, now) if self.gate.mode is Mode.ARMED else self.gate.sense(None, now)

    def _count_intervention(self) -> None:
        self.interventions, self.by_fault = self.interventions + 1, True
