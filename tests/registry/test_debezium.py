"""Debezium's change events in each registry format, read back by Confluent's deserializers."""

import random

import pytest
from google.protobuf.json_format import MessageToDict, ParseDict

import stream_scale as ss
from tests.support.protos import compiled
from tests.support.schemas import halving, record

MICROS = {"type": "long", "connect.name": "io.debezium.time.MicroTimestamp"}
NUMERIC = record("Numeric", scale="int", value="bytes")
NUMERIC["connect.name"] = "io.debezium.data.VariableScaleDecimal"
PROTO = """syntax = "proto3";
message Envelope {
  message Value { string site = 1; int32 qty = 2; }
  message Source { int32 lsn = 1; }
  Value before = 1; Value after = 2; Source source = 3; string op = 4;
}"""


def avro_event(**columns):
    images = {"before": (["null", record("Value", **columns)], None), "after": ["null", "Value"]}
    return record("Envelope", **images, source=record("Source", lsn="long"), op="string")


def json_object(**properties):
    return {"type": "object", "properties": properties, "additionalProperties": False}


def change(before, after):
    return {"before": before, "after": after, "source": {"lsn": 33}, "op": "u"}


@pytest.fixture(params=["avro", "json", "protobuf"])
def write_and_read(request, serdes):
    if request.param == "avro":
        return serdes.writer(avro_event(site="string", qty="int")), serdes.reader()
    if request.param == "json":
        row = json_object(site={"type": "string"}, qty={"type": "integer"})
        image, source = {"oneOf": [{"type": "null"}, row]}, json_object(lsn={"type": "integer"})
        schema = json_object(before=image, after=image, source=source, op={"type": "string"})
        return serdes.writer(schema, "JSON"), serdes.reader("JSON")
    kind = compiled(PROTO)["Envelope"]
    write, read = serdes.protobuf_writer(kind), serdes.protobuf_reader()
    return lambda event: write(ParseDict(event, kind())), lambda value: MessageToDict(read(value))


@pytest.mark.parametrize(
    "blank",
    [
        ss.StandardScaler(),
        ss.ColumnScaler({"after.qty": ss.StandardScaler()}, fill="mean"),
        ss.GroupScaler(ss.StandardScaler(), "after.site", min_count=2),
    ],
    ids=["glob", "fill", "groups"],
)
def test_one_scaler_serves_before_and_after(codec, write_and_read, blank):
    rng, (write, read) = random.Random(0), write_and_read
    rows = [{"site": rng.choice("ab"), "qty": rng.randint(1, 9)} for _ in range(50)]
    pairs = [(rng.choice([None, *rows[:3], each]), rng.choice([each, each, None])) for each in rows]
    pairs = [(None, rows[0]), *(pair for pair in pairs if any(pair))]

    def by(scaler, pair):
        return [image and scaler.transform_one({"after": image})["after"] for image in pair]

    def images(outcome):
        assert not outcome.bad
        events = list(map(read, outcome.values))
        assert [event["source"] for event in events] == [{"lsn": 33}] * len(pairs)
        return [[event.get("before"), event.get("after")] for event in events]

    reference, learning = blank.clone(), []
    for pair in pairs:
        reference.learn_one({"after": pair[1] or {}})
        learning.append(by(reference, pair))
    values = [write(change(*pair)) for pair in pairs]
    assert images(codec.learn_transform(blank.clone(), values)) == learning
    frozen = reference.freeze()
    assert images(codec.transform(frozen, values)) == [by(frozen, pair) for pair in pairs]


def test_a_snapshot_that_learned_before_goes_on_serving(codec, write_and_read):
    scaler = ss.ColumnScaler({"*.qty": ss.MaxAbsScaler()})
    scaler.learn_one({"before.qty": 2, "after.qty": 4})
    write, read = write_and_read
    row = {"site": "a", "qty": 1}
    [event] = map(read, codec.transform(scaler.freeze(), [write(change(row, row))]).values)
    assert (event["before"]["qty"], event["after"]["qty"]) == (0.5, 0.25)


def test_a_glob_leaves_times_and_the_parts_of_a_decimal_alone(codec, serdes, caplog):
    row = {"qty": 4, "at": 1767225600000000, "kg": {"scale": 1, "value": b"\x0f"}}
    write = serdes.writer(avro_event(qty="int", at=["null", MICROS], kg=NUMERIC))
    [value] = codec.learn_transform(ss.MaxAbsScaler(), [write(change(row, row))]).values
    assert serdes.reader()(value) == change(row | {"qty": 1.0}, row | {"qty": 1.0})
    assert "'after.kg' is not scaled" in caplog.text
    [value] = codec.transform(halving("after.at"), [write(change(None, row))]).values
    assert serdes.reader()(value)["after"]["at"] == 883612800000000
