"""Reads a file whole, for tests to look at."""

from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

import stream_scale as ss
from stream_scale.records.bad_records import bad_rows
from stream_scale.records.files.locations import expand
from stream_scale.records.files.tables import read_files
from stream_scale.records.formats import FileRequest
from stream_scale.records.times import TimeReader


@dataclass
class Content:
    table: pa.Table
    times: list | None
    rejected: list
    size: int

    @property
    def columns(self):
        return self.table.to_pydict()

    @property
    def bad_lines(self):
        return [row.line for row in self.rejected]


class Rejected(NamedTuple):
    position: str
    line: int
    reason: str
    raw: bytes

    def __str__(self):
        return f"{self.position}: {self.reason}"


def batches(source, features=None, *, learned=(), others=True, advance=id, **options):
    formats, selection = ss.Formats(**options), ss.Profile(features).selection
    plan = replace(selection, learned=frozenset(learned), time_field=formats.time_field)
    plan = replace(plan, keep_raw=True)  # So that the unscaled table holds the features too.
    clock = cache(lambda path: TimeReader(formats.time_field, formats.time_format))
    for batch in read_files(
        FileRequest(expand(str(source)), lambda: plan, formats, others, advance)
    ):
        if formats.time_field:
            batch.read_times(clock(batch.source))
        yield batch


def read(source, features=None, **options):
    sizes, tables, times, rejected = [], [], [], []
    for batch in batches(source, features, advance=sizes.append, **options):
        tables.append(batch.unscaled.filter(batch.live[: batch.unscaled.num_rows]))
        times += [] if batch.times is None else batch.times[batch.live].tolist()
        for row in bad_rows(batch) if batch.bad else ():
            given = batch.given(np.array([row]))
            rejected.append(
                Rejected(batch.position(row), given.offsets[0], batch.bad[row], given.values[0])
            )
    table = pa.concat_tables(tables, promote_options="permissive")
    return Content(table, None if batch.times is None else times, rejected, sum(sizes))
