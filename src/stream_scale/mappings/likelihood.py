"""The power curve under which a digest's centroids look most normal."""

from __future__ import annotations

import cython
from cython.cimports.cpython.mem import PyMem_Free
from cython.cimports.libc.math import INFINITY, NAN, fabs, isfinite, sqrt

if not cython.compiled:
    from stream_scale.mappings.mapping import is_constant
    from stream_scale.mappings.power import Power
    from stream_scale.sketches.centroids import Centroids
    from stream_scale.sketches.memory import allocate

LAMBDA_BOUND = cython.declare(cython.double, 5)


def fit_power(
    centroids: Centroids, box_cox: cython.bint, standardize: cython.bint, lmbda: float
) -> Power:
    """Fit a curve. If `lmbda` is NaN it is the most likely one, and 1 without any spread."""
    power: Power = Power(box_cox)
    if centroids.size:
        power.low, power.high = centroids.values[0], centroids.values[centroids.size - 1]
    varies: cython.bint = not is_constant(power.low, power.high)
    if varies:
        sample: Sample = Sample(power, centroids)
        lmbda = most_likely(sample) if lmbda != lmbda else lmbda
        if standardize:
            sample.standardize(lmbda)
            return power
    power.place(1 - power.shift)
    power.bend(lmbda if lmbda == lmbda else 1)
    power.mean, power.deviation = 0, INFINITY if standardize else 1.0
    return power


@cython.cfunc
def most_likely(sample: Sample) -> float:
    """Newton's method on a convex cost, within a bracket that is halved where a step leaves it."""
    power: Power = sample.power
    is_signed: cython.bint = power.low < 0 <= power.high
    sample.place(0.0 if is_signed else sample.median)
    middle: float = 0 if power.side > 0 else 2  # Lambda 0, as this side spells it.
    least, most = middle - LAMBDA_BOUND, middle + LAMBDA_BOUND
    low, high = -INFINITY, INFINITY
    # No data overflows the logarithm, or across zero the identity, so start there.
    start: float = 1 if is_signed else 0
    exponent = sound = start
    slope: float = NAN
    curvature: float = NAN
    reach: float = max(fabs(sample.positions[0]), fabs(sample.positions[sample.size - 1]))
    while high - low > 1e-7:
        sample.measure(exponent, True)
        step: float = -sample.slope / max(sample.curvature, 1e-300)
        # Halley's correction, with the third derivative of a cubic through the last two slopes.
        span: float = exponent - sound
        third: float = (
            4 * sample.curvature + 2 * curvature - 6 * (sample.slope - slope) / span
        ) / span
        damping: float = 1 + step * third / (2 * sample.curvature)
        is_corrected: cython.bint = 0.5 < damping < 2
        trial: float = exponent + (step / damping if is_corrected else step)
        is_sound: cython.bint = isfinite(sample.slope) and sample.curvature == sample.curvature
        if is_sound:
            sound, slope, curvature = exponent, sample.slope, sample.curvature
        if sample.slope > 0 if is_sound else exponent > start:
            high = exponent
        else:
            low = exponent
        # The error left is about the square of this step, as the farthest value feels it, or with
        # the correction its cube.
        enough: float = 0.05 if is_corrected else 0.01
        if is_sound and fabs(trial - exponent) * max(reach, 1.0) < enough:
            return middle + power.side * min(max(trial, least), most)
        if low == most or high == least:
            break
        trial = min(max(trial, least), most)
        # A step across most of the bracket may be one of many, back and forth.
        if not (is_sound and low < trial < high and fabs(trial - exponent) < 0.75 * (high - low)):
            trial = (max(low, least) + min(high, most)) / 2
        exponent = trial
    return middle + power.side * sound


