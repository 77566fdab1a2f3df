"""A history's exact state in named parts, so that a checkpoint rewrites only the changed panes.

The part "history" holds the outline, the sums over all records, and the first records while they
wait. Each "history:TABLE:LEVEL:NUMBER" is one pane, as little-endian doubles.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
import numpy as np

from stream_scale.panes.history import PaneHistory
from stream_scale.panes.levels import Floats
from stream_scale.panes.pieces import Coded, Piece
from stream_scale.panes.stored import StoredTable, blank, outline, pack, unpack
from stream_scale.panes.table import PaneTable

HISTORY_PART = "history"
_MOST_NUMBERS = 1 << 27


def is_own(name: str) -> bool:
    return name.partition(":")[0] == HISTORY_PART


class HistoryParts:
    """`saved` is a history whose present state is stored already."""

    def __init__(self, saved: PaneHistory | None) -> None:
        self._marks = {} if saved is None else {name: mark for name, mark, _ in _panes(saved)}

    def changes(
        self, history: PaneHistory, unscaled: dict[str, Any] | None
    ) -> dict[str, bytes | None]:
        """The parts that changed since the last call, with None for a dropped pane."""
        before, self._marks = self._marks, {}
        parts: dict[str, bytes | None] = {}
        for name, mark, pane in _panes(history):
            self._marks[name] = mark
            if before.pop(name, None) != mark:
                parts[name] = pane.astype("<f8").tobytes()
        tables = [
            StoredTable(list(table.keys), list(table.columns), table.records, _head(table), [])
            for table in history.tables()
        ]
        head = outline(history, tables, unscaled)
        head["first"] = None if history.first is None else list(map(_saved, history.first))
        return parts | dict.fromkeys(before) | {HISTORY_PART: msgspec.json.encode(head)}


def restore_history(parts: Mapping[str, bytes]) -> tuple[PaneHistory, dict[str, Any] | None]:
    """Return the history, and what `changes` was given as `unscaled`."""
    head = msgspec.json.decode(parts[HISTORY_PART])
    history, stored_tables = blank(head)
    history.first = None if head["first"] is None else list(map(_loaded, head["first"]))
    tables = history.tables()
    for table, stored in zip(tables, stored_tables, strict=True):
        numbers, depth = unpack(stored.whole, _MOST_NUMBERS), len(table.levels)
        shape, shares, table.open[:], sums = np.split(numbers, [2, 2 + depth, 3 + 2 * depth])
        table.whole, table.pending = sums.reshape(2, *shape.astype(int))
        table.keys = {key: row for row, key in enumerate(stored.keys)}
        table.columns = {name: place for place, name in enumerate(stored.columns)}
        table.records = stored.records
        table.admit()  # The compiled loop trusts that there is room for every key and column.
        for level, share in zip(table.levels, shares.tolist(), strict=True):
            level.share = share
    for name, data in parts.items():
        if is_own(name) and name != HISTORY_PART:
            index, place, number = map(int, name.split(":")[1:])
            pane = np.frombuffer(data, "<f8").astype(np.float64).reshape(tables[index].whole.shape)
            tables[index].levels[place].panes[number] = pane
    return history, head["unscaled"]


def _panes(history: PaneHistory) -> Iterator[tuple[str, Any, Floats]]:
    """Each pane with its name, and a mark that changes whenever the pane does."""
    hashed = [categories.hashed for categories in history.categories.values()]
    for index, table in enumerate(history.tables()):
        layout = table.whole.shape, hashed  # Nothing else moves a row or a cell.
        for place, level in enumerate(table.levels):
            for number, pane in level.panes.items():
                records = pane[0, 0] if len(pane) == 1 else pane[:, 0].sum()
                yield f"{HISTORY_PART}:{index}:{place}:{number}", (records, layout), pane


def _head(table: PaneTable) -> str:
    shares = [level.share for level in table.levels]
    sums = table.whole.ravel(), table.pending.ravel()
    return pack(np.concatenate([table.whole.shape, shares, table.open, *sums]))


def _saved(piece: Piece) -> dict[str, Any]:
    return {
        "rows": piece.rows,
        "numbers": [[name, pack(column)] for name, column in piece.numbers.items()],
        "labels": [[name, coded.keys] for name, coded in piece.labels.items()],
        "times": None if piece.times is None else pack(piece.times),
    }


def _loaded(saved: dict[str, Any]) -> Piece:
    rows = saved["rows"]
    return Piece(
        rows,
        {name: unpack(text, rows).reshape(rows) for name, text in saved["numbers"]},
        {name: Coded(np.arange(rows), keys) for name, keys in saved["labels"]},
        None if saved["times"] is None else unpack(saved["times"], rows).reshape(rows),
    )
