"""The power curve under which a digest's centroids look most normal."""

from __future__ import annotations

import cython
import numpy as np
from cython.cimports.libc.math import INFINITY, fabs, isfinite, log, sqrt

if not cython.compiled:
    from stream_scale.mappings.mapping import is_constant
    from stream_scale.mappings.power import Power
    from stream_scale.sketches.centroids import Centroids
    from stream_scale.sketches.memory import doubles

LAMBDA_BOUND = cython.declare(cython.double, 5)
TOLERANCE = cython.declare(cython.double, 1e-5)
GOLDEN = cython.declare(cython.double, 0.381966)


def fit_power(
    centroids: Centroids, box_cox: cython.bint, standardize: cython.bint, lmbda: float
) -> Power:
    """Fit a curve. If `lmbda` is NaN it is the most likely one, and 1 without any spread."""
    power: Power = Power(box_cox)
    if centroids.size:
        power.low, power.high = centroids.values[0], centroids.values[centroids.size - 1]
    varies: cython.bint = not is_constant(power.low, power.high)
    if varies and lmbda != lmbda:
        power.place(median_centroid(centroids))
        middle: float = 0 if power.side > 0 else 2  # Lambda 0, as this side spells it.
        likelihood: Likelihood = Likelihood(power, centroids)
        # No data overflows the logarithm (Box-Cox) or the identity (Yeo-Johnson), so start there.
        exponent: float = minimize(
            likelihood, middle - LAMBDA_BOUND, power.shift, middle + LAMBDA_BOUND
        )
        likelihood.cost(exponent)
        lmbda = middle + power.side * exponent
    elif varies and standardize:
        standardize_at(power, centroids, lmbda)
    if not (varies and standardize):
        power.place(1 - power.shift)
        power.bend(lmbda if lmbda == lmbda else 1)
        power.mean, power.deviation = 0, INFINITY if standardize else 1.0
    return power


@cython.cfunc
def standardize_at(power: Power, centroids: Centroids, lmbda: float) -> cython.void:
    """Where the curve overflows as seen from the median, it is taken from its steepest end."""
    pivot: float
    for pivot in (median_centroid(centroids), power.high, power.low):
        power.place(pivot)
        likelihood: Likelihood = Likelihood(power, centroids)
        if isfinite(likelihood.cost(lmbda if power.side > 0 else 2 - lmbda)):
            return
    power.mean, power.deviation = 0, INFINITY


@cython.cfunc
@cython.exceptval(check=False)
def median_centroid(centroids: Centroids) -> float:
    index: cython.Py_ssize_t = 0
    through: float = centroids.weights[0]
    while through < centroids.total / 2:
        index += 1
        through += centroids.weights[index]
    return centroids.values[index]


@cython.final
@cython.cclass
class Likelihood:
    power: Power
    centroids: Centroids
    scratch: object
    positions: cython.p_double
    curved: cython.p_double
    slope: float  # The mean log-derivative of the curve is `exponent * slope` plus a constant.

    def __init__(self, power: Power, centroids: Centroids) -> None:
        self.power, self.centroids = power, centroids
        self.scratch = np.empty(2 * centroids.size)
        self.positions = doubles(self.scratch)
        self.curved = self.positions + centroids.size
        power.find_positions(centroids.values, centroids.size, self.positions)
        index: cython.Py_ssize_t
        for index in range(centroids.size):
            position: float = self.positions[index]
            if centroids.values[index] * power.side < 0:
                position = -position - power.log_base
            self.slope += position * centroids.weights[index]
        self.slope /= centroids.total

    @cython.cfunc
    @cython.exceptval(check=False)
    def cost(self, exponent: float) -> float:
        """Bend and standardise the curve, and return its negative log-likelihood per value."""
        power, centroids, curved = self.power, self.centroids, self.curved
        power.bend(exponent)
        power.find_heights(centroids.values, centroids.size, self.positions, curved)
        # The curve is monotone, so its ends give a unit in which squares cannot overflow.
        unit: float = max(max(fabs(curved[0]), fabs(curved[centroids.size - 1])), 1e-300)
        mean: float = weighted_sum(curved, centroids, 1 / unit, 0, False) / centroids.total
        squares: float = weighted_sum(curved, centroids, 1 / unit, mean, True)
        power.mean, power.deviation = mean * unit, sqrt(squares / centroids.total) * unit
        cost: float = log(power.deviation) - exponent * self.slope
        return cost if isfinite(cost) else INFINITY


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def weighted_sum(
    heights: cython.p_double, centroids: Centroids, scale: float, center: float, square: cython.bint
) -> float:
    """Sum the distances from `center`, or their squares, in lanes that the compiler vectorises."""
    lanes = cython.declare(cython.double[8])
    weights: cython.p_double = centroids.weights
    lane: cython.Py_ssize_t
    start: cython.Py_ssize_t
    for lane in range(8):
        lanes[lane] = 0
    for start in range(0, centroids.size, 8):
        for lane in range(min(8, centroids.size - start)):
            distance: float = heights[start + lane] * scale - center
            lanes[lane] += weights[start + lane] * (distance * distance if square else distance)
    total: float = 0
    for lane in range(4):
        total += lanes[lane] + lanes[lane + 4]
    return total


@cython.cfunc
@cython.exceptval(check=False)
def minimize(likelihood: Likelihood, low: float, best: float, high: float) -> float:
    """Find the least of a convex cost: by parabolas while they make headway, else by sections."""
    lower_bound, upper_bound = low, high
    best_cost: float = likelihood.cost(best)
    second, second_cost, third, third_cost = best, best_cost, best, best_cost
    step: float = 0
    earlier_step: float = 0
    while max(best - low, high - best) > 2 * TOLERANCE:
        left: float = (best - second) * (best_cost - third_cost)
        right: float = (best - third) * (best_cost - second_cost)
        jump: float = ((best - third) * right - (best - second) * left) / (2 * (left - right))
        wider: float = high - best if high - best > best - low else low - best
        if fabs(jump) < fabs(earlier_step) / 2 and low < best + jump < high:
            earlier_step, step = step, jump
        else:
            earlier_step, step = wider, GOLDEN * wider
        if fabs(step) < TOLERANCE:
            step = TOLERANCE if wider > 0 else -TOLERANCE
        trial: float = best + step
        trial_cost: float = likelihood.cost(trial)
        if trial_cost < best_cost:
            low, high = (best, high) if step > 0 else (low, best)
            third, third_cost, second, second_cost = second, second_cost, best, best_cost
            best, best_cost = trial, trial_cost
        else:
            low, high = (low, trial) if step > 0 else (trial, high)
            if trial_cost <= second_cost or second == best:
                third, third_cost, second, second_cost = second, second_cost, trial, trial_cost
            elif trial_cost <= third_cost or third in (best, second):
                third, third_cost = trial, trial_cost
    if best - lower_bound < 10 * TOLERANCE:
        return lower_bound
    return upper_bound if upper_bound - best < 10 * TOLERANCE else best
