"""A run's folder: settings, metrics, TensorBoard events, the checkpoint and the policy."""

import csv
import fcntl
import json
import os
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import safetensors.numpy
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.summary.writer.record_writer import RecordWriter

from feat_ros.core.arrays import Array
from feat_ros.core.errors import InputError
from feat_ros.core.files import absolute, write_atomic
from feat_ros.task.manifest import require_version

FORMAT_VERSION = 1
CONFIG, METRICS, CHECKPOINT, POLICY = "config.yaml", "metrics.csv", "checkpoint.safetensors", "policy.onnx"


def read_checkpoint(folder: Path) -> tuple[dict[str, Array], dict[str, Any]]:
    """The arrays and the JSON notes in a folder's checkpoint."""
    path = folder / CHECKPOINT
    if not path.is_file():
        raise InputError(f"{folder}: not a run folder: it has no {CHECKPOINT}")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            notes = json.loads((file.metadata() or {})["feat_ros"])
            require_version(notes.get("format_version"), FORMAT_VERSION, path)
            return {name: file.get_tensor(name) for name in file.keys()}, notes  # noqa: SIM118
    except (safetensors.SafetensorError, KeyError, json.JSONDecodeError):
        raise InputError(f"{path}: damaged, or not a feat_ros checkpoint") from None


def has_checkpoint(folder: str | Path) -> bool:
    return (absolute(folder) / CHECKPOINT).is_file()


class RunFolder(ExitStack):
    """Sole write access to a run's folder. A new run takes only a folder that holds nothing."""

    def __init__(self, path: Path, resume: bool) -> None:
        super().__init__()
        self.path = path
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
        self._metrics = self.enter_context(path.open("a", newline="", encoding="utf-8", buffering=1))
        self._rows = csv.writer(self._metrics, lineterminator="\n")
        self._events = RecordWriter(
            self.enter_context((self.path / f"events.out.tfevents.{time.time_ns()}").open("wb"))
        )
        self._write_event(Event(file_version="brain.Event:2"))
        self._write_event(Event(step=iteration + 1, session_log=SessionLog(status=SessionLog.START)))

    def log(self, row: dict[str, float]) -> None:
        if not self._metrics.tell():
            self._rows.writerow(row)
        self._rows.writerow(value if isinstance(value, int) else f"{value:.8g}" for value in row.values())
        values = [{"tag": tag, "simple_value": value} for tag, value in row.items() if tag != "iteration"]
        self._write_event(Event(step=int(row["iteration"]), summary={"value": values}))

    def save(self, arrays: dict[str, Array], notes: dict[str, Any]) -> None:
        if hasattr(self, "_metrics"):
            os.fsync(self._metrics.fileno())
            self._events.flush()
        metadata = {"feat_ros": json.dumps({"format_version": FORMAT_VERSION, **notes})}
        packed = {name: array.copy(order="C") for name, array in arrays.items()}
        write_atomic(self.path / CHECKPOINT, safetensors.numpy.save(packed, metadata))

    def _write_event(self, event: Event) -> None:
        event.wall_time = time.time()
        self._events.write(event.SerializeToString())
