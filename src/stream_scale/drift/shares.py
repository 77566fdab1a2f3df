"""The shares that the alarm rule tests: of values below a cut, and between two cuts.

Cuts lie at the reference's quantiles. Counting shares needs no assumption about the shape of the
data, and treats ties exactly.
"""

import numpy as np

from stream_scale.panes.levels import Floats

LEVELS = np.array(
    [0, 0.005, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.995, 1]
)
CUTS = 2 * len(LEVELS)  # One just below each quantile, then one just above each.
BANDS = len(LEVELS) // 2 + 1  # From the whole fitted range in to the median alone.
DECILES = slice(4, 13)


def cuts_around(quantiles: Floats, spreads: Floats) -> Floats:
    """Cuts on both sides of each quantile, so that a repeated value is never split.

    They leave room for rounding: 0.1 that has been through a float32 is still 0.1.
    """
    size = np.abs(quantiles)
    single = np.minimum(size * 2.0**-23, np.where(spreads > 0, spreads / 1000, np.inf))
    room = np.maximum(size * 2.0**-51, np.where(quantiles == np.round(quantiles), 0, single))
    with np.errstate(over="ignore"):
        return np.concatenate([np.nextafter(quantiles - room, -np.inf), quantiles + room], axis=-1)


def with_bands(below: Floats) -> Floats:
    """From the shares below each cut (the last axis), those followed by the shares in each band."""
    return np.concatenate([below, below[..., : -BANDS - 1 : -1] - below[..., :BANDS]], axis=-1)
