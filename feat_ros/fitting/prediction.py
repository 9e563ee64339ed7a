"""What simulated bodies predict of a recording, each following every clip at once."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.core.devices import Device
from feat_ros.fitting.clips import Clips
from feat_ros.sim.physics import Physics
from feat_ros.sim.scene import Scene
from feat_ros.task.disturbance import Disturbance
from feat_ros.task.robot import ROLL, YAW

FACTORS = ("mass", "payload", "friction", "joint_damping", "joint_friction")
_EVERY_CHANGE = Disturbance.model_validate(dict.fromkeys((*FACTORS, "joint_strength"), (0.5, 1)))


@dataclass(frozen=True)
class Body:
    """One guess at a robot."""

    factors: dict[str, float]  # each of FACTORS, as in `Disturbance`
    strengths: Array  # by joint
    delay: float
    form: dict[str, float]  # empty for the model's own


@dataclass(frozen=True)
class Predictor:
    scene: Scene
    clips: Clips
    threads: int
    device: Device
    parts: int = 1  # into which each of the model's physics steps is cut
    with_form: bool = False  # whether the bodies have a form of their own
    _physics: dict[int, Physics] = field(default_factory=dict, init=False)  # by the count of bodies

    def predict(self, bodies: Sequence[Body], starts: Array) -> Array:
        """`[bodies, clips, readings, state]`, from the states `[bodies, clips, state]`."""
        clips, physics = self.clips, self._physics_of(bodies)
        by_delay = {delay: clips.outputs(delay, self.parts) for delay in {body.delay for body in bodies}}
        outputs = np.concatenate([by_delay[body.delay] for body in bodies], axis=1)
        predicted = np.empty((len(physics.state), *clips.readings.shape[1:]))
        predicted[:, 0] = starts.reshape(len(predicted), -1)
        physics.place(predicted[:, 0])
        for step, output in enumerate(outputs):
            parts = np.hsplit(output, output.shape[1] // len(self.scene.robot.joints))
            predicted[:, 1 + step // (clips.stride * self.parts)] = physics.drive(*parts)
        predicted[..., ROLL : YAW + 1] = np.unwrap(predicted[..., ROLL : YAW + 1], axis=1)
        return predicted.reshape(len(bodies), *clips.readings.shape)

    def _physics_of(self, bodies: Sequence[Body]) -> Physics:
        each, count = len(self.clips), len(self.clips) * len(bodies)
        if len(bodies) not in self._physics:
            scene, rng = self.scene.finer(self.parts), np.random.default_rng(0)
            self._physics[len(bodies)] = Physics(scene, _EVERY_CHANGE, count, rng, self.threads, 1, self.device)
        physics, ids = self._physics[len(bodies)], np.arange(count)
        at_rest = np.concatenate((self.scene.start, np.zeros(self.scene.model.nv)))
        physics.reset(ids, np.tile(at_rest, (count, 1)))
        for name in FACTORS:
            physics.factors[name][:] = np.repeat([body.factors[name] for body in bodies], each)
        physics.motor_errors[:, self.scene.motors] = np.repeat([body.strengths - 1 for body in bodies], each, axis=0)
        if self.with_form:
            self._give_form(physics, bodies)
        physics.apply_factors(ids)
        return physics

    def _give_form(self, physics: Physics, bodies: Sequence[Body]) -> None:
        def factors(name: str) -> Array:
            return np.repeat([body.form[name] for body in bodies], len(self.clips))[:, None]

        model, dofs = self.scene.model, self.scene.dofs
        physics.batch.expand("geom_solref")[..., 0] = factors("contact_softness") * model.geom_solref[:, 0]
        physics.batch.expand("dof_armature")[:, dofs] = factors("rotor_inertia") * model.dof_armature[dofs]
