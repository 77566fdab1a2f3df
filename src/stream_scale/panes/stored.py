"""A history as JSON values. docs/snapshots.md describes the format."""

import zlib
from itertools import accumulate, pairwise, starmap
from typing import Annotated, Any

import msgspec
import numpy as np

from stream_scale.panes.arrays import pack, unpack
from stream_scale.panes.cells import CELL
from stream_scale.panes.figures import FEWEST, blur, to_sums
from stream_scale.panes.history import FIRST_ROWS, PaneHistory
from stream_scale.panes.levels import Floats, Rung
from stream_scale.panes.pairs import in_order
from stream_scale.panes.sampling import MOST_HALVINGS
from stream_scale.panes.table import PaneTable

VERSION = 1
_MOST_NUMBERS = 1 << 28  # In one table.

Name = str | int
Count = Annotated[int, msgspec.Meta(ge=0, lt=1 << 53)]


class StoredLevel(msgspec.Struct):
    unit: str
    length: int
    halvings: Annotated[int, msgspec.Meta(ge=0, le=MOST_HALVINGS)]
    panes: Count


class StoredTable(msgspec.Struct):
    """`data` has the whole stream as one pane, and then each level's panes."""

    keys: list[str]
    columns: list[Name | tuple[Name, Name]]
    records: Count
    levels: list[StoredLevel]
    data: str


class Stored(msgspec.Struct, kw_only=True):
    """`tables` has the features', the pairs', each watched field's and each segment's."""

    version: int = VERSION
    watch: list[Name]
    segment: list[tuple[Name, ...]]
    hashed: list[bool]
    fields: list[str]
    too_wide: bool
    interleaved: bool
    tables: list[StoredTable]
    unscaled: list[tuple[Name, dict[str, Any]]] | None
    checksum: int = 0

    def sum(self) -> int:
        """Of all but `unscaled`, whose numbers another JSON writer may spell in its own way."""
        checked = msgspec.structs.replace(self, unscaled=None, checksum=0)
        return zlib.crc32(msgspec.msgpack.encode(checked))


def save(history: PaneHistory, *, with_panes: bool = True) -> dict[str, Any]:
    history = history.begun()
    stored = Stored(
        watch=list(history.categories),
        segment=list(history.segments),
        hashed=[each.hashed for each in history.categories.values()],
        fields=sorted(name.encode(errors="replace").decode() for name in history.fields),
        too_wide=history.too_wide,
        interleaved=history.interleaved,
        tables=[_save_table(table, with_panes) for table in history.tables()],
        unscaled=[(name, each.state()) for name, each in history.unscaled.items()] or None,
    )
    stored.checksum = stored.sum()
    saved: dict[str, Any] = msgspec.to_builtins(stored)
    return saved


def load(saved: dict[str, Any]) -> PaneHistory:
    """Undo `save`. Damage raises ValueError, TypeError or LookupError."""
    if saved["version"] != VERSION:
        raise ValueError(
            f"its history has version {saved['version']!r}, and this release reads version "
            f"{VERSION}: upgrade stream-scale"
        )
    stored = msgspec.convert(saved, Stored, strict=False)
    if stored.checksum != stored.sum():
        raise ValueError("its history does not match its checksum")
    unscaled = dict(stored.unscaled or ())
    history = PaneHistory(stored.watch, stored.segment, filter(unscaled.__contains__, stored.watch))
    for name, state in unscaled.items():
        history.unscaled[name].load(state)
    history.fields = set(stored.fields)
    history.too_wide, history.interleaved = stored.too_wide, stored.interleaved
    tables = zip(stored.tables, history.tables(), strict=True)
    history.numbers, history.pairs, *keyed = starmap(_load_table, tables)
    history.first = [] if history.numbers.records < FIRST_ROWS else None
    for owner, table in zip(history.keyed(), keyed, strict=True):
        owner.table = table
    for categories, hashed in zip(history.categories.values(), stored.hashed, strict=True):
        categories.hashed = hashed
    return history


def layout_of(table: PaneTable) -> tuple[list[str], list[Any]]:
    """Keys and columns as they are stored. The order in which keys came would tell of rows."""
    return sorted(table.keys), list(table.columns) if table.paired else in_order(table.columns)


def fill(panes: Floats, table: PaneTable, like: PaneTable, index: int, places: Any) -> None:
    """Fill an empty stack with some of a level's panes, as they are stored."""
    goals = np.full(len(table.levels[index].places), -1)
    goals[places] = np.arange(len(places))
    table.add_to(panes, like, index, goals)
    if table.keys:  # A few records' labels, side by side, would be their rows.
        # A mix of categories is not known without them, even once other partitions are added.
        panes[panes[..., 0].sum(axis=1) < FEWEST] = 0 if table.columns else np.nan
    blur(panes, paired=table.paired)


def _unit(rung: Rung) -> str:
    return "seconds" if rung.by_time else "records"


def _save_table(table: PaneTable, with_panes: bool) -> StoredTable:
    keys, columns = layout_of(table)
    like = PaneTable((), keys, columns)
    levels = [
        StoredLevel(
            _unit(each.rung), each.rung.length, each.halvings, len(each.places) * with_panes
        )
        for each in table.levels
    ]
    numbers = np.zeros(1 + sum(level.panes for level in levels), np.int64)
    panes = np.zeros((len(numbers), *like.whole.shape))
    table.add_to(panes, like)
    blur(panes[0], paired=table.paired)
    for index, own in enumerate(_slices(levels)):
        if levels[index].panes:
            order = (found := table.levels[index].numbers).argsort()
            numbers[own] = found[order]
            fill(panes[own], table, like, index, order)
    return StoredTable(keys, columns, table.records, levels, pack(numbers, panes))


def _slices(levels: list[StoredLevel]) -> list[slice]:
    ends = accumulate((level.panes for level in levels), initial=1)
    return [slice(*each) for each in pairwise(ends)]


def _load_table(stored: StoredTable, blank: PaneTable) -> PaneTable:
    count, paired = 1 + sum(level.panes for level in stored.levels), blank.paired
    size = count * max(len(stored.keys), 1) * (1 + len(stored.columns) * CELL)
    if size > _MOST_NUMBERS:
        raise ValueError("a table of its history is too large")
    if any(isinstance(name, tuple) != paired for name in stored.columns):
        raise ValueError("its history mixes up features and pairs")
    keys, columns = dict.fromkeys(stored.keys), dict.fromkeys(stored.columns)
    table = PaneTable(blank.ladder, keys, columns, paired=paired)
    panes = np.zeros((count, *table.whole.shape))
    numbers = unpack(stored.data, panes)
    to_sums(panes, paired=paired)
    table.records, table.whole = stored.records, panes[0]
    for level, kept, own in zip(table.levels, stored.levels, _slices(stored.levels), strict=True):
        if (kept.unit, kept.length) != (_unit(level.rung), level.rung.length):
            raise ValueError("its history has panes of an unknown length")
        if kept.panes > level.rung.most or np.any(np.diff(numbers[own]) <= 0):
            raise ValueError("its history has too many panes, or one twice")
        level.halvings = kept.halvings
        level.hold(numbers[own], panes[own])
    return table
