"""Writes tables as CSV text, with quotes only where they are needed."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from stream_scale.records.files.columns import (
    characters,
    count,
    has_any,
    is_numeric,
    is_text,
    is_utf8,
    matches,
    plain,
)
from stream_scale.records.files.csv_join import DOUBLE, SINGLE, TEXT, join_rows
from stream_scale.records.files.json_text import as_text, iso_text, python_values
from stream_scale.records.json.numbers import as_array

_FORMULA = r"^([\t\r]|\s*[-=+@]\s*\S)"
_NUMBER = r"^\s*[-+]?[\d.,]+([eE][-+]?\d+)?\s*$"
_KINDS = {pa.float64(): DOUBLE, pa.float32(): SINGLE}


def csv_rows(table: pa.Table, delimiter: str, guard: bool) -> pa.Buffer:
    """Return a flat table's rows. A float gets the shortest digits that give its bits back.

    With `guard`, text that a spreadsheet would run as a formula gets a leading apostrophe.

    >>> table = pa.table({"x": [0.1, -2.5], "note": ["a, b", "=1+1"]})
    >>> print(csv_rows(table, ",", guard=True).to_pybytes().decode(), end="")
    0.1,"a, b"
    -2.5,'=1+1
    """
    columns = list(map(plain, table.columns))
    kinds = [_KINDS.get(column.type, TEXT) for column in columns]
    matrices: list[NDArray[Any]] = []
    has_gaps = False
    for kind in (DOUBLE, SINGLE):
        places = [at for at, each in enumerate(kinds) if each == kind]
        values = _matrix([columns[at] for at in places])
        has_gaps = has_gaps or not np.isfinite(values).all()
        if has_gaps and np.isinf(values).any():  # JSON has no word for infinity.
            is_infinite = np.isinf(values).any(axis=0)
            for at in np.array(places)[is_infinite]:
                kinds[at], columns[at] = TEXT, pc.if_else(pc.is_nan(columns[at]), None, columns[at])
            values = values[:, ~is_infinite]
        matrices.append(values)

    def printed(kind: int, rows: slice) -> bytes:
        """orjson finds the digits three times as fast as Arrow."""
        array = as_array(matrices[kind][rows].ravel())
        array = array.replace(b"null", b"") if has_gaps else array
        return array.replace(b",", delimiter.encode()) if delimiter != "," else array

    named = zip(table.column_names, columns, kinds, strict=True)
    texts = [_text(name, column, guard) for name, column, kind in named if kind == TEXT]
    text = pa.concat_arrays(texts) if texts else pa.nulls(0, pa.string())
    _, ends, letters = text.buffers()
    offsets = np.frombuffer(ends, np.int32, len(text) + 1) if len(text) else np.zeros(1, np.int32)
    words = np.frombuffer(letters or b"", np.uint8)
    return pa.py_buffer(join_rows(bytes(kinds), table.num_rows, printed, offsets, words, delimiter))


def csv_header(names: list[str], delimiter: str, guard: bool) -> pa.Buffer:
    return csv_rows(pa.table([[name] for name in names], names), delimiter, guard)


def _matrix(columns: list[pa.Array]) -> NDArray[np.floating]:
    if not columns:
        return np.empty((0, 0))
    batch = pa.RecordBatch.from_arrays(columns, [""] * len(columns))
    return np.asarray(batch.to_tensor(null_to_nan=True, row_major=True).to_numpy())


def _text(name: str, column: pa.Array, guard: bool) -> pa.Array:
    """Return the cells as they are to be read, with no nulls."""
    kind, types = column.type, pa.types
    if is_text(kind) and is_utf8(characters(text := column.cast(pa.string()))):
        pass
    elif types.is_timestamp(kind) or types.is_date(kind):
        text, guard = iso_text(column), False
    elif is_numeric(kind):
        text, guard = column.cast(pa.string()), False
    else:
        text = as_text(python_values(name, column))
    if guard and has_any(text, "=+-@\t\r") and count(is_formula := matches(text, _FORMULA)):
        is_formula = pc.and_not(is_formula, matches(text, _NUMBER))
        text = pc.if_else(is_formula, pc.binary_join_element_wise("'", text, ""), text)
    return text.fill_null("") if text.null_count else text
