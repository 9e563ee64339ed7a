"""Batched episodes of a task: physics, sensors and the episode clock."""

import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.core.devices import Device
from feat_ros.sim.physics import Physics
from feat_ros.sim.scene import Scene
from feat_ros.sim.whole_states import WholeStates
from feat_ros.task.disturbance import Disturbance, Sensors
from feat_ros.task.falls import FallDetector


class Envs:
    """`count` robots. The caller resets those whose episode is `over`, once it has read their last state."""

    def __init__(
        self,
        scene: Scene,
        disturbance: Disturbance,
        count: int,
        rng: np.random.Generator,
        threads: int = 0,
        starts: Array | None = None,
        end_on_fall: bool = False,
        device: Device = "cpu",
    ) -> None:
        self.mdp, self.starts, self.rng = scene.mdp, starts, rng
        self.end_on_fall = end_on_fall or scene.task.fall_ends_episode
        self.physics = Physics(scene, disturbance, count, rng, threads, device=device)
        self.sensors = Sensors(disturbance, count, self.mdp.channels, rng)
        self.falls = FallDetector(self.mdp, (count,))
        self.whole = WholeStates(self.physics, self.sensors) if self.mdp.signals.extended else None
        self.state = self.whole.state if self.whole else self.physics.state
        self.seen = np.zeros((count, len(self.mdp.observed)), np.float32)
        self.age = np.zeros(count, int)
        self.reset(np.arange(count))

    def arrays(self) -> dict[str, Array]:
        """The live arrays that hold this object's state."""
        parts = self.physics.arrays() | self.sensors.arrays() | self.falls.arrays()
        return {"seen": self.seen, "age": self.age, **parts, **(self.whole.arrays() if self.whole else {})}

    def reset(self, ids: Array) -> None:
        self.physics.reset(ids, None if self.starts is None else self.rng.choice(self.starts, len(ids)))
        self.sensors.reset(ids)
        self.falls.reset(ids)
        if self.whole:
            self.whole.reset(ids)
        self.seen[ids] = self.sensors.read(self.mdp.observe(self.state[ids]), ids)
        self.age[ids] = 0

    def step(self, action: Array, kp: Array | None = None, kd: Array | None = None) -> Array:
        """Apply actions in [-1, 1]. Returns the states that they led to; `seen` and `falls` are then up to date.

        `state` and `seen` also show any push or new command that came next.
        """
        state = self.physics.step(action, kp, kd)
        if self.whole:
            state = self.whole.advance(state, action)
        self.seen[:] = self.sensors.read(self.mdp.observe(self.state))
        self.falls.update(state)
        self.age += 1
        return state

    def sensed_state(self) -> Array:
        """`state`, with each observed value as it was seen."""
        sensed = self.state.copy()
        sensed[:, self.mdp.observed] = self.seen
        return sensed

    def interrupted(self) -> Array:
        """Where a push or a new command followed the last step."""
        return self.physics.pushed | self.whole.commands.changed if self.whole else self.physics.pushed

    def over(self) -> Array:
        over: Array = self.age >= self.mdp.task.episode_steps
        if self.end_on_fall:
            over |= self.falls.down
        return over
