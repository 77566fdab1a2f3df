"""Kafka Connect's envelope, `{"schema": ..., "payload": ...}`, and Debezium's change events.

Each record is recognised by its own fields, and its features keep their full names.
"""

import logging
from collections import defaultdict
from dataclasses import replace
from functools import lru_cache

import numpy as np

from stream_scale.errors import DataError
from stream_scale.records.batch import Mask, Messages
from stream_scale.records.debezium import ChangeEvent, is_under
from stream_scale.records.formats import Formats
from stream_scale.records.json.batch import JsonBatch
from stream_scale.records.json.connect import ConnectSchema, Rewriter, connect_schema
from stream_scale.records.json.dictionary import distinct
from stream_scale.records.json.edits import Edits
from stream_scale.records.json.logical import Schemas
from stream_scale.records.json.scanner import Scan
from stream_scale.records.json.scans import Scanned
from stream_scale.records.remarks import remark
from stream_scale.records.spans import Spans
from stream_scale.scalers.selection import Selection

_NONE = frozenset[str]()
_CONNECT = (
    "the records are in Kafka Connect's envelope: their features are under 'payload', and the "
    "schema of each is rewritten with it"
)
_EVENTS = ChangeEvent(), ChangeEvent(*(f"payload.{name}" for name in ChangeEvent()))


def may_have_envelopes(scan: Scan) -> bool:
    names = {field.name for field in scan.fields if field.is_noted}
    pairs = ("schema", "payload"), ("op", "source"), ("payload.op", "payload.source")
    return bool(names) and any(map(names.issuperset, pairs))


class EnvelopeBatch(JsonBatch):
    """A change event's `before` is a record of one of the `twins`, under the names of `after`."""

    def __init__(
        self, messages: Messages, selection: Selection, formats: Formats, found: Scanned
    ) -> None:
        scan, self._formats = found.scan, formats
        texts = _only(scan.values_of("schema"), scan.values_of("payload").sizes > 0)
        codes, different = distinct(_only(texts, _starts_with(texts, "{")))
        self._schemas = Schemas(codes, list(map(connect_schema, different)))
        has_schema = np.array([each is not None for each in self._schemas.each], np.bool_)[codes]
        self._schema_texts = _only(texts, has_schema)
        self._events = {event: rows for event in _EVENTS if (rows := _rows_of(scan, event)).any()}
        found = self._schemas.scan(messages.values, selection, "", found)
        found, bad = self._schemas.read(found, selection, self._outside(found.scan, selection))
        super().__init__(messages, selection, formats, found)
        for row, reason in bad.items():
            self.refuse(row, reason)
        if has_schema.any():
            remark(selection, _CONNECT, logging.INFO)
        self._is_gone = np.zeros(len(self), np.bool_)
        self._befores: list[JsonBatch] = []
        for event, rows in self._events.items():
            self._is_gone |= rows & ~_starts_with(scan.values_of(event.after), "{")
            self._take_befores(event, _only(scan.values_of(event.before), rows))
        self.has_null_parent |= self._is_gone
        self.twins = self._befores

    def _outside(self, scan: Scan, selection: Selection) -> Mask:
        """The cells that belong to an envelope, and not to the data in it."""
        names, rows, columns = [f.name for f in scan.fields], scan.cells.rows(), scan.cells.columns
        flags = [is_under(name, "schema") and not selection.holds_numbers(name) for name in names]
        outside: Mask = np.array(flags)[columns] & (self._schema_texts.sizes > 0)[rows]
        for event, is_event in self._events.items():
            flags = [event.meant(selection, name) != name for name in names]
            outside |= np.array(flags)[columns] & is_event[rows]
        return outside

    def _take_befores(self, event: ChangeEvent, texts: Spans) -> None:
        selection = self.selection
        event.advise(selection)
        texts = _only(texts, _starts_with(texts, "{") & self.live)
        if texts.size and event.shares_scalers(selection) and selection.reaches_into(event.after):
            found = self._schemas.scan(texts, selection, event.after, None)
            found, bad = self._schemas.read(
                found, selection, np.zeros(len(found.numbers), np.bool_)
            )
            twin = _Before(self, texts, self._formats, found)
            shared = {n: each for n, each in self.labels.items() if not is_under(n, event.after)}
            twin.labels |= shared
            for row, reason in bad.items():
                twin.refuse(row, reason)
            self._befores.append(twin)

    def _edits(self) -> list[Edits]:
        for lacks, _ in self.added.values():
            lacks &= ~self._is_gone  # A fill must not turn a deletion into a row.
        edits = super()._edits()
        for twin in self._befores:
            rows = np.flatnonzero(twin.live)
            edits.append(Edits.of(rows, twin.messages.values.take(rows), twin.encode().take(rows)))
        rows = np.flatnonzero(self.live & (self._schema_texts.sizes > 0))
        is_event = self._events.get(_EVENTS[1], np.zeros(len(self), np.bool_))[rows].tolist()
        also, known = self._surprises(), dict[tuple[int, bool, frozenset[str]], int]()
        kinds = zip(self._schemas.codes[rows].tolist(), is_event, rows.tolist(), strict=True)
        codes = [known.setdefault((c, e, also.get(row, _NONE)), len(known)) for c, e, row in kinds]
        texts = [_rewritten(self._schemas.each[c], self.selection, *rest) for c, *rest in known]
        new = Spans.of(texts).take(np.array(codes, np.intp))
        return [*edits, Edits.of(rows, self._schema_texts.take(rows), new)]

    def _surprises(self) -> dict[int, frozenset[str]]:
        """By row, the features that got a number where they had text, or were absent."""
        names = defaultdict(set)
        for name, (lacks, _) in self.added.items():
            for row in np.flatnonzero(lacks).tolist():
                names[row].add(name)
        for batch in (self, *self._befores) if self._formats.quoted_numbers else ():
            for row, name in batch.scaled_texts():
                names[row].add(name)
        return {row: frozenset(each) for row, each in names.items()}


