"""Real-time scheduling for the nodes between a real robot's sensors and its drive.

Linux shares a busy computer fairly, and so can keep the monitor waiting until the deadman takes over.
"""

import os
from contextlib import suppress
from pathlib import Path

# Each guard comes before what it guards, and all come after controller_manager, which takes 50.
CONTROLLER_PRIORITY, MONITOR_PRIORITY, DEADMAN_PRIORITY = 20, 30, 40
NOT_PERMITTED = "no real-time priority, so a busy computer may stop the robot; raise `ulimit -r` to 50"


def take_priority(priority: int, slow_thread: int | None) -> None:
    """For every thread of this process, DDS's too. `slow_thread` gives way to the others. Raises PermissionError."""
    for thread in (int(entry.name) for entry in Path("/proc/self/task").iterdir()):
        own = priority - 1 if thread == slow_thread else priority
        with suppress(ProcessLookupError):
            os.sched_setscheduler(thread, os.SCHED_FIFO, os.sched_param(own))
