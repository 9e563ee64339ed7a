"""Many copies of one robot, each with its own mass, friction, motor strength and command delay."""

import math

import mujoco
import mujoco.batch
import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.core.errors import RunError
from feat_ros.sim.scene import Scene
from feat_ros.task.disturbance import Disturbance
from feat_ros.task.robot import SPEED

SCALED_FIELDS = {
    "mass": ("body_mass", "body_inertia"),
    "friction": ("geom_friction", "pair_friction"),
    "strength": ("actuator_gear",),
}
DIVERGED = {
    int(mujoco.mjtWarning.mjWARN_BADQPOS): "position",
    int(mujoco.mjtWarning.mjWARN_BADQVEL): "velocity",
    int(mujoco.mjtWarning.mjWARN_BADQACC): "acceleration",
    int(mujoco.mjtWarning.mjWARN_BADCTRL): "command",
}


class Physics:
    """`step` advances every robot by `substeps` physics steps: one control period unless told otherwise."""

    def __init__(
        self,
        scene: Scene,
        disturbance: Disturbance,
        count: int,
        rng: np.random.Generator,
        threads: int = 0,
        substeps: int | None = None,
    ) -> None:
        self.scene, self.disturbance, self.rng = scene, disturbance, rng
        self.substeps = substeps or scene.substeps
        self.seconds: float = self.substeps * scene.model.opt.timestep
        self.batch = mujoco.batch.Batch(scene.model, count, threads)
        self.qpos, self.qvel, self._ctrl = self.batch.qpos, self.batch.qvel, self.batch.ctrl
        self.state = np.zeros((count, scene.robot.size))
        self.factors = {name: np.ones(count) for name in SCALED_FIELDS if getattr(disturbance, name) != (1, 1)}
        depth = 1 + math.ceil(disturbance.delay[1] / self.seconds)
        self.commands = np.zeros((count, depth, scene.model.nu))  # newest first
        self.blend = np.zeros((count, self.substeps, depth))  # each command's share of each physics step

    def arrays(self) -> dict[str, Array]:
        """The live arrays that hold this object's state. Call `apply_factors` after writing to them."""
        own = {"state": self.state, "commands": self.commands, "blend": self.blend}
        return {"mujoco": self.batch.state, **own, **self.factors}

    def reset(self, ids: Array, starts: Array | None = None) -> None:
        """New bodies for `ids`, near the start pose, or at the rows of `starts` (qpos, then qvel)."""
        model, start, rng = self.scene.model, self.scene.task.start, self.rng
        self.batch.reset(ids, stage=mujoco.mjtStage.mjSTAGE_NONE)
        if starts is None:
            spread = start.position_noise
            self.qpos[ids] = self.scene.start + rng.uniform(-spread, spread, (len(ids), model.nq))
            self.qvel[ids] = start.velocity_noise * rng.standard_normal((len(ids), model.nv))
        else:
            self.qpos[ids], self.qvel[ids] = np.hsplit(starts, [model.nq])
        for name, factor in self.factors.items():
            factor[ids] = self.disturbance.draw(name, ids, rng)
        self.apply_factors(ids)
        self.commands[ids] = 0
        if self.disturbance.delay[1]:
            late = self.disturbance.draw("delay", ids, rng)[:, None, None] / model.opt.timestep
            begins = late - self.substeps * np.arange(self.blend.shape[2]) - np.arange(self.substeps)[:, None]
            self.blend[ids] = np.clip(begins + self.substeps, 0, 1) - np.clip(begins, 0, 1)
        self.state[ids] = self.scene.state(self.qpos[ids], self.qvel[ids])

    def apply_factors(self, ids: Array) -> None:
        for name, factor in self.factors.items():
            for field in SCALED_FIELDS[name]:
                self.batch.expand(field)[ids] = np.multiply.outer(factor[ids], getattr(self.scene.model, field))
        if self.factors:
            self.batch.set_const(ids)

    def step(self, action: Array) -> Array:
        """Apply `[count, joints]` actions in [-1, 1], and return the new states."""
        control = action * self.scene.control_scale
        if self.disturbance.delay[1]:
            self.commands[:, 1:] = self.commands[:, :-1]
            self.commands[:, 0, self.scene.motors] = control
            self.batch.rollout(self.substeps, self.blend @ self.commands, record=())
        else:
            self._ctrl[:, self.scene.motors] = control
            self.batch.step(nstep=self.substeps)
        if self.batch.warning.any():
            self._refuse_divergence()
        state = self.scene.state(self.qpos, self.qvel)
        state[:, SPEED] = self.scene.robot.forward_speed(self.state, state, self.seconds)
        self.state[:] = state
        return state

    def _refuse_divergence(self) -> None:
        """MuJoCo silently restarts a simulation that blows up, which would pass for a huge speed."""
        for kind, what in DIVERGED.items():
            for env in np.flatnonzero(self.batch.warning[:, kind, 1]):
                raise RunError(
                    f"the simulation diverged: {what} {self.batch.warning[env, kind, 0]} of env {env} is NaN or huge; "
                    "check the model's timestep, gears and masses"
                )
