"""Notes from which a change that failed part way is undone."""

from __future__ import annotations

from typing import Any

import cython
from cython.cimports.cpython.mem import PyMem_Free, PyMem_Realloc


class Journal:
    """An object's `retrace` passes each part of its state through: `self.x = journal.number(x)`.

    At first the journal notes each value and gives it back. After `rewind`, the same calls in the
    same order get the noted values. So one method both saves and restores, and the two agree.
    Things are noted by reference: their owner must replace them, and not change them.
    """

    numbers: cython.p_double
    capacity: cython.Py_ssize_t
    next_number: cython.Py_ssize_t
    next_thing: cython.Py_ssize_t

    def __init__(self) -> None:
        self.rewinding = False
        self.things: list[Any] = []

    def __dealloc__(self) -> None:
        PyMem_Free(self.numbers)

    def number(self, present: float) -> float:
        if not self.rewinding:
            if self.next_number == self.capacity:
                larger: cython.p_void = PyMem_Realloc(self.numbers, 8 * (2 * self.capacity + 256))
                if larger == cython.NULL:
                    raise MemoryError
                self.numbers = cython.cast(cython.p_double, larger)
                self.capacity = 2 * self.capacity + 256
            self.numbers[self.next_number] = present
        self.next_number += 1
        return self.numbers[self.next_number - 1]

    def count(self, present: cython.Py_ssize_t) -> cython.Py_ssize_t:
        return cython.cast(cython.Py_ssize_t, self.number(present))

    def thing(self, present: Any) -> Any:
        if not self.rewinding:
            self.things.append(present)
            return present
        self.next_thing += 1
        return self.things[self.next_thing - 1]

    def rewind(self) -> cython.void:
        self.rewinding, self.next_number, self.next_thing = True, 0, 0
