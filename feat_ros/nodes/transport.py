"""Keeps Fast DDS off shared memory, so that a tool which joins the graph cannot stall the control path.

When several processes open a newcomer's shared-memory port at once, Fast DDS's health check sleeps for a
third of a second while it holds the lock that every publisher needs. One `ros2 topic echo` is then enough
to stop the robot. No setting turns that transport off under ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST, but
Fast DDS falls back on UDP when it cannot make its segment.
"""

import os
import resource
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

SMALLER_THAN_A_SEGMENT = 4096  # bytes
STUB_BYTES = 1  # what is left of a segment that could not be made
LOG_SECONDS = 0.05  # its log is written by another thread


@contextmanager
def without_shared_memory() -> Iterator[None]:
    """Create the process's first node in here. Fast DDS's complaint about the segment and its stub are dropped."""
    before = _segments()
    limits, streams = resource.getrlimit(resource.RLIMIT_FSIZE), {fd: os.dup(fd) for fd in (1, 2)}
    with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        for fd in streams:
            os.dup2(nowhere.fileno(), fd)
    resource.setrlimit(resource.RLIMIT_FSIZE, (SMALLER_THAN_A_SEGMENT, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        time.sleep(LOG_SECONDS)
        for fd, saved in streams.items():
            os.dup2(saved, fd)
            os.close(saved)
        for path in _segments() - before:
            with suppress(OSError):  # a node that starts beside this one may be first
                if path.stat().st_size == STUB_BYTES:
                    path.unlink()


def _segments() -> set[Path]:
    return set(Path("/dev/shm").glob("fast*_*"))
