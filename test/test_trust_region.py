"""The constrained step against SciPy's general solver, on the same small problems."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

from feat_ros.learning.trust_region import conjugate_gradient, constrained_step, solve_in_ball

DELTA, SIZE = 0.01, 6


def problem(seed, constraints):
    rng = np.random.default_rng(seed)
    root = rng.normal(size=(SIZE, SIZE))
    return root @ root.T + np.eye(SIZE), rng.normal(size=SIZE), rng.normal(size=(constraints, SIZE))


def ours(h, g, b, excess):
    rows = torch.from_numpy(np.vstack((g, b)))
    step, feasible = constrained_step(lambda v: v @ torch.from_numpy(h), rows, np.array(excess), DELTA, 2 * SIZE)
    return step.numpy(), feasible


def reach(h, b):
    """How far each constraint can move inside the trust region."""
    return np.sqrt(2 * DELTA * np.einsum("ij,ij->i", b, np.linalg.solve(h, b.T).T))


def slsqp(objective, mdp, size):
    constraints = [{"type": "ineq", "fun": rule} for rule in mdp]
    return minimize(
        objective, np.full(size, 1e-3), constraints=constraints, method="SLSQP", tol=1e-13, options={"maxiter": 500}
    ).x


def reference(h, g, b, excess):
    """First the least violation that can be reached; if that is none, the best reward."""
    scale, broken = reach(h, b), np.array(excess) > 0
    inside = lambda x: 1 - x[:SIZE] @ h @ x[:SIZE] / (2 * DELTA)  # noqa: E731
    if broken.any():
        x = slsqp(lambda x: x[-1], [inside, lambda x: x[-1] * broken - (excess + b @ x[:SIZE]) / scale], SIZE + 1)
        if x[-1] > 0:
            return x[:SIZE], False
    return slsqp(lambda x: -g @ x, [inside, lambda x: -(excess + b @ x) / scale], SIZE), True


@pytest.mark.parametrize(
    ("share", "alignment", "feasible", "binds"),
    [
        pytest.param(-2.0, 1, True, False, id="the whole region is safe"),
        pytest.param(-0.3, -1, True, False, id="safe, and reward leads away from the limit"),
        pytest.param(-0.3, 1, True, True, id="safe, and the limit binds"),
        pytest.param(0.0, 1, True, True, id="on the limit"),
        pytest.param(0.5, 1, True, True, id="unsafe, but safety is in reach"),
        pytest.param(0.2, -1, True, False, id="unsafe, and reward leads to safety"),
        pytest.param(1.5, 1, False, False, id="safety is out of reach"),
    ],
)
def test_one_constraint_in_every_feasibility_case(share, alignment, feasible, binds):
    h, g, b = problem(0, 1)
    b = 0.4 * b + alignment * g
    excess = share * reach(h, b)
    step, found = ours(h, g, b, excess)
    expected, expected_feasible = reference(h, g, b, excess)
    assert found == expected_feasible == feasible
    assert (abs(excess + b @ step)[0] < 1e-8) == binds
    np.testing.assert_allclose(step, expected, atol=1e-5)


@given(st.integers(0, 10_000), st.lists(st.integers(-15, 15), min_size=2, max_size=4))
def test_several_constraints(seed, tenths):
    h, g, b = problem(seed, len(tenths))
    excess = (np.array(tenths) + 0.37) / 10 * reach(h, b)
    (step, feasible), (expected, expected_feasible) = ours(h, g, b, excess), reference(h, g, b, excess)
    assert feasible == expected_feasible
    np.testing.assert_allclose(step, expected, atol=1e-4)


@pytest.mark.parametrize("excess", [-0.02, 0.02])
def test_a_cost_without_gradient_leaves_the_natural_gradient(excess):
    h, g, b = problem(1, 1)
    direction = np.linalg.solve(h, g)
    np.testing.assert_allclose(
        ours(h, g, 0 * b, [excess])[0], direction * np.sqrt(2 * DELTA / (g @ direction)), atol=1e-8
    )


def test_degenerate_gradients_give_finite_steps():
    h, g, b = problem(2, 1)
    assert not ours(h, 0 * g, 0 * b, [-1.0])[0].any()
    step, feasible = ours(h, g, g[None], [-0.01])
    assert feasible and g @ step == pytest.approx(0.01)


def test_conjugate_gradient_solves_every_row():
    h, g, b = problem(3, 2)
    targets = np.vstack((g, b))
    solution, _ = conjugate_gradient(lambda v: v @ torch.from_numpy(h), torch.from_numpy(targets), SIZE + 2)
    np.testing.assert_allclose(solution, np.linalg.solve(h, targets.T).T, atol=1e-8)


@pytest.mark.parametrize(("seed", "low", "high", "feasible"), [(0, -0.5, 0.1, True), (1, -0.5, 0.9, False)])
def test_sixteen_constraints(seed, low, high, feasible):
    rng = np.random.default_rng(seed)
    reward, costs = rng.normal(size=17), rng.normal(size=(16, 17))
    costs /= np.linalg.norm(costs, axis=1, keepdims=True)
    excess = rng.uniform(low, high, 16)
    point, found = solve_in_ball(reward, costs, excess)
    relief = 0 if feasible else excess > 0
    rules = [lambda x: 1 - x[:17] @ x[:17], lambda x: x[17] * relief - excess - costs @ x[:17]]
    expected = slsqp(lambda x: -reward @ x[:17] if feasible else x[17], rules, 18)
    assert found == feasible
    np.testing.assert_allclose(point, expected[:17], atol=1e-4)


def test_a_broken_constraint_claims_only_its_share_of_a_step():
    h, g, b = problem(0, 1)
    rows, product = torch.from_numpy(np.vstack((g, b + g))), lambda v: v @ torch.from_numpy(h)
    step, feasible = constrained_step(product, rows, np.array([9.0]), DELTA, 2 * SIZE, urgency=0.3)
    assert feasible and (b + g) @ step.numpy() == pytest.approx(-0.3 * reach(h, b + g))
