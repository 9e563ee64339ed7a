"""The shield: a recovery policy that drives whenever the policy's own action is too great a risk."""

from types import EllipsisType

import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.core.errors import InputError
from feat_ros.core.files import share
from feat_ros.runtime.policy import Policy, load_policy
from feat_ros.runtime.steering import widened_to_zero
from feat_ros.task.actuation import Actuation
from feat_ros.task.definition import Constraint, Task
from feat_ros.task.mdp import Mdp

SHIPPED, NONE = "true", "false"
ITS_OWN = ("observation", "drive", "drive.scale")  # a shield brings these with it


class Shield:
    """Guards `count` robots. Call `guard` once in each control period."""

    def __init__(self, policy: Policy, count: int = 1) -> None:
        assert policy.manifest.shield
        self.policy, self.takeover = policy, policy.manifest.shield
        self.actuation, self._period = policy.mdp.actuation, policy.manifest.task.control_period
        self.spell = np.zeros(count, int)  # periods for which it has driven on end
        self.memory = policy.blank_memory(count)
        self._lowest, self._highest = _trained_range(policy.mdp)

    @property
    def driving(self) -> Array:
        return self.spell > 0

    @property
    def overstays(self) -> Array:
        """Where it has driven for so long that the policy is unlikely ever to get the robot back."""
        return self.spell * self._period > self.takeover.longest

    def reset(self, ids: Array | EllipsisType = ...) -> None:
        self.memory[ids], self.spell[ids] = 0, 0

    def guard(self, seen: Array, state: Array, command: Array, actuation: Actuation) -> Array:
        """The joint commands to apply: `command`, meant for `actuation`, or where it is now `driving` its own.

        `seen` is the shield's observation. Of `state` it reads the joints.
        """
        proposed = self.actuation.matching(command, state, actuation).clip(-1, 1)
        recovery, self.memory, risk = self.policy.assess(seen.clip(self._lowest, self._highest), self.memory, proposed)
        may_hand_back = self.spell * self._period >= self.takeover.shortest
        is_safe = (risk <= self.takeover.above) & (may_hand_back | ~self.driving)  # false for a risk of NaN
        self.spell = np.where(is_safe, 0, self.spell + 1)
        if self.memory.size:  # it begins with the action that was applied
            self.memory[is_safe, : proposed.shape[1]] = proposed[is_safe]
        return np.where(is_safe[:, None], command, self.actuation.command(recovery))


def _trained_range(mdp: Mdp) -> tuple[Array, Array]:
    """Of each observed value. Only commands have one."""
    lowest, highest = np.full(mdp.signals.size, -np.inf), np.full(mdp.signals.size, np.inf)
    if mdp.task.commands.any:
        commands = mdp.signals.span("command")
        lowest[commands], highest[commands] = widened_to_zero(mdp.command_ranges)
    return lowest[mdp.observed], highest[mdp.observed]


def drive_misfit(policy: Policy, mdp: Mdp) -> str | None:
    """Why `policy` cannot take turns at driving with the policies of `mdp`."""
    if policy.mdp.actuation.is_position != mdp.actuation.is_position:
        return "one drives joints by torque, and the other by position"
    return policy.manifest.mismatch(mdp, but_for=ITS_OWN)


def misfit(shield: Policy, mdp: Mdp) -> str | None:
    """Why `shield` cannot guard the policies of `mdp`."""
    if shield.manifest.task.commands.any != mdp.task.commands.any:
        return "only one of the two follows a velocity command"
    return drive_misfit(shield, mdp)


def shipped_shield(mdp: Mdp) -> Policy | None:
    shields = map(load_policy, sorted((share() / "models").glob("*shield.onnx")))
    return next((shield for shield in shields if not misfit(shield, mdp) and _same_aims(shield, mdp.task)), None)


def _same_aims(shield: Policy, task: Task) -> bool:
    """A recovery policy that nobody steers goes on with its own task, such as running flat out."""
    own = shield.manifest.task

    def is_kept(theirs: Constraint) -> bool:
        ours = (each for each in own.constraints.values() if each.signal == theirs.signal)
        return any(theirs.low <= each.low and each.high <= theirs.high for each in ours)

    return own.commands.any or (own.reward == task.reward and all(map(is_kept, task.constraints.values())))


def load_shield(name: str, mdp: Mdp) -> Policy | None:
    """The shield that a user asked for: `true` for the shipped one, `false` for none, or a name or a path."""
    if name == NONE:
        return None
    shield = shipped_shield(mdp) if name == SHIPPED else load_policy(name)
    if shield is None:
        raise InputError(
            "shield: no shipped shield fits this robot and task; train one with `feat shield`, and give its folder"
        )
    if not shield.manifest.shield:
        raise InputError(f"shield: {shield.origin} is a policy, and no shield; train one with `feat shield`")
    if difference := misfit(shield, mdp):
        raise InputError(f"shield: {shield.origin} does not fit the policy's robot, where {difference}")
    return shield
