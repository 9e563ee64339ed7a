"""Finding, reading and writing files."""

import os
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from feat_ros.core.errors import InputError, nearest


def share() -> Path:
    """The folder that holds `config/` and `models/`: the source tree, or `share/feat_ros` once installed."""
    parents = Path(__file__).resolve().parents[2:]
    for folder in (parents[0], *(parent / "share" / "feat_ros" for parent in parents)):
        if (folder / "config" / "tasks").is_dir():
            return folder
    raise InputError("the shipped config/ and models/ folders are missing: install feat_ros again")


def shipped_policy(name: str) -> str:
    """The path of a shipped policy, whatever the working folder holds."""
    return str(share() / "models" / f"{name}.onnx")


def absolute(path: str | Path, base: Path = Path()) -> Path:
    """`path` with `~` expanded, taken from `base` if it is relative."""
    return Path(os.path.abspath(base / os.path.expanduser(path)))


def locate(name: str | Path, folder: str, suffix: str, base: Path = Path()) -> Path:
    """The shipped file that `name` names, or else the path that it spells."""
    shipped = {path.stem: path for path in (share() / folder).glob(f"*{suffix}")}
    path = absolute(name, base)
    if name in shipped:
        if (path / "policy.onnx").exists():
            raise InputError(f"'{name}' is a shipped name and a run folder; write ./{name} or {folder}/{name}{suffix}")
        return shipped[str(name)]
    if path.exists():
        return path
    for candidate in shipped.values():
        if str(name) == f"{folder}/{candidate.name}":
            return candidate
    beside = [str(Path(name).with_name(p.name)) for p in path.parent.glob(f"*{suffix}")][:20]
    raise InputError(f"{name}: no such file or shipped name; {nearest(str(name), {*shipped, *beside})}")


def read_bytes(path: Path, limit: int) -> bytes:
    """A regular file's content, refused unread if it is over `limit` bytes."""
    if not path.is_file():
        raise InputError(f"{path}: {'not a regular file' if path.exists() else 'no such file'}")
    if path.stat().st_size > limit:
        raise InputError(f"{path}: larger than the limit of {limit >> 20} MiB")
    return path.read_bytes()


def write_atomic(path: Path, data: bytes) -> None:
    """Replace `path` so that a crash leaves either the old content or the new."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        partial.unlink(missing_ok=True)


def relative_to_file(
    settings: dict[str, Any], file: Path, names: Iterable[str], paths: Iterable[str] = ()
) -> dict[str, Any]:
    """`settings` with relative paths taken from their file's folder. Keys in `names` may also hold shipped names."""
    found = dict(settings)
    for key in (*names, *paths):
        if isinstance(value := settings.get(key), str):
            path = absolute(value, file.parent)
            if key in paths or (path.exists() and not _is_shipped(value)):
                found[key] = str(path)
    return found


def _is_shipped(name: str) -> bool:
    return name in {path.stem for pattern in ("models/*.onnx", "config/tasks/*.yaml") for path in share().glob(pattern)}
