"""Box-Cox and Yeo-Johnson curves.

The textbook form, `(x ** lambda - 1) / lambda`, rounds distinct values to one where lambda is far
from 0 and the values are far from 1. Standardising removes any shift and scale, so the curve is
taken relative to a pivot inside the data instead: `((x / pivot) ** lambda - 1) / lambda`.

The logarithm and the exponential are written out, without branches: the C library's cannot be
vectorised, and NumPy's would give a batch other bits than a record.
"""

from __future__ import annotations

import math
from typing import Any

import cython
from cython.cimports.libc.math import INFINITY, NAN, exp, expm1, fabs, isfinite, log1p
from cython.cimports.libc.string import memcpy

from stream_scale.sketches.stored import finite, truth

if not cython.compiled:
    from stream_scale.mappings.mapping import LANES, Mapping


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def bits_of(value: float) -> cython.ulonglong:
    bits: cython.ulonglong = 0
    memcpy(cython.address(bits), cython.address(value), 8)
    return bits


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def from_bits(bits: cython.ulonglong) -> float:
    value: float = 0
    memcpy(cython.address(value), cython.address(bits), 8)
    return value


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def log_ratio(size: float, pivot: float, shift: float) -> float:
    """`log((size + shift) / (pivot + shift))`, to full precision even beside the pivot."""
    top: float = max(size + shift, 2.0**-1022)
    base: float = pivot + shift
    # The nearest power of two to the ratio is in the difference of the bits, here plus 2048.
    twos: cython.ulonglong = (
        bits_of(top) - bits_of(base) + bits_of(-0.0) + bits_of(2.0**-1023)
    ) >> 52
    top = from_bits(bits_of(top) - ((twos - 2048) << 52))
    doublings: float = from_bits(bits_of(2.0**52) | twos) - (2.0**52 + 2048)
    # The rest is 2 * atanh(s), with s at most 0.2.
    s: float = (size - pivot if doublings == 0 else top - base) / (top + base)
    s2: float = s * s
    s4: float = s2 * s2
    s8: float = s4 * s4
    series: float = (
        (2.0 / 3 + 2.0 / 5 * s2 + (2.0 / 7 + 2.0 / 9 * s2) * s4)
        + (2.0 / 11 + 2.0 / 13 * s2 + (2.0 / 15 + 2.0 / 17 * s2) * s4) * s8
        + (2.0 / 19 + 2.0 / 21 * s2) * (s8 * s8)
    )
    return doublings * 0.6931471805599453 + s * (2 + s2 * series)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def exp_minus_one(x: float) -> float:
    half: float = 0
    r: float = split_off(x, cython.address(half))
    return grow(r, half)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def split_off(x: float, half: cython.p_double) -> float:
    """Return a small `r` such that `exp(x)` is `2 * half * exp(r)`."""
    x = min(max(x, -60.0), 710.0)
    # Adding this constant leaves the nearest whole number of doublings in the lowest bits.
    rounded: float = x * 1.4426950408889634 + 1.5 * 2.0**52
    doublings: float = rounded - 1.5 * 2.0**52
    half[0] = from_bits((bits_of(rounded) + 1022) << 52)
    return (x - doublings * 0.693145751953125) - doublings * 1.4286068203094173e-06


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def grow(r: float, half: float) -> float:
    r2: float = r * r
    r4: float = r2 * r2
    series: float = (
        (1.0 / 2 + 1.0 / 6 * r + (1.0 / 24 + 1.0 / 120 * r) * r2)
        + (1.0 / 720 + 1.0 / 5040 * r + (1.0 / 40320 + 1.0 / 362880 * r) * r2) * r4
        + (1.0 / 3628800 + 1.0 / 39916800 * r + 1.0 / 479001600 * r2) * (r4 * r4)
    )
    return 2 * (half * (r + r2 * series) + (half - 0.5))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def logarithm_of(exponent: float, raised: float) -> float:
    """Undo `(exp(exponent * x) - 1) / exponent`. Not finite outside its image."""
    return log1p(exponent * raised) / exponent if fabs(exponent * raised) > 1e-100 else raised


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def height_of(far: cython.bint, raised: float, at_zero: float, far_scale: float) -> float:
    return at_zero - far_scale * raised if far else raised


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def standardize(x: float, height: float, mean: float, deviation: float, clip: float) -> float:
    y: float = 0.0 if deviation == INFINITY else (height - mean) / deviation
    return (clip if y > clip else -clip if y < -clip else y) + (x - x)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def finish(curve: Power, x: float, grown: float) -> float:
    """Return the output, given `exp_minus_one` of a value's position times its power."""
    far: cython.bint = x * curve.side < 0
    raised: float = grown * (curve.per_far_power if far else curve.per_near_power)
    height: float = curve.side * height_of(far, raised, curve.at_zero, curve.far_scale)
    return standardize(x, height, curve.mean, curve.deviation, curve.clip)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def position_of(x: float, pivot: float, shift: float) -> float:
    return log_ratio(fabs(x), 0.0 if x < 0 else pivot, shift)


