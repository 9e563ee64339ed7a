"""A URDF robot as a MuJoCo model, by way of MuJoCo's own loader."""

import os
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import mujoco
import numpy as np

from feat_ros.core.errors import InputError

PACKAGE = "package://"
ARMATURE = 0.01  # kg·m²: URDF has no rotor inertia, and without any a light link shakes under its servo
LEAST_INERTIA = 1e-9  # kg·m²


def from_urdf(robot: Element, path: Path) -> Element:
    """Its collision shapes, on a free base unless it is fixed to the link `world`. Mesh paths are absolute."""
    try:
        for link in robot.findall("link"):
            _prepare(link, path)
        spec = mujoco.MjSpec.from_string(ElementTree.tostring(robot, encoding="unicode"))
        spec.strippath, spec.meshdir, spec.compiler.balanceinertia = False, "", True
        for joint in spec.joints:
            if joint.type != mujoco.mjtJoint.mjJNT_FREE:
                joint.armature = ARMATURE
        for geom in spec.geoms:
            geom.contype = 0  # neighbouring links often overlap, so they collide only with the ground
        if robot.find("link[@name='world']") is None and (base := spec.worldbody.first_body()):
            base.add_freejoint()
        spec.compile()
        return ElementTree.fromstring(spec.to_xml())
    except ValueError as error:
        raise InputError(f"{path}: {' '.join(str(error).split())}") from None


def _prepare(link: Element, urdf: Path) -> None:
    for visual in link.findall("visual"):
        link.remove(visual)
    for index, collision in enumerate(link.findall("collision")):
        collision.set("name", link.get("name", "") + (f"_{index}" if index else ""))
    for inertia in link.iter("inertia"):
        _make_physical(inertia)
    for mesh in link.iter("mesh"):
        mesh.set("filename", str(_mesh_path(mesh.get("filename", ""), urdf)))


def _make_physical(inertia: Element) -> None:
    """Small parts often come with an inertia that no body could have. Keep its diagonal."""
    values = np.array([[float(inertia.get(f"i{min(a, b)}{max(a, b)}", 0)) for a in "xyz"] for b in "xyz"])
    if np.linalg.eigvalsh(values)[0] < LEAST_INERTIA:
        diagonal = {f"i{axis}{axis}": str(max(values[i, i], LEAST_INERTIA)) for i, axis in enumerate("xyz")}
        inertia.attrib = dict.fromkeys(("ixy", "ixz", "iyz"), "0") | diagonal


def _mesh_path(name: str, urdf: Path) -> Path:
    """A package is sought in the folders above the URDF, then among the installed ROS packages."""
    if not name.startswith(PACKAGE):
        return urdf.parent / name.removeprefix("file://")
    package, _, inside = name.removeprefix(PACKAGE).partition("/")
    prefixes = filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep))
    homes = [*(folder / package for folder in urdf.parents), *(Path(p, "share", package) for p in prefixes)]
    for home in (*homes, *urdf.parents):
        if (home / inside).is_file():
            return home / inside
    raise InputError(f"{urdf}: {name} was not found; source the workspace that has the package '{package}'")
