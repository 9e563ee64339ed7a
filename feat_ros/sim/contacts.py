"""What touches the ground, read from sensors that are added to the model."""

from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.core.errors import InputError, nearest

FOUND = 1 << int(mujoco.mjtConDataField.mjCONDATA_FOUND)
VELOCITY = 1 << int(mujoco.mjtConDataField.mjCONDATA_LINVEL)
DEEPEST = 1  # the reduction `mindist`
PER_FOOT = 7  # values: the count of its contacts, the velocity at the deepest, its position


class Contacts(NamedTuple):
    body: Array  # [count]: whether anything but a foot touches
    feet: Array  # [count, feet]: whether each touches
    slip: Array  # m/s along the ground, at the point of contact
    height: Array  # metres from z = 0 to the foot's centre, less its radius


def add_contact_sensors(spec: mujoco.MjSpec, base_body: int, feet: Sequence[str]) -> None:
    """Put them after the model's own sensors."""
    kinds, objects = mujoco.mjtSensor, mujoco.mjtObj
    base = spec.bodies[base_body]
    base.name = base.name or "feat_ros_base"
    spec.add_sensor(type=kinds.mjSENS_CONTACT, objtype=objects.mjOBJ_XBODY, objname=base.name, intprm=(FOUND, 0, 1))
    geoms = {geom.name for geom in spec.geoms} - {""}
    for foot in feet:
        if foot not in geoms:
            raise InputError(f"feet: the model has no geom '{foot}'; {nearest(foot, geoms)}")
        on_foot = {"objtype": objects.mjOBJ_GEOM, "objname": foot}
        spec.add_sensor(type=kinds.mjSENS_CONTACT, intprm=(FOUND | VELOCITY, DEEPEST, 1), **on_foot)
        spec.add_sensor(type=kinds.mjSENS_FRAMEPOS, **on_foot)


def read_contacts(sensordata: Array, radii: Array) -> Contacts:
    """From `[count, sensor values]` and each foot's radius."""
    first = sensordata.shape[1] - PER_FOOT * len(radii)
    feet = sensordata[:, first:].reshape(len(sensordata), len(radii), PER_FOOT)
    count, _, along, across, _, _, z = np.moveaxis(feet, -1, 0)
    return Contacts(sensordata[:, first - 1] > count.sum(1), count > 0, np.hypot(along, across), z - radii)
