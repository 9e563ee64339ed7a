"""`feat report` on an hour's bag."""

import subprocess
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil

from benchmarks.training import Row
from feat_ros.bags.reader import Recording
from feat_ros.bags.writer import BagWriter
from harness import FEAT, Domain

SECONDS, HOUR = 20, 3600
FIRST_NUMBER = slice(20, 28)  # of a Float64MultiArray without dimensions; in safety/period, the robot's time


def repeated(short: Path, long: Path) -> None:
    """A real-time recording, over and over, in chunks of half a second as the recorder writes them."""
    recording = Recording(short)
    messages = list(recording.raw())
    topics = {message.topic: (message.kind, message.topic in recording.latched) for message in messages}
    span = messages[-1].received - messages[0].received
    with closing(BagWriter(long, topics, recording.about)) as bag:
        for turn in range(round(HOUR * 1e9 / span)):
            for index, message in enumerate(messages):
                data = bytearray(message.value)
                if message.topic == "/safety/period":
                    data[FIRST_NUMBER] = (np.frombuffer(data[FIRST_NUMBER]) + turn * span / 1e9).tobytes()
                bag.write(message.topic, data, message.received + turn * span, message.sent + turn * span)
                if index % round(len(messages) * 0.5e9 / span) == 0:
                    bag._writer.flush()  # without waiting for the disk


def long_bag(folder: Path) -> Iterator[Row]:
    with Domain(folder) as ros:
        ros.run(duration=SECONDS, record="short").summary()
    repeated(folder / "short", folder / "long")
    size, peak, began = (folder / "long/long_0.mcap").stat().st_size, 0, time.perf_counter()
    with psutil.Popen([*FEAT, "report", folder / "long"], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and time.perf_counter() - began < 600:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
        seconds = time.perf_counter() - began
        process.kill() if process.poll() is None else None
    assert process.returncode == 0
    yield f"`feat report` on an hour's bag of {size / 1e6:.0f} MB", f"{seconds:.1f} s and {peak / 1e6:.0f} MB"
