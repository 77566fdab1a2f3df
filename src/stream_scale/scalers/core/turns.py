"""Threads take turns on a learning scaler."""

from __future__ import annotations

from collections import deque
from threading import Lock
from typing import Any

import cython

if not cython.compiled:
    from threading import get_ident as PyThread_get_thread_ident


class Turn:
    """A fair lock that one thread may take again, and that costs nothing while no other waits.

    A real lock for each record would add a tenth to its time. Compiled code keeps the GIL between
    looking at `depth` and setting it, and that is enough.
    """

    def __init__(self) -> None:
        self.depth = self.owner = 0
        self.contended = False
        self.waiting: deque[tuple[int, Any]] = deque()

    def take(self) -> cython.Py_ssize_t:
        me: cython.ulonglong = PyThread_get_thread_ident()
        if self.depth and self.owner != me:
            return self._wait(me)
        self.owner = me
        self.depth += 1
        return 0

    def leave(self) -> cython.Py_ssize_t:
        self.depth -= 1
        if self.depth == 0 and self.contended:
            self.contended = len(self.waiting) > 1
            if self.waiting:
                self.owner, gate = self.waiting.popleft()
                self.depth = 1
                gate.release()
        return 0

    def _wait(self, me: cython.ulonglong) -> cython.Py_ssize_t:
        gate = Lock()
        gate.acquire()
        ticket = (me, gate)
        if not self.depth:  # Making the ticket may have let the owner finish.
            return self.take()
        self.waiting.append(ticket)
        self.contended = True
        try:
            gate.acquire()
        except BaseException:
            if self.owner == me:
                self.leave()
            else:
                self.waiting.remove(ticket)
            raise
        return 0

    def __enter__(self) -> None:
        self.take()

    def __exit__(self, *details: object) -> None:
        self.leave()
