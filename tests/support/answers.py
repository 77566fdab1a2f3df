"""What each kind of scaler should give, worked out without it: by exact arithmetic and SciPy."""

import math
from decimal import Decimal, localcontext
from fractions import Fraction
from functools import lru_cache

import numpy as np
from scipy import optimize, stats

DIGITS = 60


def present(values):
    return [value for value in values if value is not None and math.isfinite(value)]


def exact_moments(values):
    """Return the mean and the population variance as fractions."""
    fractions = [Fraction(value) for value in values]
    mean = sum(fractions) / len(fractions)
    return mean, sum((value - mean) ** 2 for value in fractions) / len(fractions)


def square_root(fraction):
    with localcontext(prec=DIGITS):
        return Fraction((Decimal(fraction.numerator) / fraction.denominator).sqrt())


def exact_quantile(values, share):
    ordered = sorted(map(Fraction, values))
    below, along = divmod((len(ordered) - 1) * Fraction(share), 1)
    return ordered[below] + along * (ordered[min(below + 1, len(ordered) - 1)] - ordered[below])


def mid_ranks(values, probes):
    """Return `(r - 0.5) / n` with ties at their average rank, on a line between the values."""
    distinct, first = np.unique(values, return_index=True)
    return np.interp(probes, distinct, (stats.rankdata(values)[first] - 0.5) / len(values))


def center_and_scale(kind, values):
    if kind == "standard":
        mean, variance = exact_moments(values)
        return mean, square_root(variance)
    if kind == "minmax":
        return Fraction(min(values)), Fraction(max(values)) - Fraction(min(values))
    if kind == "maxabs":
        return 0, Fraction(max(map(abs, values)))
    return exact_quantile(values, 0.5), exact_quantile(values, 0.75) - exact_quantile(values, 0.25)


def best_lambda(kind, values):
    array = np.array(values, dtype=float)
    likelihood = stats.boxcox_llf if array.min() >= 0 else stats.yeojohnson_llf
    if kind == "yeo-johnson" and array.min() >= 0:  # The same curve, in a form that cannot cancel.
        array += 1
    search = {"bounds": (-5, 5), "method": "bounded", "options": {"xatol": 1e-9}}
    return optimize.minimize_scalar(lambda power: -likelihood(power, array), **search).x


def power_curve(kind, power, value):
    """The textbook formula, with enough digits that nothing cancels."""
    with localcontext(prec=DIGITS):
        power, value, sign = Decimal(power), Decimal(value), 1
        if kind == "yeo-johnson":
            power, sign = (power, 1) if value >= 0 else (2 - power, -1)
            value = abs(value) + 1
        return Fraction(sign * ((value**power - 1) / power if power else value.ln()))


def expected(kind, learned, probes):
    """Return the scaled `probes`, after learning values whose spread is not zero."""
    return list(_expected(kind, tuple(present(learned)), tuple(probes)))


@lru_cache(256)  # Each path is asked the same questions.
def _expected(kind, values, probes):
    if kind.startswith("quantile"):
        ranks = mid_ranks(values, probes)
        return (stats.norm.ppf(ranks) if kind == "quantile-normal" else ranks).tolist()
    if kind in ("box-cox", "yeo-johnson"):
        power = best_lambda(kind, values)
        values, probes = ([power_curve(kind, power, x) for x in xs] for xs in (values, probes))
        kind = "standard"
    center, scale = center_and_scale(kind, values)
    return [float((Fraction(probe) - center) / scale) for probe in probes]
