"""The rows for records with a schema, which are to be no slower than our own JSON."""

import io
import json
from collections.abc import Callable, Iterator

import fastavro
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient

from benchmarks.harness import Row
from benchmarks.topics.bench import Bench
from benchmarks.topics.cases import USUAL
from benchmarks.topics.workers import MODES, compared
from tests.support.protos import compiled
from tests.support.registry import StandInRegistry
from tests.support.schemas import record

AVRO = record(id="long", **dict.fromkeys(USUAL.features, "double"))


def avro_rows(bench: Bench) -> Iterator[Row]:
    parsed = fastavro.parse_schema(AVRO)

    def encode(row: dict[str, object]) -> bytes:
        fastavro.schemaless_writer(value := io.BytesIO(), parsed, row)
        return value.getvalue()

    def decode(value: bytes, schema: Schema) -> object:
        return fastavro.schemaless_reader(io.BytesIO(value), json.loads(schema.schema_str))

    return _rows(bench, "Avro", Schema(json.dumps(AVRO)), encode, decode)


def protobuf_rows(bench: Bench) -> Iterator[Row]:
    fields = [f"optional double {name} = {at};" for at, name in enumerate(USUAL.features, 2)]
    text = f'syntax = "proto3"; message Reading {{ int64 id = 1; {" ".join(fields)} }}'
    reading = compiled(text)["Reading"]

    # A zero in front of a message says that it is the first of its schema.
    def encode(row: dict[str, object]) -> bytes:
        return b"\0" + reading(**row).SerializeToString()

    def decode(value: bytes, _schema: Schema) -> object:
        message = reading.FromString(value[1:])
        return {name: getattr(message, name) for name in ("id", *USUAL.features)}

    return _rows(bench, "Protobuf", Schema(text, "PROTOBUF"), encode, decode)


def _rows(
    bench: Bench,
    name: str,
    schema: Schema,
    encode: Callable[[dict[str, object]], bytes],
    decode: Callable[[bytes, Schema], object],
) -> Iterator[Row]:
    """`encode` and `decode` deal with what follows the schema's id."""
    with StandInRegistry() as registry:
        client = SchemaRegistryClient({"url": registry.url})
        prefix = b"\0" + client.register_schema("readings-value", schema).to_bytes(4)
        with bench.backlog(
            USUAL, [prefix + encode(row) for row in USUAL.records(20_000)]
        ) as source:
            for mode, learn in MODES.items():
                program = bench.programs.ours(USUAL, "--registry", registry.url, learn=learn)
                ours, plain = bench.measure(program, source), bench.on_usual(learn=learn)
                for mine, theirs in zip(ours.sample, plain.sample, strict=True):
                    written = client.get_schema(int.from_bytes(mine.value()[1:5]))
                    assert decode(mine.value()[5:], written) == json.loads(theirs.value())
                yield from compared(f"{USUAL.title} as {name}, {mode}", ours, "our JSON", plain)
