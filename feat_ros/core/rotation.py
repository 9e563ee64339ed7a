"""Rotations, as ROS writes them: quaternions are x, y, z, w, and angles are yaw-pitch-roll.

Each function takes floats, or arrays of one shape, part by part. That is the fast form both for one
sensor sample and for a batch.
"""

from typing import Any

import numpy as np

type Parts = tuple[Any, ...]


def quaternion(roll: Any, pitch: Any, yaw: Any) -> Parts:
    half = np.array((roll, pitch, yaw)) / 2
    (cr, cp, cy), (sr, sp, sy) = np.cos(half), np.sin(half)
    return (
        sr * cp * cy - cr * sp * sy,
        cr * sp * cy + sr * cp * sy,
        cr * cp * sy - sr * sp * cy,
        cr * cp * cy + sr * sp * sy,
    )


def inverse(q: Parts) -> Parts:
    return -q[0], -q[1], -q[2], q[3]


def multiply(p: Parts, q: Parts) -> Parts:
    (a, b, c, d), (x, y, z, w) = p, q
    return (
        d * x + a * w + b * z - c * y,
        d * y - a * z + b * w + c * x,
        d * z + a * y - b * x + c * w,
        d * w - a * x - b * y - c * z,
    )


def rotate(q: Parts, vector: Parts) -> Parts:
    return multiply(multiply(q, (*vector, 0.0)), inverse(q))[:3]


def angles(q: Parts, planar: bool = False) -> Parts:
    """Roll, pitch and yaw. A planar robot can somersault, so its pitch spans ±π and its roll ±π/2."""
    x, y, z, w = q
    up_x, up_y, up_z = 2 * (x * z - w * y), 2 * (y * z + w * x), w * w - x * x - y * y + z * z
    if planar:
        yaw = np.arctan2(2 * (w * z - x * y), w * w - x * x + y * y - z * z)
        return np.arctan2(up_y, (up_x * up_x + up_z * up_z) ** 0.5), np.arctan2(-up_x, up_z), yaw
    yaw = np.arctan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)
    return np.arctan2(up_y, up_z), np.arctan2(-up_x, (up_y * up_y + up_z * up_z) ** 0.5), yaw
