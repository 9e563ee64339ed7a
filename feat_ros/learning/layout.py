"""What the networks take and give, and what a policy remembers."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch

from feat_ros.core.arrays import Array
from feat_ros.learning.mirror import Reflection
from feat_ros.sim.symmetry import Symmetry
from feat_ros.task.definition import Gait
from feat_ros.task.mdp import Mdp


class Clock(NamedTuple):
    step: float  # the share of a stride in one control period
    commands: tuple[int, ...]  # where the observation holds them
    velocity: tuple[int, ...]  # where the known values hold the body's x and y velocity

    @classmethod
    def of(cls, mdp: Mdp, gait: Gait) -> Self:
        def places(signals: list[str], among: Array) -> tuple[int, ...]:
            return tuple(np.flatnonzero(np.isin(among, mdp.signals.columns_of(signals))).tolist())

        commands = places(["command"], mdp.observed) if mdp.task.commands.any else ()
        velocity = places(["body_velocity.x", "body_velocity.y"], mdp.known)
        return cls(mdp.task.control_period / gait.seconds, commands, velocity)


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
        return cls(
            observations=len(mdp.observed),
            actions=len(mdp.robot.joints),
            estimated=len(mdp.estimated),
            privileged=len(mdp.known) - len(mdp.observed) - len(mdp.estimated),
            last_action=task.last_action,
            history=task.history,
            clock=Clock.of(mdp, task.gait) if task.gait else None,
            mirror=Mirror(*(Reflection(torch.tensor(index), torch.tensor(sign).float()) for index, sign in symmetry))
            if symmetry
            else None,
        )
