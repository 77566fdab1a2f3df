"""Where arrays, frames and sparse matrices enter. The rarer paths are imported on first use."""

import sys
from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np

from stream_scale.errors import ConfigError
from stream_scale.scalers.core import batch_engine as core
from stream_scale.scalers.core.columns import Columns
from stream_scale.scalers.core.field_loops import NOT_INVERTIBLE
from stream_scale.scalers.core.fields import is_object
from stream_scale.scalers.core.group_runs import GroupRuns
from stream_scale.scalers.core.loops import normalize_rows
from stream_scale.scalers.core.record_engine import RecordEngine
from stream_scale.scalers.core.threads import run_all, split, thread_count
from stream_scale.scalers.core.values import all_seconds
from stream_scale.scalers.inputs.arrays import ArrayTable
from stream_scale.scalers.inputs.heading import check_not_by_number, refuse_featureless
from stream_scale.scalers.inputs.matrix import Matrix, MatrixTable
from stream_scale.scalers.inputs.table import Table
from stream_scale.scalers.inputs.views import FilledTable, OrderedTable

Names = Sequence[Hashable] | None


def is_sparse(X: Any) -> bool:
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(X)


def is_records(engine: RecordEngine, X: Any) -> bool:
    """An empty list is one of records for a scaler that knows its features by name."""
    if not isinstance(X, list | tuple):
        return False
    if X:
        is_row = isinstance(X[0], tuple | np.void) or hasattr(X[0], "ndim")
        return is_object(X[0]) and not is_row
    names = (*engine.slots.names, *engine.slots.selection.patterns)
    return any(isinstance(name, str) and name != "*" for name in names)


def resolved(table: Table, learning: bool) -> Table:
    """Return the table with one column for each feature."""
    if table.heading.is_plain:
        return table
    engine = table.engine
    if any(slot.meant for slot in table.slots):
        from stream_scale.scalers.inputs.rivals import RivalsTable

        table = RivalsTable(table, learning=learning)
    for place, slot in enumerate(table.slots):
        is_misfit = slot.whole is not None and engine.has_values(slot.whole)
        if is_misfit and np.isfinite(table.column(place)).any():
            engine.check_position(slot)
    return table


def open_features(
    engine: RecordEngine,
    X: Any,
    columns: Names,
    *,
    learning: bool = False,
    fills: bool = False,
) -> Table:
    """Refuse a frame with none of the features. A job judges its `Matrix` record by record."""
    table = table_of(engine, X, columns)
    if table.rows and not (table.slots or table.has_lists or table.is_decoded):
        refuse_featureless(engine, table.names)
    if not table.is_decoded:
        check_not_by_number(engine, table.names)
    if fills and (filled := engine.filled()):
        table.add_gaps(list(filled))
    return resolved(table, learning)


def note_layout(engine: RecordEngine, table: Table, source: Columns) -> None:
    """Learn what a batch shows beside its numbers."""
    if table.rows:
        table.heading.meet(engine)
    if table.apart:
        engine.slots.keep_apart(table.apart)
    for place, slot in enumerate(table.slots if engine.row_rules else ()):
        is_new = slot.rule.norm and slot.name not in engine.layout.row_names
        if is_new and np.isfinite(table.column(place)).any():
            engine.layout.note_row(slot.name)
    is_known = engine.layout.has_bare_records or source.is_covered
    if not (is_known or engine.has_full_feature(table.slots)):
        every = table.read(range(len(table.slots)))
        engine.layout.has_bare_records = every.has_bare_row(0, table.rows)


def table_of(engine: RecordEngine, X: Any, columns: Names) -> Table:
    if isinstance(X, Matrix):
        return MatrixTable(engine, X)
    if isinstance(X, np.ndarray | list | tuple):
        return ArrayTable(engine, X, columns)
    from stream_scale.scalers.inputs.frames import open_frame  # Narwhals is slow to import.

    if columns is not None:
        raise ConfigError("columns= is for arrays; a frame names its own columns")
    return open_frame(engine, X)


def learn_table(table: Table, t: Any, *, as_records: bool, emit: bool = False) -> Any:
    engine = table.engine
    places = table.mapped()
    slots, source = table.pick(places), table.read(places)
    core.check_signs(engine, slots, source)
    times = all_seconds(t, table.rows) if engine.needs_time else None
    if emit:
        table.prepare(range(len(table.slots)), keep_raw=engine.slots.selection.keep_raw)
        rows = [place for place, slot in enumerate(table.slots) if slot.rule.norm]
        normalize(FilledTable(table, rows) if rows and engine.slots.selection.fills else table)
    target = table.write(places) if emit else None
    finish = partial(note_layout, engine, table, source)
    core.learn_batch(engine, slots, source, target, table.grouping(), times, finish, as_records)
    return table.result() if emit else None


def transform(engine: RecordEngine, X: Any, columns: Names, *, inverse: bool) -> Any:
    if is_sparse(X):
        from stream_scale.scalers.inputs import sparse

        return sparse.transform(engine, X, columns, inverse)
    return scale(open_features(engine, X, columns, fills=not inverse), inverse)


def matrix(engine: RecordEngine, X: Any, columns: Names, order: Sequence[Any]) -> Any:
    table = open_features(engine, X.toarray() if is_sparse(X) else X, columns)
    return scale(OrderedTable(table, order), False)


def scale(table: Table, inverse: bool) -> Any:
    engine = table.engine
    if engine.slots.selection.fills and not inverse:
        table = FilledTable(table, range(len(table.slots)))
    places = table.mapped()
    if inverse and len(places) < len(table.slots):
        raise ConfigError(NOT_INVERTIBLE)
    mappings = engine.lasting_mappings(table.pick(places))
    scaled: Sequence[int] = range(len(table.slots))
    if not all(mappings):
        unknown = {place for place, m in zip(places, mappings, strict=True) if m is None}
        for place in sorted(unknown):
            if np.isfinite(table.column(place)).any():
                engine.refuse_unknown(table.slots[place])
        places = [place for place in places if place not in unknown]
        scaled = [place for place in scaled if place not in unknown]
        mappings = [mapping for mapping in mappings if mapping is not None]
    slots, source = table.pick(places), table.read(places)
    if not inverse:
        core.check_signs(engine, slots, source)
    table.prepare(scaled, keep_raw=engine.slots.selection.keep_raw and not inverse)
    if grouping := table.grouping():
        GroupRuns(engine, slots, source, grouping).transform(table.write(places), inverse)
    else:
        core.map_columns(source, table.write(places), mappings, inverse)
    if len(places) < len(scaled):
        normalize(table)
    return table.result()


def rows_without_group(engine: RecordEngine, X: Any, columns: Names) -> int:
    grouping = resolved(table_of(engine, X, columns), False).grouping()
    assert grouping is not None
    unknown = [key is not None and key not in engine.groups for key in grouping.values]
    return int(np.array(unknown)[grouping.codes].sum()) if any(unknown) else 0


def normalize(table: Table) -> None:
    for rule in table.engine.row_rules:
        places = [place for place, slot in enumerate(table.slots) if slot.rule is rule]
        divide = partial(normalize_rows, table.read(places), table.write(places), rule.norm)
        shares = split(table.rows, thread_count(table.rows * len(places)))
        run_all([partial(divide, share) for share in shares])
