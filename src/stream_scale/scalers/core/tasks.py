"""The threads that batches and files share. There is one for each core, the caller's included.

More threads would only queue for the GIL, and leave a core idle while they wake. A helper ends when
no task waits, and whoever needs a task's result runs the task if no helper has.
"""

from __future__ import annotations

import _thread
import atexit
import os
import time
from collections import deque
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from stream_scale.errors import ConfigError

R = TypeVar("R")

MOST_BY_DEFAULT = 8  # More than this only wait for memory.

_waiting: deque[Task[Any]] = deque()
_helpers = 0


def thread_limit() -> int:
    setting = os.environ.get("STREAM_SCALE_THREADS")
    if setting is None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return min(cores or 1, MOST_BY_DEFAULT)
    if not setting.isdecimal() or int(setting) < 1:
        raise ConfigError(f"STREAM_SCALE_THREADS must be a whole number from 1, not {setting!r}")
    return int(setting)


class Task(Generic[R]):
    """Work that may start at once. Its owner must ask for its `result`, or `drop` it.

    If it `is_brief`, a thread may also run it while it waits for another task.
    """

    def __init__(self, work: Callable[[], R], threads: int, *, is_brief: bool = False) -> None:
        global _helpers
        self._work, self.is_brief, self._unfinished = work, is_brief, _thread.allocate_lock()
        self._error: BaseException | None = None
        self._unfinished.acquire()
        _waiting.append(self)
        if _helpers < threads - 1:
            _helpers += 1
            try:
                _thread.start_new_thread(_help, ())
            except (RuntimeError, MemoryError):  # The other threads do its share.
                _helpers -= 1

    def result(self) -> R:
        while self._unfinished.locked() and (task := self if self in _waiting else _first_brief()):
            _waiting.remove(task)
            task._run()
            if task._error is not None and not isinstance(task._error, Exception):
                raise task._error  # Ctrl-C must not wait for that task's turn.
        self.drop()
        if self._error is not None:
            raise self._error
        return self._result

    def drop(self) -> None:
        """Return, or raise Ctrl-C, only once no thread is or will be at work on it."""
        if self in _waiting:
            _waiting.remove(self)
            self._unfinished.release()
        interruption = None
        while self._unfinished.locked():
            try:
                self._unfinished.acquire()
                self._unfinished.release()
            except BaseException as error:
                interruption = error
        if interruption is not None:
            raise interruption

    def _run(self) -> None:
        try:
            self._result = self._work()
        except BaseException as error:
            self._error = error
        del self._work
        self._unfinished.release()


def drop_all(tasks: deque[Task[R]]) -> None:
    """Those that wait are the last, and go first so that they do not start."""
    interruption = None
    while tasks:
        try:
            tasks.pop().drop()
        except BaseException as error:
            interruption = error
    if interruption is not None:
        raise interruption


def _first_brief() -> Task[Any] | None:
    for task in _waiting:
        if task.is_brief:
            return task
    return None


def _help() -> None:
    global _helpers
    while _waiting:
        _waiting.popleft()._run()
    _helpers -= 1


def _forget_parent() -> None:
    global _helpers
    _waiting.clear()
    _helpers = 0


@atexit.register
def _let_helpers_end() -> None:
    """Python would stop them in the middle of a task, which its owner may yet wait for."""
    while _helpers:
        time.sleep(0.001)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parent)
