"""Running mean and variance."""

from __future__ import annotations

from typing import Any

import cython
from cython.cimports.libc.math import NAN, fabs, isfinite, sqrt

if not cython.compiled:
    from stream_scale.sketches.memory import all_finite, keep_finite
    from stream_scale.sketches.sketch import FLAT_SIZE, FlatSketch, Sketch
    from stream_scale.sketches.stored import finite

# Squares of values in this range can neither overflow nor underflow. Outside it, the state is held
# multiplied by a power of two, `factor`, which is exact.
SMALLEST = cython.declare(cython.double, 2.0**-300)
LARGEST = cython.declare(cython.double, 2.0**300)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def factor_for(magnitude: float) -> float:
    if magnitude > LARGEST:
        return 2.0**-600
    return 2.0**600 if 0 < magnitude < SMALLEST else 1.0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def convert(value: float, old_factor: float, new_factor: float) -> float:
    if old_factor == new_factor:
        return value
    return value / old_factor * new_factor


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def sum_around(
    pivot: float, values: cython.p_double, length: cython.Py_ssize_t, sums: cython.p_double
) -> cython.void:
    """Put the sum of the distances from `pivot`, and the sum of their squares, in `sums`."""
    # Separate lanes let the compiler vectorise without reordering: the bits are the same anywhere.
    linear = cython.declare(cython.double[32])
    square = cython.declare(cython.double[32])
    lane: cython.Py_ssize_t
    for lane in range(32):
        linear[lane] = square[lane] = 0
    while length > 0:
        for lane in range(min(length, 32)):
            distance: float = values[lane] - pivot
            linear[lane] += distance
            square[lane] += distance * distance
        values += 32
        length -= 32
    sums[0], sums[1] = sum_of_lanes(linear), sum_of_lanes(square)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def sum_of_lanes(lanes: cython.p_double) -> float:
    lane: cython.Py_ssize_t
    for lane in range(16):
        lanes[lane] += lanes[lane + 16]
    for lane in range(4):
        lanes[lane] = (lanes[lane] + lanes[lane + 4]) + (lanes[lane + 8] + lanes[lane + 12])
    return (lanes[0] + lanes[1]) + (lanes[2] + lanes[3])


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def join(state: cython.p_double, count: float, gap: float, squares: float) -> cython.void:
    """Add to a stored state values whose mean lies `gap` from its own, in its units."""
    step: float = gap * (count / (state[0] + count))
    state[3] += squares + gap * step * state[0]
    state[0] += count
    step += state[2]
    moved: float = state[1] + step
    state[1], state[2] = moved, step - (moved - state[1])


