"""A MuJoCo model as a closed set of files, which can travel inside a policy."""

import base64
import json
import warnings
from collections.abc import Mapping
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import gymnasium
import mujoco
import numpy as np

from feat_ros.core.errors import InputError, nearest
from feat_ros.core.files import read_bytes
from feat_ros.sim.urdf import from_urdf
from feat_ros.sim.visuals import drop_images, keep_inertias, simplify_meshes
from feat_ros.task.definition import GYMNASIUM, MENAGERIE
from feat_ros.task.manifest import MAIN_MODEL, MODEL_KEY, stored_model

type ModelFiles = dict[str, bytes]
MAX_BYTES = 32 << 20
MAX_ASSET_BYTES = 256 << 20  # of one mesh, which may yet be left out
MAX_INCLUDES = 100


def gather(model: str) -> ModelFiles:
    """The model with its includes pasted in and its visuals left out, and each file that it reads under a flat name."""
    path = _find(model)
    root = _parse(read_bytes(path, MAX_BYTES), path)
    if root.tag == "robot":
        root = from_urdf(root, path)
    homes = _paste_includes(root, path)
    _ensure_floor(root)
    for element, key, name in _references(root):
        if key == "file":
            element.attrib.setdefault("name", Path(name).stem)
    drop_images(root)
    files = _without_visual_meshes(root, _read_assets(root, path, homes), model)
    if sum(map(len, files.values())) > MAX_BYTES:
        raise InputError(f"{path}: the meshes that it collides with exceed the limit of {MAX_BYTES >> 20} MiB")
    return files


def spec_of(files: ModelFiles, origin: str) -> mujoco.MjSpec:
    assets = {name: data for name, data in files.items() if name != MAIN_MODEL}
    spec = mujoco.MjSpec.from_string(closed_xml(files, origin), assets=assets)
    spec.option.enableflags &= ~int(mujoco.mjtEnableBit.mjENBL_SLEEP)  # a driven robot never sleeps
    return spec


def compiled(spec: mujoco.MjSpec) -> mujoco.MjModel:
    with warnings.catch_warnings(action="ignore"):  # such as of the deprecated attributes in Gymnasium's models
        return spec.compile()


def _find(model: str) -> Path:
    if model.startswith(GYMNASIUM):
        return _gymnasium_model(model)
    return _menagerie_model(model) if model.startswith(MENAGERIE) else Path(model)


def _paste_includes(root: Element, path: Path) -> dict[Element, Path]:
    """Returns the folder that each pasted element came from. As in MuJoCo, the main file's folder is tried first."""
    homes: dict[Element, Path] = {}
    for _ in range(MAX_INCLUDES):
        parent = root.find(".//include/..")
        if parent is None:
            return homes
        index, include = next((i, child) for i, child in enumerate(parent) if child.tag == "include")
        included = _first_file((path.parent, homes.get(include, path.parent)), include.get("file", ""))
        content = _parse(read_bytes(included, MAX_BYTES), included)
        homes |= dict.fromkeys(content.iter(), included.parent)
        parent[index : index + 1] = list(content)
    raise InputError(f"{path}: more than {MAX_INCLUDES} includes; does a file include itself?")


def _ensure_floor(root: Element) -> None:
    """A robot's own file, without a scene, has nothing to stand on."""
    worlds = root.findall("worldbody")
    scenery = [body for world in worlds for body in world if body.tag in ("geom", "frame", "replicate")]
    if len(worlds) and not scenery and sum(len(world.findall("body")) for world in worlds) == 1:
        floor = {"type": "plane", "size": "0 0 1", "contype": "1", "conaffinity": "1", "condim": "3"}
        worlds[0].append(Element("geom", floor))


def _read_assets(root: Element, path: Path, homes: dict[Element, Path]) -> ModelFiles:
    """Also points `root` at the flat names."""
    options = {
        key: compiler.attrib.pop(key)
        for compiler in root.iter("compiler")
        for key in ("assetdir", "meshdir", "texturedir", "strippath")
        if key in compiler.attrib
    }
    folder = options.get("meshdir", options.get("assetdir", ""))
    assets: ModelFiles = {}
    for element, key, name in _references(root):
        name = Path(name).name if options.get("strippath") == "true" else name
        home = homes.get(element, path.parent)
        flat = f"asset{len(assets)}{Path(name).suffix}"
        assets[flat] = read_bytes(_first_file((path.parent / folder, home / folder, home), name), MAX_ASSET_BYTES)
        element.set(key, flat)
    return assets


