"""Records and batches as the pieces that a history takes."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import chain, repeat
from typing import Any

import numpy as np

from stream_scale.errors import DataError
from stream_scale.panes.levels import Floats
from stream_scale.panes.pieces import Coded, Piece
from stream_scale.scalers.core.keys import spell
from stream_scale.scalers.core.record_engine import RecordEngine
from stream_scale.scalers.core.values import all_seconds, to_floats
from stream_scale.scalers.inputs import open_table
from stream_scale.scalers.inputs.matrix import Matrix
from stream_scale.scalers.selection import Selection

_PLAIN = frozenset({float, int, str, bool, type(None)})
_LONGEST_KEY = 200
LAST_SECOND = 2.6e11  # In the year 9999.


def piece_of_batch(
    engine: RecordEngine, X: Any, t: Any, columns: Sequence[Hashable] | None
) -> tuple[Piece, Sequence[Hashable]]:
    """Return an array's or a frame's features and labels, and the names of all its fields."""
    table = open_table(engine, X, columns, learning=True)
    numbers = {
        slot.name: np.asarray(table.column(place), np.float64)
        for place, slot in enumerate(table.slots)
    }
    labels = {}
    for name in engine.slots.selection.watched:
        is_read = isinstance(X, Matrix) and name in X.labels
        codes, values = X.labels[name] if is_read else table.keys(name)
        labels[name] = Coded(codes, list(map(label_of, values)))
    # A job has read its times already, and its scaler has taken the batch: refuse nothing now.
    is_read = isinstance(X, Matrix) and isinstance(t, np.ndarray) and t.shape == (table.rows,)
    times = None if t is None or is_read else all_seconds(t, table.rows)
    times = np.where(np.abs(t) < LAST_SECOND, t, np.nan) if is_read else times
    return Piece(table.rows, numbers, labels, times), [*table.names, *table.label_names]


def flat_copy(record: Mapping[Any, Any], selection: Selection) -> dict[Any, Any]:
    """A record's plain values by their dotted names, safe from what its owner does with it next."""
    if type(record) is dict and _PLAIN.issuperset(map(type, record.values())):
        return record.copy()
    return dict(_leaves(record, None, selection))


def piece_of_records(
    records: list[dict[Any, Any]], times: list[float], selection: Selection
) -> tuple[Piece, Sequence[Hashable]]:
    """As `piece_of_batch`, for what `flat_copy` gave."""
    fields = list(dict.fromkeys(chain.from_iterable(records)))
    numbers: dict[Hashable, Floats] = {}
    labels = {name: [None] * len(records) for name in selection.watched}
    for name in fields:
        feature, label = selection.feature_for(name), selection.label_for(name)
        if feature is None and label is None:
            continue
        values = list(map(dict.get, records, repeat(name)))
        if label is not None:
            labels[label] = _either(values, labels[label], name == label)
        if feature is not None:
            column = _numbers(values)
            if feature in numbers:
                first, second = (column, numbers[feature])[:: 1 if name == feature else -1]
                column = np.where(np.isnan(first), second, first)
            numbers[feature] = column
    found = {name: coded(values) for name, values in labels.items()}
    return Piece(len(records), numbers, found, np.array(times)), fields


def _leaves(record: Any, parent: Any, selection: Selection) -> Iterator[tuple[Any, Any]]:
    for key, value in record.items():
        name = key if parent is None else f"{parent}.{key}"
        if isinstance(value, Mapping) and selection.reaches_into(name):
            yield from _leaves(value, name, selection)
        elif isinstance(value, list | tuple | np.ndarray) and selection.spreads(name):
            yield from ((f"{name}[{place}]", item) for place, item in enumerate(value))
        else:
            yield name, value


def _either(new: list[Any], old: list[Any], new_wins: bool) -> list[Any]:
    pairs = zip(*((new, old) if new_wins else (old, new)), strict=True)
    return [second if first is None else first for first, second in pairs]


def _numbers(values: list[Any]) -> Floats:
    """Under a glob, a field may hold text before its first number."""
    if set(map(type, values)) == {float}:
        return np.fromiter(values, np.float64, len(values))
    if (numbers := to_floats(values)) is not None:
        return numbers
    each = (None if type(value) is str else to_floats([value]) for value in values)
    return np.array([np.nan if found is None else found[0] for found in each])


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
        return "(a list or an object)"
    if key is None or (len(key) <= _LONGEST_KEY and key.isascii()):
        return key
    return key[:_LONGEST_KEY].encode(errors="replace").decode()
