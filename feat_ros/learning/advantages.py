"""Generalised advantages, and FEAT's free-energy terms."""

import numpy as np

from feat_ros.core.arrays import Array


def advantages(signal: Array, value: Array, next_value: Array, cut: Array, gamma: float, lam: Array) -> Array:
    """`A_t = δ_t + γ λ A_{t+1}` with `δ_t = signal_t + γ next_value_t - value_t`, restarting after each `cut`.

    The first three are `[streams, steps, envs]`, `cut` is `[steps, envs]` and `lam` is `[streams]`.
    """
    found: Array = signal + gamma * next_value - value
    carry = (gamma * lam[:, None, None] * ~cut).astype(found.dtype)
    for step in reversed(range(len(cut) - 1)):
        found[:, step] += carry[:, step] * found[:, step + 1]
    return found


def free_energy(task: Array, information: Array, beta: float) -> Array:
    """`B_R = A_R - A_I / β` and `B_C = A_C + A_I / β`. `task` is `[1 + constraints, n]`, reward first."""
    return np.concatenate((task[:1] - information / beta, task[1:] + information / beta))
