"""A MuJoCo model as a closed set of files, which can travel inside a policy."""

import base64
import json
from collections.abc import Mapping
from pathlib import Path
from xml.etree import ElementTree

import gymnasium

from feat_ros.core.errors import InputError, nearest
from feat_ros.core.files import read_bytes
from feat_ros.task.definition import GYMNASIUM
from feat_ros.task.manifest import MAIN_MODEL, MODEL_KEY, stored_model

ModelFiles = dict[str, bytes]
MAX_BYTES = 32 << 20
MAX_INCLUDES = 100


def gather(model: str) -> ModelFiles:
    """The model file with its includes pasted in, and each mesh and texture under a flat name."""
    path = _gymnasium_model(model) if model.startswith(GYMNASIUM) else Path(model)
    root = _parse(read_bytes(path, MAX_BYTES), path)
    for _ in range(MAX_INCLUDES):
        parent = root.find(".//include/..")
        if parent is None:
            break
        index, include = next((i, child) for i, child in enumerate(parent) if child.tag == "include")
        included = path.parent / include.get("file", "")
        parent[index : index + 1] = list(_parse(read_bytes(included, MAX_BYTES), included))
    else:
        raise InputError(f"{path}: more than {MAX_INCLUDES} includes; does a file include itself?")
    folders = {
        key: compiler.attrib.pop(key)
        for compiler in root.iter("compiler")
        for key in ("assetdir", "meshdir", "texturedir")
        if key in compiler.attrib
    }
    files: ModelFiles = {}
    for element, key, name in _references(root):
        folder = folders.get("texturedir" if element.tag == "texture" else "meshdir", folders.get("assetdir", ""))
        flat = f"asset{len(files)}{Path(name).suffix}"
        files[flat] = read_bytes(path.parent / folder / name, MAX_BYTES)
        element.set(key, flat)
        element.attrib.setdefault("name", Path(name).stem)
        if sum(map(len, files.values())) > MAX_BYTES:
            raise InputError(f"{path}: its meshes and textures exceed the limit of {MAX_BYTES >> 20} MiB")
    return files | {MAIN_MODEL: ElementTree.tostring(root)}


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


def _parse(data: bytes, origin: object) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(data)
    except ElementTree.ParseError as error:
        raise InputError(f"{origin}: not a MuJoCo XML model: {error}") from None


def _references(root: ElementTree.Element) -> list[tuple[ElementTree.Element, str, str]]:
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
