"""A plain motor on each driven joint, for a model that has position actuators, or no actuators at all."""

import mujoco
import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.core.errors import InputError
from feat_ros.sim.model_checks import SLIDE, force_ranges
from feat_ros.task.actuation import per_joint
from feat_ros.task.definition import Drive


def servos(model: mujoco.MjModel) -> Array:
    """`[actuators]`: which are position actuators on a joint."""
    gain, stiffness = model.actuator_gainprm[:, 0], -model.actuator_biasprm[:, 1]
    on_joint = model.actuator_trntype == int(mujoco.mjtTrn.mjTRN_JOINT)
    return np.asarray(on_joint & (model.actuator_biastype == int(mujoco.mjtBias.mjBIAS_AFFINE)) & (gain == stiffness))


def driven_joints(model: mujoco.MjModel) -> list[int]:
    """Those with an actuator. In a model without any, every hinge and slide beyond the base."""
    if model.nu:
        return sorted(model.actuator_trnid[:, 0].tolist())
    beyond_base = model.jnt_bodyid != model.jnt_bodyid[0]
    return list(np.flatnonzero(beyond_base & (model.jnt_type >= SLIDE)).tolist())


def model_limit(model: mujoco.MjModel, joint: int) -> float:
    """The torque that the model's clamps allow a joint both ways; infinite if there are none."""
    limits = [np.abs(model.jnt_actfrcrange[joint]).min() if model.jnt_actfrclimited[joint] else np.inf]
    for motor in np.flatnonzero(model.actuator_trnid[:, 0] == joint).tolist():
        if (clamp := force_ranges(model, motor).get("forcerange")) is not None:
            limits.append(np.abs(clamp * model.actuator_gear[motor, 0]).min())
    return float(min(limits))


def motor_limits(model: mujoco.MjModel, drive: Drive | None) -> dict[str, float]:
    """By joint, the torques of the motors that `model` needs. Empty if it has its own."""
    if model.nu and not servos(model).all():
        return {}
    if model.nu and drive is None:
        raise InputError("the model has position actuators, so the task needs a `drive`; `feat new MODEL` writes one")
    joints = driven_joints(model)
    names = [model.joint(joint).name for joint in joints]
    if "" in names:
        raise InputError("every driven joint needs a name")
    limits = np.array([model_limit(model, joint) for joint in joints])
    if drive and drive.torque_limit is not None:
        limits = np.minimum(limits, per_joint(drive.torque_limit, names, "drive.torque_limit", limits))
    for name, limit in zip(names, limits, strict=True):
        if not 0 < limit < np.inf:
            raise InputError(f"the torque of '{name}' needs a limit above zero; give `torque_limit` under `drive`")
    return dict(zip(names, limits.tolist(), strict=True))


def fit_motors(spec: mujoco.MjSpec, limits: dict[str, float]) -> None:
    existing = {actuator.target: actuator for actuator in spec.actuators}
    for joint, limit in limits.items():
        motor = existing.get(joint) or spec.add_actuator(trntype=mujoco.mjtTrn.mjTRN_JOINT, target=joint)
        motor.set_to_motor()
        motor.gear[0], motor.inheritrange, motor.ctrlrange = 1, 0, (-limit, limit)
        motor.ctrllimited, motor.forcelimited = True, False
