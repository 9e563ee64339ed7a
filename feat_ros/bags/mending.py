"""A whole, indexed copy of what can be read from a bag that was cut short or damaged."""

from pathlib import Path

from feat_ros.bags.reader import Recording
from feat_ros.bags.writer import BagWriter
from feat_ros.core.errors import InputError


def mend(recording: Recording, folder: Path) -> int:
    """Write the copy into the new `folder`. Returns its count of messages."""
    if folder.exists():
        raise InputError(f"{folder}: this exists; choose another --out")
    topics = {message.topic: (message.kind, message.topic in recording.latched) for message in recording.raw()}
    if not topics:
        raise InputError(f"{recording.path}: no message in it can be read")
    try:
        bag = BagWriter(folder, topics, recording.about)
    except KeyError as error:
        raise InputError(f"{recording.path}: it holds the type {error}, which no run of ours records") from None
    for message in recording.raw():
        bag.write(message.topic, message.value, message.received, message.sent)
    bag.close()
    return bag.counts.total()
