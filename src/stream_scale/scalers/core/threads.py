"""Sharing a large batch among threads."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from stream_scale.scalers.core.tasks import Task, drop_all, thread_limit

VALUES_PER_THREAD = 1 << 18  # With fewer, starting a thread costs more than it saves.


def thread_count(values: int) -> int:
    """Return how many threads are worth using on this many values."""
    wanted = values // VALUES_PER_THREAD
    return min(wanted, thread_limit()) if wanted > 1 else 1


def split(length: int, parts: int) -> list[range]:
    if parts == 1:
        return [range(length)]
    shares = (range(length * part // parts, length * (part + 1) // parts) for part in range(parts))
    return [share for share in shares if share]


def share_columns(work: Callable[[range], None], source: Any, cost: int, width: int = 0) -> None:
    """Do some work on every column, where a value takes `cost` times as long as reading it.

    With shares of a small `width`, a thread that comes late still finds one.
    """
    threads, count = thread_count(source.rows * source.count * cost), source.count
    parts = max(threads, (count + width - 1) // width) if width and threads > 1 else threads
    run_all([partial(work, share) for share in split(count, parts)])


def run_all(works: Sequence[Callable[[], None]]) -> None:
    """Raise the first error, even Ctrl-C, only once no thread is at work any more."""
    if len(works) == 1:
        works[0]()
        return
    threads, tasks = min(len(works), thread_limit()), deque[Task[None]]()
    try:
        for work in works:
            tasks.append(Task(work, threads))
        while tasks:
            tasks[len(tasks) - 1].result()  # Helpers start from the other end.
            tasks.pop()
    finally:
        drop_all(tasks)
