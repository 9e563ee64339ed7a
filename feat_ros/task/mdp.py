"""A task's observation, reward and costs, as functions of states of any batch shape."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.core.errors import InputError
from feat_ros.task.actuation import Actuation, per_joint
from feat_ros.task.definition import Bound, Constraint, RewardTerm, Task
from feat_ros.task.disturbance import Channels
from feat_ros.task.robot import Robot
from feat_ros.task.signals import IMU, JOINTS, SIMULATOR, Signals

SHAPES = {"linear": np.positive, "abs": np.abs, "square": np.square}


class Bounds:
    """Several bounds, checked in one pass."""

    def __init__(self, bounds: Iterable[Bound], signals: Signals) -> None:
        rows = [(index, c, b) for index, b in enumerate(bounds) for c in signals.columns(b.signal)]
        self._names = signals.names
        self._columns = np.array([column for _, column, _ in rows], int)
        self._low = np.array([bound.low for *_, bound in rows])
        self._high = np.array([bound.high for *_, bound in rows])
        self._firsts = np.unique([index for index, *_ in rows], return_index=True)[1]

    def _room(self, state: Array) -> Array:
        values = state[..., self._columns]
        return np.minimum(values - self._low, self._high - values)

    def room(self, state: Array) -> Array:
        """`[..., bounds]`: the distance to each bound's nearest edge, negative outside."""
        return np.minimum.reduceat(self._room(state), self._firsts, axis=-1)

    def broken(self, state: Array) -> Array:
        """`[...]`: whether any bound is broken."""
        return np.asarray((self._room(state) < 0).any(-1))

    def complaint(self, state: Array) -> str | None:
        """What one state breaks, in words."""
        room = self._room(state)
        row = room.argmin()
        if room[row] >= 0:
            return None
        column = self._columns[row]
        return f"{self._names[column]} is {state[column]:.3g}, outside [{self._low[row]:g}, {self._high[row]:g}]"


class Term(NamedTuple):
    """A reward term, applied to its robot."""

    term: RewardTerm
    columns: list[int]
    target: Array
    sources: set[str]


class Mdp:
    """A task applied to its robot. `sensors` are those that it takes to run the policy and guard the robot."""

    def __init__(self, task: Task, robot: Robot) -> None:
        self.task, self.robot = task, robot
        self.actuation = Actuation(robot, task.drive)
        self.signals = signals = Signals(task, robot)
        self.observed = signals.columns_of(task.observation)
        self.estimated = signals.columns_of(task.estimated)
        self.known = np.concatenate((self.observed, self.estimated, signals.columns_of(task.privileged)))
        self.reported = signals.columns_of(task.reported)
        self.command_ranges = np.array(task.commands.ranges)  # [vx vy yaw_rate, low high]
        self.limits = np.array([constraint.limit for constraint in task.constraints.values()])
        self.upright = Bounds(task.upright, signals)
        self._constraints = Bounds(task.constraints.values(), signals)
        self._ramps = np.array([_ramp(constraint) for constraint in task.constraints.values()])
        self._start = np.zeros(signals.size)
        self._start[robot.positions] = robot.start
        self._terms = [self._term(term) for term in task.reward]
        self.channels = self._channels()
        if task.gait and task.commands.any:
            given = signals.columns_of(["command"])[self.command_ranges.any(1)]
            if not set(given) <= set(self.observed):
                raise InputError("observation: a gait stops at a zero command, so the policy must observe `command`")
        guarded = [bound.signal for bound in (*task.upright, *task.hard_limits)]
        for name in guarded:
            if SIMULATOR in signals.sources([name]):
                raise InputError(f"only the simulator knows '{name}', so no monitor could stop on it; constrain it")
        self.sensors = {JOINTS, IMU} | signals.sources((*task.observation, *guarded))

    def _term(self, term: RewardTerm) -> Term:
        signals = self.signals
        if term.signal == "alive":
            return Term(term, [], np.zeros(0), signals.sources(bound.signal for bound in self.task.upright))
        columns = [] if term.signal == "action" else signals.columns(term.signal)
        parts = [signals.names[column].rsplit(".", 1)[0] for column in columns] or self.robot.joints
        key = f"reward: {term.signal}: target"
        if not isinstance(term.target, str):
            target = per_joint(term.target, parts, key)
        elif term.signal.endswith(".position"):
            target = self._start[columns]
        else:
            raise InputError(f"{key}: `start` is for joint positions; give a number")
        return Term(term, columns, target, signals.sources([term.signal] if columns else []))

    def _channels(self) -> Channels:
        noise = []
        for signal in (self.signals.all[column] for column in self.observed):
            if signal.noise is None:
                raise InputError(f"observation: no sensor reports '{signal.name}'; list it under `estimated`")
            noise.append(signal.noise)
        zero = self._start[self.observed] if self.task.format_version > 1 else np.zeros(len(noise))
        return Channels(zero, tuple(noise))

    @property
    def observation_names(self) -> tuple[str, ...]:
        return tuple(self.signals.names[column] for column in self.observed)

    def observe(self, state: Array) -> Array:
        return state.take(self.observed, -1)  # unlike an index, this keeps each row together

    def truth(self, state: Array) -> Array:
        """What training knows: the observation before noise, then the estimated and the privileged signals."""
        return state[..., self.known]

    def visible_constraints(self, sensors: Collection[str]) -> Array:
        """`[constraints]`: whether each can be computed from `sensors`."""
        constraints = self.task.constraints.values()
        return np.array([self.signals.sources([each.signal]).issubset(sensors) for each in constraints])

    def visible_terms(self, sensors: Collection[str]) -> Array:
        """`[reward terms]`: whether each can be computed from `sensors`."""
        return np.array([term.sources.issubset(sensors) for term in self._terms])

    def reward(self, state: Array, action: Array, terms: Array | None = None) -> Array:
        """`[...]`: the reward of the step that `action` took to `state`. `terms` says which to count, if not all."""
        total = np.zeros(state.shape[:-1])
        for index, (term, columns, target, _) in enumerate(self._terms):
            if terms is not None and not terms[index]:
                continue
            if term.signal == "alive":
                total += term.weight * ~self.upright.broken(state)
                continue
            values = action if term.signal == "action" else state[..., columns]
            error = values - target.astype(np.result_type(values, np.float32))
            if term.shape == "exp":
                total += term.weight * np.exp(-np.square(error / term.width).sum(-1))
            else:
                total += term.weight * SHAPES[term.shape](error).sum(-1)
        return total

    def costs(self, state: Array) -> Array:
        """`[..., constraints]`: 1 where the constraint is broken, else 0."""
        return (self._constraints.room(state) < 0).astype(float)

    def smooth_costs(self, state: Array) -> Array:
        """`clip(1 - room / ramp, 0, 1)^4`, which is never below `costs`."""
        return np.square(np.square(np.clip(1 - self._constraints.room(state) / self._ramps, 0, 1)))


def _ramp(constraint: Constraint) -> float:
    if constraint.ramp:
        return constraint.ramp
    if constraint.min is not None and constraint.max is not None:
        return (constraint.max - constraint.min) / 2
    return 0.1 * abs(constraint.min or constraint.max or 1.0)
