"""Mistakes in a model or a start pose that MuJoCo would simulate without complaint."""

import mujoco

from feat_ros.core.arrays import Array
from feat_ros.core.errors import InputError

DROP_SECONDS = 3.0
FREE, _, SLIDE, HINGE = range(4)  # mjtJoint
PLANAR = [(SLIDE, (1, 0, 0)), (SLIDE, (0, 0, 1)), (HINGE, (0, 1, 0))]


def require_floating_base(model: mujoco.MjModel) -> None:
    first_three = [(kind, tuple(axis)) for kind, axis in zip(model.jnt_type[:3], model.jnt_axis, strict=False)]
    if not model.njnt or (model.jnt_type[0] != FREE and first_three != PLANAR):
        raise InputError(
            "this robot is fixed to the world, as an arm is, and only robots that move about are supported: "
            "the model's first body needs a free joint, or three joints: slide x, slide z, hinge y"
        )


def require_sound(model: mujoco.MjModel, start: Array) -> None:
    """Refuse a model that should not be trained on. `start` is its start pose, as qpos."""
    for index in range(model.nu):
        motor, joint = model.actuator(index), model.joint(model.actuator_trnid[index, 0])
        position, (low, high) = start[joint.qposadr[0]], joint.range
        if joint.limited[0] and not low <= position <= high:
            raise InputError(
                f"start.pose: {joint.name} starts at {position:g}, outside its range [{low:.4g}, {high:.4g}]; "
                "give it a value inside, in radians or metres"
            )
        for name, (low, high) in force_ranges(model, motor.id).items():
            if low != -high:
                raise InputError(f"{joint.name}: {name} is {low:g} {high:g}; make it the same both ways, -x x")
    if not _lands(model, start):
        raise InputError(
            f"the model has no floor: let go at its start pose, the robot touches nothing in {DROP_SECONDS:g} s; "
            'add <geom type="plane" size="0 0 1"/> to its <worldbody>, or use the scene file that includes it'
        )


def force_ranges(model: mujoco.MjModel, motor: int) -> dict[str, Array]:
    """The clamps that are in force on a motor and on its joint, by their names in the XML."""
    joint = model.actuator_trnid[motor, 0]
    found = {}
    if model.actuator_forcelimited[motor]:
        found["forcerange"] = model.actuator_forcerange[motor]
    if model.jnt_actfrclimited[joint]:
        found["actuatorfrcrange"] = model.jnt_actfrcrange[joint]
    return found


def _lands(model: mujoco.MjModel, start: Array) -> bool:
    data = mujoco.MjData(model)
    data.qpos[:] = start
    fixed = model.body_weldid[model.geom_bodyid] == 0
    for _ in range(round(DROP_SECONDS / model.opt.timestep)):
        mujoco.mj_step(model, data)
        if fixed[data.contact.geom].any():
            return True
    return False
