"""Changes to JSON messages other than a cell's new number."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stream_scale.records.spans import Indices, Spans


class Edits(NamedTuple):
    """In the message at each of `rows`, the `old` text gives way to the `new` one.

    Where `kept` is not -1, a field's value starts there and ends with the old text. That field then
    follows as it was, with `_raw` in its key.
    """

    rows: Indices
    old: Spans
    new: Spans
    kept: Indices

    @staticmethod
    def of(rows: Indices, old: Spans, new: Spans | bytes, kept: Indices | None = None) -> "Edits":
        texts = Spans.repeat(new, len(rows)) if isinstance(new, bytes) else new
        return Edits(rows, old, texts, np.full(len(rows), -1) if kept is None else kept)

    @staticmethod
    def in_order(parts: Sequence["Edits"]) -> "Edits":
        """All of them by row and place. Those at one place stay in the order given."""
        data = parts[0].old.data
        columns = [(part.rows, part.old.starts, part.old.sizes, part.kept) for part in parts]
        rows, starts, sizes, kept = map(np.concatenate, zip(*columns, strict=True))
        order = np.argsort(rows * (len(data) + 1) + starts, kind="stable")
        new = Spans.concatenate([part.new for part in parts]).take(order)
        return Edits(rows[order], Spans(data, starts[order], sizes[order]), new, kept[order])


def places(data: object, starts: Indices) -> Spans:
    """Empty texts, so that an edit inserts there."""
    return Spans(data, starts, np.zeros_like(starts))
