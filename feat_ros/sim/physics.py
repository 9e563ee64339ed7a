"""Many copies of one robot, each with its own body, motors, ground and command delay."""

import math
from importlib.util import find_spec

import mujoco
import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.core.devices import Device
from feat_ros.core.errors import InputError
from feat_ros.sim.engine import Engine
from feat_ros.sim.model_files import compiled
from feat_ros.sim.scene import Scene
from feat_ros.sim.terrain import Terrain, add_bumps
from feat_ros.task.disturbance import PUSH_SECONDS, Disturbance
from feat_ros.task.robot import SPEED, VX, VZ, X, Y

SCALED_FIELDS = {"mass": ("body_mass", "body_inertia"), "friction": ("geom_friction", "pair_friction")}
DRAWN = (
    *("mass", "friction", "strength", "payload", "joint_strength"),
    *("joint_friction", "push", "roughness", "joint_damping"),
)
SERVO_FIELDS = ("actuator_gainprm", "actuator_biasprm", "actuator_forcerange")


def require_physics(device: Device) -> None:
    if device == "cpu":
        return
    if not (find_spec("jax") and find_spec("mujoco.mjx")):
        extra = "gpu" if device == "cuda" else "mjx"
        raise InputError(f"device: {device} needs MJX: run `pip install '.[{extra}]'` in the feat_ros source folder")
    from feat_ros.sim.mjx_engine import jax_device

    jax_device(device)


def _engine_for(model: mujoco.MjModel, count: int, threads: int, device: Device) -> Engine:
    if device == "cpu":
        return Engine(model, count, threads)
    require_physics(device)
    from feat_ros.sim.mjx_engine import MjxEngine

    return MjxEngine(model, count, threads, device)


