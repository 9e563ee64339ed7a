"""Reading a ROS 2 bag, MCAP or SQLite, whole or cut short."""

import sqlite3
import struct
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import zstandard
from mcap import records
from mcap.exceptions import EndOfFile, McapError
from mcap.stream_reader import StreamReader
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_typestore

from feat_ros.core.errors import InputError

SUFFIXES = (".mcap", ".db3")
MAX_RECORD = 1 << 28

Raw = tuple[str, str, int, bytes]


class Message(NamedTuple):
    topic: str
    kind: str
    received: int  # nanoseconds
    value: Any


class Recording:
    def __init__(self, path: Path) -> None:
        self.path = path
        files = path.iterdir() if path.is_dir() else [path]
        self.files = sorted(
            (file for file in files if file.suffix in SUFFIXES), key=lambda file: (len(file.name), file.name)
        )
        if not self.files:
            raise InputError(
                f"{path}: neither a study (study.yaml) nor a bag (.mcap or .db3; decompress any .zstd first)"
            )
        self.cut_short = False

    def messages(self, *endings: str) -> Iterator[Message]:
        """Every message whose topic has one of the `endings`."""
        store = get_typestore(Stores.ROS2_JAZZY)
        for file in self.files:
            try:
                for topic, kind, received, data in self._mcap(file) if file.suffix == ".mcap" else self._sqlite(file):
                    if topic.endswith(endings):
                        yield Message(topic, kind, received, store.deserialize_cdr(data, kind))
            except (EndOfFile, struct.error):
                self.cut_short = True
            except (
                McapError,
                sqlite3.DatabaseError,
                SerdeError,
                zstandard.ZstdError,
                KeyError,
                UnicodeDecodeError,
            ) as error:
                raise InputError(f"{file}: not a readable bag: {error}") from None

    @staticmethod
    def _mcap(file: Path) -> Iterator[Raw]:
        kinds: dict[int, str] = {}
        channels: dict[int, tuple[str, str]] = {}
        with file.open("rb") as stream:
            held = None  # a record counts once the next one begins, since the last may be partial
            for record in StreamReader(stream, record_size_limit=MAX_RECORD).records:
                if held:
                    yield held
                held = None
                if isinstance(record, records.Schema):
                    kinds[record.id] = record.name
                elif isinstance(record, records.Channel):
                    channels[record.id] = record.topic, kinds.get(record.schema_id, "")
                elif isinstance(record, records.Message):
                    held = (*channels[record.channel_id], record.log_time, record.data)

    @staticmethod
    def _sqlite(file: Path) -> Iterator[Raw]:
        query = (
            "SELECT name, type, timestamp, data FROM messages JOIN topics ON topic_id = topics.id ORDER BY timestamp"
        )
        with closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)) as database:
            yield from database.execute(query)
