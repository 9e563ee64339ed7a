"""Which policy the controller runs while a trainer tries new ones on the robot."""

import math

from feat_ros.runtime.control import Control
from feat_ros.runtime.policy import Policy

LEASE_SECONDS = 0.7
RENEW_SECONDS = 0.1  # how often a trainer asks again


class Handover:
    """Exploring, and the policy on trial, last only as long as the trainer keeps asking for them."""

    def __init__(self, control: Control) -> None:
        self._control = control
        self._good = control.policy
        self._trial: Policy | None = None
        self._lease_ends = -math.inf

    def offer_good(self, policy: Policy) -> None:
        self._control.require_fit(policy)
        self._good = policy

    def offer_trial(self, policy: Policy) -> None:
        self._control.require_fit(policy)
        self._trial = policy

    def renew(self, explore: bool, now: float) -> None:
        self._lease_ends = now + LEASE_SECONDS if explore else -math.inf

    def apply(self, now: float) -> None:
        """Set the controller up for its next period."""
        exploring = self._control.exploring = now < self._lease_ends
        self._control.upcoming = self._trial if exploring and self._trial else self._good
