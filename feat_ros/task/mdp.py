"""A task's observation, reward and costs, as functions of states of any batch shape."""

from collections.abc import Iterable

import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.task.definition import Bound, Constraint, Task
from feat_ros.task.robot import Robot

SHAPES = {"linear": np.positive, "abs": np.abs, "square": np.square}


class Bounds:
    """Several bounds, checked in one pass."""

    def __init__(self, bounds: Iterable[Bound], robot: Robot) -> None:
        rows = [(index, c, b) for index, b in enumerate(bounds) for c in robot.columns(b.signal)]
        self._names = robot.signals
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


class Mdp:
    """A task applied to its robot."""

    def __init__(self, task: Task, robot: Robot) -> None:
        self.task, self.robot = task, robot
        self.observed = np.array([c for signal in task.observation for c in robot.columns(signal)])
        self.limits = np.array([constraint.limit for constraint in task.constraints.values()])
        self.upright = Bounds(task.upright, robot)
        self._constraints = Bounds(task.constraints.values(), robot)
        self._ramps = np.array([_ramp(constraint) for constraint in task.constraints.values()])
        self._terms = [
            (term, [] if term.signal in ("action", "alive") else robot.columns(term.signal)) for term in task.reward
        ]

    @property
    def observation_names(self) -> tuple[str, ...]:
        signals = self.robot.signals
        return tuple(signals[column] for column in self.observed)

    def observe(self, state: Array) -> Array:
        return state[..., self.observed]

    def reward(self, state: Array, action: Array) -> Array:
        """`[...]`: the reward of the step that `action` took to `state`."""
        total = np.zeros(state.shape[:-1])
        for term, columns in self._terms:
            if term.signal == "alive":
                total += term.weight * ~self.upright.broken(state)
            else:
                values = action if term.signal == "action" else state[..., columns]
                total += term.weight * SHAPES[term.shape](values - term.target).sum(-1)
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
