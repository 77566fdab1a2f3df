"""Joining neighbouring centroids, when there are more than a digest has room for."""

from __future__ import annotations

import cython
from cython.cimports.libc.math import fabs, sqrt

if not cython.compiled:
    from stream_scale.sketches.centroids import Centroids, reserve
    from stream_scale.sketches.limits import Limits

ROOM = cython.declare(cython.double, 3.5)  # Centroids kept per unit of compression.
EXACT_UP_TO = cython.declare(cython.double, 256)
# Where the ranks bend by more than BEND of a centroid's weight, as at the edge of a mode, straight
# lines between centroids would miss. There they are kept FINER.
BEND = cython.declare(cython.double, 0.4)
NOISE = cython.declare(cython.double, 1.15)  # Chance alone bends by under this times its root.
FINER = cython.declare(cython.double, 0.25)


def compact(centroids: Centroids, compression: float) -> Centroids:
    """Return a list that fits the digest's room, and has little spare capacity."""
    room: float = max(ROOM * compression, EXACT_UP_TO)
    if centroids.size <= room:
        return trimmed(centroids)
    limits: Limits = Limits(centroids.total, compression)
    while limits.body < 2:  # No two values could be joined.
        limits.loosen(1.1)
    while True:
        limits.keep_repeats(centroids, room / 5)
        coarse: Centroids = reserve(centroids.size)
        join(centroids, 0, centroids.total, limits, 1, coarse)
        finer: float = FINER
        while coarse.size <= room and finer <= 1:
            joined: Centroids = refine(centroids, coarse, limits, finer)
            if joined.size <= room:
                return trimmed(joined)
            finer *= 2
        limits.loosen(1.1)


@cython.cfunc
def trimmed(centroids: Centroids) -> Centroids:
    if centroids.capacity <= centroids.size + 256:
        return centroids
    copy: Centroids = reserve(centroids.size)
    copy.extend(centroids, 0, centroids.size)
    return copy


@cython.cfunc
@cython.exceptval(check=False)
def join(
    old: Centroids,
    start: cython.Py_ssize_t,
    until: float,
    limits: Limits,
    scale: float,
    new: Centroids,
) -> cython.Py_ssize_t:
    """Join runs of neighbours into `new` until it weighs `until`. Return the first one left."""
    values, weights, points = old.values, old.weights, old.points
    shrink: float = old.shrink()
    while start < old.size and new.total < until:
        value, weight = values[start], weights[start]
        stop: cython.Py_ssize_t = start + 1
        if not (points[start] and weight >= limits.kept_point):
            allowed: float = min(limits.weight_after(new.total) * scale, until - new.total)
            moment: float = 0
            # The greatest value stays on its own, as the least does.
            while stop < old.size - 1 and weight + weights[stop] <= allowed:
                if weights[stop] >= limits.kept_point and points[stop]:
                    break
                moment += weights[stop] * (values[stop] * shrink - value * shrink)
                weight += weights[stop]
                stop += 1
            value = min((value * shrink + moment / weight) / shrink, values[stop - 1])
        new.append(max(value, values[start]), weight, stop == start + 1 and points[start] != 0)
        start = stop
    return start


@cython.cfunc
def refine(old: Centroids, coarse: Centroids, limits: Limits, finer: float) -> Centroids:
    """Join again, more finely, what went into the coarse centroids at a bend."""
    new: Centroids = reserve(old.size)
    start: cython.Py_ssize_t = 0
    index: cython.Py_ssize_t
    behind: cython.bint = False
    here: cython.bint = False
    sharp: float = max(BEND * limits.body, NOISE * sqrt(limits.body))
    for index in range(coarse.size):
        ahead: cython.bint = bend(coarse, index + 1) > sharp
        # A centroid in the middle of a gap lies on a line, but both its neighbours bend.
        until: float = new.total + coarse.weights[index]
        if start > 0 and (here or (behind and ahead)):
            start = join_around_gap(old, start, until, limits, finer, new)
        else:
            weight: float = coarse.weights[index]
            new.append(coarse.values[index], weight, coarse.points[index] != 0)
            while weight > 0 and start < old.size:
                weight -= old.weights[start]
                start += 1
        behind, here = here, ahead
    new.extend(old, start, old.size)
    return new


@cython.cfunc
@cython.exceptval(check=False)
def join_around_gap(
    old: Centroids,
    start: cython.Py_ssize_t,
    until: float,
    limits: Limits,
    scale: float,
    new: Centroids,
) -> cython.Py_ssize_t:
    """Like `join`, but the two centroids that face each other across a wide gap stay alone."""
    values, weights = old.values, old.weights
    widest: cython.Py_ssize_t = start  # The centroid after the widest gap.
    below_widest, through = new.total, new.total
    stop: cython.Py_ssize_t = start
    while stop < old.size - 1 and through < until:
        through += weights[stop]
        stop += 1
        if values[stop] - values[stop - 1] > values[widest] - values[widest - 1]:
            widest, below_widest = stop, through
    if values[widest] - values[widest - 1] > (values[stop] - values[start - 1]) / 2:
        start = join(old, start, below_widest - weights[widest - 1], limits, scale, new)
        start = join(old, start, min(below_widest + weights[widest], until), limits, 0, new)
    return join(old, start, until, limits, scale, new)


@cython.cfunc
@cython.exceptval(check=False)
def bend(centroids: Centroids, index: cython.Py_ssize_t) -> float:
    """How far a centroid's rank is from the line between its neighbours'."""
    if index >= centroids.size - 1 or centroids.points[index]:
        return 0
    values, weights, points = centroids.values, centroids.weights, centroids.points
    below: float = weights[index] + (0 if points[index - 1] else weights[index - 1])
    above: float = weights[index] + (0 if points[index + 1] else weights[index + 1])
    before: float = values[index] / 2 - values[index - 1] / 2
    after: float = values[index + 1] / 2 - values[index] / 2
    return fabs(below - (below + above) * (before / (before + after))) / 2
