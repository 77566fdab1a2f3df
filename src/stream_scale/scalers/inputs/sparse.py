"""SciPy sparse matrices as batches, at a cost that follows their stored values.

An entry that is not stored is a zero, not a missing value.
"""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np

from stream_scale.errors import ConfigError, DataError
from stream_scale.scalers.core import batch_engine as core
from stream_scale.scalers.core import sparse_loops as loops
from stream_scale.scalers.core.field_loops import NOT_INVERTIBLE
from stream_scale.scalers.core.gaps import fill_of
from stream_scale.scalers.core.record_engine import RecordEngine
from stream_scale.scalers.core.respellings import kin_of, refuse_ambiguous
from stream_scale.scalers.core.slots import Slot
from stream_scale.scalers.inputs.heading import (
    Heading,
    check_not_by_number,
    heading_of,
    refuse_featureless,
)
from stream_scale.scalers.inputs.table import output_type


class SparseColumns:
    """The features of a matrix by their column: all of them, and those scaled one by one."""

    def __init__(self, engine: RecordEngine, heading: Heading) -> None:
        self.heading, names = heading, heading.names
        for slot in heading.slots if heading.respells else ():
            # No value is missing here, so a column beside the exact one is another.
            if slot.meant and not (set(slot.meant) <= set(names) or kin_of(engine, slot, names)):
                rivals = [other.name for other in heading.slots if other.meant == slot.meant]
                refuse_ambiguous(rivals[-1], slot.meant, rivals[0])
        self.slots = {column: slot for column, slot in enumerate(heading.every) if slot.rule}
        self.mapped = self.slots
        if engine.row_rules:
            self.mapped = {at: slot for at, slot in self.slots.items() if not slot.rule.norm}
        self.mappings: dict[bool, list[Any]] = {}  # A frozen scaler's, by `inverse`.


def columns_of(
    engine: RecordEngine, matrix: Any, names: Sequence[Hashable] | None
) -> SparseColumns:
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise DataError("a sparse batch must be a matrix of real numbers")
    if engine.by:
        raise ConfigError("a GroupScaler cannot take a sparse matrix")
    heading = heading_of(engine, matrix.shape[1], names)
    check_not_by_number(engine, heading.names)
    columns: SparseColumns = heading.sparse or SparseColumns(engine, heading)
    heading.sparse = columns
    if not columns.slots and matrix.shape[0]:
        refuse_featureless(engine, heading.names)
    return columns


def canonical(matrix: Any, *, copy: bool) -> Any:
    """Return a CSR or CSC matrix in float64, with each entry stored once."""
    untidy = not matrix.has_canonical_format
    matrix = matrix.astype(np.float64, copy=copy or untidy or not matrix.data.flags.c_contiguous)
    if untidy:
        matrix.sum_duplicates()
    return matrix


def learn(engine: RecordEngine, given: Any, names: Sequence[Hashable] | None) -> None:
    features = columns_of(engine, given, names)
    slots = features.mapped
    if engine.slots.selection.forgets:
        raise ConfigError("a scaler that forgets cannot learn from a sparse matrix")
    matrix = canonical(given.tocsc(), copy=False)
    rows, edges = matrix.shape[0], matrix.indptr.tolist()
    for column, slot in slots.items():
        if slot.rule.positive_only:
            stored = matrix.data[edges[column] : edges[column + 1]]
            if len(stored) < rows or (stored <= 0).any():
                engine.refuse_sign(slot)
    feed = partial(loops.feed_runs, matrix.data, edges, slots, rows)
    core.learn_sketches(engine, list(slots.values()), rows, feed)
    features.heading.meet(engine)
    for slot in features.slots.values() if engine.row_rules else ():
        if slot.rule.norm:
            engine.layout.note_row(slot.name)


def transform(
    engine: RecordEngine, given: Any, names: Sequence[Hashable] | None, inverse: bool
) -> Any:
    features = columns_of(engine, given, names)
    slots, mapped = features.slots, features.mapped
    if engine.slots.selection.keep_raw and not inverse:
        raise ConfigError("keep_raw cannot add columns to a sparse matrix")
    if inverse and len(mapped) < len(slots):
        raise ConfigError(NOT_INVERTIBLE)
    by_column = given.format == "csc" and len(mapped) == len(slots)
    matrix = canonical(given if by_column else given.tocsr(), copy=True)
    columns = matrix.indices
    if by_column:
        columns = np.repeat(np.arange(matrix.shape[1]), np.diff(matrix.indptr))
    if engine.slots.selection.fills and not inverse:
        for entry in np.flatnonzero(~np.isfinite(matrix.data)).tolist():
            if (slot := slots.get(columns[entry])) is not None:
                matrix.data[entry] = fill_of(engine, slot, None)
    if mapped:
        mappings = features.mappings.get(inverse)
        mappings = mappings or checked_mappings(engine, mapped, matrix.shape[1], inverse)
        if engine.frozen:
            features.mappings[inverse] = mappings
        loops.map_entries(matrix.data, columns, mappings, inverse)
    for rule in engine.row_rules:
        chosen = np.zeros(matrix.shape[1], bool)
        chosen[[column for column, slot in slots.items() if slot.rule is rule]] = True
        entries: Any = slice(None)
        edges = matrix.indptr
        if not chosen.all():
            entries = np.flatnonzero(chosen[columns])
            edges = np.searchsorted(entries, edges)
        values = matrix.data[entries]
        loops.normalize_runs(values, edges.tolist(), rule.norm)
        matrix.data[entries] = values
    return matrix.astype(output_type(given.dtype), copy=False).asformat(given.format)


def checked_mappings(
    engine: RecordEngine, slots: dict[int, Slot], width: int, inverse: bool
) -> list[Any]:
    """Return a mapping or None for every column, if they all keep zeros as zeros."""
    mappings: list[Any] = [None] * width
    found = engine.lasting_mappings(list(slots.values()))
    for column, mapping in zip(slots, found, strict=True):
        mappings[column] = mapping
        if mapping is None:
            engine.refuse_unknown(slots[column])
    zeros = np.zeros(width)
    loops.map_entries(zeros, np.arange(width), mappings, inverse)
    moved = set(np.flatnonzero(zeros).tolist())
    for column, slot in slots.items():
        if column in moved or slot.rule.positive_only:
            raise DataError(
                f"scaling feature {slot.name!r} would move its zeros and make the matrix dense; "
                "use MaxAbsScaler, a scaler without centring, or a dense array"
            )
    return mappings
