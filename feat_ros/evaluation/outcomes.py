"""What happened in each of many independent stretches of running: the evidence that a policy is judged on."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Self

import numpy as np

from feat_ros.core.arrays import Array

FALL_LIMIT = 0.05  # the default limit on the chance of a fall in an episode


@dataclass(frozen=True)
class Outcomes:
    """A row for each episode, or on a robot for each block of steps."""

    returns: Array
    steps: Array
    violations: Array  # steps that broke any constraint
    costs: Array  # [rows, constraints]: the share of steps that broke each
    fell: Array
    stopped: Array  # the monitor braked, or would have at a hard limit
    shielded: Array = field(default_factory=lambda: np.zeros(0))  # steps that a shield drove
    means: Array = field(default_factory=lambda: np.zeros(0))  # [rows, the task's reported signals], in simulation

    def __len__(self) -> int:
        return len(self.returns)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))
