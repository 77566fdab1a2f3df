"""Records that are JSON objects."""

import logging
from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from stream_scale.records.batch import NUMBER, OTHER, Decoded, Floats, Mask, Messages
from stream_scale.records.cells import CellBatch
from stream_scale.records.codec import Codec
from stream_scale.records.formats import Formats
from stream_scale.records.json.additions import Filler, list_copies
from stream_scale.records.json.edits import Edits
from stream_scale.records.json.faults import reason_for
from stream_scale.records.json.notes import decoded, read_notes
from stream_scale.records.json.numbers import parsed
from stream_scale.records.json.scanner import LAX, NULL_PARENT, QUOTED, Scan, Scanner
from stream_scale.records.json.splice import Cells, spliced
from stream_scale.records.json.strict import strict
from stream_scale.records.spans import Indices, Spans
from stream_scale.scalers.selection import Selection

if TYPE_CHECKING:
    import pyarrow as pa

log = logging.getLogger(__name__)

_HEAVIEST_SCANNER = 16 << 20  # It then forgets its keys, as it must where they are ids.
_MOST_WARNINGS = 20
_QUOTED = "holds a number in quotes, which is text; pass --quoted-numbers to read it as a number"


class _Shared(NamedTuple):
    """What the batches of one selection share: scanners not in use, and the fields warned of."""

    scanners: list[Scanner]
    warned: set[str]


@lru_cache(maxsize=4)
def _shared(selection: Selection) -> _Shared:
    return _Shared([], set())


def scanned(messages: Spans, selection: Selection) -> tuple[Scan, Floats]:
    """The bulk of decoding, which threads can do side by side. Also return the cells' numbers."""
    idle = _shared(selection).scanners
    try:
        scanner = idle.pop()
    except IndexError:
        scanner = Scanner(selection)
    scan = scanner.scan(messages)
    if scanner.weight <= _HEAVIEST_SCANNER:
        idle.append(scanner)
    return scan, parsed(scan.cells.texts, scan.cells.kinds)


class JsonBatch(CellBatch):
    """Decoded JSON messages. `ahead` is what `scanned` gave for them, if it has been called."""

    def __init__(
        self,
        messages: Messages,
        selection: Selection,
        formats: Formats,
        ahead: tuple[Scan, Floats] | None = None,
    ) -> None:
        super().__init__(messages, selection)
        scan, numbers = ahead or scanned(messages.values, selection)
        self._scan = scan
        self.names = [field.name for field in scan.fields]
        self.fields = [field.name for field in scan.fields if not field.problem]
        self.starts = scan.cells.firsts
        self.hold(scan.cells.columns, numbers, scan.cells.kinds)
        self._is_lax: Mask | None = None
        if np.count_nonzero(scan.verdicts):
            self._take_verdicts(scan.verdicts)
        if scan.has_quoted:
            self._judge_quoted(formats.quoted_numbers)
        if len(scan.notes.columns):
            read_notes(self, scan)
        if len(set(self.names)) < len(self.names):
            self._unite_names()

    def encode(self) -> Spans:
        scan, messages, keep_raw = self._scan, self.messages.values, self.selection.keep_raw
        cells = Cells(self.starts, scan.cells.texts, self.scaled, self.changed)
        edits: list[Edits] = []
        if keep_raw and any(field.owner for field in scan.fields):
            in_list = np.array([bool(field.owner) for field in scan.fields])[scan.cells.columns]
            cells = cells._replace(keeps=~in_list)
            edits.append(list_copies(scan, in_list & self.changed))
        elif keep_raw:
            cells = cells._replace(keeps=self.changed)
        if self.added:
            edits += Filler(messages, scan, keep_raw=keep_raw).edits(self.added)
        result = spliced(messages, self.live, cells, edits)
        return result if self._is_lax is None else strict(result, self._is_lax)

    def table(self, *, flat: bool) -> "pa.Table":
        from stream_scale.records.files.cell_table import cell_table

        return cell_table(self, flat=flat)

    def all_fields(self, row: int) -> Iterator[str]:
        return _numeric(decoded(strict(self.messages.values.take([row]), np.ones(1, bool)))[0], "")

    def _take_verdicts(self, verdicts: Indices) -> None:
        for row in np.flatnonzero(verdicts < 0).tolist():
            self.refuse(row, reason_for(self.messages.values[row] or b"", verdicts[row]))
        self.has_null_parent = self.live & (verdicts & NULL_PARENT > 0)
        is_lax = self.live & (verdicts & LAX > 0)
        self._is_lax = is_lax if is_lax.any() else None

    def _judge_quoted(self, are_numbers: bool) -> None:
        cells = np.flatnonzero(self.kinds == QUOTED)
        self.kinds[cells] = NUMBER if are_numbers else OTHER
        if are_numbers:
            return
        self.numbers[cells] = np.nan
        columns, warned = self.columns[cells], _shared(self.selection).warned
        is_feature = np.zeros(len(self.names), np.bool_)
        for column in np.flatnonzero(np.bincount(columns)).tolist():
            name = self.names[column]
            is_feature[column] = self.selection.holds_numbers(name)
            if not is_feature[column] and name not in warned and len(warned) < _MOST_WARNINGS:
                warned.add(name)
                log.warning("the field %r is not scaled: it %s", name, _QUOTED)
        for cell in cells[is_feature[columns]].tolist():
            row = int(self.starts.searchsorted(cell, "right")) - 1
            self.refuse(row, f"feature {self.names[self.columns[cell]]!r} {_QUOTED}")

    def _unite_names(self) -> None:
        """The key `a.b` and the key `b` inside `a` are one field, so no record has both."""
        known = dict.fromkeys(self.names)
        column_of = {name: column for column, name in enumerate(known)}
        self.columns = np.array([column_of[name] for name in self.names])[self.columns]
        self.names, self.fields = list(known), list(dict.fromkeys(self.fields))
        places = np.sort(self._scan.cells.rows() * len(known) + self.columns)
        for place in places[1:][places[1:] == places[:-1]].tolist():
            row, column = divmod(place, len(known))
            self.refuse(row, f"two fields have the name {self.names[column]!r}, one of them nested")


def _numeric(record: dict[str, Any], prefix: str) -> Iterator[str]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _numeric(value, f"{prefix}{key}.")
        elif isinstance(value, int | float):
            yield prefix + key


class JsonCodec(Codec):
    """One JSON object in UTF-8 to a message. Only the scaled numbers change, byte for byte."""

    def decode(self, messages: Messages, selection: Selection) -> Decoded:
        return JsonBatch(messages, selection, self.formats)
