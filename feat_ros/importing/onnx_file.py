"""Reading another trainer's ONNX file, which is trusted with nothing."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx
import onnx.inliner
from google.protobuf.message import DecodeError, Message

from feat_ros.core.errors import InputError
from feat_ros.core.files import read_bytes
from feat_ros.importing.graph_builder import OLDEST_OPSET

MAX_BYTES = 64 << 20  # side files included
STANDARD_DOMAINS = ("", "ai.onnx")
RANDOM_OPERATORS = ("Random", "Multinomial", "Bernoulli")  # how their names begin


def read_onnx(path: Path) -> onnx.ModelProto:
    """The model with its weights and functions inside its graph, and standard operators only."""
    try:
        model = onnx.ModelProto.FromString(read_bytes(path, MAX_BYTES))
    except DecodeError:
        model = onnx.ModelProto()
    if not model.graph.node:
        raise InputError(f"{path}: not an ONNX file, or cut short; a checkpoint must first be exported as ONNX")
    if any(map(_has_broken_text, parts(model, Message))):
        raise InputError(f"{path}: a name in it is not UTF-8, so the file is damaged; copy or export it again")
    if opset(model) < OLDEST_OPSET:
        raise InputError(f"{path}: its operator set is {opset(model)}; export it with {OLDEST_OPSET} or later")
    _take_in_side_files(model, path)
    if model.functions:
        try:
            model = onnx.inliner.inline_local_functions(model)
        except (RuntimeError, onnx.checker.ValidationError) as error:
            raise InputError(f"{path}: its functions cannot be expanded: {str(error).splitlines()[0]}") from None
    for node in parts(model.graph, onnx.NodeProto):
        _require_plain(node, path)
    return model


def opset(model: onnx.ModelProto) -> int:
    return max((entry.version for entry in model.opset_import if entry.domain in STANDARD_DOMAINS), default=0)


def parts(message: Message, kind: type) -> Iterator[Any]:
    """Every message of that `kind` inside `message`, at any depth, itself included."""
    if isinstance(message, kind):
        yield message
    for field in message.DESCRIPTOR.fields:
        if field.message_type:
            value = getattr(message, field.name)
            if not isinstance(value, Message):
                for child in value:
                    yield from parts(child, kind)
            elif message.HasField(field.name):
                yield from parts(value, kind)


def _has_broken_text(message: Message) -> bool:
    """Protocol buffers hand over as bytes any text that they cannot decode."""
    values = [value for field, value in message.ListFields() if field.type == field.TYPE_STRING]
    texts = [text for value in values for text in ([value] if isinstance(value, str | bytes) else value)]
    return any(isinstance(text, bytes) for text in texts)


def _require_plain(node: onnx.NodeProto, path: Path) -> None:
    if node.domain not in STANDARD_DOMAINS:
        raise InputError(f"{path}: operator '{node.op_type}' of '{node.domain}' is not standard ONNX, and is never run")
    if node.op_type.startswith(RANDOM_OPERATORS):
        raise InputError(f"{path}: operator '{node.op_type}' draws random numbers; export the deterministic policy")
    if node.op_type == "Loop":
        raise InputError(f"{path}: operator 'Loop' may run for any length of time; export the network without it")


def _take_in_side_files(model: onnx.ModelProto, path: Path) -> None:
    files: dict[Path, bytes] = {}
    size = path.stat().st_size
    for tensor in parts(model, onnx.TensorProto):
        if not (tensor.external_data or tensor.data_location):
            continue
        entries = {entry.key: entry.value for entry in tensor.external_data}
        side_file = _side_file(path, entries.get("location", ""))
        if side_file not in files:
            files[side_file] = read_bytes(side_file, MAX_BYTES)
        weights = _stretch(files[side_file], entries, side_file)
        size += len(weights)
        if max(size, sum(map(len, files.values()))) > MAX_BYTES:
            raise InputError(f"{path}: with its side files, larger than the limit of {MAX_BYTES >> 20} MiB")
        tensor.raw_data = weights
        tensor.ClearField("external_data")
        tensor.ClearField("data_location")


def _side_file(path: Path, location: str) -> Path:
    """Links are followed first, so that none leads out of the folder."""
    side_file = path.parent / location
    if not side_file.is_file():
        raise InputError(f"{path}: its weights are in '{location}', which is missing; copy that file beside it")
    if side_file.resolve().parent not in (path.parent.resolve(), path.resolve().parent):
        raise InputError(f"{path}: its weights are in '{location}', outside its own folder, which is never read")
    return side_file


def _stretch(content: bytes, entries: dict[str, str], side_file: Path) -> bytes:
    try:
        start = int(entries.get("offset", 0))
        stop = start + int(entries["length"]) if "length" in entries else len(content)
    except ValueError:
        raise InputError(f"{side_file}: the model gives a damaged offset or length in it") from None
    if not 0 <= start <= stop <= len(content):
        raise InputError(f"{side_file}: it has {len(content):,} bytes, and the model needs {stop:,}; copy it again")
    return content[start:stop]