def _without_visual_meshes(root: Element, assets: ModelFiles, origin: str) -> ModelFiles:
    """The files of `root`, with coarse hulls for its visual meshes if that leaves its physics as it was."""
    whole = assets | {MAIN_MODEL: ElementTree.tostring(root)}
    if root.find("asset/mesh[@file]") is None:
        return whole
    try:
        before = compiled(spec_of(whole, origin))
        simplify_meshes(root, before)
        keep_inertias(root, before)
        slim = {name: assets[name] for *_, name in _references(root)} | {MAIN_MODEL: ElementTree.tostring(root)}
        after = compiled(spec_of(slim, origin))
    except (ValueError, KeyError):
        return whole  # whoever compiles it reports what is wrong
    physical = ("body_mass", "body_inertia", "body_ipos", "body_invweight0")
    same = all(np.allclose(getattr(before, field), getattr(after, field), atol=1e-9) for field in physical)
    return slim if same and len(slim) < len(whole) else whole


def _first_file(folders: tuple[Path, ...], name: str) -> Path:
    return next((folder / name for folder in folders if (folder / name).is_file()), folders[0] / name)


def _menagerie_model(model: str) -> Path:
    """`menagerie:NAME` or `menagerie:NAME/ENTRY`. The package downloads a robot on its first use."""
    try:
        import mujoco_menagerie
    except ImportError:
        raise InputError(f"{model} needs its makers' package; run `pip install mujoco-menagerie`") from None
    name, _, entry = model.removeprefix(MENAGERIE).partition("/")
    try:
        return Path(mujoco_menagerie.get(name).xml(entry or None))
    except mujoco_menagerie.MenagerieError as error:
        raise InputError(f"{model}: {' '.join(str(error).split())}") from None


def closed_xml(files: ModelFiles, origin: str) -> str:
    """The model's XML, once it is certain to name no file outside `files`."""
    root = _parse(files.get(MAIN_MODEL, b""), origin)
    for element, _, name in _references(root):
        if name not in files or name != Path(name).name or element.tag not in ("mesh", "texture", "hfield", "skin"):
            raise InputError(f"{origin}: <{element.tag}> reads '{name}', which cannot travel with the policy")
    for compiler in root.iter("compiler"):
        if {"assetdir", "meshdir", "texturedir"} & set(compiler.attrib):
            raise InputError(f"{origin}: <compiler> points to a folder outside the policy")
    return ElementTree.tostring(root, encoding="unicode")


def _gymnasium_model(model: str) -> Path:
    folder = Path(gymnasium.__file__).parent / "envs" / "mujoco" / "assets"
    known = {GYMNASIUM + path.name: path for path in folder.glob("*.xml")}
    if model not in known:
        raise InputError(f"model: Gymnasium has no '{model}'; {nearest(model, known)}")
    return known[model]


def _parse(data: bytes, origin: object) -> Element:
    try:
        return ElementTree.fromstring(data)
    except ElementTree.ParseError as error:
        raise InputError(f"{origin}: not a MuJoCo XML or URDF model: {error}") from None


def _references(root: Element) -> list[tuple[Element, str, str]]:
    return [(e, key, name) for e in root.iter() for key, name in e.attrib.items() if key.startswith("file")]


def pack(model: str, files: ModelFiles) -> dict[str, str]:
    """The policy metadata that carries a user's model. Gymnasium's own come from the installed package."""
    if model.startswith(GYMNASIUM):
        return {}
    return {MODEL_KEY: json.dumps({name: base64.b64encode(data).decode() for name, data in files.items()})}


def unpack(model: str, metadata: Mapping[str, str], origin: str) -> ModelFiles:
    """The inverse of `pack`."""
    if model.startswith(GYMNASIUM):
        return gather(model)
    return stored_model(metadata, origin)
