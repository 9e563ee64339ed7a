"""Notices when the whole computer stalls, as a virtual machine does while its host is busy.

A robot must stop then, so a test that expects it to run on has shown nothing, and may be repeated.
"""

import os
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress

SLEEP_SECONDS = 0.01
STALL_SECONDS = 0.015  # of oversleeping; a few of these in a row use up the monitor's timeout


class ComputerStalledError(Exception):
    pass


@contextmanager
def blaming_stalls():
    """A failure stays as it is, unless the computer stalled meanwhile."""
    with subprocess.Popen([sys.executable, __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as watcher:
        try:
            yield
        except Exception as failure:
            longest = float(watcher.communicate(timeout=10)[0])
            if longest < STALL_SECONDS:
                raise
            raise ComputerStalledError(f"a core was gone for {1000 * longest:.0f} ms") from failure
        finally:
            watcher.kill()


def watch(core, delays):
    """At the highest priority, no other program can make it oversleep."""
    os.sched_setaffinity(0, {core})
    with suppress(PermissionError):
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(99))
        while True:
            began = time.monotonic()
            time.sleep(SLEEP_SECONDS)
            delays.append(time.monotonic() - began - SLEEP_SECONDS)


if __name__ == "__main__":
    delays = [0.0]
    for core in os.sched_getaffinity(0):
        threading.Thread(target=watch, args=(core, delays), daemon=True).start()
    sys.stdin.read()
    print(max(delays))
