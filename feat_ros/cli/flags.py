"""Command-line flags made from a settings class, so that YAML and flags share names and defaults."""

import argparse
from collections.abc import Collection
from typing import Any, get_origin

from pydantic import BaseModel

from feat_ros.task.disturbance import Disturbance


def add_flags(parser: argparse.ArgumentParser, kind: type[BaseModel], skip: Collection[str] = ()) -> None:
    """A flag for each field. Values stay text, and a flag that is left out leaves no trace."""
    own, disturbances = (
        parser.add_argument_group(title) for title in ("settings", "disturbances (a number, or LOW:HIGH)")
    )
    for name, field in kind.model_fields.items():
        if name in skip:
            continue
        span = name in Disturbance.model_fields
        options: dict[str, Any] = {}
        if field.annotation is bool:
            options = {"nargs": "?", "const": "true"}
        elif get_origin(field.annotation) is tuple and not span:
            options = {"nargs": "*"}
        default = field.default[0] if span else field.default
        text = f"{field.description}" + ("" if default in (None, ()) else f" (default {default})")
        group = disturbances if span else own
        group.add_argument(f"--{name.replace('_', '-')}", default=argparse.SUPPRESS, metavar="X", help=text, **options)


def given(arguments: argparse.Namespace, kind: type[BaseModel]) -> dict[str, Any]:
    return {name: value for name, value in vars(arguments).items() if name in kind.model_fields}
