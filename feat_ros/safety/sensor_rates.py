"""Each signal checked against its own rate: angles against the gyro, positions against velocities."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from feat_ros.core import rotation
from feat_ros.core.arrays import Array
from feat_ros.runtime.frames import Values

CHUNK_SECONDS = 0.045  # changes are summed over this long, so that the noise of fast sensors cancels
RECENT_CHUNKS, LONG_CHUNKS = 4, 40
SLOW_INTERVAL = 0.022  # seconds; readings further apart than this miss too much of a gait to be added up
STUCK_SHARE = 0.05
STUCK_TOLERANCE = 0.3  # the share of the tolerance that is left when no signal has changed by a single bit


@dataclass(frozen=True)
class Pairs:
    """What one topic reports twice. `changes` turns `[n, values]` readings into two `[., signals]` arrays.

    They are each signal's change from one reading to the next, and its rate at each reading.
    """

    complaints: Sequence[str]
    tolerances: Sequence[float]
    changes: Callable[[Array], tuple[Array, Array]]
    drift: float = np.inf  # the most by which a signal and its rate may part over LONG_CHUNKS
    may_jump: bool = False  # one chunk in a few may disagree, as when odometry is reset


def _halves(readings: Array) -> tuple[Array, Array]:
    positions, velocities = np.hsplit(readings, 2)
    return np.diff(positions, axis=0), velocities


HEIGHT_PAIRS = Pairs(["its height and its vertical speed disagree"], [0.15], _halves)


def joint_pairs(names: Sequence[str]) -> Pairs:
    return Pairs([f"the position and the velocity of '{name}' disagree" for name in names], [0.2] * len(names), _halves)


def imu_pairs(with_heading: bool) -> Pairs:
    """A fixed direction of the world, seen from the IMU, turns against the gyro. That holds in any attitude."""
    directions = [(0.0, 0.0, 1.0), (1.0, 0.0, 0.0)][: 1 + with_heading]

    def changes(readings: Array) -> tuple[Array, Array]:
        to_imu, (wx, wy, wz) = rotation.inverse(tuple(readings.T[:4])), readings.T[4:]
        seen = [rotation.rotate(to_imu, direction) for direction in directions]
        turning = [(y * wz - z * wy, z * wx - x * wz, x * wy - y * wx) for x, y, z in seen]
        return np.diff(np.concatenate(seen).T, axis=0), np.concatenate(turning).T

    tolerances = [0.04] * 3 + [0.15] * 3 * with_heading
    return Pairs(["orientation and angular_velocity disagree"] * len(tolerances), tolerances, changes, drift=0.25)


def odometry_pairs() -> Pairs:
    """The distance covered against the speed, neither of which depends on a frame."""

    def changes(readings: Array) -> tuple[Array, Array]:
        return np.diff(readings[:, :3], axis=0), np.linalg.norm(readings[:, 7:], axis=1, keepdims=True)

    return Pairs(["position and twist disagree"], [0.3], changes, may_jump=True)


class _Chunk(NamedTuple):
    moved: Array  # by the signal
    implied: Array  # by its rate
    unsure: Array  # how far `implied` may be off, since the rate is known only at the readings


class RateCheck:
    """Call `add` with each reading, and `update` whenever there is time."""

    def __init__(self, pairs: Pairs) -> None:
        self.fault: str | None = None
        self._pairs, self._tolerances = pairs, np.array(pairs.tolerances)
        self._readings: list[Values] = []  # each begins with its time
        self._chunks: deque[_Chunk] = deque(maxlen=LONG_CHUNKS)

    def add(self, seconds: float, values: Values) -> None:
        self._readings.append((seconds, *values))

    def clear(self) -> None:
        self.fault = None
        self._chunks.clear()

    def update(self, interval: float) -> bool:
        """Judge the readings since the last chunk, if they make a new one. `interval` is their usual spacing."""
        if not self._readings or self._readings[-1][0] - self._readings[0][0] < CHUNK_SECONDS:
            return False
        readings, self._readings = np.array(self._readings), self._readings[-1:]
        self._chunks.append(self._chunk(readings, interval))
        excess = self._excess(slow=interval > SLOW_INTERVAL)
        self.fault = self._pairs.complaints[int(excess.argmax())] if excess.max() > 1 else None
        return True

    @property
    def motion(self) -> float:
        """The most that any signal has lately moved, by itself or by its rate, in tolerances."""
        if len(self._chunks) < RECENT_CHUNKS:
            return np.inf
        recent: Array = np.array(list(self._chunks)[-RECENT_CHUNKS:])
        return float((np.abs(recent[:, :2]).sum(0) / self._tolerances).max())

    def _chunk(self, readings: Array, interval: float) -> _Chunk:
        gaps = np.diff(readings[:, 0])
        unbroken: Array = gaps < max(2.5 * interval, SLOW_INTERVAL)  # what happened in a longer gap is not known
        steps, rates = self._pairs.changes(readings[:, 1:])
        moved = unbroken @ steps
        if len(moved) > rates.shape[1]:  # a vector, whose rate is a speed
            moved = np.linalg.norm(moved, axis=0, keepdims=True)
        halves = gaps * unbroken / 2
        return _Chunk(moved, halves @ (rates[1:] + rates[:-1]), halves @ np.abs(rates[1:] - rates[:-1]))

    def _excess(self, slow: bool) -> Array:
        """Each signal's disagreement as a share of what is allowed."""
        chunks: Array = np.array(self._chunks).transpose(1, 0, 2)
        moved, implied, unsure = chunks[:, -RECENT_CHUNKS:]
        errors = np.abs(moved - implied)
        if self._pairs.may_jump:
            errors[errors.argmax(0), np.arange(errors.shape[1])] = 0
        lesser = np.minimum(np.abs(moved).sum(0), np.abs(implied).sum(0))
        if slow:  # all that shows is one of the two standing still
            return np.asarray(errors.sum(0) / (self._tolerances + lesser / STUCK_SHARE))
        tolerances = self._tolerances if moved.any() else STUCK_TOLERANCE * self._tolerances
        recent = errors.sum(0) / (tolerances + lesser + unsure.sum(0))
        drift = np.abs((chunks[0] - chunks[1]).sum(0)) / (self._pairs.drift + np.linalg.norm(chunks[2], axis=0))
        return np.asarray(np.maximum(recent, drift))
