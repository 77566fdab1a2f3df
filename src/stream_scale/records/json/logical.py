"""Reads cells as Connect's logical types say: a decimal is a number, and a time is none."""

from collections import defaultdict
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from stream_scale.records.batch import NUMBER, Mask
from stream_scale.records.debezium import VARIABLE_DECIMAL
from stream_scale.records.json.connect import ConnectSchema, Schema, decimal_value
from stream_scale.records.json.found import Values
from stream_scale.records.json.notes import decoded
from stream_scale.records.json.scans import Scanned, scanned
from stream_scale.records.spans import Indices, Spans
from stream_scale.scalers.selection import Selection


class Schemas(NamedTuple):
    """Record `i` has the schema `each[codes[i]]`, which is None if it has none."""

    codes: Indices
    each: list[ConnectSchema | None]

    def scan(
        self, messages: Spans, selection: Selection, root: str, found: Scanned | None
    ) -> Scanned:
        """A decimal that is an object is one cell, so a glob must not go into it."""
        objects = frozenset(
            name
            for schema in filter(None, self.each)
            for name, field in schema.decimals.items()
            if field["name"] == VARIABLE_DECIMAL and not selection.holds_numbers(name)
        )
        plan = _knowing(selection, objects) if objects else selection
        return found if found and plan is selection else scanned(messages, plan, root)

    def read(
        self, found: Scanned, selection: Selection, unwanted: Mask
    ) -> tuple[Scanned, dict[int, str]]:
        """Also take out the `unwanted` cells, and return the reasons of bad records."""
        scan, numbers = found.scan, found.numbers.copy()
        cells, rows, width = scan.cells, scan.cells.rows(), len(scan.fields)
        pairs = self.codes[rows] * width + cells.columns
        columns = defaultdict(list)
        for column, field in enumerate(scan.fields):
            columns[field.owner or field.name].append(column)
        times: list[int] = []
        decimals: dict[int, Schema] = {}
        for code, schema in enumerate(self.each):
            for name in schema.times if schema else ():
                if name in columns and not selection.holds_numbers(name):
                    times += [code * width + column for column in columns[name]]
            for name, field_schema in schema.decimals.items() if schema else ():
                decimals |= {code * width + column: field_schema for column in columns[name]}
        kept = ~(unwanted | np.isin(pairs, times))
        encoded = np.flatnonzero(kept & np.isin(pairs, list(decimals)) & (cells.kinds != NUMBER))
        bad = {}
        values = decoded(cells.texts.take(encoded))
        for cell, pair, value in zip(
            encoded.tolist(), pairs[encoded].tolist(), values, strict=True
        ):
            try:
                numbers[cell] = decimal_value(decimals[pair], value)
            except ValueError:
                name = scan.fields[pair % width].name
                bad[int(rows[cell])] = f"feature {name!r} is not the decimal that its schema says"
        cells.kinds[encoded] = NUMBER
        firsts = np.searchsorted(rows[kept], np.arange(len(cells.firsts)))
        cells = Values(firsts, cells.columns[kept], cells.texts.take(kept), cells.kinds[kept])
        return Scanned(scan._replace(cells=cells), numbers[kept]), bad


@lru_cache(maxsize=4)
def _knowing(selection: Selection, names: frozenset[str]) -> Selection:
    features = {name for name in names if selection.feature_for(name) is not None}
    return replace(selection, learned=selection.learned | features) if features else selection
