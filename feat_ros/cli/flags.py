"""Command-line flags made from a settings class, so that YAML and flags share names and defaults."""

import argparse
from collections.abc import Collection, Mapping
from typing import Any, get_origin

from pydantic import BaseModel

from feat_ros.task.disturbance import Disturbance


def add_flags(
    parser: argparse.ArgumentParser,
    kind: type[BaseModel],
    skip: Collection[str] = (),
    defaults: Mapping[str, Any] | None = None,
    title: str = "settings",
) -> None:
    """A flag for each field. Values stay text, and a flag that is left out leaves no trace.

    The help shows `defaults` in place of the fields' own.
    """
    own, disturbances = (parser.add_argument_group(name) for name in (title, "disturbances (a number, or LOW:HIGH)"))
    for name, field in kind.model_fields.items():
        if name in skip:
            continue
        span = name in Disturbance.model_fields
        options: dict[str, Any] = {}
        if field.annotation is bool or field.default == "false":
            options = {"nargs": "?", "const": "true"}
        elif get_origin(field.annotation) is tuple and not span:
            options = {"nargs": "*"}
        default = _as_typed((defaults or {}).get(name, field.default), span)
        text = f"{field.description}" + (f" (default {default})" if default else "")
        group = disturbances if span else own
        group.add_argument(f"--{name.replace('_', '-')}", default=argparse.SUPPRESS, metavar="X", help=text, **options)


def _as_typed(value: Any, span: bool) -> str:
    if isinstance(value, tuple):
        return ":".join(map(str, dict.fromkeys(value))) if span else " ".join(map(str, value))
    return "" if value is None else str(value)


def given(arguments: argparse.Namespace, kind: type[BaseModel]) -> dict[str, Any]:
    return {name: value for name, value in vars(arguments).items() if name in kind.model_fields}
