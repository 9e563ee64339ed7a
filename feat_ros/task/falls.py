"""What counts as a fall: leaving the task's `upright` ranges, or being stuck far over inside them."""

import math
from types import EllipsisType

import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.task.mdp import Mdp

RIGHTED = 0.5  # a robot is up again below this share of the lean at which it is stuck


class FallDetector:
    """Follows robots of any batch `shape`. Call `update` once in each control period.

    A robot's lean is its roll or pitch, scaled so that the `upright` range runs from -1 to 1. A stumble
    passes, so it hardly moves the running mean of the lean. A robot that lies on its nose drives that mean up.
    """

    def __init__(self, mdp: Mdp, shape: tuple[int, ...] = ()) -> None:
        task = mdp.task
        angles = [b for b in task.upright if b.signal in ("roll", "pitch") and None not in (b.min, b.max)]
        self._upright = mdp.upright
        self._columns = [mdp.signals.columns(bound.signal)[0] for bound in angles]
        self._middle = np.array([(bound.low + bound.high) / 2 for bound in angles])
        self._reach = np.array([(bound.high - bound.low) / 2 for bound in angles])
        self._stuck_lean = task.stuck.lean
        self._rate = -math.expm1(-task.control_period / task.stuck.seconds)
        self.mean_lean = np.zeros((*shape, len(angles)))
        self.down = np.zeros(shape, bool)

    def arrays(self) -> dict[str, Array]:
        """The live arrays that hold this object's state."""
        return {"mean_lean": self.mean_lean, "down": self.down}

    def reset(self, ids: Array | EllipsisType = ...) -> None:
        """Begin a new episode, for every robot or for `ids`."""
        self.mean_lean[ids] = 0
        self.down[ids] = False

    def update(self, state: Array) -> Array:
        """Take the states `[*shape, size]` that end a period. Returns where a fall began; `down` is where one lasts."""
        lean = (state[..., self._columns] - self._middle) / self._reach
        self.mean_lean += self._rate * (lean.clip(-1, 1) - self.mean_lean)
        worst = np.abs(self.mean_lean).max(-1, initial=0)
        tolerated = np.where(self.down, RIGHTED * self._stuck_lean, self._stuck_lean)
        down = self._upright.broken(state) | ~(worst <= tolerated)
        began = np.asarray(down & ~self.down)
        self.down[...] = down
        return began