class Power(Mapping):
    """`(curve(x) - mean) / deviation`, kept within `clip` of zero.

    `shift` is 0 for Box-Cox and 1 for Yeo-Johnson. Yeo-Johnson with lambda on x mirrors that with
    `2 - lambda` on -x, so a negative pivot is turned to the positive side: `side` is then -1, and
    `exponent` is `2 - lambda`. Values across zero from the pivot are *far*.

    A new one must be given its `place` and its `bend`.
    """

    def __init__(self, box_cox: cython.bint) -> None:
        self.shift = 0.0 if box_cox else 1.0
        self.mean, self.deviation, self.clip = 0.0, 1.0, INFINITY
        self.low = self.high = 1 - self.shift

    @staticmethod
    def from_state(state: dict[str, Any]) -> Power:
        power: Power = Power(truth(state["box_cox"]))
        power.place(finite(state["pivot"], -math.inf if power.shift else 0))
        power.bend(finite(state["exponent"]))
        power.mean, power.deviation = (
            finite(state["mean"]),
            finite(state["deviation"], 0) or math.inf,
        )
        power.low, power.high = finite(state["min"]), finite(state["max"], state["min"])
        power.clip = finite(state["clip"], 0) if "clip" in state else INFINITY
        return power

    def state(self) -> dict[str, Any]:
        return {
            "kind": "power",
            "box_cox": self.shift == 0,
            "pivot": self.pivot * self.side,
            "exponent": self.exponent,
            "mean": self.mean,
            "deviation": 0.0 if self.deviation == INFINITY else self.deviation,
            "min": self.low,
            "max": self.high,
        } | ({} if self.clip == INFINITY else {"clip": self.clip})

    def describe(self) -> dict[str, Any]:
        return {"lambda": self.exponent if self.side > 0 else 2 - self.exponent}

    def place(self, pivot: float) -> cython.void:
        self.side = -1.0 if pivot < 0 else 1.0
        self.pivot = min(fabs(pivot) if self.shift else max(pivot, 1e-300), 1e300)
        self.log_base = log_ratio(self.pivot, 1 - self.shift, self.shift)

    def bend(self, exponent: float) -> cython.void:
        self.exponent = exponent
        # A power this small gives the logarithm, which is the limit at zero.
        self.near_power = exponent if fabs(exponent) > 1e-30 else 1e-30
        self.far_power = 2 - exponent if exponent != 2 else 1e-30
        self.per_near_power, self.per_far_power = 1 / self.near_power, 1 / self.far_power
        self.far_scale = exp(-exponent * self.log_base)
        self.at_zero = exp_minus_one(-self.near_power * self.log_base) * self.per_near_power

    def find_positions(
        self, values: cython.p_double, length: cython.Py_ssize_t, positions: cython.p_double
    ) -> cython.void:
        """Take each value's logarithm relative to the pivot, or to zero for a far value."""
        side, pivot, shift = self.side, self.pivot, self.shift
        index: cython.Py_ssize_t
        for index in range(length):
            positions[index] = position_of(values[index] * side, pivot, shift)

    def find_heights(
        self,
        values: cython.p_double,
        length: cython.Py_ssize_t,
        positions: cython.p_double,
        heights: cython.p_double,
    ) -> cython.void:
        """Find the curve at each value, before it is standardised."""
        side, at_zero, far_scale = self.side, self.at_zero, self.far_scale
        near_power, per_near_power = self.near_power, self.per_near_power
        far_power, per_far_power = self.far_power, self.per_far_power
        halves = cython.declare(cython.double[256])
        start: cython.Py_ssize_t
        index: cython.Py_ssize_t
        for start in range(0, length, 256):  # Two short loops overlap better than one long one.
            stop: cython.Py_ssize_t = min(start + 256, length)
            for index in range(start, stop):
                power: float = far_power if values[index] * side < 0 else near_power
                heights[index] = split_off(power * positions[index], halves + (index - start))
            for index in range(start, stop):
                far: cython.bint = values[index] * side < 0
                grown: float = grow(heights[index], halves[index - start])
                raised: float = grown * (per_far_power if far else per_near_power)
                heights[index] = side * height_of(far, raised, at_zero, far_scale)

    def apply(self, x: float) -> float:
        turned: float = x * self.side
        power: float = self.far_power if turned < 0 else self.near_power
        return finish(self, x, exp_minus_one(power * position_of(turned, self.pivot, self.shift)))

    def apply_many(
        self, values: cython.p_double, length: cython.Py_ssize_t, into: cython.p_double
    ) -> cython.void:
        positions = cython.declare(cython.double[256])
        heights = cython.declare(cython.double[256])
        mean, deviation, clip = self.mean, self.deviation, self.clip
        index: cython.Py_ssize_t
        while length > 0:
            block: cython.Py_ssize_t = min(length, 256)
            self.find_positions(values, block, positions)
            self.find_heights(values, block, positions, heights)
            for index in range(block):
                into[index] = standardize(values[index], heights[index], mean, deviation, clip)
            values += block
            into += block
            length -= block

    def apply_across(
        self,
        mappings: cython.pp_void,
        cells: cython.pointer[cython.p_double],
        count: cython.Py_ssize_t,
    ) -> cython.void:
        xs = cython.declare(cython.double[LANES])
        pivots = cython.declare(cython.double[LANES])
        shifts = cython.declare(cython.double[LANES])
        grown = cython.declare(cython.double[LANES])
        lane: cython.Py_ssize_t
        for lane in range(count):
            curve: cython.p_void = mappings[lane]
            xs[lane] = cells[lane][0] * cython.cast(Power, curve).side
            pivots[lane] = cython.cast(Power, curve).pivot
            shifts[lane] = cython.cast(Power, curve).shift
            near: float = cython.cast(Power, curve).near_power
            grown[lane] = cython.cast(Power, curve).far_power if xs[lane] < 0 else near
        for lane in range(count):
            grown[lane] *= position_of(xs[lane], pivots[lane], shifts[lane])
        for lane in range(count):
            grown[lane] = exp_minus_one(grown[lane])
        for lane in range(count):
            cells[lane][0] = finish(cython.cast(Power, mappings[lane]), cells[lane][0], grown[lane])

    def invert(self, y: float) -> float:
        """A curve may level off. A value that it never reaches gives the nearer learned extreme."""
        if not isfinite(y):
            return NAN
        if self.deviation == INFINITY:
            return self.low
        raised: float = self.side * (y * self.deviation + self.mean)
        x: float
        if self.shift and raised < self.at_zero:
            x = -expm1(logarithm_of(2 - self.exponent, (self.at_zero - raised) / self.far_scale))
        else:
            position: float = logarithm_of(self.exponent, raised)
            if fabs(position) < 1:
                x = self.pivot + (self.pivot + self.shift) * expm1(position)
            else:
                x = exp(position + self.log_base) - self.shift
        if isfinite(x) and (x > 0 or self.shift == 1):
            return self.side * x
        return self.high if self.side * raised > 0 else self.low
