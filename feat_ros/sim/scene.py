"""A task's compiled model, and how its coordinates map to a state."""

import copy
import logging
from typing import Self

import mujoco
import numpy as np

from feat_ros.core import rotation
from feat_ros.core.arrays import Array
from feat_ros.core.errors import InputError, nearest
from feat_ros.runtime.policy import Policy
from feat_ros.sim.contacts import add_contact_sensors
from feat_ros.sim.model_checks import FREE, SLIDE, force_ranges, require_floating_base, require_sound
from feat_ros.sim.model_files import ModelFiles, compiled, gather, spec_of, unpack
from feat_ros.sim.motors import fit_motors, motor_limits
from feat_ros.task.actuation import per_joint
from feat_ros.task.definition import Task
from feat_ros.task.mdp import Mdp
from feat_ros.task.robot import HEIGHT, PITCH, PITCH_RATE, ROLL, VX, VZ, YAW, YAW_RATE, Robot, X, Y

# MuJoCo's own handler writes MUJOCO_LOG.TXT into the working folder. `Physics` reports what matters.
mujoco.set_mju_user_warning(logging.getLogger("mujoco").debug)


class Scene:
    """Everything that follows from a task file and its model. Stored `files` were checked when they were first read."""

    def __init__(self, task: Task, files: ModelFiles | None = None) -> None:
        self.task = task
        self.files = files or gather(task.model)
        try:
            self.model = compiled(spec_of(self.files, task.model))
            require_floating_base(self.model)
            self._motor_limits = motor_limits(self.model, task.drive)
            if self._motor_limits:
                self.model = compiled(self._spec())
            self._describe()
            if files is None:
                require_sound(self.model, self.start)
            if task.drive or self.mdp.signals.extended:
                self.model = compiled(self.rigged())
        except ValueError as error:
            raise InputError(f"task {task.name}: {' '.join(str(error).split())}") from None

    def finer(self, parts: int) -> Self:
        """The same, with each physics step cut into `parts`."""
        finer = copy.copy(self)
        finer.model, finer.substeps = copy.copy(self.model), self.substeps * parts
        finer.model.opt.timestep /= parts
        return finer

    def _spec(self) -> mujoco.MjSpec:
        spec = spec_of(self.files, self.task.model)
        fit_motors(spec, self._motor_limits)
        return spec

    def rigged(self) -> mujoco.MjSpec:
        """The model with what the task adds: servos in place of its motors, and contact sensors."""
        spec, actuation = self._spec(), self.mdp.actuation
        if self.mdp.signals.extended:
            add_contact_sensors(spec, self.base_body, self.task.feet)
        if not actuation.is_position:
            return spec
        if spec.option.integrator == mujoco.mjtIntegrator.mjINT_EULER:  # which is unstable under a large kd
            spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        for motor, kp, kd, limit in zip(self.motors, actuation.kp, actuation.kd, actuation.limits, strict=True):
            servo = spec.actuators[motor]
            servo.set_to_position(kp=kp, kv=kd)
            servo.gear[0], servo.forcerange = 1, (-limit, limit)
            servo.ctrllimited, servo.forcelimited = False, True
        return spec

    def _describe(self) -> None:
        model, period = self.model, self.task.control_period
        self.substeps = round(period / model.opt.timestep)
        if not np.isclose(self.substeps * model.opt.timestep, period):
            raise InputError(f"control_period must be a multiple of the model's timestep, {model.opt.timestep:g} s")
        self.motors = np.argsort(model.actuator_trnid[:, 0])  # in the order of their joints
        joints = model.actuator_trnid[self.motors, 0]
        gears = np.array([self._gear(motor) for motor in self.motors])
        self.control_scale = np.sign(gears) * model.actuator_ctrlrange[self.motors, 1]
        names = tuple(model.joint(joint).name for joint in joints)
        if not names or len(set(names) - {""}) < len(names):
            raise InputError("the model needs motors, each on a named joint of its own")
        self.free = bool(model.jnt_type[0] == FREE)
        self.height_address = 2 if self.free else 1  # in qpos
        self.base_body = int(model.jnt_bodyid[0])
        self.dofs = model.jnt_dofadr[joints]
        self._qpos = np.r_[:3, model.jnt_qposadr[joints]]
        self._qvel = np.r_[: 6 if self.free else 3, self.dofs]
        self.start = self._start_pose(dict(zip(names, model.jnt_qposadr[joints], strict=True)))
        self.robot = Robot(
            base="free" if self.free else "planar",
            joints=names,
            gears=tuple(np.abs(gears)),
            torque_limits=tuple(self._torque_limit(motor) for motor in self.motors),
            ranges=tuple(tuple(model.jnt_range[j]) if model.jnt_limited[j] else None for j in joints),
            start=tuple(self.start[model.jnt_qposadr[joints]]),
            damping=tuple(np.round(0.5 / model.dof_invweight0[self.dofs] / period, 3)),
            height_zero=0.0 if self.free else model.body_pos[self.base_body, 2] - model.qpos0[1],
            axes=tuple(map(tuple, self._axes(joints).round(3) + 0.0)),
            sliding=tuple(name for name, joint in zip(names, joints, strict=True) if model.jnt_type[joint] == SLIDE),
        )
        self.mdp = Mdp(self.task, self.robot)
        pose, rates = (
            ([X, Y, HEIGHT], np.r_[VX : YAW_RATE + 1]) if self.free else ([X, HEIGHT, PITCH], [VX, VZ, PITCH_RATE])
        )
        self._pose_columns = np.r_[pose, self.robot.positions]
        self._rate_columns = np.r_[rates, self.robot.velocities]

    def _gear(self, index: int) -> float:
        motor = self.model.actuator(index)
        low, high = motor.ctrlrange
        on_joint = motor.trntype[0] == mujoco.mjtTrn.mjTRN_JOINT and self.model.jnt_type[motor.trnid[0]] >= SLIDE
        if not on_joint or motor.dyntype[0] or motor.gaintype[0] or motor.biastype[0] or not 0 < high == -low:
            raise InputError(
                f"actuator {motor.name or index} must be a <motor> on a hinge or slide joint, with ctrlrange -x x, "
                "unless all are <position> actuators"
            )
        return float(motor.gear[0] * motor.gainprm[0] * high)

    def _torque_limit(self, motor: int) -> float:
        """`forcerange` clamps the force before the gear, and `actuatorfrcrange` the torque after it."""
        scales = {"forcerange": abs(self.model.actuator_gear[motor, 0]), "actuatorfrcrange": 1.0}
        clamps = [scales[name] * min(-low, high) for name, (low, high) in force_ranges(self.model, motor).items()]
        return float(max(0.0, min([abs(self._gear(motor)), *clamps])))

    def _axes(self, joints: Array) -> Array:
        """`[joints, 3]`: unit axes in the base's frame, at the start pose."""
        data = mujoco.MjData(self.model)
        data.qpos[:] = self.start
        mujoco.mj_kinematics(self.model, data)
        base_to_world = data.xmat[self.base_body].reshape(3, 3)
        return np.asarray(data.xaxis[joints] @ base_to_world)

    def _start_pose(self, addresses: dict[str, int]) -> Array:
        addresses = addresses | {"height": self.height_address}
        model, start = self.model, self.task.start
        keyframes = {model.key(index).name: model.key_qpos[index] for index in range(model.nkey)}
        if start.keyframe is not None and start.keyframe not in keyframes:
            advice = nearest(start.keyframe, keyframes) if keyframes else "it has none"
            raise InputError(f"start.keyframe: the model has no keyframe '{start.keyframe}'; {advice}")
        qpos: Array = (model.qpos0 if start.keyframe is None else keyframes[start.keyframe]).copy()
        places = list(addresses.values())
        qpos[places] = per_joint(start.pose, list(addresses), "start.pose", default=qpos[places])
        return qpos

    def state(self, qpos: Array, qvel: Array) -> Array:
        """`[n, size]` states from MuJoCo's coordinates, with `speed` left at zero."""
        state = np.zeros((len(qpos), self.robot.size))
        state[:, self._pose_columns] = qpos[:, self._qpos]
        state[:, self._rate_columns] = qvel[:, self._qvel]
        if self.free:
            state[:, ROLL : YAW + 1] = np.stack(rotation.angles(tuple(qpos.T[[4, 5, 6, 3]])), axis=-1)
        return state

    def write(self, states: Array, qpos: Array, qvel: Array) -> None:
        """The inverse of `state`, into MuJoCo's coordinates. Joints without a motor stay as they are."""
        qpos[:, self._qpos], qvel[:, self._qvel] = states[:, self._pose_columns], states[:, self._rate_columns]
        if self.free:
            qpos[:, [4, 5, 6, 3]] = np.transpose(rotation.quaternion(*states.T[ROLL : YAW + 1]))

    def posed(self, angles: Array) -> Array:
        """A row of qpos and qvel: at rest with the joints at `angles`, on the ground."""
        qpos = self.start.copy()
        qpos[self._qpos[3:]] = angles
        return np.concatenate((self.grounded(qpos), np.zeros(self.model.nv)))

    def grounded(self, qpos: Array) -> Array:
        """`qpos`, lowered or raised to just touch the ground."""
        model, data = self.model, mujoco.MjData(self.model)
        data.qpos[:] = qpos
        fixed = model.body_weldid[model.geom_bodyid] == 0
        height = self.height_address
        clear, sunk = data.qpos[height] + model.stat.extent, data.qpos[height] - model.stat.extent
        while clear - sunk > 1e-4:
            data.qpos[height] = middle = (clear + sunk) / 2
            mujoco.mj_fwdPosition(model, data)
            clear, sunk = (clear, middle) if fixed[data.contact.geom].any() else (middle, sunk)
        data.qpos[height] = clear
        return np.array(data.qpos)

    def qpos(self, state: Array) -> Array:
        """MuJoCo's position coordinates for one state. Joints without a motor stay at their start."""
        qpos = self.start[None].copy()
        self.write(state[None], qpos, np.zeros((1, self.model.nv)))
        return np.asarray(qpos[0])


def scene_of(policy: Policy, task: Task | None = None) -> Scene:
    """The scene that `policy` was trained in, or the same robot under another task."""
    own = policy.manifest.task
    if task is not None:  # sensor faults go on meaning what they did in its training
        task = task.model_copy(update={"format_version": own.format_version})
    if task is None or task.model == own.model:
        scene = Scene(task or own, unpack(own.model, policy.metadata, policy.origin))
    else:
        scene = Scene(task)
    if scene.task.start != own.start:
        require_sound(scene.model, scene.start)
    if difference := policy.manifest.mismatch(scene.mdp):
        raise InputError(f"{policy.origin} does not fit the task {scene.task.name}, where {difference}")
    return scene
