"""The safety monitor without ROS: it feeds the gate, runs the watchdog and keeps the counts."""

import math
from collections import deque
from typing import Any

import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.runtime.policy import Policy
from feat_ros.runtime.readings import SECOND, Assembler, Sample
from feat_ros.safety.checks import Checks
from feat_ros.safety.counts import Counts
from feat_ros.safety.gate import Gate, Mode
from feat_ros.safety.thresholds import Safety
from feat_ros.task.mdp import Mdp
from feat_ros.task.robot import SPEED

LATE_PERIODS = 1.5
ARMING_SPEED = 3  # times the speeds that count as rest


class Monitor:
    """Every event returns the torque to publish now, or None. `now` is steady time, or robot time in lockstep."""

    def __init__(self, mdp: Mdp, assembler: Assembler, safety: Safety, brake: Policy | None, simulated: bool) -> None:
        self.simulated, self.period = simulated, mdp.task.control_period
        self.assembler = assembler
        self.gate = Gate(mdp, assembler.wiring.limits, safety, brake)
        self.checks = Checks(mdp, safety)
        self.counts = Counts(mdp, safety.cost_window)
        self.wants_arming = self.simulated  # at the next command
        self.wants_restart = False  # a simulated robot that broke a limit starts a new episode
        self.by_fault = False  # whether the last stop was an intervention
        self.ending = False
        self.interventions = self.missed = self.commands = 0
        self.latencies: deque[float] = deque(maxlen=6000)
        self.latest: Sample | None = None
        self._gears = np.array(mdp.robot.gears)
        self._arrivals: dict[int, float] = {}
        self._commanded = self._armed = -math.inf

    def sample(self, sample: Sample, now: float, wall: float) -> Array | None:
        gate, previous, self.latest = self.gate, self.latest, sample
        self._arrivals[sample.stamp] = wall
        if len(self._arrivals) > 64:
            del self._arrivals[next(iter(self._arrivals))]
        if previous and sample.episode != previous.episode and self.wants_restart:
            gate.reset(now, teleported=True)
            self.wants_restart, self.wants_arming = False, True
        counted = self.counts.take(sample, gate.torque / self._gears)
        sample.state[SPEED] = self.counts.speed
        if fault := self.sensor_fault(now):
            return self._blind(fault, now)
        torque = gate.sense(sample, now)
        if gate.mode is Mode.ARMED:
            if complaint := self.checks.hard_limits.complaint(sample.state):
                self.wants_restart = self.simulated
                return self._intervene(f"hard limit: {complaint}", now)
            if counted and not self.simulated and (complaint := self.checks.over_budget(self.counts.spent())):
                return self._intervene(complaint, now)
        return torque

    def command(self, stamp: int, torque: Array, now: float, wall: float) -> Array | None:
        """A command that answers the sample with `stamp`."""
        gap, self._commanded = now - self._commanded, now
        if self.gate.mode is not Mode.ARMED or self.latest is None:
            return None
        age = (self.latest.stamp - stamp) / SECOND
        if abs(age) > max(LATE_PERIODS * self.period, self.checks.safety.least_timeout):
            return self._intervene(f"the command is late: it answers a sample from {age:.3f} s ago", now)
        sent = self.gate.command(torque, now)
        if self.gate.mode is not Mode.ARMED:
            self.interventions, self.by_fault = self.interventions + 1, True
            return sent
        self.commands += 1
        if now - gap >= self._armed:
            self.missed += max(0, round(gap / self.period) - 1)
        if stamp in self._arrivals:
            self.latencies.append(wall - self._arrivals[stamp])
        return sent

    def watch(self, now: float) -> Array | None:
        """The watchdog. Call it often, whether or not anything arrives."""
        if fault := self.sensor_fault(now):
            return self._blind(fault, now)
        if self.gate.mode is Mode.ARMED and self._commands_silent(now):
            # Commands also cease when a sensor does, and a brake must not act on a stale state.
            if stale := [
                f for f in self.assembler.feeds if now - f.heard > self.period + min(f.interval, self.period) / 2
            ]:
                return self._blind(f"{stale[0].name}: silent", now)
            return self._intervene("the controller is silent", now)
        return None

    def sensor_fault(self, now: float) -> str | None:
        return self.checks.sensor_fault(
            self.assembler.feeds, now, self._armed if self.gate.mode is Mode.ARMED else math.inf
        )

    def arm(self, now: float, answering: bool = False, graph_problem: str | None = None) -> str | None:
        """Arm, or say why not. `answering` means that a command has just arrived."""
        gate = self.gate
        if gate.mode is not Mode.DISARMED:
            return f"the monitor is {gate.mode}" + (
                "" if gate.mode is Mode.ARMED else f" ({gate.reason}); call safety/reset"
            )
        if self.ending:
            return "the monitor is shutting down"
        if fault := self.sensor_fault(now):
            return fault
        if gate.sample is None:
            return "no complete sensor sample has arrived yet"
        state = gate.sample.state
        if problem := self.checks.hard_limits.complaint(state) if self.simulated else self.checks.pose_problem(state):
            return problem
        if not self.simulated and not gate.at_rest(state, ARMING_SPEED):
            return "the robot is moving; let it come to rest"
        if not answering and self._commands_silent(now):
            return "no commands are arriving on policy/command; is the controller running?"
        if graph_problem:
            return graph_problem
        gate.arm()
        self.counts.clear_window()
        self.wants_arming, self._armed = False, now
        return None

    def stop(self, reason: str, now: float) -> Array | None:
        """A stop on request, which is no intervention and holds in simulation too."""
        self.wants_arming = self.wants_restart = False
        if self.gate.mode in (Mode.DISARMED, Mode.ARMED):
            self.by_fault = False
        return self.gate.stop(reason, now)

    def reset(self, now: float) -> Array | None:
        """Leave STOPPED: at once on hardware, and with a new episode in simulation."""
        self.wants_restart = self.simulated and not self.ending
        return None if self.simulated else self.gate.reset(now)

    def figures(self) -> dict[str, Any]:
        median, tail = np.percentile(self.latencies or [0.0], (50, 99)) * 1000
        return self.counts.figures() | {
            "interventions": self.interventions,
            "commands": self.commands,
            "missed_periods": self.missed,
            "latency_median_ms": float(median),
            "latency_p99_ms": float(tail),
            "state": str(self.gate.mode),
            "reason": self.gate.reason,
        }

    def _commands_silent(self, now: float) -> bool:
        return now - self._commanded > self.checks.timeout(self.assembler.feeds[0].interval)

    def _blind(self, fault: str, now: float) -> Array | None:
        self.gate.sample = None
        return self._intervene(fault, now) if self.gate.mode is Mode.ARMED else self.gate.sense(None, now)

    def _intervene(self, reason: str, now: float) -> Array | None:
        self.interventions, self.by_fault = self.interventions + 1, True
        return self.gate.stop(reason, now)
