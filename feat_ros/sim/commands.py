"""The commands that simulated robots are given."""

import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.task.definition import Commands


class CommandSampler:
    """`values` is `[count, 3]`: vx, vy and yaw rate. Each is drawn evenly from its range, and held for a while."""

    def __init__(self, commands: Commands, count: int, rng: np.random.Generator) -> None:
        self.commands, self.rng = commands, rng
        self.values = np.zeros((count, len(commands.ranges)))
        self.remaining = np.zeros(count)  # seconds
        self.changed = np.zeros(count, bool)  # by the last `advance`

    def draw(self, ids: Array) -> None:
        low, high = np.transpose(self.commands.ranges)
        moving = self.rng.random((len(ids), 1)) >= self.commands.still
        self.values[ids] = moving * self.rng.uniform(low, high, (len(ids), len(low)))
        self.remaining[ids] = self.rng.uniform(*self.commands.seconds, len(ids))

    def advance(self, seconds: float) -> None:
        self.remaining -= seconds
        self.changed = self.remaining < seconds / 2
        if self.changed.any():
            self.draw(np.flatnonzero(self.changed))
