"""What the networks take and give, and what a policy remembers."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch

from feat_ros.learning.mirror import Reflection
from feat_ros.sim.symmetry import Symmetry
from feat_ros.task.mdp import Mdp


class Clock(NamedTuple):
    step: float  # the share of a stride in one control period
    commands: tuple[int, ...]  # where the observation holds them


class Mirror(NamedTuple):
    known: Reflection  # of the observed, estimated and privileged values
    action: Reflection
    clock: Reflection


@dataclass(frozen=True)
class Layout:
    """Counts of values. `Task` explains the names."""

    observations: int
    actions: int
    estimated: int = 0
    privileged: int = 0
    last_action: bool = False
    history: int = 0
    clock: Clock | None = None
    mirror: Mirror | None = None

    @property
    def known(self) -> int:
        return self.observations + self.estimated + self.privileged

    @classmethod
    def of(cls, mdp: Mdp, symmetry: Symmetry | None) -> Self:
        task = mdp.task
        commands = tuple(np.flatnonzero(np.array(mdp.channels.noise) == "").tolist())
        return cls(
            observations=len(mdp.observed),
            actions=len(mdp.robot.joints),
            estimated=len(mdp.estimated),
            privileged=len(mdp.known) - len(mdp.observed) - len(mdp.estimated),
            last_action=task.last_action,
            history=task.history,
            clock=Clock(task.control_period / task.gait.seconds, commands) if task.gait else None,
            mirror=Mirror(*(Reflection(torch.tensor(index), torch.tensor(sign).float()) for index, sign in symmetry))
            if symmetry
            else None,
        )
