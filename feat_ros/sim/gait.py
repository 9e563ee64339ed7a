"""A task's gait: its clock, how high each foot should be, and a first sketch of it in joint targets.

A `phase` is `[n, 1]`, as a share of the stride, and a `command` is `[n, 3]`. `stepping` is `[n, 1]`, from 0 to 1.
"""

import mujoco
import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.sim.scene import Scene
from feat_ros.task.definition import Gait

CATCH = 0.55  # the share of the way to the capture point


class Stride:
    def __init__(self, scene: Scene, gait: Gait) -> None:
        self.scene, self.gait = scene, gait

    def stepping(self, command: Array, velocity: Array) -> Array:
        """How fully the feet keep the rhythm, given the body's `velocity`. A task without commands always walks."""
        told_to = (np.abs(command).max(1, keepdims=True) > Gait.STILL) | (not self.scene.task.commands.any)
        drift = np.abs(velocity[:, :2]).max(1, keepdims=True)
        return np.maximum(told_to, (drift / Gait.DRIFT - 1).clip(0, 1))

    def clock(self, phase: Array, stepping: Array) -> Array:
        """`[n, Gait.CLOCK_SIZE]`, as the policy's own clock shows it."""
        return np.asarray(stepping * np.hstack((np.sin(2 * np.pi * phase), np.cos(2 * np.pi * phase))))

    def lift(self, phase: Array, stepping: Array) -> Array:
        """`[n, feet]`: how high each foot should be. It leaves the ground and meets it at no speed."""
        swung, _ = self._progress(phase)
        return np.asarray(stepping * self.gait.lift * np.sin(np.pi * swung) ** 2)

    def sketch(self, phase: Array, command: Array, velocity: Array) -> Array:
        """`[n, joints]` actions that walk, from the legs' kinematics at the start pose.

        A foot on the ground moves back at the commanded speed and carries its share of the weight. In the air,
        it comes forward again. If the body's `velocity` is off, every foot shifts that way, to catch it.
        """
        model, actuation, gait = self.scene.model, self.scene.mdp.actuation, self.gait
        places, jacobians = self._feet()
        stepping = self.stepping(command, velocity)
        lag = (actuation.kd / actuation.kp).mean() + self.scene.task.control_period  # of a joint behind its target
        phase = phase + lag / gait.seconds
        swung, stood = self._progress(phase)
        turning = command[:, 2, None, None] * np.cross((0, 0, 1), places)
        ground_speed = command[:, None] * (1, 1, 0) + turning
        ahead = -np.cos(np.pi * swung) / 2 - stood  # in lengths of a step
        shift = ahead[..., None] * ground_speed * gait.seconds * (1 - gait.swing)
        falling_time = np.sqrt(places[:, 2].mean() / model.opt.gravity[2])  # of an inverted pendulum
        shift += CATCH * falling_time * (velocity - command)[:, None]
        shift[..., 1] += gait.spread * np.sign(places[:, 1])
        shift[..., 2] = self.lift(phase, stepping)
        angles = np.einsum("fjx,nfx->nj", np.linalg.pinv(jacobians), shift)

        standing = np.where(swung == 1, 1, 1 - stepping)
        weight = -model.opt.gravity[2] * model.body_subtreemass[self.scene.base_body]
        loads = weight * standing / standing.sum(1, keepdims=True).clip(min=1)
        sag = loads @ jacobians[:, 2] / actuation.kp
        return actuation.action(actuation.standing + angles - sag)

    def _progress(self, phase: Array) -> tuple[Array, Array]:
        """`[n, feet]` each: the shares of its swing, and of the stance after it, that each foot has behind it."""
        swing, since_lifting = self.gait.swing, (phase - self.gait.offsets) % 1
        return (since_lifting / swing).clip(max=1), ((since_lifting - swing) / (1 - swing)).clip(min=0)

    def _feet(self) -> tuple[Array, Array]:
        """In the base's frame: each foot's place `[feet, 3]`, and how the joints move it `[feet, 3, joints]`."""
        scene, model = self.scene, self.scene.model
        data = mujoco.MjData(model)
        data.qpos[:] = scene.start
        mujoco.mj_fwdPosition(model, data)
        geoms = [model.geom(foot).id for foot in scene.task.feet]
        jacobians = np.zeros((len(geoms), 3, model.nv))
        for geom, jacobian in zip(geoms, jacobians, strict=True):
            mujoco.mj_jacGeom(model, data, jacobian, None, geom)
        to_world = data.xmat[scene.base_body].reshape(3, 3)
        return (data.geom_xpos[geoms] - data.xpos[scene.base_body]) @ to_world, to_world.T @ jacobians[..., scene.dofs]
