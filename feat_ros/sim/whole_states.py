"""The states of simulated robots with every signal filled in: commands, torques, contacts and the gait's clock."""

import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.sim.commands import CommandSampler
from feat_ros.sim.contacts import read_contacts
from feat_ros.sim.gait import Stride
from feat_ros.sim.physics import Physics
from feat_ros.task.disturbance import Disturbance, Sensors
from feat_ros.task.signals import KNOWN_DISTURBANCES


class WholeStates:
    """`state` is what the next action starts from. Contacts and torques are those of the last physics step."""

    def __init__(self, physics: Physics, sensors: Sensors) -> None:
        self.physics, self.sensors = physics, sensors
        scene, count = physics.scene, len(physics.state)
        self.task, self.signals = scene.task, scene.mdp.signals
        self.commands = CommandSampler(self.task.commands, count, physics.rng)
        self.state = np.zeros((count, self.signals.size))
        self.phase = np.zeros(count)  # as a share of the stride
        self._stride = self.task.gait and Stride(scene, self.task.gait)
        self._radii = np.array([scene.model.geom(foot).size[0] for foot in self.task.feet])
        self._sensordata, self._forces = map(physics.engine.output, ("sensordata", "qfrc_actuator"))

    def arrays(self) -> dict[str, Array]:
        """The live arrays that hold this object's state."""
        commands = {"command": self.commands.values, "command_remaining": self.commands.remaining}
        return {"whole_state": self.state, "phase": self.phase, **commands}

    def reset(self, ids: Array) -> None:
        self.commands.draw(ids)
        self.phase[ids] = 0
        self.physics.engine.forward(ids)
        self.state[ids] = 0
        self.state[ids, self.signals.span("disturbance")] = np.transpose(list(map(self._drawn, KNOWN_DISTURBANCES)))[
            ids
        ]
        self.state[ids] = self._whole(ids, self.physics.state[ids], 0.0, 0.0)

    def advance(self, reached: Array, action: Array) -> Array:
        """The whole of the states that `action` has `reached`, under the commands that it answered."""
        seconds = self.physics.seconds
        if self.task.gait:
            self.phase[:] = (self.phase + seconds / self.task.gait.seconds) % 1
        whole = self._whole(slice(None), reached, action, seconds)
        self.commands.advance(seconds)
        ids = np.flatnonzero(self.commands.changed | self.physics.pushed)
        interrupted = self._whole(ids, self.physics.state[ids], action[ids], seconds) if len(ids) else whole[ids]
        self.state[:] = whole
        self.state[ids] = interrupted
        return whole

    def _whole(self, ids: Array | slice, own: Array, action: Array | float, seconds: float) -> Array:
        span, before, command = self.signals.span, self.state[ids], self.commands.values[ids]
        torque = self._forces[ids][:, self.physics.scene.dofs] if seconds else 0.0
        whole = self.signals.complete(own, command, action, before[:, span("last_action")], torque)
        contacts = read_contacts(self._sensordata[ids], self._radii)
        whole[:, span("body_contact")] = contacts.body[:, None]
        if self.task.feet:
            whole[:, span("feet.contact")] = contacts.feet
            whole[:, span("feet.height")] = contacts.height
            whole[:, span("feet.slip")] = contacts.slip
            for timer, running in (("feet.air_time", ~contacts.feet), ("feet.stance_time", contacts.feet)):
                whole[:, span(timer)] = running * (before[:, span(timer)] + seconds)
        if self._stride:
            stepping = self._stride.stepping(command, whole[:, span("body_velocity")])
            whole[:, span("clock")] = self._stride.clock(self.phase[ids, None], stepping)
            whole[:, span("feet.lift_error")] = contacts.height - self._stride.lift(self.phase[ids, None], stepping)
        whole[:, span("disturbance")] = before[:, span("disturbance")]
        return whole

    def _drawn(self, name: str) -> Array:
        """`[count]`: each robot's value of a disturbance."""
        drawn = self.physics.factors | {"delay": self.physics.delay, "sigma": self.sensors.sigma[:, 0]}
        return drawn[name] if name in drawn else np.full(len(self.state), Disturbance.model_fields[name].default[0])
