"""Leaving out what is only there to be looked at, which is most of the bytes of a maker's model."""

from xml.etree.ElementTree import Element

import mujoco
import numpy as np

from feat_ros.core.arrays import Array

DIRECTIONS = 48
PADDING = 1e-3  # metres, so that a flat mesh still has a volume
IMAGE_KEYS = ("file", "content_type", "gridsize", "gridlayout", "nchannel")


def drop_images(root: Element) -> None:
    """Each texture that is read from files becomes plain grey."""
    for texture in root.iter("texture"):
        if any(key.startswith("file") for key in texture.attrib):
            kept = {key: value for key, value in texture.attrib.items() if not key.startswith(IMAGE_KEYS)}
            texture.attrib = kept | {"builtin": "flat", "width": "4", "height": "4"}


def simplify_meshes(root: Element, model: mujoco.MjModel) -> None:
    """Put a coarse hull in place of each mesh that collides with nothing. `model` is `root`, compiled."""
    is_mesh = model.geom_type == int(mujoco.mjtGeom.mjGEOM_MESH)
    collides = (model.geom_contype | model.geom_conaffinity).astype(bool)
    collides[np.r_[model.pair_geom1, model.pair_geom2]] = True
    fitted = ~is_mesh & (model.geom_type != int(mujoco.mjtGeom.mjGEOM_HFIELD))  # primitives that take a mesh's size
    needed = set(model.geom_dataid[is_mesh & collides | fitted].tolist())
    for element in root.findall("asset/mesh[@file]"):
        mesh = model.mesh(element.attrib["name"]).id
        if mesh not in needed:
            vertices = " ".join(f"{value:.5g}" for value in _hull(model, mesh).ravel())
            neutral = {"scale": "1 1 1", "refpos": "0 0 0", "refquat": "1 0 0 0", "inertia": "convex"}
            element.attrib = {"name": element.attrib["name"], "vertex": vertices, **neutral}


def keep_inertias(root: Element, model: mujoco.MjModel) -> None:
    """Write out each body's inertia, as `model` has it, if a mesh may have had a part in it."""
    bodies = [body for world in root.findall("worldbody") for body in world.iter("body")]
    if len(bodies) != model.nbody - 1:  # some were fused or replicated, so they cannot be told apart
        return
    for index, element in enumerate(bodies, 1):
        body = model.body(element.get("name") or index)
        if element.find("inertial") is None and body.mass[0] > 0:
            values = {"mass": body.mass, "pos": body.ipos, "quat": body.iquat, "diaginertia": body.inertia}
            element.insert(0, Element("inertial", {k: " ".join(map(repr, v.tolist())) for k, v in values.items()}))


def _hull(model: mujoco.MjModel, mesh: int) -> Array:
    """Its furthest vertices in directions spread over a sphere, in the frame of the geoms that use it."""
    first = model.mesh_vertadr[mesh]
    turn = np.zeros(9)
    mujoco.mju_quat2Mat(turn, model.mesh_quat[mesh])
    vertices = model.mesh_vert[first : first + model.mesh_vertnum[mesh]] @ turn.reshape(3, 3).T + model.mesh_pos[mesh]
    up = np.linspace(-1, 1, DIRECTIONS)
    around = np.arange(DIRECTIONS) * np.pi * (3 - 5**0.5)
    directions = np.column_stack((np.sqrt(1 - up**2) * np.cos(around), np.sqrt(1 - up**2) * np.sin(around), up))
    return np.asarray(vertices[(directions @ vertices.T).argmax(1)] + PADDING * directions)
