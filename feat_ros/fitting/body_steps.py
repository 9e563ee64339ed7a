"""Gauss-Newton steps of the body, from slopes that contacts make rough.

The roughness of a slope J adds to JᵀJ. Along a change that hardly alters the motion, such as more payload with stronger
motors, it can be fifty times the true curvature. The search would stall there, and be sure of a wrong body. The slopes
of two steps in a row are rough in unrelated ways, so their product is free of it.
"""

import numpy as np
from scipy.linalg import eigh
from scipy.optimize import lsq_linear

from feat_ros.core.arrays import Array
from feat_ros.fitting.unknowns import Unknowns

REACH = 0.7  # spreads, in one step
LEAST_CURVATURE = 0.07  # of the rough one, in any direction
KEPT = 0.6  # of a running mean, at each step


class BodySteps:
    """Works in units of each unknown's spread."""

    def __init__(self, unknowns: Unknowns) -> None:
        self._unknowns = unknowns
        self._whitening = unknowns.whitening * unknowns.spread
        self._prior = self._whitening.T @ self._whitening
        self._slopes: Array | None = None
        self._means: dict[str, Array] = {}

    def take(self, errors: Array, by_body: Array) -> None:
        """`[clips, rows]` and `[clips, rows, unknowns]`: what a change of each clip's first state cannot explain."""
        slopes = by_body.reshape(errors.size, -1)
        product = (slopes if self._slopes is None else self._slopes).T @ slopes
        self._slopes, self._pulls = slopes, np.einsum("cr,cru->cu", errors, by_body)
        latest = {"rough": slopes.T @ slopes, "smooth": (product + product.T) / 2, "pulls": self._pulls}
        for name, value in latest.items():
            self._means[name] = KEPT * self._means.get(name, value) + (1 - KEPT) * value

    def change(self, values: Array) -> Array:
        """Towards the most likely body within the bounds."""
        unknowns = self._unknowns
        pull = self._pulls.sum(0) + self._prior @ ((unknowns.usual - values) / unknowns.spread)
        room = [((edge - values) / unknowns.spread).clip(-REACH, REACH) for edge in (unknowns.least, unknowns.most)]
        root = np.linalg.cholesky(self._curvature())
        return np.asarray(lsq_linear(root.T, np.linalg.solve(root, pull), room, method="bvls").x)

    def covariance(self) -> Array:
        """The sandwich estimate with whole clips as samples, since errors within one are related."""
        inverse, pulls = np.linalg.inv(self._curvature()), self._means["pulls"]
        return np.asarray(inverse @ (pulls.T @ pulls + self._prior) @ inverse)

    def _curvature(self) -> Array:
        rough, smooth = (self._means[name] + self._prior for name in ("rough", "smooth"))
        shares, directions = eigh(smooth, rough)
        axes = rough @ directions
        return np.asarray((axes * shares.clip(LEAST_CURVATURE, 1)) @ axes.T)
