"""What is to be found of a body, what is believed of it beforehand, and what is known afterwards."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from feat_ros.core.arrays import Array
from feat_ros.fitting.clips import EARLIEST, LONGEST_DELAY
from feat_ros.fitting.prediction import FACTORS, Body
from feat_ros.sim.scene import Scene

STRENGTH_SPREAD, MOTOR_SPREAD = 0.15, 0.08  # of all motors together, and of each beyond that


class Unknown(NamedTuple):
    """What is believed before the recording."""

    usual: float
    spread: float
    least: float
    most: float
    blur: float  # a standard error that stays however long the recording, as contacts make the search rough


# Factors on the time constant of each contact and on each driven joint's armature. No disturbance varies them.
FORM = {"contact_softness": Unknown(1, 0.6, 0.3, 5, 0), "rotor_inertia": Unknown(1, 0.6, 0.1, 5, 0)}


@dataclass(frozen=True)
class Estimate:
    value: float
    error: float  # one standard error
    unknown: Unknown


class Unknowns:
    """A `Body` as one vector: its factors, its delay, its form if that is asked for, and then each strength."""

    def __init__(self, scene: Scene, with_form: bool = False) -> None:
        model, self.joints = scene.model, len(scene.robot.joints)
        base, whole = model.body_mass[scene.base_body], model.body_subtreemass[scene.base_body]
        self._weight = float(whole)
        torque = float(np.mean(scene.robot.torque_limits))
        # Scaling every mass and force alike changes no motion, unless a spring of known stiffness takes part.
        # Left free, that scale would follow the model's small errors, such as its timestep.
        self.holds_mass = not model.jnt_stiffness[model.dof_jntid[scene.dofs]].any()
        self.named = {
            "mass": Unknown(1, 1e-4, 0.9999, 1.0001, 0) if self.holds_mass else Unknown(1, 0.15, 0.5, 2.5, 0.012),
            "payload": Unknown(0, 0.15 * whole, -0.4 * base, 2 * whole, 0.022 * whole),
            "friction": Unknown(1, 0.3, 0.1, 4, 0.05),
            "joint_damping": Unknown(1, 0.5, 0, 20, 0.025),
            "joint_friction": Unknown(0, 0.02 * torque, 0, 0.3 * torque, 0.003 * torque),
            "delay": Unknown(0, 0.015, EARLIEST, LONGEST_DELAY, 0.0006),
        } | (FORM if with_form else {})
        self.strength = Unknown(1, STRENGTH_SPREAD, 0.1, 2.5, 0.01)
        self.strengths = slice(len(self.named), None)
        every = [*self.named.values(), *[self.strength] * self.joints]
        self.usual, self.spread, self.least, self.most, _ = np.array(every, float).T
        motors = STRENGTH_SPREAD**2 + MOTOR_SPREAD**2 * np.eye(self.joints)
        prior = block_diag(np.diag(self.spread[: len(self.named)] ** 2), motors)
        self.whitening = np.linalg.inv(np.linalg.cholesky(prior))

    def nudges(self, values: Array, share: float) -> Array:
        """Rows of small changes that span all unknowns, within their bounds. `share` is of each spread.

        One scales the weight and every force alike, which hardly changes any motion. As a sum of separate
        differences, that small effect would drown in their roughness. Where the mass is held, the payload stands in.
        """
        steps = share * self.spread
        steps[(values + steps).clip(self.least, self.most) != values + steps] *= -1
        rows = np.diag(steps)
        is_force = np.array([name not in ("friction", "delay", *FORM) for name in self.named] + [True] * self.joints)
        rows[0] = 2 * share * values * is_force * self.spread[0]
        if self.holds_mass:
            scaling = 8 * share * STRENGTH_SPREAD
            rows[1, 1], rows[1, self.strengths] = scaling * (self._weight + values[1]), scaling * values[self.strengths]
        return rows

    def body(self, values: Array) -> Body:
        named = dict(zip(self.named, values.tolist(), strict=False))
        factors = {name: named[name] for name in FACTORS}
        form = {name: named[name] for name in FORM if name in named}
        return Body(factors, values[self.strengths], named["delay"], form)

    def extended(self, values: Array) -> Array:
        """`values`, with the usual form if they lack one."""
        first = len(values) - self.joints
        return np.insert(values, first, self.usual[first : len(self.named)])


@dataclass(frozen=True)
class BodyFit:
    unknowns: Unknowns
    values: Array
    covariance: Array

    @property
    def body(self) -> Body:
        return self.unknowns.body(self.values)

    def estimates(self) -> dict[str, Estimate]:
        """By the names of `Disturbance`. `strength` is the motors' mean."""
        return {name: self._estimate(weights, unknown) for name, (weights, unknown) in self._weights().items()}

    def motors(self) -> list[Estimate]:
        rows = np.eye(len(self.values))[self.unknowns.strengths]
        return [self._estimate(weights, self.unknowns.strength) for weights in rows]

    def correlation(self, first: str, second: str) -> float:
        one, other = (self._weights()[name][0] for name in (first, second))
        covariance = self.covariance
        return float(one @ covariance @ other / np.sqrt((one @ covariance @ one) * (other @ covariance @ other)))

    def _weights(self) -> dict[str, tuple[Array, Unknown]]:
        unknowns, rows = self.unknowns, np.eye(len(self.values))
        named = zip(rows, unknowns.named.items(), strict=False)
        found = {name: (row, unknown) for row, (name, unknown) in named if name not in FORM}
        return found | {"strength": (rows[unknowns.strengths].mean(0), unknowns.strength)}

    def _estimate(self, weights: Array, unknown: Unknown) -> Estimate:
        error = np.sqrt(weights @ self.covariance @ weights + unknown.blur**2)
        return Estimate(float(weights @ self.values), float(error), unknown)