class _Before(JsonBatch):
    """Rows as they were before a change. A fault in one makes its whole event bad."""

    def __init__(self, events: JsonBatch, texts: Spans, formats: Formats, found: Scanned) -> None:
        self._event_live, self._event_bad = events.live, events.bad
        super().__init__(replace(events.messages, values=texts), events.selection, formats, found)

    def refuse(self, row: int, reason: str) -> None:
        super().refuse(row, reason)
        if self._event_live[row]:
            self._event_live[row], self._event_bad[row] = False, f"in 'before', {reason}"

    def _edits(self) -> list[Edits]:
        self.added.clear()  # A database may tell only the key of the old row.
        return super()._edits()


@lru_cache(maxsize=32)
def _rewritten(
    schema: ConnectSchema, selection: Selection, is_event: bool, also: frozenset[str]
) -> bytes | None:
    def meant(name: str) -> str | None:
        try:
            selection.feature_for(name)
        except DataError:  # Two globs match it, so a record that has it is bad.
            return None
        return _EVENTS[1].meant(selection, name) if is_event else name

    return Rewriter(selection, meant, also).text(schema)


def _rows_of(scan: Scan, event: ChangeEvent) -> Mask:
    has_image = (scan.values_of(event.before).sizes > 0) | (scan.values_of(event.after).sizes > 0)
    has_source = _starts_with(scan.values_of(event.source), "{")
    return has_image & has_source & _starts_with(scan.values_of(event.op), '"')


def _starts_with(texts: Spans, letter: str) -> Mask:
    starts_so: Mask = (texts.sizes > 0) & (texts.data[texts.starts] == ord(letter))
    return starts_so


def _only(texts: Spans, rows: Mask) -> Spans:
    return Spans(texts.data, texts.starts, np.where(rows, texts.sizes, -1))
