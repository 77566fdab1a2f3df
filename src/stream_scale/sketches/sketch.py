"""What every sketch can do.

The compiled methods that return 0 do so because -1 is the cheapest way to signal an exception.
"""

from __future__ import annotations

from typing import Any, SupportsFloat

import cython
from cython.cimports.libc.math import NAN, isfinite
from numpy.typing import ArrayLike

from stream_scale.errors import ConfigError, DataError
from stream_scale.sketches.memory import as_floats

if not cython.compiled:
    from stream_scale.sketches.journal import Journal
    from stream_scale.sketches.memory import doubles

FLAT_SIZE = 5  # The doubles that hold the state of a FlatSketch.


class Sketch:
    """A bounded summary of a stream of numbers. None, NaN and infinity are skipped."""

    total: float

    @property
    def count(self) -> int:
        """How many values were learned."""
        return round(self.total)

    def update(self, value: SupportsFloat | None) -> None:
        """Learn one value."""
        try:
            number: float = NAN if value is None else cython.cast(cython.double, value)
        except TypeError:
            raise DataError(f"expected a number, got a {type(value).__name__}") from None
        if isfinite(number):
            self.add(number)

    def update_many(self, values: ArrayLike) -> None:
        """Learn an array of values."""
        flat = as_floats(values).reshape(-1)
        self.add_many(doubles(flat), len(flat))

    def merge(self, other: Any) -> None:
        """Add what `other` has learned. `other` is unchanged."""
        if type(other) is not type(self):
            raise ConfigError(f"cannot merge {type(other).__name__} into {type(self).__name__}")
        self.absorb(self.copy() if other is self else other)

    def copy(self) -> Sketch:
        """Return an independent sketch with the same state."""
        twin: Sketch = self.blank()
        twin.assign(self)
        return twin

    def blank(self) -> Sketch:
        """Return an empty sketch of this kind."""
        return type(self)()

    def state(self) -> dict[str, Any]:
        """Return the whole state as JSON values."""
        raise NotImplementedError

    def load(self, state: dict[str, Any]) -> None:
        """Take on a state that `state()` returned."""
        raise NotImplementedError

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (), self.state()

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.load(state)

    def add(self, value: float) -> cython.Py_ssize_t:
        """Learn a finite value."""
        raise NotImplementedError

    def add_many(self, values: cython.p_double, length: cython.Py_ssize_t) -> cython.Py_ssize_t:
        """Learn the finite ones of `values`. Needs no GIL."""
        raise NotImplementedError

    def add_each(self, values: cython.p_double, length: cython.Py_ssize_t) -> cython.Py_ssize_t:
        """Like `add_many`, with the very bits of `add`."""
        return self.add_many(values, length)

    def add_copies(self, value: float, copies: float) -> cython.void:
        """Learn a finite value `copies` times, at a cost that does not depend on `copies`."""
        raise NotImplementedError

    def absorb(self, other: Sketch) -> cython.Py_ssize_t:
        """Add another sketch of the same kind."""
        raise NotImplementedError

    def assign(self, other: Sketch) -> cython.Py_ssize_t:
        """Become equal to another sketch of the same kind."""
        raise NotImplementedError

    def retrace(self, journal: Journal) -> cython.Py_ssize_t:
        """Note the state, or go back to it, at a cost that does not depend on its size."""
        raise NotImplementedError


class FlatSketch(Sketch):
    """A sketch whose state is a few doubles, so that a scaler can refit on it at every value.

    Its *reading* is the two numbers that a mapping is fitted from. None of this needs the GIL.
    """

    def assign(self, other: Sketch) -> cython.Py_ssize_t:
        state = cython.declare(cython.double[5])
        cython.cast(FlatSketch, other).store(state)
        self.fetch(state)
        return 0

    def retrace(self, journal: Journal) -> cython.Py_ssize_t:
        state = cython.declare(cython.double[5])
        self.store(state)
        index: cython.Py_ssize_t
        for index in range(FLAT_SIZE):
            state[index] = journal.number(state[index])
        self.fetch(state)
        return 0

    def store(self, state: cython.p_double) -> cython.void:
        """Write the state."""

    def fetch(self, state: cython.p_double) -> cython.void:
        """Take on a state that `store` wrote."""

    def read(self, first: cython.p_double, second: cython.p_double) -> cython.void:
        """Write the reading. An empty sketch reads 0 and 0."""

    def trace(
        self,
        values: cython.p_double,
        length: cython.Py_ssize_t,
        keep: float,
        bases: cython.pointer[cython.p_double],
        firsts: cython.p_double,
        seconds: cython.p_double,
    ) -> cython.void:
        """Learn as `add_each` does, and write the reading after each value.

        Before each, the weights so far fade to `keep`. With `bases`, reading `i` is that of the
        stored state `bases[i]` once it has absorbed this sketch.
        """

    def trail(
        self,
        end: cython.p_double,
        count: cython.Py_ssize_t,
        every: cython.Py_ssize_t,
        states: cython.p_double,
    ) -> cython.void:
        """Learn backwards from before `end`, storing `count` states, one after `every` values."""
