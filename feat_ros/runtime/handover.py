"""What the trainer and the other nodes agree on while it adapts a policy to the running robot."""

import math
from enum import StrEnum

from pydantic import Field

from feat_ros.core.config import Settings, Whole
from feat_ros.runtime.control import Control
from feat_ros.runtime.policy import Policy

LEASE_SECONDS = 0.7
RENEW_SECONDS = 0.1  # how often a trainer says its phase


class Rounds(Settings):
    """The `adaptation` section of a config file."""

    seconds: float = Field(60.0, ge=5, le=600)  # of driving, for the first recording and for each trial
    rounds: Whole = Field(3, ge=1, le=100)  # at most


class Phase(StrEnum):
    WATCHING = "watching"  # the last good policy
    THINKING = "thinking"  # fitting and training, for which the robot may rest
    TRYING = "trying"  # a new policy
    DONE = "done"


class PhaseLease:
    """A phase lasts only as long as the trainer keeps saying it."""

    def __init__(self) -> None:
        self._phase, self._ends = "", -math.inf

    def renew(self, phase: str, now: float) -> None:
        self._phase, self._ends = phase, now + LEASE_SECONDS

    def holds(self, phase: Phase, now: float) -> bool:
        return self._phase == phase and now < self._ends


class Handover:
    """Which policy the controller runs: the one on trial while its lease holds, or else the last good one."""

    def __init__(self, control: Control) -> None:
        self.lease = PhaseLease()
        self._control = control
        self._good = control.policy
        self._trial: Policy | None = None

    def offer_good(self, policy: Policy) -> None:
        self._control.require_fit(policy)
        self._good = policy

    def offer_trial(self, policy: Policy) -> None:
        self._control.require_fit(policy)
        self._trial = policy

    def apply(self, now: float) -> None:
        """Set the controller up for its next period."""
        self._control.upcoming = self._trial if self._trial and self.lease.holds(Phase.TRYING, now) else self._good
