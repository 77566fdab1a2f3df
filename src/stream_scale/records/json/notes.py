"""What the values of noted fields come to: labels, times, and records that are bad."""

import json
from collections import defaultdict
from typing import Any

import numpy as np

from stream_scale.records.batch import NUMBER, Decoded
from stream_scale.records.json.dictionary import distinct
from stream_scale.records.json.fields import valid_text
from stream_scale.records.json.scanner import Scan
from stream_scale.records.spans import Indices, Spans
from stream_scale.scalers.inputs.matrix import Labels

_LONGEST_INTEGER = 4000  # Python refuses to convert many more digits.


def read_notes(batch: Decoded, scan: Scan) -> None:
    rows = scan.notes.rows()
    labels: dict[Any, list[int]] = defaultdict(list)
    for column, field in enumerate(scan.fields):
        if field.label is not None:
            labels[field.label].append(column)
    if any(field.problem for field in scan.fields):
        for row, column in zip(rows.tolist(), scan.notes.columns.tolist(), strict=True):
            if problem := scan.fields[column].problem:
                batch.refuse(row, problem)
    if batch.selection.keep_raw and any(field.raw_of is not None for field in scan.fields):
        _refuse_overwrites(batch, scan, rows)
    for label, columns in labels.items():
        batch.labels[label] = _labels(_chosen(batch, scan, rows, label, columns))
    if columns := [column for column, field in enumerate(scan.fields) if field.is_time]:
        batch.time_cells = _as_text(_chosen(batch, scan, rows, batch.selection.time_field, columns))


def _chosen(batch: Decoded, scan: Scan, rows: Indices, name: Any, columns: list[int]) -> Spans:
    """Each record's value of a field that may have several spellings, or a null."""
    notes, count = scan.notes, len(batch)
    # The exact name outranks a respelling, and either outranks a null.
    rank_of = np.zeros(len(scan.fields), np.int8)
    rank_of[columns] = [1 + (scan.fields[column].name == name) for column in columns]
    ranks = rank_of[notes.columns] * (notes.texts.data[notes.texts.starts] != ord("n"))
    taken = np.flatnonzero(ranks)
    if len(columns) > 1:
        best = np.zeros(count, np.int8)
        np.maximum.at(best, rows, ranks)
        taken = taken[ranks[taken] == best[rows[taken]]]
        for row in np.flatnonzero(np.bincount(rows[taken]) > 1).tolist():
            batch.refuse(row, f"two fields stand for {name!r}")
    return notes.by_row(taken)


def _labels(texts: Spans) -> Labels:
    codes, different = distinct(texts)
    return Labels(codes, decoded(different))


def decoded(texts: Spans) -> list[Any]:
    """Valid JSON values as Python objects. A null span, NaN and Infinity are None."""
    array = b"[%s]" % texts.joined(b",", null=b"null")[:-1]
    is_long = texts.sizes.max(initial=0) > _LONGEST_INTEGER
    values: list[Any] = json.loads(
        array.decode(), parse_constant=lambda _: None, parse_int=_integer if is_long else None
    )
    if b"\\u" in array:
        return [valid_text(value) if isinstance(value, str) else value for value in values]
    return values


def _integer(text: str) -> int | str:
    return int(text) if len(text) <= _LONGEST_INTEGER else text


def _as_text(texts: Spans) -> Any:
    """An Arrow array of the values without their quotes, or a list if some have escapes."""
    import pyarrow as pa

    is_valid = texts.sizes >= 0
    quotes = (texts.data[texts.starts] == ord('"')) & is_valid
    inner = Spans(texts.data, texts.starts + quotes, np.maximum(texts.sizes - 2 * quotes, 0))
    data = inner.joined()
    if b"\\" in data:
        return decoded(texts)
    offsets = np.zeros(len(texts) + 1, np.int64)
    np.cumsum(inner.sizes, out=offsets[1:])
    buffers = np.packbits(is_valid, bitorder="little"), offsets, data
    return pa.Array.from_buffers(pa.large_string(), len(texts), list(map(pa.py_buffer, buffers)))


def _refuse_overwrites(batch: Decoded, scan: Scan, rows: Indices) -> None:
    """A record cannot have both a feature and the field that its copy would go to."""
    fields, cells = scan.fields, scan.cells
    codes: dict[str | None, int] = {
        field.raw_of: code for code, field in enumerate(fields) if field.raw_of is not None
    }
    copy_of = np.array([codes.get(field.name, -1) for field in fields])
    of_note = np.array([codes.get(field.raw_of, -1) for field in fields])[scan.notes.columns]
    is_number, is_list = cells.kinds == NUMBER, scan.lists()
    holders = np.concatenate([cells.rows()[is_number], rows[is_list]])
    copies = copy_of[np.concatenate([cells.columns[is_number], scan.notes.columns[is_list]])]
    scaled = (holders * len(fields) + copies)[copies >= 0]
    for note in np.flatnonzero(np.isin(rows * len(fields) + of_note, scaled) & (of_note >= 0)):
        name = fields[of_note[note]].name
        batch.refuse(int(rows[note]), f"keep_raw would overwrite the field {name!r}")
