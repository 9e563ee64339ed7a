"""The mathematics of one update, against autograd and literal numbers."""

import numpy as np
import pytest
import torch
from torch.distributions import Normal, kl_divergence

from feat_ros.learning import workers
from feat_ros.learning.actor import Actor, Normaliser
from feat_ros.learning.advantages import advantages, free_energy
from feat_ros.learning.gaussian import Linearised, divergence
from feat_ros.learning.layout import Layout
from feat_ros.learning.learner_settings import LearnerSettings
from feat_ros.learning.policy_step import policy_step
from feat_ros.learning.regression import Critics
from feat_ros.learning.workers import Workers, shares
from feat_ros.training.loop import _rollout, train
from feat_ros.training.run import Run


@pytest.fixture
def actor():
    torch.manual_seed(0)
    actor = Actor(Layout(4, 2), (5, 3), (), 0.5, np.random.default_rng(0))
    actor.theta += 0.3 * torch.randn_like(actor.theta)
    return actor


def distribution(actor, theta, x):
    *hidden, last = actor.unpack(theta)
    for weight, bias in hidden:
        x = torch.tanh(x @ weight + bias)
    return Normal(x @ last[0] + last[1], theta[-2:].exp())


def test_closed_form_derivatives_equal_autograd(actor):
    x, action, weights = torch.randn(50, 4), torch.randn(50, 2), torch.randn(3, 50)
    old, other = distribution(actor, actor.theta, x), Normal(torch.randn(50, 2), torch.tensor([0.4, 0.9]))
    linear, jacobian = Linearised(actor, actor.activations(x)), torch.autograd.functional.jacobian

    def close(found, expected):
        torch.testing.assert_close(found, expected, atol=2e-4, rtol=1e-3)

    close(
        linear.gradients(action, weights),
        jacobian(lambda t: weights @ distribution(actor, t, x).log_prob(action).sum(1) / 50, actor.theta),
    )
    hessian = torch.autograd.functional.hessian(
        lambda t: kl_divergence(old, distribution(actor, t, x)).sum(1).mean(), actor.theta
    )
    vectors = torch.randn(2, len(actor.theta))
    close(linear.fisher(vectors), vectors @ hessian)
    close(divergence(old.mean, actor.log_std, other.mean, other.scale[0].log()), kl_divergence(old, other).sum(1))
    close(
        linear.divergence_gradient(other.mean, other.scale[0].log())[0],
        jacobian(lambda t: kl_divergence(distribution(actor, t, x), other).sum(1).mean(), actor.theta),
    )


def test_advantages_bootstrap_at_a_cut_and_do_not_cross_it():
    signal, value, next_value = (np.array(row, float)[None, :, None] for row in ([1, 2, 3], [4, 5, 6], [5, 10, 8]))
    found = advantages(signal, value, next_value, np.array([[False], [True], [True]]), 0.5, np.array([0.8]))
    np.testing.assert_allclose(found.ravel(), [-0.5 + 0.4 * 2, 2, 1])


def test_information_is_taken_from_reward_and_added_to_cost():
    np.testing.assert_allclose(free_energy(np.array([[1.0], [2.0], [3.0]]), np.array([5.0]), 10), [[0.5], [2.5], [3.5]])


@pytest.mark.parametrize(("excess", "direction"), [(-1.0, 1), (1.0, -1)])
def test_a_step_follows_reward_when_safe_and_retreats_when_not(actor, excess, direction):
    x = torch.randn(400, 4)
    old = distribution(actor, actor.theta.clone(), x)
    action = old.sample()
    gains = (action[:, 0] - old.mean[:, 0]).expand(2, -1)  # a larger first action earns more, and costs more
    policy_step(
        actor, actor.activations(x), action, gains, np.array([excess]), torch.arange(99), LearnerSettings(), Workers()
    )
    new = distribution(actor, actor.theta, x)
    assert 0.003 < kl_divergence(old, new).sum(1).mean() <= 0.01
    assert (new.mean - old.mean)[:, 0].mean().sign() == direction