def _on_bumps(scene: Scene, tallest: float) -> mujoco.MjModel:
    spec = scene.rigged()
    add_bumps(spec, tallest)
    model = compiled(spec)
    model.opt.timestep = scene.model.opt.timestep
    return model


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
        device: Device = "cpu",
    ) -> None:
        self.scene, self.disturbance, self.rng = scene, disturbance, rng
        self.substeps = substeps or scene.substeps
        self.seconds: float = self.substeps * scene.model.opt.timestep
        self._actuation = scene.mdp.actuation
        tallest_bump = disturbance.roughness[1]
        self.model = _on_bumps(scene, tallest_bump) if tallest_bump else scene.model
        self.engine = _engine_for(self.model, count, threads, device)
        self.batch = self.engine.batch
        self._terrain = Terrain(self.batch, tallest_bump) if tallest_bump else None
        self.qpos, self.qvel = self.batch.qpos, self.batch.qvel
        self.state = np.zeros((count, scene.robot.size))
        self.factors = {name: np.ones(count) for name in DRAWN if disturbance.departs(name)}  # each robot's draws
        self.delay = np.zeros(count)
        self.motor_errors = np.zeros((count, scene.model.nu))  # shares of each motor's strength
        self.until_push = np.zeros(count)  # seconds
        self.pushed = np.zeros(count, bool)  # after the state that the last step returned
        self._gains_vary = False  # once any have been given in place of the task's
        base_mass = disturbance.mass[0] * scene.model.body_mass[scene.base_body]
        if disturbance.payload[0] < 0 and base_mass + disturbance.payload[0] <= 0:
            raise InputError(f"payload: the base weighs {base_mass:.3g} kg, so take off less than that")
        depth = 1 + math.ceil(disturbance.delay[1] / self.seconds)
        self.commands = np.zeros((count, depth, scene.model.nu))  # newest first
        self.gains = np.zeros((count, depth, 2, scene.model.nu))  # the kp and kd of each command, by joint
        self.blend = np.zeros((count, self.substeps, depth))  # each command's share of each physics step
        self.blend[..., 0] = 1

    def arrays(self) -> dict[str, Array]:
        """The live arrays that hold this object's state. Call `apply_factors` after writing to them."""
        own = {"state": self.state, "commands": self.commands, "gains": self.gains, "blend": self.blend}
        drawn = {"delay": self.delay, "motor_errors": self.motor_errors, "until_push": self.until_push}
        return {"mujoco": self.batch.state, **own, **drawn, **self.factors}

    def reset(self, ids: Array, starts: Array | None = None) -> None:
        """New bodies for `ids`, near the start pose, or at the rows of `starts` (qpos, then qvel)."""
        model, start, rng = self.model, self.scene.task.start, self.rng
        self.batch.reset(ids, stage=mujoco.mjtStage.mjSTAGE_NONE)
        if starts is None:
            spread = start.position_noise
            self.qpos[ids] = self.scene.start + rng.uniform(-spread, spread, (len(ids), model.nq))
            self.qvel[ids] = start.velocity_noise * rng.standard_normal((len(ids), model.nv))
        else:
            self.qpos[ids], self.qvel[ids] = np.hsplit(starts, [model.nq])
        for name, factor in self.factors.items():
            factor[ids] = self.disturbance.draw(name, ids, rng)
        if "joint_strength" in self.factors:
            self.motor_errors[ids] = self.factors["joint_strength"][ids, None] * rng.uniform(
                -1, 1, (len(ids), model.nu)
            )
        if "push" in self.factors:
            self.until_push[ids] = PUSH_SECONDS * rng.uniform(0.25, 1, len(ids))
        if self._terrain:
            self._terrain.reset(ids, self.factors["roughness"][ids], rng)
            self.qpos[ids, self.scene.height_address] += self.factors["roughness"][ids]
        if self.disturbance.delay[1]:
            self.delay[ids] = self.disturbance.draw("delay", ids, rng)
            late = self.delay[ids, None, None] / model.opt.timestep
            begins = late - self.substeps * np.arange(self.blend.shape[2]) - np.arange(self.substeps)[:, None]
            self.blend[ids] = np.clip(begins + self.substeps, 0, 1) - np.clip(begins, 0, 1)
        self.gains[ids] = self._actuation.kp, self._actuation.kd
        self.apply_factors(ids)
        self.state[ids] = self.scene.state(self.qpos[ids], self.qvel[ids])
        self.commands[ids] = 0
        if self._actuation.is_position:  # until the first command arrives, the servos hold still
            angles = self.state[ids, self.scene.robot.positions]
            self.commands[ids] = angles[:, None, np.argsort(self.scene.motors)]

    def apply_factors(self, ids: Array) -> None:
        model, factors, field = self.model, self.factors, self.batch.expand
        for name in factors.keys() & SCALED_FIELDS:
            for scaled in SCALED_FIELDS[name]:
                field(scaled)[ids] = np.multiply.outer(factors[name][ids], getattr(model, scaled))
        if "payload" in factors:
            base = self.scene.base_body
            unloaded = model.body_mass[base] * (factors["mass"][ids] if "mass" in factors else 1)
            field("body_mass")[ids, base] = unloaded + factors["payload"][ids]
        joints, dofs = np.ix_(ids, self.scene.dofs), self.scene.dofs
        if "joint_friction" in factors:
            field("dof_frictionloss")[joints] = model.dof_frictionloss[dofs] + factors["joint_friction"][ids, None]
        if "joint_damping" in factors:
            field("dof_damping")[joints] = model.dof_damping[dofs] * factors["joint_damping"][ids, None]
        if factors.keys() & {"strength", "joint_strength"}:
            if self._actuation.is_position:
                self._tune_servos()
            else:
                field("actuator_gear")[ids] = self._strengths()[ids, :, None] * model.actuator_gear
        if factors:
            self.engine.take_bodies(ids)

    def _strengths(self) -> Array:
        """`[count, motors]`, in the model's order."""
        shared = self.factors["strength"][:, None] if "strength" in self.factors else 1
        return np.asarray(shared * (1 + self.motor_errors))

    def _tune_servos(self) -> None:
        """A weak servo gives less of the torque that its gains ask for, and has a lower limit."""
        field, motors, strengths = self.batch.expand, self.scene.motors, self._strengths()
        kp, kd = np.einsum("cd,cdgj->gcj", self.blend.mean(1), self.gains) * strengths[:, motors]
        field("actuator_gainprm")[:, motors, 0] = kp
        field("actuator_biasprm")[:, motors, 1] = -kp
        field("actuator_biasprm")[:, motors, 2] = -kd
        field("actuator_forcerange")[:] = strengths[..., None] * self.model.actuator_forcerange

    def step(self, action: Array, kp: Array | None = None, kd: Array | None = None) -> Array:
        """Apply `[count, joints]` actions, and return the states that they led to. `drive` explains the gains."""
        if self._actuation.is_position:
            return self.drive(self._actuation.command(action), kp, kd)
        return self._advance(action * self.scene.control_scale)

    def drive(self, command: Array, kp: Array | None = None, kd: Array | None = None) -> Array:
        """`step`, for joint commands. Gains, `[joints]` or `[count, joints]`, replace the task's for this command."""
        if not self._actuation.is_position:
            return self.step(self._actuation.action(command))
        self._gains_vary |= kp is not None or kd is not None
        if self._gains_vary:
            self.gains[:, 1:] = self.gains[:, :-1]
            self.gains[:, 0, 0], self.gains[:, 0, 1] = self._actuation.gains(kp, kd)
            self._tune_servos()
            self.engine.take_fields(*SERVO_FIELDS)
        return self._advance(command)

    def place(self, states: Array) -> None:
        """Move every robot to its row of `states`."""
        self.scene.write(states, self.qpos, self.qvel)
        self.state[:] = states

    def push(self, ids: Array, velocity: Array) -> None:
        """Add `[ids, 3]` world velocities to the bases. A planar base takes x and z."""
        if self.scene.free:
            self.qvel[ids, :3] += velocity
        else:
            self.qvel[ids, :2] += velocity[..., ::2]
        self.state[ids, VX : VZ + 1] = self.scene.state(self.qpos[ids], self.qvel[ids])[:, VX : VZ + 1]

    def _advance(self, control: Array) -> Array:
        if self._terrain:
            self._terrain.follow(self.state[:, [X, Y]])
        if self.disturbance.delay[1]:
            self.commands[:, 1:] = self.commands[:, :-1]
        self.commands[:, 0, self.scene.motors] = control
        self.engine.step(self.blend @ self.commands if self.disturbance.delay[1] else self.commands, self.substeps)
        state = self.scene.state(self.qpos, self.qvel)
        state[:, SPEED] = self.scene.robot.forward_speed(self.state, state, self.seconds)
        self.state[:] = state
        if "push" in self.factors:
            self._push_when_due()
        return state

    def _push_when_due(self) -> None:
        self.until_push -= self.seconds
        self.pushed = self.until_push <= 0
        if len(ids := np.flatnonzero(self.pushed)):
            self.until_push[ids] = PUSH_SECONDS
            turn = self.rng.random(len(ids))
            heading = 2 * np.pi * (turn if self.scene.free else (2 * turn).round() / 2)
            direction = np.column_stack((np.cos(heading), np.sin(heading), np.zeros(len(ids))))
            self.push(ids, self.factors["push"][ids, None] * direction)
