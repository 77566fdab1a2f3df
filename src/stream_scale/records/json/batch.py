"""A batch of decoded JSON messages."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from stream_scale.records.batch import NUMBER, OTHER, Mask, Messages
from stream_scale.records.cells import CellBatch
from stream_scale.records.formats import Formats
from stream_scale.records.json.additions import Filler, list_copies
from stream_scale.records.json.edits import Edits
from stream_scale.records.json.faults import reason_for
from stream_scale.records.json.notes import decoded, read_notes
from stream_scale.records.json.scanner import LAX, NULL_PARENT, QUOTED
from stream_scale.records.json.scans import Scanned, scanned
from stream_scale.records.json.splice import Cells, spliced
from stream_scale.records.json.strict import strict
from stream_scale.records.remarks import remark
from stream_scale.records.spans import Indices, Spans
from stream_scale.scalers.selection import Selection

if TYPE_CHECKING:
    import pyarrow as pa

_QUOTED = "holds a number in quotes, which is text; pass --quoted-numbers to read it as a number"


class JsonBatch(CellBatch):
    """`found` is what `scanned` gave for the messages, if it has been called."""

    def __init__(
        self,
        messages: Messages,
        selection: Selection,
        formats: Formats,
        found: Scanned | None = None,
    ) -> None:
        super().__init__(messages, selection)
        scan, numbers = found or scanned(messages.values, selection)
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
        cells = Cells(self.starts, self._scan.cells.texts, self.scaled, self.changed)
        if self.selection.keep_raw:
            cells = cells._replace(keeps=~self._in_lists())
        result = spliced(self.messages.values, self.live, cells, self._edits())
        return result if self._is_lax is None else strict(result, self._is_lax)

    def table(self, *, flat: bool) -> "pa.Table":
        from stream_scale.records.files.cell_table import cell_table

        return cell_table(self, flat=flat)

    def all_fields(self, row: int) -> Iterator[str]:
        return _numeric(decoded(strict(self.messages.values.take([row]), np.ones(1, bool)))[0], "")

    def scaled_texts(self) -> Iterator[tuple[int, str]]:
        """The row and name of each scaled cell that came in quotes."""
        cells = self._scan.cells
        is_text = self.changed & (cells.texts.data[cells.texts.starts] == ord('"'))
        names = map(self.names.__getitem__, self.columns[is_text].tolist())
        return zip(cells.rows()[is_text].tolist(), names, strict=True)

    def _edits(self) -> list[Edits]:
        """What changes beside the cells."""
        scan, keep_raw, edits = self._scan, self.selection.keep_raw, []
        if keep_raw and any(field.is_spread for field in scan.fields) and len(scan.notes.columns):
            edits.append(list_copies(scan, self.live))
        if self.added:
            filler = Filler(self.messages.values, scan, self.changed, keep_raw=keep_raw)
            edits += filler.edits(self.added)
        return edits

    def _in_lists(self) -> Mask:
        is_position = np.array([field.owner is not None for field in self._scan.fields], np.bool_)
        if not is_position.any():
            return np.zeros(len(self.columns), np.bool_)
        return is_position[self._scan.cells.columns]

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
        columns = self.columns[cells]
        is_feature = np.zeros(len(self.names), np.bool_)
        for column in np.flatnonzero(np.bincount(columns)).tolist():
            name = self.names[column]
            is_feature[column] = self.selection.holds_numbers(name)
            if not is_feature[column]:
                remark(self.selection, f"the field {name!r:.100} is not scaled: it {_QUOTED}")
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
