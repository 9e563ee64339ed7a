"""Loading a policy file, which is trusted with nothing until it has passed every check."""

import hashlib
import shlex
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from google.protobuf.message import DecodeError, Message

from feat_ros.core.arrays import Array
from feat_ros.core.errors import InputError
from feat_ros.core.files import locate, read_bytes
from feat_ros.runtime.onnx_messages import messages
from feat_ros.task.manifest import FORMAT_VERSION, MANIFEST_KEY, parse_manifest
from feat_ros.task.mdp import Mdp

MAX_BYTES = 128 << 20
TOLERANCE = 1e-3
CHECKSUM_KEY = "feat_ros.sha256"  # the last bytes of a file, which vouch for all before them


class Policy:
    """A checked policy."""

    def __init__(self, data: bytes, origin: str) -> None:
        self.data, self.origin = data, origin
        self.identity = hashlib.sha256(data).hexdigest()[:12]
        try:
            model = messages.ModelProto.FromString(data)
        except DecodeError:
            raise InputError(f"{origin}: not an ONNX file, or cut short; copy or export it again") from None
        self._require_closed(model)
        self.metadata = {entry.key: entry.value for entry in model.metadata_props}
        self.manifest = parse_manifest(self.metadata, origin)
        self._require_shapes(model.graph)
        if self.manifest.format_version > 1 or CHECKSUM_KEY in self.metadata:
            self._require_checksum()
        self._outputs = ["action", *["next_memory"] * bool(self.manifest.memory_size)]
        del model.metadata_props[:]
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        checks = self.manifest.checks
        observation, memory, expected = (
            np.array([getattr(check, part) for check in checks], np.float32)
            for part in ("observation", "memory", "action")
        )
        try:
            self._session = onnxruntime.InferenceSession(
                model.SerializeToString(), options, ["CPUExecutionProvider"], enable_fallback=False
            )
            action = self.act(observation, memory)[0]
        except Exception as error:  # ONNX Runtime's errors share no other base class
            raise InputError(f"{origin}: ONNX Runtime cannot run it: {str(error).splitlines()[0]}") from None
        if action.shape != expected.shape or not np.allclose(action, expected, rtol=0, atol=TOLERANCE):
            raise InputError(f"{origin}: its actions differ from the checks stored in it; the file is damaged")

    @property
    def name(self) -> str:
        """That of its file, or of its run folder."""
        path = Path(self.origin)
        return path.parent.name if path.stem == "policy" else path.stem

    @cached_property
    def mdp(self) -> Mdp:
        return self.manifest.mdp()

    @property
    def is_imported(self) -> bool:
        return "imported_from" in self.manifest.training

    def blank_memory(self, count: int = 1) -> Array:
        """The memory at the start of an episode."""
        return np.zeros((count, self.manifest.memory_size), np.float32)

    def act(self, observation: Array, memory: Array) -> tuple[Array, Array]:
        """`[n, observations]` raw values and `[n, memory_size]` to actions and the next memory."""
        unread = np.zeros((len(observation), len(self.manifest.robot.joints))) if self.manifest.shield else None
        action, *next_memory = self._session.run(self._outputs, self._inputs(observation, memory, unread))
        return action, next_memory[0] if next_memory else memory

    def assess(self, observation: Array, memory: Array, proposed: Array) -> tuple[Array, Array, Array]:
        """A shield's `act`, and then the risk `[n]` of taking the `proposed` actions in place of its own."""
        inputs = self._inputs(observation, memory, proposed)
        risk, action, *next_memory = self._session.run(["risk", *self._outputs], inputs)
        return action, next_memory[0] if next_memory else memory, risk[:, 0]

    def _inputs(self, observation: Array, memory: Array, proposed: Array | None) -> dict[str, Array]:
        inputs = {"observation": np.asarray(observation, np.float32)}
        if self.manifest.memory_size:
            inputs["memory"] = memory
        if proposed is not None:
            inputs["proposed"] = np.asarray(proposed, np.float32)
        return inputs

    def amended(self, **changes: Any) -> "Policy":
        """The same networks in today's format, with `changes` to the manifest."""
        manifest = self.manifest.model_copy(update=changes | {"format_version": FORMAT_VERSION})
        model = messages.ModelProto.FromString(self.data)
        _set_metadata(model, self.metadata | {MANIFEST_KEY: manifest.model_dump_json()})
        return Policy(sealed(model), self.origin)

    def _require_checksum(self) -> None:
        content = self.data[: -len(_seal(b""))]
        if self.data != content + _seal(content):
            raise InputError(
                f"{self.origin}: its checksum does not match, so it is damaged or was edited; copy or export it again"
            )

    def _require_closed(self, message: Message) -> None:
        """Refuse the two ways in which ONNX names another file: external tensors and vendors' operators."""
        if isinstance(message, messages.TensorProto):
            if message.external_data or message.data_location:
                raise InputError(
                    f"{self.origin}: tensor '{message.name}' is stored in another file; a policy is one file"
                )
            return
        if isinstance(message, messages.NodeProto) and message.domain not in ("", "ai.onnx"):
            raise InputError(f"{self.origin}: operator '{message.op_type}' is not standard ONNX")
        for field, value in message.ListFields():
            if field.message_type:
                for child in [value] if isinstance(value, Message) else value:
                    self._require_closed(child)

    def _require_shapes(self, graph: Any) -> None:
        manifest = self.manifest
        expected = {"observation": [len(manifest.observation)], "action": [len(manifest.robot.joints)]}
        if manifest.drive:
            expected["target"] = expected["action"]
        if manifest.shield:
            expected |= {"proposed": expected["action"], "risk": [1]}
        if manifest.memory_size:
            expected |= {name: [manifest.memory_size] for name in ("memory", "next_memory")}
        found = {
            port.name: [axis.dim_value for axis in port.type.tensor_type.shape.dim[1:]]
            for port in (*graph.input, *graph.output)
        }
        if found != expected:
            raise InputError(
                f"{self.origin}: its inputs and outputs have the widths {found}, but its metadata says {expected}"
            )


def sealed(model: Any) -> bytes:
    """The bytes of a policy file: `model`, less any old checksum, and then a new one."""
    metadata = {entry.key: entry.value for entry in model.metadata_props if entry.key != CHECKSUM_KEY}
    _set_metadata(model, metadata)
    content: bytes = model.SerializeToString()
    return content + _seal(content)


def _set_metadata(model: Any, metadata: dict[str, str]) -> None:
    del model.metadata_props[:]
    for key, value in metadata.items():
        model.metadata_props.add(key=key, value=value)


def _seal(content: bytes) -> bytes:
    """One more metadata entry. Protocol buffers read two messages in a row as one."""
    entry = messages.StringStringEntryProto(key=CHECKSUM_KEY, value=hashlib.sha256(content).hexdigest())
    return bytes(messages.ModelProto(metadata_props=[entry]).SerializeToString())


def policy_path(name: str | Path) -> Path:
    """The file behind a shipped name, a path or a run folder."""
    path = locate(name, "models", ".onnx")
    if not path.is_dir():
        return path
    if (path / "checkpoint.safetensors").exists() and not (path / "policy.onnx").exists():
        folder = shlex.quote(str(name))
        raise InputError(
            f"{name}: this run has not finished; go on with `feat train --out {folder} --resume`, "
            f"or take its policy as it is with `feat export {folder}`"
        )
    return path / "policy.onnx"


def load_policy(name: str | Path) -> Policy:
    path = policy_path(name)
    return Policy(read_bytes(path, MAX_BYTES), str(path))
