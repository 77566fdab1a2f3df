"""The ways in which the same records reach a scaler in the library."""

import math

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

import stream_scale as ss


def as_arrow(records):
    names = dict.fromkeys(name for record in records for name in record)
    return pa.table({name: [record.get(name) for record in records] for name in names})


FRAMES = {
    "pandas": pd.DataFrame,
    "pandas on Arrow": lambda records: as_arrow(records).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": lambda records: pl.from_arrow(as_arrow(records)),
    "arrow": as_arrow,
}
WAYS = ["records", *FRAMES]


def max_abs(*patterns, **options):
    return ss.ColumnScaler(dict.fromkeys(patterns, ss.MaxAbsScaler()), **options)


def teach(scaler, records, way="records"):
    if way == "records":
        for record in records:
            scaler.learn_one(record)
    else:
        scaler.learn_many(FRAMES[way](records))
    return scaler


def as_batch(records, way):
    return records if way == "records" else FRAMES[way](records)


def without_gaps(value):
    """A frame cannot tell an absent field from a null."""
    if isinstance(value, list | np.ndarray):
        return [without_gaps(item) for item in value]
    if isinstance(value, dict):
        items = ((key, without_gaps(item)) for key, item in value.items())
        return {key: item for key, item in items if item is not None} or None
    return None if value is pd.NA or (isinstance(value, float) and math.isnan(value)) else value


def rows_of(batch):
    if isinstance(batch, pd.DataFrame):
        batch = batch.to_dict("records")
    rows = batch if isinstance(batch, list) else pa.table(batch).to_pylist()
    return [without_gaps(row) or {} for row in rows]


def serve(scaler, records, way="records"):
    return rows_of(scaler.transform_many(as_batch(records, way)))
