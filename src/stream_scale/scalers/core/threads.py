"""Sharing a large batch among threads."""

from __future__ import annotations

import _thread
import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from stream_scale.errors import ConfigError

VALUES_PER_THREAD = 1 << 18  # With fewer, starting a thread costs more than it saves.
MOST_BY_DEFAULT = 8  # More than this only wait for memory.


def thread_limit() -> int:
    setting = os.environ.get("STREAM_SCALE_THREADS")
    if setting is None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return min(cores or 1, MOST_BY_DEFAULT)
    if not setting.isdecimal() or int(setting) < 1:
        raise ConfigError(f"STREAM_SCALE_THREADS must be a whole number from 1, not {setting!r}")
    return int(setting)


def thread_count(values: int) -> int:
    """Return how many threads are worth using on this many values."""
    wanted = values // VALUES_PER_THREAD
    return min(wanted, thread_limit()) if wanted > 1 else 1


def split(length: int, parts: int) -> list[range]:
    if parts == 1:
        return [range(length)]
    shares = (range(length * part // parts, length * (part + 1) // parts) for part in range(parts))
    return [share for share in shares if share]


def share_columns(work: Callable[[range], None], source: Any, cost: int) -> None:
    """Do some work on every column, where a value takes `cost` times as long as reading it."""
    shares = split(source.count, thread_count(source.rows * source.count * cost))
    run_all([partial(work, share) for share in shares])


def run_all(tasks: Sequence[Callable[[], None]]) -> None:
    """Raise the first error, even Ctrl-C, only once no thread is at work any more."""
    if len(tasks) == 1:
        tasks[0]()
        return
    waiting = iter(tasks)
    errors: list[Any] = [None]
    locks = [_thread.allocate_lock() for _ in range(min(len(tasks), thread_limit()) - 1)]
    for lock in locks:  # A pool that outlived the call would hang in a forked child.
        lock.acquire()
        try:
            _thread.start_new_thread(work_through, (waiting, errors, lock))
        except (RuntimeError, MemoryError):  # The other threads do its share.
            lock.release()
    work_through(waiting, errors, None)
    for lock in locks:
        while lock.locked():
            try:
                lock.acquire()
                lock.release()
            except BaseException as error:
                errors[0] = errors[0] or error
    if errors[0] is not None:
        raise errors.pop()


def work_through(tasks: Iterator[Callable[[], None]], errors: list[Any], lock: Any) -> None:
    try:
        for task in tasks:
            if errors[0] is None:
                task()
    except BaseException as error:
        errors[0] = errors[0] or error
    finally:
        if lock is not None:
            lock.release()
