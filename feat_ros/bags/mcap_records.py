"""The records of an MCAP file that may be cut short or damaged. The mcap library's readers give up at either."""

import io
import re
import struct
from collections.abc import Container, Iterator
from mmap import MADV_DONTNEED, mmap
from typing import Any, NamedTuple

import zstandard
from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.stream_reader import get_chunk_data_stream

MAGIC = b"\x89MCAP0\r\n"
HEAD = struct.Struct("<BQ")  # an opcode, and the length of what follows
MESSAGE_HEAD = struct.Struct("<HIQQ")  # its channel, its number, and when it was received and sent
CHUNKED_HEAD = struct.Struct("<BQH")  # HEAD, and then a message's channel
MESSAGE = int(Opcode.MESSAGE)
MAX_RECORD = 1 << 28
RESIDENT = 1 << 24  # bytes of the file that may stay mapped into memory
KNOWN = set(Opcode)
LIKELY_HEAD = re.compile(rb"(?=[\x02-\x0f]...[\x00-\x0f]\x00{4})", re.DOTALL)
PARSERS: dict[int, Any] = {
    Opcode.SCHEMA: records.Schema,
    Opcode.CHANNEL: records.Channel,
    Opcode.METADATA: records.Metadata,
}
BROKEN = (McapError, ValueError, struct.error, zstandard.ZstdError, RuntimeError, OverflowError)  # the last two: lz4's


class RawMessage(NamedTuple):
    channel: int
    received: int
    sent: int
    data: bytes


class McapRecords:
    """After a pass, `whole` says whether the file was closed, and `damaged` whether anything had to be skipped."""

    def __init__(self, data: mmap) -> None:
        self.whole = self.damaged = False
        self.skipped: set[int] = set()  # the channels whose messages nobody wants
        self._data = data

    def read(self, *wanted: Opcode) -> Iterator[Any]:
        """The records of these kinds; those inside a chunk in its place."""
        released = 0
        for opcode, start, end in self._spans():
            if start - released > RESIDENT:
                self._data.madvise(MADV_DONTNEED)
                released = start
            if opcode in wanted:
                try:
                    yield from _parse(opcode, self._data[start:end], self.skipped)
                except BROKEN:
                    self.damaged = True

    def _spans(self) -> Iterator[tuple[int, int, int]]:
        place: int | None = len(MAGIC)
        while place is not None and not self._is_last_magic(place):
            if end := self._end_of(place):
                yield self._data[place], place + HEAD.size, end
                place = end
            else:
                place = self._next_record(place + 1)
                self.damaged |= place is not None
        self.whole = self._data[-len(MAGIC) :] == MAGIC

    def _is_last_magic(self, place: int) -> bool:
        return self._data[place : place + len(MAGIC) + 1] == MAGIC

    def _end_of(self, place: int) -> int | None:
        """Where the record at `place` ends, if one can begin there."""
        if place + HEAD.size > len(self._data):
            return None
        opcode, length = HEAD.unpack_from(self._data, place)
        end = place + HEAD.size + length
        return end if opcode in KNOWN and 0 < length <= MAX_RECORD and end <= len(self._data) else None

    def _next_record(self, place: int) -> int | None:
        """The first place from which three records follow each other."""
        for match in LIKELY_HEAD.finditer(self._data, place):
            end = self._end_of(match.start())
            if end and (second := self._end_of(end)) and self._end_of(second):
                return match.start()
        return None


def _parse(opcode: int, content: bytes, skipped: Container[int]) -> list[Any]:
    if opcode == Opcode.MESSAGE:
        channel, _, received, sent = MESSAGE_HEAD.unpack_from(content)
        return [] if channel in skipped else [RawMessage(channel, received, sent, content[MESSAGE_HEAD.size :])]
    stream = ReadDataStream(io.BytesIO(content))
    if opcode == Opcode.CHUNK:
        return _within(records.Chunk.read(stream), skipped)
    return [PARSERS[opcode].read(stream)]


def _within(chunk: records.Chunk, skipped: Container[int]) -> list[Any]:
    """The library's own loop over a chunk builds every message, which takes most of the time of a report."""
    if chunk.uncompressed_size > MAX_RECORD:
        raise ValueError("a chunk is too large")
    stream, size = get_chunk_data_stream(chunk, validate_crc=True)
    data, place, found = stream.read(size), 0, []
    while place < size:
        opcode, length, channel = CHUNKED_HEAD.unpack_from(data, place)
        start, place = place + HEAD.size, place + HEAD.size + length
        is_wanted_message = opcode == MESSAGE and channel not in skipped
        if is_wanted_message or opcode in PARSERS:
            found += _parse(opcode, data[start:place], skipped)
    return found
