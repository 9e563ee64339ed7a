"""Writing a ROS 2 bag that survives a kill: each flush ends an MCAP chunk, and leaves a whole metadata file."""

import copy
import os
import time
from collections import Counter
from pathlib import Path

import yaml
from mcap.writer import Writer
from rosbags.typesys import Stores, get_typestore

from feat_ros import __version__
from feat_ros.bags.version import RECORDING_VERSION
from feat_ros.core.files import write_atomic

LATCHED_QOS = (
    "- {history: 1, depth: 1, reliability: 1, durability: 1, deadline: {sec: 0, nsec: 0}, lifespan: {sec: 0, nsec: 0}, "
    "liveliness: 1, liveliness_lease_duration: {sec: 0, nsec: 0}, avoid_ros_namespace_conventions: false}"
)


class BagWriter:
    """`topics` maps each name to its type and whether it is latched. `about` goes into the bag's metadata."""

    def __init__(self, folder: Path, topics: dict[str, tuple[str, bool]], about: dict[str, str]) -> None:
        store = get_typestore(Stores.ROS2_JAZZY)
        hashes = {kind: store.hash_rihs01(kind) for kind, _ in topics.values()}
        folder.mkdir(parents=True, exist_ok=True)
        self.path = folder / f"{folder.name}_0.mcap"
        self._file = self.path.open("xb")
        self._about = {"format_version": str(RECORDING_VERSION)} | about
        self._writer = Writer(self._file)
        self._writer.start("ros2", f"feat_ros {__version__}")
        self._writer.add_metadata("feat_ros", self._about)
        schemas = {
            kind: self._writer.register_schema(kind, "ros2msg", store.generate_msgdef(kind, ros_version=2)[0].encode())
            for kind in hashes
        }
        self._topics = {
            name: {
                "name": name,
                "type": kind,
                "serialization_format": "cdr",
                "offered_qos_profiles": LATCHED_QOS if latched else "",
                "type_description_hash": hashes[kind],
            }
            for name, (kind, latched) in topics.items()
        }
        self._channels = {
            name: self._writer.register_channel(
                name, "cdr", schemas[t["type"]], {"offered_qos_profiles": t["offered_qos_profiles"]}
            )
            for name, t in self._topics.items()
        }
        self.counts: Counter[str] = Counter()
        self._first = self._last = time.time_ns()
        self.flush()

    def write(self, topic: str, data: bytes, received: int | None = None, sent: int | None = None) -> None:
        """Times are in nanoseconds, and by default now."""
        received = received or time.time_ns()
        if not self.counts:
            self._first = self._last = received
        self._first, self._last = min(self._first, received), max(self._last, received)
        self._writer.add_message(self._channels[topic], received, data, sent or received, self.counts[topic] % 2**32)
        self.counts[topic] += 1

    def flush(self) -> None:
        """Put all that was written on the disk."""
        self._writer.flush()
        os.fsync(self._file.fileno())
        span = {
            "starting_time": {"nanoseconds_since_epoch": self._first},
            "duration": {"nanoseconds": self._last - self._first},
            "message_count": self.counts.total(),
        }
        information = {
            "version": 8,
            "storage_identifier": "mcap",
            **span,
            "topics_with_message_count": [
                {"topic_metadata": t, "message_count": self.counts[n]} for n, t in self._topics.items()
            ],
            "compression_format": "",
            "compression_mode": "",
            "relative_file_paths": [self.path.name],
            "files": [{"path": self.path.name, **copy.deepcopy(span)}],
            "custom_data": self._about,
            "ros_distro": os.environ.get("ROS_DISTRO", ""),
        }
        text = yaml.dump({"rosbag2_bagfile_information": information}, Dumper=yaml.CSafeDumper, encoding="utf-8")
        write_atomic(self.path.with_name("metadata.yaml"), text)

    def close(self) -> None:
        with self._file:
            self._writer.finish()
            self.flush()
