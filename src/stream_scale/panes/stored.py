"""A history as JSON values. docs/snapshots.md describes the format."""

import base64
import math
import zlib
from typing import Annotated, Any

import msgspec
import numpy as np

from stream_scale.panes.figures import FEWEST, blurred, cells_in, cells_of, figures_of
from stream_scale.panes.history import PaneHistory
from stream_scale.panes.levels import Floats
from stream_scale.panes.pairs import in_order
from stream_scale.panes.runs import NO_PANE
from stream_scale.panes.table import CELL, PaneTable

VERSION = 1
_MOST_NUMBERS = 1 << 27  # In one level.

Name = str | int
Count = Annotated[int, msgspec.Meta(ge=0, lt=1 << 53)]


class StoredLevel(msgspec.Struct):
    unit: str
    length: int
    share: Annotated[float, msgspec.Meta(gt=0, le=1)]
    panes: Count
    data: str


class StoredTable(msgspec.Struct):
    keys: list[str]
    columns: list[Name | tuple[Name, Name]]
    records: Count
    whole: str
    levels: list[StoredLevel]


class Stored(msgspec.Struct, kw_only=True):
    """`tables` has the features', the pairs', each watched field's and each segment's."""

    version: int = VERSION
    watch: list[Name]
    segment: list[tuple[Name, ...]]
    hashed: list[bool]
    most_segments: list[int]
    fields: list[str]
    too_wide: bool
    interleaved: bool
    tables: list[StoredTable]
    unscaled: dict[str, Any] | None
    checksum: int = 0

    def sum(self) -> int:
        """Of all but `unscaled`, whose numbers another JSON writer may spell in its own way."""
        checked = msgspec.structs.replace(self, unscaled=None, checksum=0)
        return zlib.crc32(msgspec.msgpack.encode(checked))


def pack(values: Floats) -> str:
    """The doubles' first bytes, then their second bytes and so on, which compress far better."""
    planes = np.ascontiguousarray(values, "<f8").view(np.uint8).reshape(-1, 8).T.tobytes()
    packer = zlib.compressobj(1, strategy=zlib.Z_RLE)
    return base64.b64encode(packer.compress(planes) + packer.flush()).decode()


def unpack(text: str, most: int) -> Floats:
    unpacker = zlib.decompressobj()
    try:
        data = unpacker.decompress(base64.b64decode(text, validate=True), 8 * most + 1)
    except zlib.error as error:
        raise ValueError(error) from None
    if not unpacker.eof:
        raise ValueError("an array of its history has the wrong size")
    planes = np.frombuffer(data, np.uint8).reshape(8, -1)
    return planes.T.copy().view("<f8").astype(np.float64).ravel()


def save(history: PaneHistory, unscaled: dict[str, Any] | None) -> dict[str, Any]:
    """What a snapshot holds: no figure of fewer than 8 values, and names in a fixed order."""
    history = history.begun()
    return outline(history, [_save_table(table) for table in history.tables()], unscaled)


def outline(
    history: PaneHistory, tables: list[StoredTable], unscaled: dict[str, Any] | None
) -> dict[str, Any]:
    stored = Stored(
        watch=list(history.categories),
        segment=list(history.segments),
        hashed=[each.hashed for each in history.categories.values()],
        most_segments=[each.most for each in history.segments.values()],
        fields=sorted(name.encode(errors="replace").decode() for name in history.fields),
        too_wide=history.too_wide,
        interleaved=history.interleaved,
        tables=tables,
        unscaled=unscaled,
    )
    stored.checksum = stored.sum()
    saved: dict[str, Any] = msgspec.to_builtins(stored)
    return saved


def blank(saved: dict[str, Any]) -> tuple[PaneHistory, list[StoredTable]]:
    """Undo `outline`, but for the tables' content."""
    if saved["version"] != VERSION:
        raise ValueError(
            f"its history has version {saved['version']!r}, and this release reads version "
            f"{VERSION}: upgrade stream-scale"
        )
    stored = msgspec.convert(saved, Stored, strict=False)
    if stored.checksum != stored.sum():
        raise ValueError("its history does not match its checksum")
    history = PaneHistory(stored.watch, stored.segment)
    history.fields, history.first = set(stored.fields), None
    history.too_wide, history.interleaved = stored.too_wide, stored.interleaved
    for categories, hashed in zip(history.categories.values(), stored.hashed, strict=True):
        categories.hashed = hashed
    for segments, most in zip(history.segments.values(), stored.most_segments, strict=True):
        segments.most = most
    return history, stored.tables


