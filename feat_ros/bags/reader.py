"""Reading a ROS 2 bag, MCAP or SQLite, whole, cut short or damaged."""

import mmap
import sqlite3
import struct
from collections.abc import Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from mcap import records
from mcap.opcode import Opcode
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_typestore

from feat_ros.bags.mcap_records import McapRecords, RawMessage
from feat_ros.bags.writer import LATCHED_QOS
from feat_ros.core.errors import InputError

SUFFIXES = (".mcap", ".db3")


class Message(NamedTuple):
    topic: str
    kind: str
    received: int  # nanoseconds
    sent: int  # on the publisher's clock, if the bag has that
    value: Any


class Recording:
    def __init__(self, path: Path) -> None:
        self.path = path
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        files = path.iterdir() if path.is_dir() else [path]
        self.files = sorted(
            (file for file in files if file.suffix in SUFFIXES), key=lambda file: (len(file.name), file.name)
        )
        if not self.files:
            raise InputError(
                f"{path}: neither a study (study.yaml) nor a bag (.mcap or .db3; decompress any .zstd first)"
            )
        self.cut_short = self.damaged = False  # these four are known after a pass over the messages
        self.latched: set[str] = set()
        self.about: dict[str, str] = {}

    def messages(self, *endings: str) -> Iterator[Message]:
        """Every message that can be read, whose topic has one of the `endings`."""
        store = get_typestore(Stores.ROS2_JAZZY)
        for message in self.raw(endings):
            try:
                yield message._replace(value=store.deserialize_cdr(message.value, message.kind))
            except (SerdeError, KeyError, ValueError, AssertionError, struct.error):
                self.damaged = True

    def raw(self, endings: tuple[str, ...] = ("",)) -> Iterator[Message]:
        """The same, by default for every topic, with each value as bytes."""
        for file in self.files:
            try:
                found = self._mcap(file, endings) if file.suffix == ".mcap" else self._sqlite(file)
                yield from (message for message in found if message.topic.endswith(endings))
            except (ValueError, sqlite3.DatabaseError) as error:
                raise InputError(f"{file}: not a readable bag: {error}") from None

    def _mcap(self, file: Path, endings: tuple[str, ...]) -> Iterator[Message]:
        """A closed file names its channels again at its end, which serves if its beginning is damaged."""
        kinds: dict[int, str] = {}
        channels: dict[int, tuple[str, str]] = {}
        with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
            found, names = McapRecords(data), (Opcode.SCHEMA, Opcode.CHANNEL, Opcode.METADATA)
            for record in chain(found.read(*names), found.read(*names, Opcode.CHUNK, Opcode.MESSAGE)):
                if isinstance(record, RawMessage) and record.channel in channels:
                    yield Message(*channels[record.channel], record.received, record.sent, record.data)
                elif isinstance(record, records.Schema):
                    kinds[record.id] = record.name
                elif isinstance(record, records.Channel):
                    channels[record.id] = record.topic, kinds.get(record.schema_id, "")
                    if not record.topic.endswith(endings):
                        found.skipped.add(record.id)
                    if record.metadata.get("offered_qos_profiles") == LATCHED_QOS:
                        self.latched.add(record.topic)
                elif isinstance(record, records.Metadata) and record.name == "feat_ros":
                    self.about = record.metadata
        self.cut_short |= not found.whole
        self.damaged |= found.damaged

    @staticmethod
    def _sqlite(file: Path) -> Iterator[Message]:
        query = (
            "SELECT name, type, timestamp, timestamp, data FROM messages JOIN topics ON topic_id = topics.id "
            "ORDER BY timestamp"
        )
        with closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)) as database:
            yield from map(Message._make, database.execute(query))
