"""A run's folder: settings, metrics, TensorBoard events, the checkpoint and the policy."""

import csv
import fcntl
import hashlib
import io
import json
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
import safetensors.numpy
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.summary.writer.record_writer import RecordWriter

from feat_ros.core.arrays import Array
from feat_ros.core.errors import InputError
from feat_ros.core.files import absolute, write_atomic
from feat_ros.task.manifest import require_version

FORMAT_VERSION = 2
CONFIG, METRICS, CHECKPOINT, POLICY = "config.yaml", "metrics.csv", "checkpoint.safetensors", "policy.onnx"
CANDIDATE = "candidate.onnx"  # a transfer's policy that was not accepted in place of its source


def read_checkpoint(folder: Path) -> tuple[dict[str, Array], dict[str, Any]]:
    """The arrays and the JSON notes in a folder's checkpoint."""
    path = folder / CHECKPOINT
    if not path.is_file():
        raise InputError(f"{folder}: not a run folder: it has no {CHECKPOINT}")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            notes = json.loads(metadata["feat_ros"])
            require_version(notes.get("format_version"), FORMAT_VERSION, path)
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, KeyError, json.JSONDecodeError):
        raise InputError(f"{path}: damaged, or not a feat_ros checkpoint") from None
    if notes["format_version"] == 1 and "sha256" not in metadata:
        arrays["learner/filter_learns"] = np.array("learner/source" not in arrays)
    elif metadata.get("sha256") != _checksum(arrays, metadata["feat_ros"]):
        raise InputError(f"{path}: its checksum does not match, so it is damaged; restore it from a copy")
    return arrays, notes


def _checksum(arrays: dict[str, Array], notes: str) -> str:
    digest = hashlib.sha256(notes.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()


@contextmanager
def _appending(path: Path) -> Iterator[IO[bytes]]:
    """A log file, open for one entry. A full disk is reported with the file's name."""
    try:
        with path.open("ab") as file:
            yield file
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


def has_checkpoint(folder: str | Path) -> bool:
    return (absolute(folder) / CHECKPOINT).is_file()


class RunFolder(ExitStack):
    """Sole write access to a run's folder. A new run takes only a folder that holds nothing."""

    def __init__(self, path: Path, resume: bool) -> None:
        super().__init__()
        self.path = path
        self._events = path / f"events.out.tfevents.{time.time_ns()}"
        if path.exists() and not path.is_dir():
            raise InputError(f"{path}: a file is in the way; choose another --out")
        path.mkdir(parents=True, exist_ok=True)
        lock = os.open(path, os.O_RDONLY)
        self.callback(os.close, lock)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.close()
            raise InputError(f"{path}: another process is training here") from None
        if not (resume and has_checkpoint(path)) and any(p.suffix != ".partial" for p in path.iterdir()):
            self.close()
            advice = "add --resume to go on with it, or " if has_checkpoint(path) else ""
            raise InputError(f"{path}: this folder is not empty; {advice}choose another --out")

    def open_logs(self, iteration: int) -> None:
        """Start logging after `iteration`, dropping what a broken run logged past its checkpoint."""
        path = self.path / METRICS
        kept = path.read_bytes().splitlines(keepends=True)[: iteration + 1] if iteration and path.exists() else []
        write_atomic(path, b"".join(kept))
        self._write_event(Event(file_version="brain.Event:2"))
        self._write_event(Event(step=iteration + 1, session_log=SessionLog(status=SessionLog.START)))

    def log(self, row: dict[str, float]) -> None:
        cells = [value if isinstance(value, int) else f"{value:.8g}" for value in row.values()]
        with _appending(self.path / METRICS) as file:
            text = io.StringIO()
            csv.writer(text, lineterminator="\n").writerows([cells] if file.tell() else [list(row), cells])
            file.write(text.getvalue().encode())
        values = [{"tag": tag, "simple_value": value} for tag, value in row.items() if tag != "iteration"]
        self._write_event(Event(step=int(row["iteration"]), summary={"value": values}))

    def save(self, arrays: dict[str, Array], notes: dict[str, Any]) -> None:
        if (self.path / METRICS).exists():
            with _appending(self.path / METRICS) as file:
                os.fsync(file.fileno())  # a checkpoint must never be ahead of its rows
        text = json.dumps({"format_version": FORMAT_VERSION, **notes})
        packed = {name: array.copy(order="C") for name, array in arrays.items()}
        metadata = {"feat_ros": text, "sha256": _checksum(packed, text)}
        write_atomic(self.path / CHECKPOINT, safetensors.numpy.save(packed, metadata))

    def _write_event(self, event: Event) -> None:
        event.wall_time = time.time()
        with _appending(self._events) as file:
            RecordWriter(file).write(event.SerializeToString())