def load(saved: dict[str, Any]) -> PaneHistory:
    """Undo `save`. Damage raises ValueError, TypeError or LookupError."""
    history, tables = blank(saved)
    for table, stored in zip(history.tables(), tables, strict=True):
        if len(stored.keys) * len(stored.columns) * CELL > _MOST_NUMBERS:
            raise ValueError("a table of its history is too large")
        if any(isinstance(name, tuple) != table.paired for name in stored.columns):
            raise ValueError("its history mixes up features and pairs")
        table.admit(stored.keys, stored.columns)
        table.rekey({key: key for key in table.keys}, list(table.columns))
        table.records = stored.records
        table.whole = _panes_from(stored.whole, 1, table)[1][0]
        for level, kept in zip(table.levels, stored.levels, strict=True):
            if (kept.unit, kept.length) != (_unit(level.rung.by_time), level.rung.length):
                raise ValueError("its history has panes of an unknown length")
            if kept.panes > level.rung.most:
                raise ValueError("its history has too many panes")
            numbers, panes = _panes_from(kept.data, kept.panes, table)
            level.share, level.panes = kept.share, dict(zip(numbers, panes, strict=True))
    if not history.numbers.records:
        history.first = []
    return history


def _unit(by_time: bool) -> str:
    return "seconds" if by_time else "records"


def _save_table(table: PaneTable) -> StoredTable:
    keys = sorted(table.keys)
    columns = list(table.columns) if table.paired else in_order(table.columns)
    table, places = table.ended(), table.places(keys, columns)
    levels = []
    for level in table.levels:
        numbers, panes = level.stacked()
        data = _text_of(numbers, panes[places], table) if len(numbers) else ""
        unit = _unit(level.rung.by_time)
        levels.append(StoredLevel(unit, level.rung.length, level.share, len(numbers), data))
    whole = _text_of(np.zeros(1), table.whole[places][None], table, is_whole=True)
    return StoredTable(keys, columns, table.records, whole, levels)


def _text_of(numbers: Any, panes: Floats, table: PaneTable, *, is_whole: bool = False) -> str:
    """The steps between the panes' numbers, each row's records, each cell's count, and then the
    other figures of the cells that have enough values."""
    records, cells = panes[..., 0], cells_in(panes)
    if table.keys and not is_whole:  # A few records' labels, side by side, would be their rows.
        records = records * (records.sum(axis=1, keepdims=True) >= FEWEST)
    counts = np.where(records[..., None] > 0, cells[0], 0)
    figures = figures_of(cells[:, counts >= FEWEST], paired=table.paired)
    parts = [
        np.diff(numbers, prepend=0),
        records,
        counts,
        blurred(figures, paired=table.paired)[1:],
    ]
    return pack(np.concatenate([part.ravel() for part in parts]))


def _panes_from(text: str, count: int, table: PaneTable) -> tuple[list[int], Floats]:
    if count * table.whole.size > _MOST_NUMBERS:
        raise ValueError("a table of its history is too large")
    panes = np.zeros((count, *table.whole.shape))
    if not count:
        return [], panes
    cells, rows = cells_in(panes), math.prod(panes.shape[:2])
    edges = np.cumsum([count, rows, cells[0].size])
    steps, records, counts, rest = np.split(unpack(text, panes.size + count), edges)
    sizes = np.concatenate([records, counts])
    if not (np.all(np.abs(steps) < -NO_PANE / 4096) and np.all((sizes >= 0) & (sizes < 2**53))):
        raise ValueError("its history has a count that is none")
    figures = np.full((6 if table.paired else 7, *cells[0].shape), np.nan)
    figures[0] = counts.reshape(cells[0].shape)
    known = figures[0] >= FEWEST
    figures[1:, known] = rest.reshape(len(figures) - 1, np.count_nonzero(known))
    panes[..., 0] = records.reshape(panes.shape[:2])
    cells[...] = cells_of(figures, paired=table.paired)
    return np.cumsum(steps).astype(np.int64).tolist(), panes