class Moments(FlatSketch):
    """Count, mean and population variance, by Welford's update and Chan's merge.

    The mean is held as `center + residue`, so small steps on a large offset are not rounded away.

    >>> moments = Moments()
    >>> moments.update_many([2, 4, 6, float("nan")])
    >>> moments.count, moments.mean, round(moments.variance, 4)
    (3, 4.0, 2.6667)

    References: Welford (1962), "Note on a method for calculating corrected sums of squares and
    products"; Chan, Golub and LeVeque (1979), "Updating formulae and a pairwise algorithm for
    computing sample variances".
    """

    def __init__(self) -> None:
        self.center = self.residue = self.squares = 0.0
        self.factor = 1.0

    @property
    def mean(self) -> float:
        """The mean, or NaN when empty."""
        return self.average() if self.total else NAN

    @property
    def variance(self) -> float:
        """The population variance, or NaN when empty."""
        return self.squares / self.total / self.factor / self.factor if self.total else NAN

    @property
    def std(self) -> float:
        """The standard deviation, which stays finite where the variance overflows."""
        return self.deviation() if self.total else NAN

    def state(self) -> dict[str, Any]:
        return {
            "count": self.total,
            "mean": self.center,
            "residue": self.residue,
            "squares": self.squares,
            "factor": self.factor,
        }

    def load(self, state: dict[str, Any]) -> None:
        if state["factor"] not in (1, 2.0**-600, 2.0**600):
            raise ValueError("the moments have an unknown factor")
        self.total, self.squares = finite(state["count"], 0, 2**53), finite(state["squares"], 0)
        self.center, self.residue = finite(state["mean"]), finite(state["residue"])
        self.factor = state["factor"]

    def __repr__(self) -> str:
        return f"Moments(count={self.count}, mean={self.mean}, std={self.std})"

    def average(self) -> float:
        return convert(self.center, self.factor, 1)

    def deviation(self) -> float:
        return convert(sqrt(self.squares / self.total), self.factor, 1) if self.total else 0.0

    def fade(self, share: float) -> cython.void:
        """Keep `share` of the weight of everything learned so far."""
        self.total *= share
        self.squares *= share

    def add(self, value: float) -> cython.Py_ssize_t:
        state = cython.declare(cython.double[5])
        Moments.store(self, state)
        self._step(state, value)
        Moments.fetch(self, state)
        return 0

    def add_copies(self, value: float, copies: float) -> cython.void:
        self._add_copies(value, copies)

    def _add_copies(self, value: float, copies: float) -> cython.void:
        factor: float = factor_for(fabs(value))
        self._combine(copies, value * factor, 0, 0, factor)

    def add_many(self, values: cython.p_double, length: cython.Py_ssize_t) -> cython.Py_ssize_t:
        present = cython.declare(cython.double[256])
        while length > 0:
            block: cython.Py_ssize_t = min(length, 256)
            # Where gaps are common, the first few values spare most blocks a sweep in vain.
            if not (all_finite(values, min(block, 16)) and self._add_block(values, block)):
                kept: cython.Py_ssize_t = keep_finite(values, block, present)
                if not self._add_block(present, kept):
                    Moments.add_each(self, present, kept)
            values += block
            length -= block
        return 0

    def add_each(self, values: cython.p_double, length: cython.Py_ssize_t) -> cython.Py_ssize_t:
        state = cython.declare(cython.double[5])
        Moments.store(self, state)
        index: cython.Py_ssize_t
        for index in range(length):
            self._step(state, values[index])
        Moments.fetch(self, state)
        return 0

    def absorb(self, other: Sketch) -> cython.Py_ssize_t:
        part: Moments = cython.cast(Moments, other)
        self._combine(part.total, part.center, part.residue, part.squares, part.factor)
        return 0

    def store(self, state: cython.p_double) -> cython.void:
        state[0], state[1], state[2] = self.total, self.center, self.residue
        state[3], state[4] = self.squares, self.factor

    def fetch(self, state: cython.p_double) -> cython.void:
        self.total, self.center, self.residue = state[0], state[1], state[2]
        self.squares, self.factor = state[3], state[4]

    def read(self, first: cython.p_double, second: cython.p_double) -> cython.void:
        first[0], second[0] = self.average(), self.deviation()

    def trace(
        self,
        values: cython.p_double,
        length: cython.Py_ssize_t,
        keep: float,
        bases: cython.pointer[cython.p_double],
        firsts: cython.p_double,
        seconds: cython.p_double,
    ) -> cython.void:
        state = cython.declare(cython.double[5])
        both = cython.declare(cython.double[5])
        Moments.store(self, state)
        index: cython.Py_ssize_t
        for index in range(length):
            state[0] *= keep
            state[3] *= keep
            self._step(state, values[index])
            plain: cython.bint = state[0] > 0 and state[4] == 1
            if bases == cython.NULL:
                if plain:
                    firsts[index], seconds[index] = state[1], sqrt(state[3] / state[0])
                    continue
                Moments.fetch(self, state)
            else:
                base: cython.p_double = bases[index]
                if plain and base[0] > 0 and base[4] == 1:
                    both[0], both[1], both[2], both[3] = base[0], base[1], base[2], base[3]
                    join(both, state[0], (state[1] - base[1]) + (state[2] - base[2]), state[3])
                    firsts[index], seconds[index] = both[1], sqrt(both[3] / both[0])
                    continue
                Moments.fetch(self, base)
                self._combine(state[0], state[1], state[2], state[3], state[4])
            Moments.read(self, firsts + index, seconds + index)
        Moments.fetch(self, state)

    def trail(
        self,
        end: cython.p_double,
        count: cython.Py_ssize_t,
        every: cython.Py_ssize_t,
        states: cython.p_double,
    ) -> cython.void:
        state = cython.declare(cython.double[5])
        Moments.store(self, state)
        index: cython.Py_ssize_t
        for index in range(count):
            for _ in range(every):
                end += -1
                self._step(state, end[0])
            Moments.fetch(self, state)
            Moments.store(self, states + index * FLAT_SIZE)

    def _step(self, state: cython.p_double, value: float) -> cython.void:
        """Add a value, if it is finite, to a state that a loop can keep in registers."""
        size: float = fabs(value)
        if size <= LARGEST and (size >= SMALLEST or size == 0) and state[4] == 1 and state[0]:
            join(state, 1, (value - state[1]) - state[2], 0)
        elif isfinite(value):
            Moments.fetch(self, state)
            self._add_copies(value, 1)
            Moments.store(self, state)

    def _add_block(self, values: cython.p_double, length: cython.Py_ssize_t) -> cython.bint:
        """Learn a block in one sweep. Return False if it has gaps or needs rescaling."""
        if length == 0:
            return True
        sums = cython.declare(cython.double[2])
        pivot: float = self.average()
        if self.total < length:
            # The mean so far is a safe pivot only once it outweighs the block.
            sum_around(values[0], values, length, sums)
            pivot = values[0] + sums[0] / length
        sum_around(pivot, values, length, sums)
        magnitude: float = fabs(pivot) + sqrt(sums[1])
        if not isfinite(magnitude) or factor_for(magnitude) != 1:
            return False
        index: cython.Py_ssize_t
        if magnitude == 0:
            for index in range(length):
                if values[index] != 0:  # Its square underflowed.
                    return False
        shift: float = sums[0] / length
        self._combine(length, pivot, shift, max(sums[1] - sums[0] * shift, 0.0), 1)
        return True

    def _combine(
        self, count: float, center: float, residue: float, squares: float, factor: float
    ) -> cython.void:
        if count == 0:
            return
        if self.total == 0:
            self.total, self.center, self.squares = count, center + residue, squares
            self.residue, self.factor = residue - (self.center - center), factor
            return
        if factor != 1 or self.factor != 1:
            shared: float = factor_for(
                max(
                    fabs(self.average()) + self.deviation(),
                    (fabs(center) + sqrt(squares / count)) / factor,
                )
            )
            center, residue = convert(center, factor, shared), convert(residue, factor, shared)
            squares = convert(convert(squares, factor, shared), factor, shared)
            self.center = convert(self.center, self.factor, shared)
            self.residue = convert(self.residue, self.factor, shared)
            self.squares = convert(convert(self.squares, self.factor, shared), self.factor, shared)
            self.factor = shared
        state = cython.declare(cython.double[5])
        Moments.store(self, state)
        join(state, count, (center - self.center) + (residue - self.residue), squares)
        Moments.fetch(self, state)


