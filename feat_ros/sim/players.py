"""Policy files at the controls of simulated robots, whose scene may have been made for another policy."""

import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.runtime.policy import Policy
from feat_ros.safety.shield import Shield
from feat_ros.sim.envs import Envs
from feat_ros.task.disturbance import Sensors
from feat_ros.task.mdp import Mdp

EVERY_ROBOT = slice(None)


class Readings:
    """What a policy of `mdp` observes of the robots `ids`. A value that the scene observes too has the same noise."""

    def __init__(self, mdp: Mdp, envs: Envs, ids: slice = EVERY_ROBOT) -> None:
        self._mdp, self._envs, self._ids = mdp, envs, ids
        known = envs.mdp.observation_names
        self._shared = np.array([name in known for name in mdp.observation_names])
        self._places = [known.index(name) for name in mdp.observation_names if name in known]
        self._sensors = None
        if not self._shared.all():
            self._sensors = Sensors(envs.sensors.disturbance, count := len(envs.age[ids]), mdp.channels, envs.rng)
            self._sensors.reset(np.arange(count))

    def arrays(self) -> dict[str, Array]:
        """The live arrays that hold this object's state."""
        return self._sensors.arrays() if self._sensors else {}

    def read(self) -> Array:
        envs, mdp = self._envs, self._mdp
        shared = envs.seen[self._ids][:, self._places]
        if self._sensors is None:
            return shared
        asked = envs.whole.commands.values[self._ids] if envs.whole else 0.0
        seen = self._sensors.read(mdp.observe(mdp.signals.complete(envs.state[self._ids], asked)))
        seen[:, self._shared] = shared
        return seen


class Player:
    """One policy, with its memory, for the robots `ids`."""

    def __init__(self, policy: Policy, envs: Envs, ids: slice = EVERY_ROBOT) -> None:
        self.policy, self.ids = policy, ids
        self.readings = Readings(policy.mdp, envs, ids)
        self.memory = policy.blank_memory(len(envs.age[ids]))
        self._scenes = envs.mdp.actuation

    def arrays(self) -> dict[str, Array]:
        """The live arrays that hold this object's state."""
        return {"memory": self.memory, **self.readings.arrays()}

    def forget(self, over: Array) -> None:
        """`over` marks, among all the scene's robots, those that begin a new episode."""
        self.memory[over[self.ids]] = 0

    def act(self) -> Array:
        """Its next actions, on the scale of the scene's drive."""
        action, self.memory[:] = self.policy.act(self.readings.read(), self.memory)
        own = self.policy.mdp.actuation
        return action if np.array_equal(own.scale, self._scenes.scale) else self._scenes.action(own.command(action))

    def recall(self, applied: Array) -> None:
        """Have it remember these actions, on the scene's scale, in place of its own last ones."""
        if self.memory.size:
            self.memory[:, : applied.shape[1]] = self.policy.mdp.actuation.action(self._scenes.command(applied))


class ShieldedRobots:
    """Steps robots under a shield, which sees them through the same faulty sensors as their policy."""

    def __init__(self, policy: Policy, envs: Envs) -> None:
        self.shield = Shield(policy, len(envs.age))
        self._envs, self._readings = envs, Readings(policy.mdp, envs)

    def step(self, proposed: Array) -> tuple[Array, Array]:
        """The actions that were applied, and the states that they led to."""
        envs, shield, policys = self._envs, self.shield, self._envs.mdp.actuation
        command = shield.guard(self._readings.read(), envs.sensed_state(), policys.command(proposed), policys)
        driving = shield.driving[:, None]
        action = np.where(driving, policys.action(command), proposed)
        kp, kd = np.where(driving, shield.actuation.kp, policys.kp), np.where(driving, shield.actuation.kd, policys.kd)
        return action, envs.step(action, kp, kd)
