# cython: boundscheck=False
"""When a change in a share is an alarm: it must be both significant and large enough to matter."""

from __future__ import annotations

from collections import namedtuple
from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import INFINITY, asin, erfc, fabs, log, sqrt
from scipy.special import ndtri

from stream_scale.drift.findings import Caution
from stream_scale.drift.measures import ProfileArrays
from stream_scale.drift.shares import CUTS

if not cython.compiled:
    from stream_scale.sketches.memory import doubles

# The rank error allowed for at the median of a digest that is not exact.
SKETCH_ERROR = cython.declare(cython.double, 0.002)

# Each has a row for a feature and a column for a test. A score above 1 is an alarm. The p-values
# allow for all the tests of a window, and are 1 where the effect is too small.
Evidence = namedtuple("Evidence", ["scores", "p_values", "effects"])


def weigh(
    reference: ProfileArrays, window: ProfileArrays, shifts: Any, caution: Caution, inflation: Any
) -> Evidence:
    """Compare every share of a window with the reference's. `shifts` are those of the means.

    `inflation` is how many times chance's variance each feature's missing rate and values have.
    """
    found = np.empty((3, *window.shares.shape))
    scores, p_values, effects = doubles(found[0]), doubles(found[1]), doubles(found[2])
    old, new = doubles(reference.shares), doubles(window.shares)
    tests: cython.Py_ssize_t = found.shape[2]
    cuts: cython.Py_ssize_t = CUTS
    tails: float = 2 * window.shares.size  # Bonferroni's bound holds however the tests depend.
    critical: float = -ndtri(caution.false_alarm_rate / tails)
    least: float = caution.min_effect
    row: cython.Py_ssize_t
    test: cython.Py_ssize_t
    for row in range(found.shape[1]):
        m: float = reference.records
        n: float = window.records
        excess: float = 1 if inflation is None else inflation[0, row]
        old_error: float = 0
        new_error: float = 0
        shift: float = 0
        for test in range(tests):
            if test == 1:  # The first is the missing rate, and the rest are shares of the values.
                m, n, shift = reference.counts[row], window.counts[row], fabs(shifts[row])
                excess = 1 if inflation is None else inflation[1, row]
                old_error = 0 if reference.exact[row] else SKETCH_ERROR
                new_error = 0 if window.exact[row] else SKETCH_ERROR
            elif test == 1 + cuts:  # A band has two ends.
                old_error, new_error = 2 * old_error, 2 * new_error
            at: cython.Py_ssize_t = row * tests + test
            before, now, effects[at] = old[at], new[at], 0
            z: float = 0
            if m and n:
                # On the arcsine scale a share's noise is the same in the tails as in the middle.
                effects[at] = fabs(asin(sqrt(now)) - asin(sqrt(before)))
                z = significance(before, m, old_error, now, n, new_error) / sqrt(excess)
            # A few stray records are no drift, unless they are so far out that they move the mean.
            size: float = min(effects[at], max(5 * fabs(now - before), shift / 4)) / least
            if test == 0 and before < now == 1:
                size = INFINITY  # However rare it was, it has vanished.
            scores[at] = min(z / critical, size)
            p_values[at] = min(erfc(z / sqrt(2)) / 2 * tails, 1) if size > 1 else 1
    return Evidence(*found)


@cython.cfunc
@cython.exceptval(check=False)
def significance(
    before: float, m: float, old_error: float, now: float, n: float, new_error: float
) -> float:
    """The root of the likelihood-ratio (G) statistic of a share of `m` against one of `n`.

    The two shares first move towards each other by the sketches' errors and by a continuity
    correction. The reference's is a whole record, since the cuts were chosen among its own values.
    """
    old_slack: float = 2 * old_error * sqrt(before * (1 - before)) + 1 / m
    new_slack: float = 2 * new_error * sqrt(now * (1 - now)) + 0.5 / n
    if fabs(now - before) <= old_slack + new_slack:
        return 0
    closing: float = 1 if now > before else -1
    before, now = before + closing * old_slack, now - closing * new_slack
    pooled: float = min((m * before + n * now) / (m + n), 1 - 1e-16)
    return sqrt(2 * max(m * divergence(before, pooled) + n * divergence(now, pooled), 0))


@cython.cfunc
@cython.exceptval(check=False)
def divergence(share: float, expected: float) -> float:
    inside: float = share * log(share / expected) if share > 0 else 0
    return inside + ((1 - share) * log((1 - share) / (1 - expected)) if share < 1 else 0)
