"""Every way that records can take to a scaler. A new format adds a class here, and is then tested.

`fit` returns a snapshot. `serve` returns each record scaled, or None if it was refused.
"""

import csv
import json
from datetime import date
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from google.protobuf.json_format import MessageToDict, ParseDict

import stream_scale as ss
from stream_scale.sklearn import ColumnScaler, Frozen
from tests.support.commands import read_lines
from tests.support.protos import compiled, proto_of
from tests.support.schemas import avro_schema_of


def flat(record, prefix=""):
    """A record with dotted names, and a name for each position of a list."""
    fields = {}
    for key, value in record.items():
        if isinstance(value, dict):
            fields |= flat(value, f"{prefix}{key}.")
        elif isinstance(value, list | np.ndarray):
            fields |= {f"{prefix}{key}[{at}]": each for at, each in enumerate(value)}
        else:
            fields[prefix + key] = value
    return fields


def as_table(records):
    """A field that mixes numbers and text is text, as it is in any typed container."""
    columns = {}
    for name in dict.fromkeys(name for record in records for name in record):
        values = [record.get(name) for record in records]
        values = [str(value) if isinstance(value, UUID) else value for value in values]
        try:
            columns[name] = pa.array(values)
        except pa.ArrowException:
            columns[name] = pa.array([None if value is None else str(value) for value in values])
    return pa.table(columns)


def as_json(record):
    def plain(value):
        if isinstance(value, np.generic | Decimal):
            return value.item() if isinstance(value, np.generic) else float(value)
        return value.isoformat() if isinstance(value, date) else str(value)

    return json.dumps(record, default=plain).encode()


class Path:
    # Batch learning agrees with learning by record within rounding, and `learn_rows` to the bit.
    learns_to_the_bit = True

    def __init__(self, request):
        self.use = request.getfixturevalue


class Record(Path):
    def fit(self, scaler, records):
        for record in records:
            scaler.learn_one(record)
        return scaler.snapshot()

    def serve(self, frozen, records):
        def scaled(record):
            try:
                return frozen.transform_one(record)
            except ss.DataError:
                return None

        return list(map(scaled, records))


class Array(Path):
    def fit(self, scaler, records):
        values, names = self._array(records)
        scaler.learn_rows(values, columns=names)
        return scaler.snapshot()

    def serve(self, frozen, records):
        values, names = self._array(records)
        scaled = frozen.transform_many(values, columns=names)
        return [dict(zip(names, row, strict=False)) for row in scaled.tolist()]

    def _array(self, records):
        rows = list(map(flat, records))
        names = list(dict.fromkeys(name for row in rows for name in row))
        return np.array([[row.get(name) for name in names] for row in rows], object), names


class Frame(Path):
    def fit(self, scaler, records):
        scaler.learn_rows(self.frame(records))
        return scaler.snapshot()

    def serve(self, frozen, records):
        return self.records(frozen.transform_many(self.frame(records)))


class Pandas(Frame):
    frame = staticmethod(pd.DataFrame)

    def records(self, frame):
        return frame.to_dict("records")


class Polars(Frame):
    records = staticmethod(pl.DataFrame.to_dicts)

    def frame(self, records):
        return pl.from_arrow(as_table(records))


class Arrow(Frame):
    frame = staticmethod(as_table)

    def records(self, table):
        return table.to_pylist()


class Estimators(Pandas):
    """scikit-learn's side. It gives a matrix of the features, which is put back in the records."""

    learns_to_the_bit = False

    def fit(self, scaler, records):
        if isinstance(scaler, ss.GroupScaler):  # No estimator learns groups; Frozen serves them.
            return super().fit(scaler, records)
        estimator = ColumnScaler(scaler.columns, fill=scaler.fill)
        return estimator.fit(self.frame(records)).scaler_.snapshot()

    def serve(self, frozen, records):
        rows = Frozen(frozen).fit_transform(self.frame(records))
        served = list(map(flat, records))
        for fields, row in zip(served, rows, strict=True):
            written = {frozen.selection.feature_for(name): name for name in fields}
            for name, value in zip(frozen.order, row, strict=True):
                fields[name if name in fields else written.get(name, name)] = value
        return served


