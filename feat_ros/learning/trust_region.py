"""CPO's local problem: a linear reward and linear constraints inside a quadratic trust region."""

from collections.abc import Callable

import numpy as np
import torch
from scipy.optimize import brentq, nnls
from torch import Tensor

from feat_ros.core.arrays import Array

type Product = Callable[[Tensor], Tensor]
FAR = 1e5  # radii
HALVINGS = 53  # the bits of a float


def conjugate_gradient(
    product: Product, targets: Tensor, iterations: int, precondition: Product | None = None
) -> tuple[Tensor, Tensor]:
    """Solve `H x = target` for every row of `targets` at once. Returns x and `H x`. `precondition` is nearly H⁻¹."""
    solution, residual, direction = torch.zeros_like(targets), targets.clone(), torch.zeros_like(targets)
    norm = torch.ones_like(targets[:, :1])
    for _ in range(iterations):
        guess = precondition(residual) if precondition else residual
        previous, norm = norm, (residual * guess).sum(1, keepdim=True)
        direction = torch.addcmul(guess, norm / previous.clamp(min=1e-30), direction)
        image = product(direction)
        rate = norm / (direction * image).sum(1, keepdim=True).clamp(min=1e-30)
        solution.addcmul_(rate, direction)
        residual.addcmul_(rate, image, value=-1)
    return solution, targets - residual


def constrained_step(
    product: Product,
    gradients: Tensor,
    excess: Array,
    delta: float,
    iterations: int,
    precondition: Product | None = None,
    urgency: float = 1.0,
) -> tuple[Tensor, bool]:
    """Maximise `g·x` subject to `excess + B x ≤ 0` and `x·Hx / 2 ≤ delta`. `gradients` is g, then the rows of B.

    Returns the step and whether the problem was feasible; if not, the step is the recovery. The optimum
    lies in the span of `H⁻¹ gradients`. Solving exactly within the span that conjugate gradient found keeps
    the step on its constraints, however early that stopped.

    With an `urgency` under 1, a broken constraint need only improve by that share of the most that it could.
    """
    unit = gradients / gradients.norm(dim=1, keepdim=True).clamp(min=1e-30)
    span, image = (part.double() for part in conjugate_gradient(product, unit, iterations, precondition))
    gram = span @ image.T
    values, vectors = torch.linalg.eigh((gram + gram.T) / 2)
    kept = values > 1e-7 * values[-1].clamp(min=1e-30)
    basis = (vectors[:, kept] / values[kept].sqrt()).T @ span  # orthonormal under H
    linear = (gradients.double() @ basis.T).numpy(force=True)
    reward, costs, radius = linear[0], linear[1:], (2 * delta) ** 0.5
    if urgency < 1:
        excess = np.minimum(excess, urgency * radius * np.linalg.norm(costs, axis=1))
    point, feasible = solve_in_ball(reward, costs, excess / radius)
    return (basis.new_tensor(radius * point) @ basis).to(gradients.dtype), feasible


def solve_in_ball(reward: Array, costs: Array, excess: Array) -> tuple[Array, bool]:
    """Maximise `reward·z` subject to `excess + costs z ≤ 0` and `|z| ≤ 1`.

    The optimum is the allowed point nearest to `t reward`, for some t. That point moves outwards as t grows, so
    one search finds the t at which it reaches the ball's edge.
    """
    lengths = np.linalg.norm(costs, axis=1)
    matters = (lengths > 0) & (excess > -lengths)  # the others are out of reach, or cannot be broken within the ball
    normals, excess = costs[matters] / lengths[matters, None], excess[matters] / lengths[matters]
    heading = reward / max(float(np.linalg.norm(reward)), 1e-300)
    if not matters.any():
        return heading, True

    def nearest(t: float) -> Array:
        return np.asarray(t * heading + _shortest(normals, excess + t * normals @ heading))

    if np.linalg.norm(nearest(0)) >= 1:
        return _recovery(normals, excess), False
    far = 1.0
    while np.linalg.norm(nearest(far)) < 1:
        if far > FAR:  # the constraints stop it inside the ball
            return nearest(far), True
        far *= 4
    return nearest(brentq(lambda t: np.linalg.norm(nearest(t)) - 1, 0, far, xtol=1e-16, disp=False)), True


def _recovery(normals: Array, excess: Array) -> Array:
    """The point that most shrinks the largest distance to a broken constraint, and breaks no other."""
    best = np.zeros(normals.shape[1])
    reached, out_of_reach = excess.max(), max(0.0, excess.max() - 1.5)
    for _ in range(HALVINGS):
        distance = (reached + out_of_reach) / 2
        point = _shortest(normals, excess - distance * (excess > 0))
        if np.linalg.norm(point) <= 1:
            best, reached = point, distance
        else:
            out_of_reach = distance
    return best


def _shortest(normals: Array, excess: Array) -> Array:
    """The shortest z with `excess + normals z ≤ 0`, or a very long one if there is none.

    This is least distance programming, by non-negative least squares (Lawson and Hanson, 1974).
    """
    scale = max(excess.max(), 1e-3)
    matrix = np.vstack((-normals.T, excess / scale))
    wanted = np.eye(len(matrix))[-1]
    residual = matrix @ nnls(matrix, wanted, maxiter=1000)[0] - wanted
    if residual[-1] > -1e-12:
        return np.full(normals.shape[1], FAR**2)
    return np.asarray(-scale * residual[:-1] / residual[-1])
