"""What the gate needs to know of one kind of joint drive: how to limit it, start it and stop it.

An output is what goes to the drive, as one flat array in the policy's order and signs: a torque for each joint,
or else each joint's target, then each kp, then each kd.
"""

from abc import ABC, abstractmethod
from typing import Protocol

import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.runtime.policy import Policy
from feat_ros.runtime.readings import Sample
from feat_ros.runtime.stamps import PeriodClock
from feat_ros.safety.schedule import Schedule
from feat_ros.safety.shielding import Shielding
from feat_ros.safety.thresholds import Safety
from feat_ros.task.actuation import Actuation
from feat_ros.task.mdp import Mdp
from feat_ros.task.robot import VX, VZ


class SightedStop(Protocol):
    done: bool
    moving: bool  # whether the robot may still be on the move

    def output(self, sample: Sample, now: float) -> Array | None:
        """None keeps the last one."""


class Handling(ABC):
    """`limits` are torques. `brake` is the policy that the monitor runs in a stop, if there is one."""

    blind_spells: int  # how often a stop may lose its sensors and then trust them again

    def __init__(
        self, mdp: Mdp, safety: Safety, limits: Array, brake: Policy | None, shield: Policy | None = None
    ) -> None:
        self.mdp, self.safety, self.limits, self.brake = mdp, safety, limits, brake
        self.shielding = Shielding(shield, mdp.actuation) if shield else None

    def start_brake(self) -> "BrakePolicy | None":
        """Without a brake, a shield that follows a command will do: it is given none."""
        if self.brake:
            return BrakePolicy(self.brake, self.brake.blank_memory())
        if self.shielding and self.mdp.task.commands.any:
            return BrakePolicy(self.shielding.shield.policy, self.shielding.shield.memory.copy())
        return None

    def at_rest(self, state: Array, leeway: float = 1.0) -> Array:
        """`[...]`, for states of any batch shape."""
        base = np.abs(state[..., VX : VZ + 1]).max(-1) / self.safety.rest_speed
        joints = np.abs(state[..., self.mdp.robot.velocities]).max(-1) / self.safety.rest_joint_speed
        return np.asarray(np.maximum(base, joints) <= leeway)

    def joint_command(self, output: Array) -> Array:
        """The torques or the targets."""
        return output[: len(self.limits)]

    @abstractmethod
    def of_command(self, command: Array, drive: Actuation, share: float = 1.0) -> Array:
        """The output for torques or targets that are meant for `drive`. `share` rises to 1 after arming."""

    @abstractmethod
    def limited(self, output: Array, state: Array | None) -> Array:
        """The nearest output within the torque limits."""

    @abstractmethod
    def torque(self, output: Array, state: Array) -> Array: ...

    @abstractmethod
    def limp(self, output: Array) -> Array:
        """What the drive may repeat for ever."""

    @abstractmethod
    def settled(self, output: Array, state: Array) -> Array:
        """The output after a stop, while the sensors are sound."""

    @abstractmethod
    def rise(self, state: Array) -> Schedule | None:
        """What takes the robot from rest to where its policy can begin, if anything must."""

    @abstractmethod
    def joint_pose_problem(self, state: Array) -> str | None:
        """Why the robot cannot be armed with its joints as they are."""

    @abstractmethod
    def sighted_stop(self, output: Array, moving: bool, now: float) -> SightedStop: ...

    @abstractmethod
    def blind_stop(self, output: Array, moving: bool) -> Schedule: ...


class BrakePolicy:
    """Runs a policy once in each control period."""

    def __init__(self, policy: Policy, memory: Array) -> None:
        self.actuation = policy.mdp.actuation
        self._policy, self._mdp, self._memory = policy, policy.mdp, memory
        self._clock = PeriodClock(self._mdp.task.control_period)

    def command(self, sample: Sample) -> Array | None:
        if not self._clock.begins_period(sample.stamp):
            return None
        seen = self._mdp.observe(self._mdp.signals.complete(sample.state))
        action, self._memory = self._policy.act(seen[None], self._memory)
        return self.actuation.command(action[0])
