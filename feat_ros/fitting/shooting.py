"""Multiple shooting: the one body, and each clip's true first state, that best explain the readings.

Starting a simulation from a noisy reading would favour bodies that damp the noise, so each first state is an unknown
too. That also finds what no sensor shows, such as the speed of a robot without odometry.
"""

from typing import NamedTuple

import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.fitting.body_steps import BodySteps
from feat_ros.fitting.noise_fit import OUTLIER, NoiseModel, sensors_of
from feat_ros.fitting.prediction import Predictor
from feat_ros.fitting.unknowns import BodyFit, Unknowns

BODY_NUDGE = 0.05  # of each spread, for differences
START_SPREAD = 50  # nudges, by which a first state may move in one step without being held back
TRIES = np.array((0, 1, 0.4, 0.1))  # shares of a first state's step


class Linearisation(NamedTuple):
    """In units of the noise. The rows are each clip's readings, and then one for each value of its first state."""

    errors: Array  # [clips, rows]
    by_start: Array  # [clips, rows, first state], for one nudge
    by_body: Array  # [clips, rows, unknowns], for one spread; zero if the body is held


class Shooting:
    """Gauss-Newton steps. Each clip's first state is solved for apart, and so drops out of the body's step."""

    def __init__(
        self, predictor: Predictor, has_odometry: bool, values: Array | None = None, starts: Array | None = None
    ) -> None:
        scene, self.predictor, self.has_odometry = predictor.scene, predictor, has_odometry
        self.unknowns, self.noise_model = Unknowns(scene, predictor.with_form), NoiseModel(scene.mdp, has_odometry)
        self.values = self.unknowns.usual if values is None else self.unknowns.extended(values)
        self.starts = predictor.clips.readings[:, 0] if starts is None else starts
        sensors = sensors_of(scene.mdp, has_odometry)
        self._nudges = np.vstack([sensor.nudge * np.eye(scene.robot.size)[sensor.columns] for sensor in sensors])
        self._readings = predictor.clips.readings[..., self.noise_model.measured]
        self._shares = predictor.clips.noise_shares[..., None]
        self._predicted = self._predict([self.values], self.starts[None])[0]
        self.noise = self.noise_model.fit(self._predicted, self._readings - self._predicted)
        self._side = 1.0  # differences take turns at the two sides
        self._body_steps = BodySteps(self.unknowns)

    def step(self, pace: float) -> None:
        """`pace` is the share of its step that the body takes. Falling paces average out the steps' roughness."""
        self._side = -self._side
        deviation = np.sqrt(self.noise_model.variance(self.noise, self._predicted) * self._shares)
        errors, by_start, by_body = self._linearise(deviation, moves_body=pace > 0)
        basis, triangle = np.linalg.qr(by_start)
        if pace:
            unexplained = [part - basis @ (basis.swapaxes(1, 2) @ part) for part in (errors[..., None], by_body)]
            self._body_steps.take(unexplained[0][..., 0], unexplained[1])
            change = pace * self._body_steps.change(self.values)
            self.values, errors = self.values + change * self.unknowns.spread, errors - by_body @ change
        self._move_starts(
            np.linalg.solve(triangle, basis.swapaxes(1, 2) @ errors[..., None])[..., 0] @ self._nudges, deviation
        )
        leverage = np.square(basis[:, : deviation[0].size]).sum(-1).reshape(deviation.shape).clip(max=0.9)
        left = (self._readings - self._predicted) / np.sqrt((1 - leverage) * self._shares)
        self.noise = self.noise_model.fit(self._predicted, left)

    @property
    def scatter(self) -> float:
        """The geometric mean of the deviation that is put down to noise. A better model leaves less."""
        return float(np.exp(np.log(self.noise_model.variance(self.noise, self._readings)).mean() / 2))

    def result(self) -> BodyFit:
        spread = self.unknowns.spread
        return BodyFit(self.unknowns, self.values, np.outer(spread, spread) * self._body_steps.covariance())

    def _predict(self, guesses: list[Array], starts: Array) -> Array:
        bodies = [self.unknowns.body(guess) for guess in guesses]
        return self.predictor.predict(bodies, starts)[..., self.noise_model.measured]

    def _linearise(self, deviation: Array, moves_body: bool) -> Linearisation:
        unknowns, clips, size = self.unknowns, len(self.starts), len(self._nudges)
        nudges = unknowns.nudges(self.values, self._side * BODY_NUDGE)
        bodies = list(self.values + nudges) if moves_body else []
        starts = np.stack([*(self.starts + self._side * self._nudges[:, None]), *[self.starts] * len(bodies)])
        changes = (self._predict([self.values] * size + bodies, starts) - self._predicted) / deviation
        errors = (self._readings - self._predicted) / deviation
        weights = (1 + np.square(errors / OUTLIER)) ** -0.5
        slopes = np.moveaxis((changes * weights).reshape(len(starts), clips, -1), 0, -1)
        by_body = slopes[..., size:] @ np.linalg.inv(nudges / unknowns.spread).T[: len(bodies)]
        holding = np.broadcast_to(np.eye(size) / START_SPREAD, (clips, size, size))
        return Linearisation(
            np.pad((errors * weights).reshape(clips, -1), ((0, 0), (0, size))),
            np.concatenate((self._side * slopes[..., :size], holding), axis=1),
            np.pad(by_body, ((0, 0), (0, size), (0, 0))),
        )

    def _move_starts(self, step: Array, deviation: Array) -> None:
        starts = self.starts + TRIES[:, None, None] * step
        predicted = self._predict([self.values] * len(TRIES), starts)
        misfit = np.log1p(np.square((self._readings - predicted) / (OUTLIER * deviation))).sum((2, 3))
        best, clips = misfit.argmin(0), np.arange(len(step))
        self.starts, self._predicted = starts[best, clips], predicted[best, clips]
