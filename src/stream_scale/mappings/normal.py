"""The standard normal distribution and its inverse.

The inverse is algorithm AS 241 of Wichura (1988), "The percentage points of the normal
distribution", good to about 1e-16. It is here because its central part vectorises, and because
importing SciPy's would triple our start-up time.
"""

from __future__ import annotations

import cython
from cython.cimports.libc.math import copysign, erfc, fabs, log, sqrt

# Each table is a numerator and then a denominator, highest power first.
# fmt: off
CENTRAL = cython.declare(cython.double[16], [
    2.5090809287301226727e3, 3.3430575583588128105e4, 6.7265770927008700853e4,
    4.5921953931549871457e4, 1.3731693765509461125e4, 1.9715909503065514427e3,
    1.3314166789178437745e2, 3.3871328727963666080,
    5.2264952788528545610e3, 2.8729085735721942674e4, 3.9307895800092710610e4,
    2.1213794301586595867e4, 5.3941960214247511077e3, 6.8718700749205790830e2,
    4.2313330701600911252e1, 1.0,
])
NEAR_TAIL = cython.declare(cython.double[16], [
    7.74545014278341407640e-4, 2.27238449892691845833e-2, 2.41780725177450611770e-1,
    1.27045825245236838258, 3.64784832476320460504, 5.76949722146069140550,
    4.63033784615654529590, 1.42343711074968357734,
    1.05075007164441684324e-9, 5.47593808499534494600e-4, 1.51986665636164571966e-2,
    1.48103976427480074590e-1, 6.89767334985100004550e-1, 1.67638483018380384940,
    2.05319162663775882187, 1.0,
])
FAR_TAIL = cython.declare(cython.double[16], [
    2.01033439929228813265e-7, 2.71155556874348757815e-5, 1.24266094738807843860e-3,
    2.65321895265761230930e-2, 2.96560571828504891230e-1, 1.78482653991729133580,
    5.46378491116411436990, 6.65790464350110377720,
    2.04426310338993978564e-15, 1.42151175831644588870e-7, 1.84631831751005468180e-5,
    7.86869131145613259100e-4, 1.48753612908506148525e-2, 1.36929880922735805310e-1,
    5.99832206555887937690e-1, 1.0,
])
# fmt: on


def score_tables() -> list[list[float]]:
    """Return the tables of the centre, the near tail and the far tail, for exports."""
    return [CENTRAL, NEAR_TAIL, FAR_TAIL]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def rational(table: cython.p_double, x: float) -> float:
    numerator, denominator = table[0], table[8]
    power: cython.Py_ssize_t
    for power in range(1, 8):
        numerator = numerator * x + table[power]
        denominator = denominator * x + table[8 + power]
    return numerator / denominator


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def in_tail(p: float) -> cython.bint:
    return fabs(p - 0.5) > 0.425


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def central_score(p: float) -> float:
    return (p - 0.5) * rational(CENTRAL, 0.180625 - (p - 0.5) * (p - 0.5))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def tail_score(p: float) -> float:
    depth: float = sqrt(-log(max(min(p, 1 - p), 2.0**-54)))  # The bound keeps the score finite.
    size: float = rational(NEAR_TAIL, depth - 1.6) if depth <= 5 else rational(FAR_TAIL, depth - 5)
    return copysign(size, p - 0.5)


def normal_score(p: float) -> float:
    return tail_score(p) if in_tail(p) else central_score(p)


def normal_scores(ps: cython.p_double, length: cython.Py_ssize_t) -> cython.void:
    """Replace shares by their scores: all as if central, and then the few in the tails again."""
    places = cython.declare(cython.long[256])
    shares = cython.declare(cython.double[256])
    index: cython.Py_ssize_t
    while length > 0:
        block: cython.Py_ssize_t = min(length, 256)
        tails: cython.Py_ssize_t = 0
        for index in range(block):
            places[tails], shares[tails] = index, ps[index]
            tails += in_tail(ps[index])
        for index in range(block):
            ps[index] = central_score(ps[index])
        for index in range(tails):
            ps[places[index]] = tail_score(shares[index])
        ps += block
        length -= block


def normal_share(z: float) -> float:
    return erfc(-z / sqrt(2)) / 2
