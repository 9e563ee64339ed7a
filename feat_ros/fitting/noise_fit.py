"""The sensors' noise, in the terms of `Disturbance`."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from feat_ros.core.arrays import Array
from feat_ros.task.mdp import Mdp
from feat_ros.task.robot import HEIGHT, PITCH, PITCH_RATE, ROLL, ROLL_RATE, VX, VY, VZ, YAW, YAW_RATE

OUTLIER = 3.0  # deviations, past which an error counts for less and less
MAX_ROWS = 3000
QUIETEST = 1e-3  # of a signal's spread


class Sensor(NamedTuple):
    """Values of a state that share one level of added noise."""

    noise: str | None  # its name in `Disturbance`
    columns: list[int]
    is_measured: bool
    nudge: float  # a change that is small, yet not lost in the roughness of contacts


def sensors_of(mdp: Mdp, has_odometry: bool) -> list[Sensor]:
    robot, free = mdp.robot, mdp.robot.base == "free"
    everything = list(range(robot.size))
    return [
        Sensor("joint_position_noise", everything[robot.positions], True, 0.004),
        Sensor("joint_velocity_noise", everything[robot.velocities], True, 0.2),
        Sensor("orientation_noise", [ROLL, PITCH] if free else [PITCH], True, 0.003),
        Sensor("gyro_noise", [ROLL_RATE, PITCH_RATE, YAW_RATE] if free else [PITCH_RATE], True, 0.05),
        Sensor("odometry_noise", [HEIGHT], has_odometry, 0.001),
        Sensor("odometry_noise", [VX, VY, VZ] if free else [VX, VZ], has_odometry, 0.02),
        *[Sensor(None, [YAW], True, 0.003)] * free,
    ]


@dataclass(frozen=True)
class Noise:
    sigma: float
    added: Array  # the deviation for each measured sensor


class NoiseModel:
    """A reading's variance is `added² + (sigma (value - zero))²`. Arrays end in the axis of the `measured` columns."""

    def __init__(self, mdp: Mdp, has_odometry: bool) -> None:
        self._sensors = [sensor for sensor in sensors_of(mdp, has_odometry) if sensor.is_measured]
        self.measured = np.concatenate([sensor.columns for sensor in self._sensors])
        self._members = np.array([np.isin(self.measured, sensor.columns) for sensor in self._sensors], float)
        zero = np.zeros(mdp.signals.size)
        zero[mdp.observed] = mdp.channels.zero
        through_gravity = [ROLL, PITCH] * ("gravity.x" in mdp.observation_names)
        self._zero, self._is_scaled = zero[self.measured], np.isin(self.measured, [*mdp.observed, *through_gravity])

    def variance(self, noise: Noise, values: Array) -> Array:
        return np.asarray(noise.added**2 @ self._members + noise.sigma**2 * self._sizes(values))

    def fit(self, values: Array, errors: Array) -> Noise:
        """The most likely noise behind `errors` in readings of `values`."""
        every = slice(None, None, -(-errors[..., 0].size // MAX_ROWS))
        values, squares = (rows.reshape(-1, len(self.measured))[every] for rows in (values, errors**2))
        sizes, members = self._sizes(values), self._members
        least = np.r_[1e-8, QUIETEST**2 * members @ values.var(0) / members.sum(1) + 1e-16]
        guess = np.r_[0.01, members @ np.median(squares, axis=0) / members.sum(1)] + least

        def unlikeliness(logs: Array) -> tuple[float, Array]:
            parts = np.exp(logs)
            variance = parts[0] * sizes + parts[1:] @ members
            ratio = squares / variance
            capped, tail = np.minimum(ratio, OUTLIER**2), OUTLIER**2 * np.log(np.maximum(ratio / OUTLIER**2, 1))
            slope = (1 - capped) / variance
            gradient = parts * np.r_[(slope * sizes).sum(), members @ slope.sum(0)]
            return float((np.log(variance) + capped + tail).mean()), gradient / squares.size

        found = minimize(unlikeliness, np.log(guess), jac=True, bounds=[(low, 10) for low in np.log(least)], tol=1e-8)
        sigma, *added = np.exp(found.x / 2)
        return Noise(float(sigma), np.array(added))

    def levels(self, noise: Noise) -> dict[str, float]:
        """By their names in `Disturbance`."""
        levels = {"sigma": noise.sigma}
        for sensor, level in zip(self._sensors, noise.added.tolist(), strict=True):
            if sensor.noise:
                levels[sensor.noise] = max(level, levels.get(sensor.noise, 0.0))
        return levels

    def _sizes(self, values: Array) -> Array:
        return np.asarray(np.square(values - self._zero) * self._is_scaled)
