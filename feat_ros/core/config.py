"""Checking settings, whether from YAML, flags or launch arguments.

Every scalar reaches pydantic as text, so a value means the same wherever it was typed.
"""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from feat_ros.core.errors import InputError, nearest
from feat_ros.core.files import read_bytes

MAX_BYTES = 1 << 20
MAX_DEPTH = 20
MAX_VALUES = 20_000  # with every alias expanded
SLIPS = {  # causes that YAML's own messages do not name
    b"\t": "a tab; indent with spaces",
    "\N{NO-BREAK SPACE}".encode(): "a no-break space; retype it",
    b"```": "a Markdown fence; delete it",
}


class Settings(BaseModel):
    """Frozen settings that refuse unknown keys and non-finite numbers."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True, ser_json_inf_nan="strings")

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        for key in data if isinstance(data, Mapping) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'; {nearest(str(key), cls.model_fields)}")
        return data


def _scientific(value: Any) -> Any:
    return float(value) if isinstance(value, str) and "e" in value.lower() and value[0].isdigit() else value


def listed(value: Any) -> Any:
    """Lets one value stand for a list of one."""
    return value if isinstance(value, list | tuple) else [value]


def _true_or_false(value: Any) -> Any:
    word = str(value).lower()
    return "true" if word in ("true", "on", "yes", "1") else "false" if word in ("false", "off", "no", "0") else value


Switch = Annotated[str, BeforeValidator(_true_or_false)]  # "true", "false", or the name of a file
Whole = Annotated[int, BeforeValidator(_scientific)]
Seed = Annotated[Whole, Field(ge=0, lt=2**63)]
Method = Literal["robust", "adapt", "cpo", "feat", "cpo_plus", "feat_plus"]


def validate[S: BaseModel](kind: type[S], data: Any, origin: str | Path) -> S:
    """`data` as `kind`, or one error that names `origin`, the key and the fix."""
    try:
        return kind.model_validate(data)
    except ValidationError as failure:
        error = failure.errors()[0]
        message = error["msg"].removeprefix("Value error, ")
        if error["type"] == "missing":
            message = "this key is missing"
        elif error["input"] is None:
            message = "null is not allowed here; give a value, or delete the key"
        elif isinstance(error["input"], str | int | float):
            message += f" (got {str(error['input'])[:60]!r})"
        key = ".".join(map(str, error["loc"]))
        raise InputError(": ".join(filter(None, (str(origin), key, message)))) from None


def read_yaml(path: Path) -> dict[str, Any]:
    """The mapping in a YAML file, with its scalars as text. A top-level key left empty counts as not given."""
    raw = read_bytes(path, MAX_BYTES)
    try:
        data = _build(yaml.parse(raw, yaml.CSafeLoader))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = f"{path}: line {line}: {error.problem} {error.context or ''}".strip()
        for number, text in enumerate(raw.splitlines()[:line], 1):
            for mark, advice in SLIPS.items():
                if mark in text.partition(b"#")[0] and isinstance(error, yaml.scanner.ScannerError):
                    raise InputError(f"{problem}; line {number} has {advice}") from None
        raise InputError(problem) from None
    except yaml.reader.ReaderError as error:
        raise InputError(f"{path}: byte {error.position}: {error.reason}; save the file as UTF-8") from None
    if not isinstance(data, dict | None):
        raise InputError(f"{path}: expected lines of the form `key: value`, with a space after the colon")
    return {key: value for key, value in (data or {}).items() if value is not None}


def _build(events: Iterator[Any]) -> Any:
    """One document from YAML events, held to the limits as it is read."""
    anchors: dict[str, tuple[Any, int]] = {}
    count = 0

    def refuse(event: Any, problem: str) -> yaml.MarkedYAMLError:
        return yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)

    def children() -> Iterator[Any]:
        while not isinstance(event := next(events), yaml.CollectionEndEvent):
            yield event

    def mapping(depth: int, in_braces: bool) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for event in children():
            if not isinstance(key := node(event, depth), str):
                raise refuse(event, "a key must be a plain name")
            if key in found:
                raise refuse(event, f"the key '{key}' is repeated; keep one")
            value = next(events)
            if _is_blank(value) and (depth > 1 or in_braces):
                raise refuse(event, _blank_advice(key, after=next(reversed(found), "")))
            found[key] = node(value, depth)
        merged = found.pop("<<", {})
        if not isinstance(merged, dict):
            raise refuse(event, "`<<` takes one alias of a mapping")
        return merged | found

    def node(event: Any, depth: int) -> Any:
        nonlocal count
        before = count
        count += 1
        if depth > MAX_DEPTH:
            raise refuse(event, f"nested deeper than the limit of {MAX_DEPTH} levels")
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise refuse(event, f"the alias '{event.anchor}' has no anchor before it")
            value, size = anchors[event.anchor]
            count += size
        elif isinstance(event, yaml.ScalarEvent):
            value = None if not event.style and event.value.lower() in ("", "~", "null") else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [node(child, depth + 1) for child in children()]
        else:
            value = mapping(depth + 1, event.flow_style)
        if count > MAX_VALUES:
            raise refuse(event, f"more than the limit of {MAX_VALUES:,} values, counting aliases in full")
        if event.anchor and not isinstance(event, yaml.AliasEvent):
            anchors[event.anchor] = value, count - before
        return value

    document = None
    for event in events:
        if isinstance(event, yaml.NodeEvent):
            value = node(event, 0)
            if value is not None and document is not None:
                raise refuse(event, "a second document starts here; keep one")
            document = document if value is None else value
    return document


def _is_blank(event: Any) -> bool:
    return isinstance(event, yaml.ScalarEvent) and not event.style and not event.value


def _blank_advice(key: str, after: str) -> str:
    """Inside braces, YAML reads `max:0.3`, `max=0.3` and the 35 of `0,35` as keys without a value."""
    if joined := re.fullmatch(r"(\w+)\s*[:= ]\s*(.+)", key):
        return f"'{key}' is read as one word; write `{joined[1]}: {joined[2]}`, with a colon and a space"
    if key[:1].isdigit():
        return f"a comma ends the value of '{after}', and leaves '{key}' over; write decimals with a point"
    return f"the key '{key}' has no value; give one, or delete the key"


def to_yaml(settings: BaseModel) -> bytes:
    """`settings` as a file that `read_yaml` reads back."""
    data = settings.model_dump(mode="json")
    return yaml.safe_dump(data, sort_keys=False, default_flow_style=None, allow_unicode=True, encoding="utf-8")
