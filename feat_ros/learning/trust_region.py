"""CPO's local problem: a linear reward and linear constraints inside a quadratic trust region."""

from collections.abc import Callable, Iterator
from itertools import combinations

import numpy as np
import torch
from torch import Tensor

from feat_ros.core.arrays import Array

TOLERANCE = 1e-9


def conjugate_gradient(product: Callable[[Tensor], Tensor], targets: Tensor, iterations: int) -> tuple[Tensor, Tensor]:
    """Solve `H x = target` for every row of `targets` at once. Returns x and `H x`."""
    solution, residual, direction = torch.zeros_like(targets), targets.clone(), targets.clone()
    norm = residual.square().sum(1, keepdim=True)
    for _ in range(iterations):
        image = product(direction)
        rate = norm / (direction * image).sum(1, keepdim=True).clamp(min=1e-30)
        solution.addcmul_(rate, direction)
        residual.addcmul_(rate, image, value=-1)
        previous, norm = norm, residual.square().sum(1, keepdim=True)
        direction = torch.addcmul(residual, norm / previous.clamp(min=1e-30), direction)
    return solution, targets - residual


def constrained_step(
    product: Callable[[Tensor], Tensor], gradients: Tensor, excess: Array, delta: float, iterations: int
) -> tuple[Tensor, bool]:
    """Maximise `g·x` subject to `excess + B x ≤ 0` and `x·Hx / 2 ≤ delta`. `gradients` is g, then the rows of B.

    Returns the step and whether the problem was feasible; if not, the step is the recovery. The optimum
    lies in the span of `H⁻¹ gradients`. Solving exactly within the span that conjugate gradient found keeps
    the step on its constraints, however early that stopped.
    """
    unit = gradients / gradients.norm(dim=1, keepdim=True).clamp(min=1e-30)
    span, image = (part.double() for part in conjugate_gradient(product, unit, iterations))
    gram = span @ image.T
    values, vectors = torch.linalg.eigh((gram + gram.T) / 2)
    kept = values > 1e-7 * values[-1].clamp(min=1e-30)
    basis = (vectors[:, kept] / values[kept].sqrt()).T @ span  # orthonormal under H
    linear = (gradients.double() @ basis.T).numpy()
    point, feasible = solve_in_ball(linear[0], linear[1:], excess, (2 * delta) ** 0.5)
    return (torch.from_numpy(point) @ basis).to(gradients.dtype), feasible


def solve_in_ball(reward: Array, costs: Array, excess: Array, radius: float) -> tuple[Array, bool]:
    """Maximise `reward·z` subject to `excess + costs z ≤ 0` and `|z| ≤ radius`.

    For a given set of active constraints the dual has a closed form, so this tries every set.
    """
    lengths = np.linalg.norm(costs, axis=1)
    movable = lengths > 0
    normals, excess = costs[movable] / lengths[movable, None], excess[movable] / lengths[movable]
    candidates = []
    for active, inverse in _faces(normals):
        foot = -inverse @ excess[active]
        along = reward - inverse @ (normals[active] @ reward)
        room, slope = radius**2 - foot @ foot, np.linalg.norm(along)
        if room >= 0:
            point = foot + along * (room**0.5 / slope) if slope > TOLERANCE * np.linalg.norm(reward) else foot
            if (excess + normals @ point <= TOLERANCE).all():
                candidates.append(point)
    if candidates:
        return max(candidates, key=lambda point: float(reward @ point)), True
    return _recovery(normals, excess, radius), False


def _recovery(normals: Array, excess: Array, radius: float) -> Array:
    """The point that most shrinks the largest distance to a broken constraint, and breaks no other."""
    broken = (excess > 0).astype(float)
    best, least = np.zeros(normals.shape[1]), excess.max()
    for active, inverse in _faces(normals):
        # On this face z(t) = foot + t * drift leaves each broken constraint at distance t.
        foot, drift = -inverse @ excess[active], inverse @ broken[active]
        a, b, c = drift @ drift, foot @ drift, foot @ foot - radius**2
        if a > 0 and b * b >= a * c:
            distance = (-b - (b * b - a * c) ** 0.5) / a
            point = foot + distance * drift
            slack = TOLERANCE * (1 + abs(distance))
            if distance < least and (excess + normals @ point <= distance * broken + slack).all():
                best, least = point, distance
    return best


def _faces(normals: Array) -> Iterator[tuple[list[int], Array]]:
    """Every subset of the constraints, with the pseudo-inverse of its normals."""
    for size in range(len(normals) + 1):
        for active in map(list, combinations(range(len(normals)), size)):
            yield active, np.linalg.pinv(normals[active])
