"""Batches and labels as the pieces that a history takes."""

from typing import Any

import numpy as np

from stream_scale.errors import DataError
from stream_scale.panes.pieces import Coded, Piece
from stream_scale.scalers.core.keys import spell
from stream_scale.scalers.core.values import all_seconds, possible_times
from stream_scale.scalers.inputs.table import Table

NO_KEY = "(a list or an object)"
_LONGEST_KEY = 200


def piece_of(table: Table, t: Any, *, gaps: bool) -> Piece:
    """With `gaps`, some rows may lack a time."""
    numbers = {
        slot.name: np.asarray(table.column(place), np.float64)
        for place, slot in enumerate(table.slots)
    }
    labels = {}
    for name in table.engine.slots.selection.watched:
        is_read = table.is_decoded and name in table.label_names
        codes, values = table.labels(name) if is_read else table.keys(name)
        labels[name] = Coded(codes, list(map(label_of, values)))
    # A job has read its times already, and its scaler has taken the batch: refuse nothing now.
    is_read = table.is_decoded and isinstance(t, np.ndarray) and t.shape == (table.rows,)
    times = None if t is None or is_read else all_seconds(t, table.rows, gaps)
    times = possible_times(t) if is_read else times
    return Piece(table.rows, numbers, labels, times, [*table.names, *table.label_names])


def coded(values: list[Any]) -> Coded:
    if not {str, int, type(None)}.issuperset(map(type, values)):
        values = list(map(label_of, values))
    places = {value: place for place, value in enumerate(dict.fromkeys(values))}
    codes = np.fromiter(map(places.__getitem__, values), np.intp, len(values))
    return Coded(codes, list(map(label_of, places)))


def label_of(value: Any) -> str | None:
    """A watched field refuses nothing: a list in it is a category like any other."""
    try:
        key = spell(value)
    except DataError:
        return NO_KEY
    if key is None or (len(key) <= _LONGEST_KEY and key.isascii()):
        return key
    return key[:_LONGEST_KEY].encode(errors="replace").decode()
