"""Counting violations, falls and reward, once in each control period."""

from collections import deque
from collections.abc import Collection
from typing import Any

import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.runtime.readings import Sample
from feat_ros.runtime.stamps import PeriodClock
from feat_ros.safety.period_record import Driver, PeriodRecord
from feat_ros.task.falls import FallDetector
from feat_ros.task.mdp import Mdp
from feat_ros.task.robot import PITCH, VX, VY
from feat_ros.task.signals import ODOMETRY


class Counts:
    """Scores the state at the end of each period, as training does. An episode's start state ends no period."""

    def __init__(self, mdp: Mdp, sensors: Collection[str], window_seconds: float) -> None:
        self.mdp, self.period = mdp, mdp.task.control_period
        self._visible, self._terms = mdp.visible_constraints(sensors), mdp.visible_terms(sensors)
        self._knows_speed = ODOMETRY in sensors
        self.unseen = [name for name, seen in zip(mdp.task.constraints, self._visible, strict=True) if not seen]
        self.periods = self.violations = self.falls = self.episodes = self.shielded = 0
        self.by_constraint = np.zeros(len(mdp.limits))
        self.reward = self.distance = self.speed = self.largest_pitch = 0.0
        self._window: deque[Array] = deque(maxlen=max(1, round(window_seconds / self.period)))
        self._window_sum = np.zeros(1 + len(mdp.limits))  # any constraint, then each
        self._clock = PeriodClock(self.period)
        self._last: Sample | None = None
        self._columns = [mdp.signals.columns(constraint.signal) for constraint in mdp.task.constraints.values()]
        self._falls = FallDetector(mdp)
        self.last_violation = ""  # the constraint's name

    def advance(self, sample: Sample) -> bool:
        """Whether `sample` ends a period. If so, `speed` is that period's, and it is time to `score` its state."""
        last = self._last
        if last is None or sample.episode != last.episode:
            self._clock.restart()
            self._clock.begins_period(sample.stamp)
            self._falls.reset()
            self._last, self.episodes = sample, self.episodes + 1
            return False
        if not self._clock.begins_period(sample.stamp):
            return False
        self._last = sample
        self.speed = float(self.mdp.robot.forward_speed(last.state, sample.state, self._clock.length))
        return True

    def score(self, state: Array, action: Array, driver: Driver, constrained: bool) -> PeriodRecord:
        """`action` is the one that was being applied. Without `constrained`, no constraint counts as broken."""
        mdp = self.mdp
        costs = mdp.costs(state) * self._visible * constrained
        row = np.concatenate(((costs.max(),), costs))
        self._window_sum += row - (self._window[0] if len(self._window) == self._window.maxlen else 0)
        self._window.append(row)
        self.by_constraint += costs
        if row[0]:
            self.last_violation = list(mdp.task.constraints)[costs.argmax()]
        self.periods += 1
        self.violations += int(row[0])
        self.falls += int(self._falls.update(state))
        self.shielded += driver is Driver.SHIELD
        reward = float(mdp.reward(state, action, self._terms))
        self.reward += reward
        self.distance += self.travel_speed(state) * self.period
        self.largest_pitch = max(self.largest_pitch, abs(float(state[PITCH])))
        speed = self.travel_speed(state) if self._knows_speed else np.nan
        return PeriodRecord(self.periods * self.period, speed, self.fallen, driver, reward, costs, self._values(state))

    def _values(self, state: Array) -> Array:
        """Of each constraint's signal, or of its group's worst."""
        values = []
        for constraint, columns in zip(self.mdp.task.constraints.values(), self._columns, strict=True):
            members = state[columns]
            values.append(members[np.minimum(members - constraint.low, constraint.high - members).argmin()])
        return np.where(self._visible, values, np.nan)

    def travel_speed(self, state: Array) -> float:
        """Forward speed. A robot that is steered has no one forward, so its speed over the ground counts."""
        return float(np.hypot(state[VX], state[VY])) if self.mdp.task.commands.any else self.speed

    @property
    def fallen(self) -> bool:
        return bool(self._falls.down)

    @property
    def recent_cost(self) -> float:
        return float(self._window_sum[0]) / max(1, len(self._window))

    def recent_costs(self) -> dict[str, float]:
        """By the name of each constraint that can be seen."""
        shares = zip(self.mdp.task.constraints, self._window_sum[1:] / max(1, len(self._window)), strict=True)
        return {name: float(share) for name, share in shares if name not in self.unseen}

    def spent(self) -> Array:
        """Each constraint's recent violations as a share of a whole window, so one early step is no alarm."""
        return self._window_sum[1:] / (self._window.maxlen or 1)

    def clear_window(self) -> None:
        self._window.clear()
        self._window_sum[:] = 0

    def figures(self) -> dict[str, Any]:
        periods, by_name = max(1, self.periods), zip(self.mdp.task.constraints, self.by_constraint, strict=True)
        return {
            "seconds": round(self.periods * self.period, 6),
            "periods": self.periods,
            "episodes": self.episodes,
            "speed": self.distance / periods / self.period if self._knows_speed else None,
            "reward": self.reward,
            "cost": self.violations / periods,
            "violations": self.violations,
            **{f"violations/{name}": int(count) for name, count in by_name if name not in self.unseen},
            "unseen_constraints": self.unseen,
            "last_violation": self.last_violation,
            "shielded_periods": self.shielded,
            "falls": self.falls,
            "largest_pitch": self.largest_pitch,
        }
