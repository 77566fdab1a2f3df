"""Whether a feature's windows varied as those of independent records would."""

from collections.abc import Sequence

import numpy as np

from stream_scale.drift.values import Figures
from stream_scale.panes.levels import Floats


@np.errstate(all="ignore")
def inflation(whole: Figures, samples: Sequence[Figures], size_variances: Floats) -> Floats:
    """How many times the variance of independent records each column's windows had.

    The first row is for the missing rate and the second for the values. It is infinite where
    chance cannot explain it: there, only the bands can judge.
    """
    n, mean, spread, _, kurtosis, size, zeros = whole.plain
    missing, zero_share = 1 - n / whole.records, zeros / n
    sizes = np.fmax(size_variances, (spread / (np.abs(mean) + spread)) ** 2)
    found = np.ones((2, len(n)))
    for sample in samples:
        count, means, spreads, _, _, own_sizes, own_zeros = sample.plain
        offsets = (means - mean) / spread
        squares = [
            sample.records * (1 - count / sample.records - missing) ** 2 / (missing - missing**2),
            count * offsets**2,
            count * ((spreads / spread) ** 2 + offsets**2 - 1) ** 2 / np.fmax(kurtosis - 1, 0.5),
            (count - own_zeros) * (own_sizes - size) ** 2 / sizes,
            count * (own_zeros / count - zero_share) ** 2 / (zero_share - zero_share**2),
        ]
        is_known = np.isfinite(squares)
        windows = np.maximum(is_known.sum(axis=1), 1)
        ratios = np.where(is_known, squares, 0).sum(axis=1) / windows
        ratios[ratios > np.maximum(1 + 3.5 * np.sqrt(2 / windows), 1.3)] = np.inf
        # What chance alone would give is no reason to be more careful.
        ratios -= np.sqrt(2 / windows)
        found = np.maximum(found, [ratios[0], ratios[1:].max(axis=0)])
    return found


def size_variance(values: Floats, weights: Floats) -> float:
    """The variance of log2 |x| as a history takes it, from a digest's centroids."""
    fraction, exponent = np.frexp(np.abs(values[values != 0]))
    if not len(fraction):
        return 0.0
    sizes, weights = exponent + 2 * fraction, weights[values != 0]
    return float(np.average((sizes - np.average(sizes, weights=weights)) ** 2, weights=weights))