def add_to_four(
    sketches: cython.pp_void, columns: cython.pointer[cython.p_double], length: cython.Py_ssize_t
) -> cython.void:
    """`add_each` for four Moments. A value waits for the one before it, and here they overlap."""
    first = cython.declare(cython.double[5])
    second = cython.declare(cython.double[5])
    third = cython.declare(cython.double[5])
    fourth = cython.declare(cython.double[5])
    Moments.store(cython.cast(Moments, sketches[0]), first)
    Moments.store(cython.cast(Moments, sketches[1]), second)
    Moments.store(cython.cast(Moments, sketches[2]), third)
    Moments.store(cython.cast(Moments, sketches[3]), fourth)
    index: cython.Py_ssize_t
    for index in range(length):
        cython.cast(Moments, sketches[0])._step(first, columns[0][index])
        cython.cast(Moments, sketches[1])._step(second, columns[1][index])
        cython.cast(Moments, sketches[2])._step(third, columns[2][index])
        cython.cast(Moments, sketches[3])._step(fourth, columns[3][index])
    Moments.fetch(cython.cast(Moments, sketches[0]), first)
    Moments.fetch(cython.cast(Moments, sketches[1]), second)
    Moments.fetch(cython.cast(Moments, sketches[2]), third)
    Moments.fetch(cython.cast(Moments, sketches[3]), fourth)
