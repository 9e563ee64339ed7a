"""A node's log. The console is written by its own thread, so a paused terminal cannot hold up a torque."""

import os
import threading
from contextlib import suppress
from queue import Full, Queue
from typing import Any

BACKLOG = 1000  # lines; more are dropped from the console, and still reach /rosout and the log file


class Log:
    """rclpy's own console output must be off: it blocks, and holds the interpreter lock while it does."""

    def __init__(self, logger: Any) -> None:
        self._logger = logger
        self._lines: Queue[str] = Queue(BACKLOG)
        self._writer = threading.Thread(target=self._write, daemon=True)
        self._writer.start()

    def info(self, text: str) -> None:
        self._logger.info(text)
        self._show("INFO", text)

    def warning(self, text: str) -> None:
        self._logger.warning(text)
        self._show("WARN", text)

    def error(self, text: str) -> None:
        self._logger.error(text)
        self._show("ERROR", text)

    def flush(self) -> None:
        """End the console log."""
        with suppress(Full):
            self._lines.put_nowait("")
        self._writer.join(1)

    def _show(self, level: str, text: str) -> None:
        with suppress(Full):
            self._lines.put_nowait(f"[{level}] [{self._logger.name}]: {text}\n")

    def _write(self) -> None:
        with suppress(OSError):
            for line in iter(self._lines.get, ""):
                os.write(2, line.encode(errors="replace"))
