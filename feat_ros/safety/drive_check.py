"""Whether the commands reach the motors. An inactive controller stays subscribed, and ignores them."""

import math

import numpy as np

from feat_ros.core.arrays import Array

LEAST_MOTION, MOST_NOISE = 0.005, 0.05  # rad
CHANGED = 0.3  # of a joint's torque limit
ANSWER_SECONDS = 0.3  # in which some joint must answer a changed command
STALLED_SECONDS = 1.5  # in which a robot that should move must move some joint, whatever the commands
NOISE_MEMORY = 0.98  # for each sample


class DriveCheck:
    """The evidence that it asks for is a joint that moves by more than the encoders' noise."""

    def __init__(self, limits: Array) -> None:
        self._limits = limits
        self._positions = self._torque = self._previous = np.zeros(len(limits))  # when a joint last moved
        self._noise = np.zeros(len(limits))
        self._moved, self._changed = -math.inf, math.inf

    def rest(self, positions: Array, now: float) -> None:
        """A sample of a robot that nothing drives."""
        step = np.abs(positions - self._previous).clip(max=MOST_NOISE)
        self._noise, self._previous = np.maximum(step, NOISE_MEMORY * self._noise), positions
        self._note_motion(positions, np.zeros(len(positions)), now)

    def fault(self, positions: Array, torque: Array, now: float, should_move_since: float) -> str | None:
        least = (3 * self._noise).clip(LEAST_MOTION, MOST_NOISE)
        if (np.abs(positions - self._positions) > least).any():
            self._note_motion(positions, torque, now)
        elif (np.abs(torque - self._torque) > CHANGED * self._limits).any():
            self._changed = min(self._changed, now)
        stalled = now - max(self._moved, should_move_since) > STALLED_SECONDS
        if stalled or now - self._changed > ANSWER_SECONDS:
            return "the commands have no effect: no joint moves; is the controller active, and are the motors on?"
        return None

    def _note_motion(self, positions: Array, torque: Array, now: float) -> None:
        self._positions, self._torque = positions, torque
        self._moved, self._changed = now, math.inf
