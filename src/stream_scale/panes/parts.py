"""A history in named parts, so that a checkpoint rewrites only the panes that have changed.

They hold what a snapshot would, and so no row of the data. The part "history" has the form that
a snapshot gives it. From 256 records on, its panes move out: each "history:TABLE:LEVEL:NUMBER" is
one pane of figures, as little-endian doubles.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np

from stream_scale.panes import stored
from stream_scale.panes.figures import to_sums
from stream_scale.panes.history import FIRST_ROWS, PaneHistory
from stream_scale.panes.table import PaneTable

HISTORY_PART = "history"


def is_own(name: str) -> bool:
    return name.partition(":")[0] == HISTORY_PART


class HistoryParts:
    """`saved` is a history whose present state is stored already."""

    def __init__(self, saved: PaneHistory | None) -> None:
        # A pane changes only with its table's layout, or with its count of records.
        self._layouts: dict[int, Any] = {}
        self._records: dict[tuple[int, int], dict[int, float]] = {}
        for place, table in enumerate(_split_tables(saved) if saved else ()):
            self._layouts[place] = stored.layout_of(table)
            self._records |= {(place, n): _records(table, n) for n in range(len(table.levels))}

    def changes(self, history: PaneHistory) -> dict[str, bytes | None]:
        """The parts that changed since the last call, with None for a dropped pane."""
        history = history.begun()
        head = stored.save(history, with_panes=not _split_tables(history))
        parts: dict[str, bytes | None] = {HISTORY_PART: msgspec.json.encode(head)}
        for place, table in enumerate(_split_tables(history)):
            layout = stored.layout_of(table)
            has_moved, like = layout != self._layouts.get(place), PaneTable((), *layout)
            self._layouts[place] = layout
            for index, level in enumerate(table.levels):
                before, now = self._records.get((place, index), {}), _records(table, index)
                self._records[place, index], prefix = now, f"{HISTORY_PART}:{place}:{index}:"
                parts |= {f"{prefix}{number}": None for number in before if number not in now}
                if changed := [n for n in now if has_moved or now[n] != before.get(n)]:
                    panes, places = np.zeros((len(changed), *like.whole.shape)), level.places
                    stored.fill(panes, table, like, index, [places[number] for number in changed])
                    for number, pane in zip(changed, panes.astype("<f8"), strict=True):
                        parts[f"{prefix}{number}"] = pane.tobytes()
        return parts


def restore_history(parts: Mapping[str, bytes]) -> PaneHistory:
    history = stored.load(msgspec.json.decode(parts[HISTORY_PART]))
    found: dict[tuple[int, int], dict[int, bytes]] = defaultdict(dict)
    for name, data in parts.items():
        if is_own(name) and name != HISTORY_PART:
            place, index, number = map(int, name.split(":")[1:])
            found[place, index][number] = data
    for (place, index), each in found.items():
        table, numbers = history.tables()[place], sorted(each)
        values = np.frombuffer(b"".join(map(each.__getitem__, numbers)), "<f8")
        panes = values.astype(np.float64).reshape(len(numbers), *table.whole.shape)
        to_sums(panes, paired=table.paired)
        table.levels[index].hold(np.array(numbers), panes)
    return history


def _split_tables(history: PaneHistory) -> list[PaneTable]:
    """A young history is smaller as one part."""
    return history.tables() if history.numbers.records >= FIRST_ROWS else []


def _records(table: PaneTable, index: int) -> dict[int, float]:
    level = table.levels[index]
    records = dict(zip(level.places, np.nansum(level.panes[..., 0], axis=1).tolist(), strict=True))
    if (number := int(table.open[index])) in records:
        records[number] += table.pending[:, 0].sum()
    return records
