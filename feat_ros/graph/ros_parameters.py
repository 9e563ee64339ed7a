"""The graph's settings from ROS parameters: dotted names, and files with `ros__parameters` sections."""

from collections.abc import Collection, Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from feat_ros.core.errors import InputError

SECTION = "ros__parameters"
NODES = ("simulator", "noise_injector", "controller", "safety_monitor", "deadman", "trainer", "recorder", "viewer")
ROS_OWN = ("ros_namespace", "qos_overrides", "start_type_description_service")


def nested(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """`{"a.b": 1}` as `{"a": {"b": 1}}`."""
    found: dict[str, Any] = {}
    for name, value in flat(parameters).items():
        *sections, key = name.split(".")
        inner = found
        for section in sections:
            if not isinstance(inner := inner.setdefault(section, {}), dict):
                raise InputError(f"parameter {name}: '{section}' is also given a value of its own; keep one")
        inner[key] = value
    return found


def ours(values: Mapping[str, Any], known: Collection[str]) -> dict[str, Any]:
    """The values that are meant for this graph. Others share the space, so only a near miss is taken for a typo."""
    return {key: value for key, value in values.items() if key not in ROS_OWN and get_close_matches(key, known, 1, 0.8)}


def is_parameters_file(data: Mapping[str, Any]) -> bool:
    return any(_sections(data, ""))


def from_parameters_file(data: Mapping[str, Any], namespace: str, origin: Path) -> dict[str, Any]:
    """One set of parameters from the sections that apply to the graph's nodes. A named node wins over a wildcard."""
    everywhere: dict[str, Any] = {}
    named: dict[str, Any] = {}
    for path, parameters in _sections(data, ""):
        place, _, node = path.strip("/").rpartition("/")
        if place not in ("", "*", "**", namespace.strip("/")):
            continue
        for name, value in flat(parameters).items():
            if node in ("*", "**"):
                everywhere[name] = value
            elif node in NODES and named.setdefault(name, value) != value:
                raise InputError(f"{origin}: two nodes have different values of '{name}'; all of them share one")
    return nested(everywhere | named)


def _sections(data: Mapping[str, Any], path: str) -> Iterator[tuple[str, Mapping[str, Any]]]:
    for key, value in data.items():
        if isinstance(value, Mapping):
            yield from [(path, value)] if key == SECTION else _sections(value, f"{path}/{key.strip('/')}")


def flat(parameters: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """The inverse of `nested`."""
    found: dict[str, Any] = {}
    for key, value in parameters.items():
        is_section = isinstance(value, Mapping) and value
        found |= flat(value, f"{prefix}{key}.") if is_section else {prefix + key: value}
    return found
