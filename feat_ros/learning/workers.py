"""Threads that share one update. How its work is cut depends on the sizes alone, so their number never shows."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import pairwise

import torch
from torch import Tensor

LEAST_WORK = 6e7  # multiplications in one pass over a share; with fewer, waking a thread costs more than it saves
MOST_SHARES = 16
LEAST_QUICK_WORK = 3e6  # with fewer, converting to bfloat16 costs more than it saves


class Workers(ExitStack):
    """The calling thread is one of `threads`."""

    def __init__(self, threads: int = 1) -> None:
        super().__init__()
        self._threads = threads
        self._pool = self.enter_context(ThreadPoolExecutor(threads))

    def map[Item, Result](self, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        if self._threads == 1:
            return [work(item) for item in items]
        others = self._pool.map(work, items[1:])
        return [work(items[0]), *others]

    def beside[Result](self, background: Callable[[], object], work: Callable[[], Result]) -> Result:
        """Do both, and return the result of `work`. Only that one may use these workers."""
        pending = self._pool.submit(background) if self._threads > 1 else None
        result = work()
        pending.result() if pending else background()
        return result


def shares(rows: Tensor, work_per_row: int) -> list[slice]:
    """Nearly equal runs of `rows`, as many as are worth a thread each. A GPU takes all at once."""
    count = 1
    while rows.is_cpu and count < MOST_SHARES and 2 * count * LEAST_WORK <= len(rows) * work_per_row:
        count *= 2
    count = min(count, len(rows))
    return [slice(*edges) for edges in pairwise(len(rows) * index // count for index in range(count + 1))]


def quick_type(rows: Tensor, work_per_row: int) -> torch.dtype:
    """For gradients, whose sampling noise is far above any rounding: bfloat16, where that is several times faster."""
    has_it = rows.is_cuda or (rows.is_cpu and torch.cpu.get_capabilities().get("avx512_bf16", False))
    return torch.bfloat16 if has_it and len(rows) * work_per_row >= LEAST_QUICK_WORK else torch.float32