class Spark(Path):
    learns_to_the_bit = False

    def fit(self, scaler, records):
        from stream_scale import spark

        return spark.fit(self._frame(records), scaler)

    def serve(self, frozen, records):
        from stream_scale import spark

        return spark.transform(self._frame(records), frozen).toArrow().to_pylist()

    def _frame(self, records):
        return self.use("spark").createDataFrame(as_table(records)).coalesce(1)


class Job(Path):
    """`source` writes the records somewhere, and returns the place. Each has an `id`."""

    formats = ss.Formats()

    def fit(self, scaler, records, **options):
        options = {"formats": self.formats, "dead_letters": "dead.jsonl"} | options
        return ss.fit(self.source(records), scaler, **options)

    def serve(self, frozen, records):
        sink, options = self.sink()
        totals = ss.transform(self.source(records), sink, frozen, formats=self.formats, **options)
        scaled = {int(record["id"]): record for record in self.read(sink)}
        assert (totals.records, totals.dead_letters) == (len(records), len(records) - len(scaled))
        return [scaled.get(record["id"]) for record in records]


class File(Job):
    def source(self, records):
        self.write(records, name := f"in.{self.suffix}")
        return name

    def sink(self):
        return f"out.{self.suffix}", {"dead_letters": "dead.jsonl"}


class Csv(File):
    suffix = "csv"

    def write(self, records, name):
        rows = [
            {key: float(v) if isinstance(v, np.floating) else v for key, v in flat(record).items()}
            for record in records
        ]
        with open(name, "w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)))
            writer.writeheader()
            writer.writerows(rows)

    def read(self, name):
        return pd.read_csv(name, float_precision="round_trip").to_dict("records")


class Parquet(File):
    suffix = "parquet"

    def write(self, records, name):
        pq.write_table(as_table(records), name)

    def read(self, name):
        return pq.read_table(name).to_pylist()


class JsonLines(File):
    suffix = "jsonl"
    read = staticmethod(read_lines)

    def write(self, records, name):
        with open(name, "wb") as file:
            file.writelines(as_json(record) + b"\n" for record in records)


class JsonTopic(Job):
    def __init__(self, request):
        super().__init__(request)
        self.topics = self.use("topics")

    def source(self, records):
        self.topics.write(topic := self.topics.create(), self.encode(records))
        return self.topics.url(topic)

    def sink(self):
        return self.topics.url(self.topics.name()), {"until_end": True}

    def read(self, url):
        return [self.decode(message.value()) for message in self.topics.read(url.split("/")[-1])]

    def encode(self, records):
        return list(map(as_json, records))

    decode = staticmethod(json.loads)


class AvroTopic(JsonTopic):
    def __init__(self, request):
        super().__init__(request)
        self.formats, self.serdes = (
            ss.Formats(registry=self.use("registry").url),
            self.use("serdes"),
        )
        self.decode = self.serdes.reader()

    def encode(self, records):
        table = as_table(records)
        return list(map(self.serdes.writer(avro_schema_of(table.schema)), table.to_pylist()))


class ProtobufTopic(AvroTopic):
    def __init__(self, request):
        super().__init__(request)
        read = self.serdes.protobuf_reader()
        self.decode = lambda value: MessageToDict(read(value), preserving_proto_field_name=True)

    def encode(self, records):
        table = as_table(records)
        kind = compiled(proto_of(table.schema))["Reading"]
        plain = (json.loads(as_json(row), parse_constant=str) for row in table.to_pylist())
        return [self.serdes.protobuf_writer(kind)(ParseDict(row, kind())) for row in plain]


IN_MEMORY = [Record, Array, Pandas, Polars, Arrow, Estimators]
FILES = [Csv, Parquet, JsonLines]
TOPICS = [JsonTopic, AvroTopic, ProtobufTopic]
