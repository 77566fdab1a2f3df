"""Which correlations are followed. All of them would cost the square of the features."""

from collections.abc import Hashable, Mapping
from itertools import combinations
from typing import Any

import numpy as np

from stream_scale.panes.levels import Floats

_ALL_UP_TO = 8
_WEAKEST = 0.3


def in_order(names: Any) -> list[Any]:
    return sorted(
        names, key=lambda name: (type(name).__name__, name if type(name) is int else str(name))
    )


def choose_pairs(first_rows: Mapping[Hashable, Floats]) -> list[tuple[Any, Any]]:
    """Every pair of a few features. Of many, each with its closest partner in the first rows."""
    names = in_order(name for name, column in first_rows.items() if np.isfinite(column).any())
    if len(names) <= _ALL_UP_TO:
        return list(combinations(names, 2))
    values = np.array([first_rows[name] for name in names])
    present = np.isfinite(values)
    # Ranks, since one wild value in each of two features would make them look alike.
    ordered = np.sort(np.where(present, values, np.inf))
    ranks = np.array(
        [
            np.searchsorted(order, row) + np.searchsorted(order, row, "right")
            for order, row in zip(ordered, values, strict=True)
        ],
        np.float64,
    )
    ranks = np.where(present, ranks - present.sum(axis=1, keepdims=True), 0)
    products = ranks @ ranks.T  # Whole numbers, so they are exact in any order.
    lengths = np.sqrt(np.maximum(np.diag(products), 1))
    strengths = np.abs(products) / lengths / lengths[:, None]
    np.fill_diagonal(strengths, 0)
    partners = enumerate(strengths.argmax(axis=1).tolist())
    found = {(min(pair), max(pair)) for pair in partners if strengths[pair] >= _WEAKEST}
    return [(names[one], names[other]) for one, other in sorted(found)]
