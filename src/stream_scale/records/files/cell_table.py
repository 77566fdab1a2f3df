"""Makes a table of scaled JSON messages, whose scaled numbers need not pass through text."""

from collections import Counter
from copy import copy

import numpy as np
import pyarrow as pa

from stream_scale.records.cells import CellBatch
from stream_scale.records.files.columns import flattened
from stream_scale.records.files.json_rows import from_json
from stream_scale.records.files.scaled_table import float_columns, with_scaled
from stream_scale.scalers.selection import list_of


def cell_table(batch: CellBatch, *, flat: bool) -> pa.Table:
    """The fields that are scaled in every record are written as nulls, and their columns put in."""
    sizes = np.diff(batch.starts)
    is_live = np.repeat(batch.live, sizes)
    is_whole = np.array([not (list_of(name) or name in batch.added) for name in batch.names], bool)
    is_whole &= np.bincount(batch.columns[is_live], minlength=len(is_whole)) > 0
    is_whole[batch.columns[is_live & ~batch.changed]] = False
    cells = is_live & is_whole[batch.columns]
    blanked = copy(batch)
    blanked.scaled = np.where(cells, np.nan, batch.scaled)
    table = _parsed(blanked, flat)
    leaves = flattened(table).schema
    names = [batch.names[column] for column in np.flatnonzero(is_whole).tolist()]
    counts, kinds = Counter(leaves.names), dict(zip(leaves.names, leaves.types, strict=True))
    if any(counts[name] != 1 or not pa.types.is_null(kinds[name]) for name in names):
        return _parsed(batch, flat)  # An object that holds one of them has become text.
    values = np.full((table.num_rows, len(names)), np.nan)
    rows = np.repeat(batch.live.cumsum() - 1, sizes)[cells]
    values[rows, (is_whole.cumsum() - 1)[batch.columns[cells]]] = batch.scaled[cells]
    return with_scaled(table, dict(zip(names, float_columns(values), strict=True)), keep_raw=False)


def _parsed(batch: CellBatch, flat: bool) -> pa.Table:
    records = batch.encode()
    return from_json(records.take(records.sizes > 0), flat=flat)