@cython.cfunc
@cython.exceptval(check=False)
def median_centroid(centroids: Centroids) -> float:
    if centroids.total == centroids.size:
        return centroids.values[(centroids.size - 1) // 2]
    index: cython.Py_ssize_t = 0
    through: float = centroids.weights[0]
    while through < centroids.total / 2:
        index += 1
        through += centroids.weights[index]
    return centroids.values[index]


@cython.final
@cython.cclass
class Sample:
    """Centroids on a curve. The cost is their negative log-likelihood, per value."""

    power: Power
    centroids: Centroids
    size: cython.Py_ssize_t
    median: float
    pivot: float
    positions: cython.p_double
    heights: cython.p_double
    slope: float  # The cost's first and second derivatives by the exponent.
    curvature: float

    def __init__(self, power: Power, centroids: Centroids) -> None:
        self.power, self.centroids, self.size = power, centroids, centroids.size
        self.median, self.pivot = median_centroid(centroids), INFINITY
        self.positions = cython.cast(cython.p_double, allocate(16 * self.size))
        self.heights = self.positions + self.size

    def __dealloc__(self) -> None:
        PyMem_Free(self.positions)

    @cython.cfunc
    @cython.exceptval(check=False)
    def place(self, pivot: float) -> cython.void:
        if pivot != self.pivot:
            self.pivot = pivot
            self.power.place(pivot)
            self.power.find_positions(self.centroids.values, self.size, self.positions)

    @cython.cfunc
    def standardize(self, lmbda: float) -> cython.void:
        """Where the curve overflows as seen from the median, it is taken from its steepest end."""
        power: Power = self.power
        pivot: float
        for pivot in (self.median, power.high, power.low):
            self.place(pivot)
            self.measure(lmbda if power.side > 0 else 2 - lmbda, False)
            if isfinite(power.mean) and 0 < power.deviation < INFINITY:
                return
        power.mean, power.deviation = 0, INFINITY

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def measure(self, exponent: float, with_slopes: cython.bint) -> cython.void:
        """Bend and standardise the curve. Its slopes need a pivot of zero if any value is far.

        Each height is then `expm1(b * r) / b`: `r` is the position, and `b` the exponent. For a far
        value they are the negative position, and the exponent less 2.
        """
        size: cython.Py_ssize_t = self.size
        power, heights, positions = self.power, self.heights, self.positions
        values, weights, total = self.centroids.values, self.centroids.weights, self.centroids.total
        side: float = power.side
        if exponent == 0 and with_slopes and values[0] * side >= 0:
            heights, side = positions, 1
        else:
            power.bend(exponent)
            power.find_heights(values, size, positions, heights)
        # The curve is monotone, so its ends give a unit in which squares cannot overflow.
        unit: float = max(max(fabs(heights[0]), fabs(heights[size - 1])), 1e-300)
        per_unit: float = 1 / unit
        scale: float = side * per_unit
        # Far from a pivot that had to be bounded, sums about zero would cancel.
        center: float = heights[0] * scale if heights[0] * heights[size - 1] > 0 else 0.0
        own_side, per_near, per_far = power.side, power.per_near_power, -power.per_far_power
        sums = cython.declare(cython.double[112])  # Seven, in lanes that the compiler vectorises.
        lane: cython.Py_ssize_t
        start: cython.Py_ssize_t
        for lane in range(112 if with_slopes else 32):
            sums[lane] = 0
        for start in range(0, size, 16):
            for lane in range(min(16, size - start)):
                weight: float = weights[start + lane]
                y: float = heights[start + lane] * scale
                weighted: float = weight * (y - center)
                sums[lane] += weighted
                sums[16 + lane] += weighted * (y - center)
                if with_slopes:
                    far: cython.bint = values[start + lane] * own_side < 0
                    r: float = positions[start + lane]
                    r = -r if far else r
                    b: float = exponent - 2 if far else exponent
                    per_b: float = per_far if far else per_near
                    grown: float = r * (per_unit + b * y)
                    first: float = (grown - y) * per_b
                    second: float = (r * grown - 2 * first) * per_b
                    is_straight: cython.bint = fabs(b * r) < 1e-5  # Where those two would cancel.
                    first = y * r * 0.5 if is_straight else first
                    second = y * r * r * (1.0 / 3) if is_straight else second
                    sums[32 + lane] += weight * r
                    sums[48 + lane] += weight * first
                    sums[64 + lane] += weighted * first
                    sums[80 + lane] += weight * second
                    sums[96 + lane] += weight * first * first + weighted * second
        share: float = 1 / total
        mean: float = added(sums) * share
        variance: float = added(sums + 16) * share - mean * mean
        power.mean, power.deviation = side * (mean + center) * unit, sqrt(variance) * unit
        if with_slopes:
            first = added(sums + 48) * share
            growth: float = (added(sums + 64) * share - mean * first) / variance
            spread: float = (added(sums + 96) - mean * added(sums + 80)) * share - first * first
            self.slope = growth - added(sums + 32) * share
            self.curvature = spread / variance - 2 * growth * growth


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def added(lanes: cython.p_double) -> float:
    lane: cython.Py_ssize_t
    for lane in range(4):
        lanes[lane] = (lanes[lane] + lanes[lane + 4]) + (lanes[lane + 8] + lanes[lane + 12])
    return (lanes[0] + lanes[1]) + (lanes[2] + lanes[3])
