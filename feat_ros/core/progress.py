"""Progress bars for long jobs. Only a command at a terminal shows them; a library call or a node stays quiet."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_shown = ContextVar("shown", default=False)


@contextmanager
def showing_progress() -> Iterator[None]:
    token = _shown.set(sys.stderr.isatty())
    try:
        yield
    finally:
        _shown.reset(token)


def counting(count: int, what: str) -> Iterable[int]:
    """`range(count)`, under a bar that says `what`."""
    if not _shown.get():
        return range(count)
    from rich.console import Console
    from rich.progress import track

    return track(range(count), what, console=Console(stderr=True), transient=True, refresh_per_second=2)