@pytest.mark.parametrize(("beta", "recovery"), [("inf", 0), (1e6, 0), (0.01, 1)])
def test_distance_from_the_source_widens_the_safety_margin(beta, recovery):
    run = Run.new({"source": "cpo", "method": "feat", "beta": beta, "limit": 1, "envs": 8}, "")
    learner = run.learner
    learner.actor.layers[-1][1].add_(learner.actor.log_std.exp())  # each of six means moves by one deviation
    report = learner.update(_rollout(run).collect(32, smooth=False)[0], Workers())
    assert (report["information"], report["recovery"]) == (pytest.approx(6 * 0.5, rel=1e-4), recovery)


@pytest.mark.parametrize(("leash", "returns"), [(1, True), (10, False)])
def test_past_its_leash_a_policy_steps_back_towards_its_source(leash, returns):
    run = Run.new({"source": "cpo", "method": "feat", "beta": 0.1, "leash": leash, "envs": 16}, "")
    run.learner.actor.layers[-1][1].add_(run.learner.actor.log_std.exp())
    batch = _rollout(run).collect(32, smooth=False)[0]
    before, after = (run.learner.update(batch, Workers())["information"] for _ in range(2))
    assert (after < before - 0.05) == returns


def test_the_normaliser_tracks_all_that_it_has_seen():
    values, normaliser = 5 + 0.1 * torch.randn(300, 3), Normaliser(3)
    for part in values.split([10, 200, 90]):
        normaliser.update(part)
    torch.testing.assert_close(normaliser.mean, values.mean(0))
    torch.testing.assert_close(normaliser.deviation, values.std(0, correction=0), atol=1e-5, rtol=1e-4)


def test_rescaling_a_critic_changes_none_of_its_values():
    critics, x = Critics(2, 3, (8,), np.random.default_rng(0)), torch.randn(20, 3)
    torch.nn.init.normal_(critics.network.weights[-1])
    before = critics(x)
    critics.rescale(100 + 30 * torch.randn(2, 20))
    torch.testing.assert_close(critics(x), before, atol=1e-5, rtol=0)


def test_the_kronecker_inverse_is_exact_for_one_layer():
    actor = Actor(Layout(4, 2), (), (), 0.5, np.random.default_rng(0))
    linear, vectors = Linearised(actor, actor.activations(torch.randn(50, 4))), torch.randn(3, 12)
    recovered = linear.kronecker_inverse(0.1)(linear.fisher(vectors) + 0.1 * vectors)
    torch.testing.assert_close(recovered, vectors, atol=1e-4, rtol=0)


def test_a_wide_network_learns_the_same_on_any_number_of_threads(tmp_path):
    given = {"method": "cpo", "hidden": (256, 256), "steps": 4096, "batch": 2048, "verdict_episodes": 0}
    assert len(shares(torch.zeros(1024, 1), 2 * 256 * 256)) > 1
    one, three = (train(tmp_path / str(threads), threads=threads, **given) for threads in (1, 3))
    assert one.read_bytes() == three.read_bytes()


def test_shares_and_bfloat16_leave_a_step_as_it_is_in_one_piece_and_float32(monkeypatch):
    def step(**constants):
        for name, value in constants.items():
            monkeypatch.setattr(workers, name, value)
        torch.manual_seed(0)
        actor = Actor(Layout(17, 6), (96, 96), (), 0.5, np.random.default_rng(0))
        before, activations = actor.theta.clone(), actor.activations(torch.randn(1001, 17))
        action = activations[-1] + 0.5 * torch.randn(1001, 6)
        gains = torch.stack((action[:, 0] * activations[0][:, 0], 0.1 * action[:, 1]))
        policy_step(
            actor, activations, action, gains, np.array([0.0]), torch.arange(1001), LearnerSettings(), Workers(2)
        )
        return actor.theta - before

    plain = step(LEAST_WORK=np.inf, LEAST_QUICK_WORK=np.inf)
    assert (step(LEAST_WORK=1e6) - plain).norm() < 1e-3 * plain.norm()
    assert (step(LEAST_QUICK_WORK=0) - plain).norm() < 0.03 * plain.norm()
