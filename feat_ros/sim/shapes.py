"""A robot's geometry and its pose, for whatever draws it."""

from dataclasses import dataclass

import mujoco
import numpy as np
import scipy.spatial

from feat_ros.core.arrays import Array
from feat_ros.sim.scene import Scene
from feat_ros.task.robot import X, Y


@dataclass(frozen=True)
class Shape:
    kind: str  # sphere, capsule, ellipsoid, cylinder, box or mesh
    half: Array  # half the size along each of its own axes
    colour: Array  # RGBA, 0 to 1
    vertices: Array  # of its convex hull
    faces: Array


class Figure:
    """The shapes of every geom that moves."""

    def __init__(self, scene: Scene) -> None:
        self.scene, self._data = scene, mujoco.MjData(scene.model)
        self._geoms = np.flatnonzero((scene.model.geom_bodyid > 0) & (scene.model.geom_rgba[:, 3] > 0))
        self.shapes = [_shape(scene.model, geom) for geom in self._geoms.tolist()]

    def pose(self, state: Array) -> tuple[Array, Array]:
        """Each shape's position and rotation matrix, with the base moved to above the origin."""
        centred = state.copy()
        centred[[X, Y]] = 0
        self._data.qpos[:] = self.scene.qpos(centred)
        mujoco.mj_kinematics(self.scene.model, self._data)
        return self._data.geom_xpos[self._geoms], self._data.geom_xmat[self._geoms].reshape(-1, 3, 3)


def _shape(model: mujoco.MjModel, geom: int) -> Shape:
    kind = mujoco.mjtGeom(model.geom_type[geom]).name.removeprefix("mjGEOM_").lower()
    half = model.geom_aabb[geom, 3:]
    around, up = np.meshgrid(np.linspace(0, 2 * np.pi, 16, endpoint=False), np.linspace(-np.pi / 2, np.pi / 2, 10))
    ball = np.stack((np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)), -1).reshape(-1, 3)
    if kind == "mesh":
        first, count = model.mesh_vertadr[model.geom_dataid[geom]], model.mesh_vertnum[model.geom_dataid[geom]]
        points = model.mesh_vert[first : first + count]
    elif kind == "capsule":
        points = ball * half[0] + np.sign(ball) * (0, 0, half[2] - half[0])
    elif kind == "cylinder":
        points = np.stack((np.cos(around), np.sin(around), np.sign(up)), -1).reshape(-1, 3) * half
    else:
        points = (ball if kind in ("sphere", "ellipsoid") else np.sign(ball)) * half
    hull = scipy.spatial.ConvexHull(points)
    a, b, c = points[hull.simplices].transpose(1, 0, 2)
    outward = (np.cross(b - a, c - a) * hull.equations[:, :3]).sum(1) > 0
    return Shape(
        kind, half, model.geom_rgba[geom], points, np.where(outward[:, None], hull.simplices, hull.simplices[:, ::-1])
    )
