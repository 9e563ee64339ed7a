"""A robot's shapes as markers for RViz."""

import numpy as np
from scipy.spatial.transform import Rotation
from visualization_msgs.msg import Marker, MarkerArray

from feat_ros.core.arrays import Array
from feat_ros.sim.shapes import Shape

FRAME = "feat_view"  # follows the robot over the floor
KINDS = {"sphere": Marker.SPHERE, "ellipsoid": Marker.SPHERE, "cylinder": Marker.CYLINDER, "capsule": Marker.CYLINDER}


def marker_array(shapes: list[Shape], pose: tuple[Array, Array]) -> MarkerArray:
    markers = [marker for part in zip(shapes, *pose, strict=True) for marker in _markers(*part)]
    for number, marker in enumerate(markers):
        marker.id = number
    return MarkerArray(markers=markers)


def _markers(shape: Shape, place: Array, turn: Array) -> list[Marker]:
    """RViz has no capsule, so one is a cylinder and two spheres. A mesh shows as its bounding box."""
    pieces = [(KINDS.get(shape.kind, Marker.CUBE), place, shape.half)]
    if shape.kind == "capsule":
        radius, reach = shape.half[0], shape.half[2] - shape.half[0]
        pieces = [(Marker.SPHERE, place + side * reach * turn[:, 2], np.full(3, radius)) for side in (-1, 1)]
        pieces.append((Marker.CYLINDER, place, np.array((radius, radius, reach))))
    markers, orientation = [], Rotation.from_matrix(turn).as_quat().tolist()
    for kind, centre, half in pieces:
        marker = Marker(ns="robot", type=kind)
        marker.header.frame_id = FRAME
        p, q, s, c = marker.pose.position, marker.pose.orientation, marker.scale, marker.color
        (p.x, p.y, p.z), (s.x, s.y, s.z) = centre.tolist(), (2 * half).tolist()
        (q.x, q.y, q.z, q.w), (c.r, c.g, c.b, c.a) = orientation, shape.colour.tolist()
        markers.append(marker)
    return markers
