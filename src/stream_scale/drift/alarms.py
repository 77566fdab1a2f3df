"""When a change in a share is an alarm: it must be both significant and large enough to matter."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri, rel_entr

from stream_scale.drift.shares import BANDS, CUTS, Floats

TESTS = 1 + CUTS + BANDS  # For each feature: the missing rate, then the shares of its values.
SKETCH_ERROR = 0.002  # The rank error allowed for at the median of a digest that is not exact.


@dataclass(frozen=True)
class Sample:
    """Tested shares, the counts that they are shares of, and the sketch's error in each.

    Each array has a row for a feature and a column for a test.
    """

    shares: Floats
    counts: Floats
    errors: Floats

    @classmethod
    def of(cls, shares: Floats, values: Floats, records: int, exact: NDArray[np.bool_]) -> "Sample":
        """Join the shares of each feature's values with its missing rate."""
        shares = np.clip(np.column_stack([1 - values / records, shares]), 0, 1)
        counts = np.repeat(values[:, None], TESTS, axis=1)
        counts[:, 0] = records
        errors = 2 * SKETCH_ERROR * np.sqrt(shares * (1 - shares)) * ~exact[:, None]
        errors[:, 0] = 0
        errors[:, 1 + CUTS :] *= 2  # A band has two ends.
        return cls(shares, counts, errors)


@dataclass(frozen=True)
class Evidence:
    """For each feature and test: a score, which is above 1 for an alarm, and what it is made of.

    `p_values` allow for all the tests of a window, and are 1 where the effect is too small.
    """

    scores: Floats
    p_values: Floats
    effects: Floats


def weigh(
    reference: Sample,
    window: Sample,
    mean_shifts: Floats,
    false_alarm_rate: float,
    min_effect: float,
    inflation: Floats | None = None,
) -> Evidence:
    """Compare every share of a window with the reference's.

    `inflation` is how many times chance's variance each feature's missing rate and values have.
    """
    before, now = reference.shares, window.shares
    comparable = (reference.counts > 0) & (window.counts > 0)
    # On the arcsine scale a share's noise is the same in the tails as in the middle.
    effects = np.abs(np.arcsin(np.sqrt(now)) - np.arcsin(np.sqrt(before))) * comparable

    # A few stray records are no drift, unless they are so far out that they move the mean.
    breadth = np.abs(now - before) / (min_effect / 5)
    breadth[:, 1:] = np.fmax(breadth[:, 1:], np.abs(mean_shifts)[:, None] / (4 * min_effect))
    size = np.minimum(effects / min_effect, breadth)
    size[(now[:, 0] == 1) & (before[:, 0] < 1), 0] = np.inf  # However rare it was, it has vanished.

    z = _significance(reference, window) * comparable
    if inflation is not None:
        z /= np.sqrt(inflation[[0, *[1] * (TESTS - 1)]].T)
    tails = 2 * z.size  # Bonferroni's bound holds however the tests depend on each other.
    scores = np.minimum(z / -ndtri(false_alarm_rate / tails), size)
    return Evidence(scores, np.where(size > 1, np.minimum(ndtr(-z) * tails, 1), 1), effects)


def _significance(reference: Sample, window: Sample) -> Floats:
    """The root of the likelihood-ratio (G) statistic of each two-by-two table.

    The two shares first move towards each other by the sketches' errors and by a continuity
    correction. The reference's is a whole record, since the cuts were chosen among its own values.
    """
    m, n = np.maximum(reference.counts, 1), np.maximum(window.counts, 1)
    gap = window.shares - reference.shares
    reference_slack, window_slack = reference.errors + 1 / m, window.errors + 0.5 / n
    closing = np.clip(gap / (reference_slack + window_slack), -1, 1)
    before = np.clip(reference.shares + closing * reference_slack, 0, 1)
    now = np.clip(window.shares - closing * window_slack, 0, 1)
    pooled = np.clip((m * before + n * now) / (m + n), 1e-300, 1 - 1e-16)
    half = m * _divergence(before, pooled) + n * _divergence(now, pooled)
    root: Floats = np.sqrt(2 * np.maximum(half, 0))
    return root


def _divergence(share: Floats, expected: Floats) -> Floats:
    divergence: Floats = rel_entr(share, expected) + rel_entr(1 - share, 1 - expected)
    return divergence
