"""Uneven ground without an edge: a repeating patch of bumps that is kept under each robot."""

import mujoco
import mujoco.batch
import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.core.errors import InputError

TILE, CELLS = 6.0, 40  # metres after which the bumps repeat, and cells along them
CONTACT_SETTINGS = ("contype", "conaffinity", "condim", "priority", "friction", "solref", "solimp", "margin")


def add_bumps(spec: mujoco.MjSpec, tallest: float) -> None:
    """A height field of two tiles each way, on the model's last mocap body. It collides as the floor does."""
    planes = (geom for geom in spec.worldbody.geoms if geom.type == mujoco.mjtGeom.mjGEOM_PLANE)
    floor = next((plane for plane in planes if plane.contype or plane.conaffinity), None)
    if floor is None:
        raise InputError("roughness: the model's floor must be a plane that collides by contype or conaffinity")
    tile = np.random.default_rng(0).random((CELLS, CELLS))
    heights = np.pad(tile, (0, CELLS + 1), mode="wrap")
    name, size = "feat_ros_bumps", (TILE, TILE, tallest, 0.1)
    spec.add_hfield(name=name, size=size, nrow=len(heights), ncol=len(heights), userdata=heights.ravel())
    like_floor = {setting: getattr(floor, setting) for setting in CONTACT_SETTINGS}
    body = spec.worldbody.add_body(mocap=True, pos=(0, 0, floor.pos[2]))
    # Without a mass of zero, a model's `settotalmass` would give nearly all of the robot's to the ground.
    body.add_geom(type=mujoco.mjtGeom.mjGEOM_HFIELD, hfieldname=name, mass=0, **like_floor)


class Terrain:
    """Lower bumps are the tallest ones, sunk partly into the floor."""

    def __init__(self, batch: mujoco.batch.Batch, tallest: float) -> None:
        self._places, self._tallest = batch.mocap_pos[:, -1], tallest

    def reset(self, ids: Array, heights: Array, rng: np.random.Generator) -> None:
        """Call it after the batch's own reset."""
        self._places[ids, :2] = TILE * rng.uniform(-0.5, 0.5, (len(ids), 2))
        self._places[ids, 2] += heights - self._tallest

    def follow(self, bases: Array) -> None:
        """Move each patch by whole tiles, which changes nothing underfoot. `bases` is `[count, 2]`."""
        self._places[:, :2] += TILE * np.round((bases - self._places[:, :2]) / TILE)
