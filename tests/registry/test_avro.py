import io
import json
import random
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal

import avro.schema
import fastavro
import pytest
from avro.compatibility import ReaderWriterCompatibilityChecker, SchemaCompatibilityType
from confluent_kafka.schema_registry import Schema, SchemaReference, header_schema_id_serializer

import stream_scale as ss
from tests.support.codecs import Coder
from tests.support.schemas import halving, record

DECIMAL = {"type": "bytes", "logicalType": "decimal", "precision": 30, "scale": 2}
MILLIS = {"type": "long", "logicalType": "timestamp-millis"}
EVERYTHING = record(
    id="long",
    at=MILLIS,
    day={"type": "int", "logicalType": "date"},
    key={"type": "string", "logicalType": "uuid"},
    price=DECIMAL,
    i="int",
    l=(["null", "long"], None),
    f="float",
    d=(["double", "null"], 1.5),
    b="boolean",
    money=DECIMAL,
    cents={**DECIMAL, "type": "fixed", "name": "Cents", "size": 16},
    state={"type": "enum", "name": "State", "symbols": ["ON", "OFF"], "doc": "kept"},
    tags={"type": "array", "items": ["null", "string", "State"]},
    extra={"type": "map", "values": {"type": "array", "items": "double"}},
    next=["null", "Reading"],
    blob="bytes",
)
NUMBERS = {"i": -300, "l": 2**40, "f": 0.75, "d": -1e300, "b": True}
NUMBERS |= {"money": Decimal("-12.34"), "cents": Decimal("0.10")}
OTHERS = {
    "id": 2**63 - 1,
    "at": datetime(2026, 3, 1, 12, 0, 0, 5000, UTC),
    "day": date(2026, 3, 1),
    "key": uuid.UUID(int=7),
    "price": Decimal("1234567890123456789012345.67"),
    "state": "OFF",
    "tags": ["żółć", None],
    "extra": {"x": [1.0, 2.0], "y": []},
    "next": None,
    "blob": b"\0\xff",
}


def scale(codec, serdes, frozen, values, headers=None):
    outcome = codec.transform(frozen, values, headers=headers)
    assert not outcome.bad
    return list(map(serdes.reader(), outcome.values))


def test_features_become_nullable_doubles_and_all_else_is_kept(registry, serdes, codec):
    inner = NUMBERS | OTHERS
    given = [inner | {"next": inner}, inner | {"l": None, "f": float("nan"), "d": float("inf")}]
    halves = {name: float(value) / 2 for name, value in NUMBERS.items()}
    assert scale(
        codec, serdes, halving(*NUMBERS), [*map(serdes.writer(EVERYTHING), given), None]
    ) == [
        given[0] | halves,
        given[1] | halves | dict.fromkeys("lfd"),
        None,
    ]
    [output] = registry.documents("scaled-value")
    assert avro.schema.parse(json.dumps(output)).fullname == "plant.Reading"
    fields = {field["name"]: field for field in output["fields"]}
    for name in NUMBERS:
        assert fields[name] == {"name": name, "type": ["null", "double"], "default": None}
    assert (fields["at"]["type"], fields["price"]["type"]) == (MILLIS, DECIMAL)
    assert fields["state"]["type"]["doc"] == "kept"


def test_keep_raw_keeps_the_type(serdes, codec):
    value = serdes.writer(EVERYTHING)(NUMBERS | OTHERS)
    [out] = scale(codec, serdes, halving(*NUMBERS, keep_raw=True), [value])
    assert {name: out[f"{name}_raw"] for name in NUMBERS} == NUMBERS


def test_a_glob_leaves_times_and_text_alone(serdes, codec):
    value = serdes.writer(EVERYTHING)(NUMBERS | OTHERS)
    scaler = ss.MaxAbsScaler()
    [out] = map(serdes.reader(), codec.learn_transform(scaler, [value]).values)
    assert set(scaler.features) == {*NUMBERS, "id", "price"}
    assert out.items() >= {k: v for k, v in OTHERS.items() if k not in ("id", "price")}.items()


def test_an_unknown_feature_that_passes_keeps_its_type(serdes, codec):
    value = serdes.writer(record(x1="int", x2="long"))({"x1": 1, "x2": 2**63 - 1})
    frozen = halving("x*", learned=["x1"], on_unknown="pass")
    assert scale(codec, serdes, frozen, [value]) == [{"x1": 0.5, "x2": 2**63 - 1}]


def test_a_referenced_type_that_is_scaled_in_one_place_only(serdes, codec):
    serdes.client.register_schema("point", Schema(json.dumps(record("Point", x="int", y="int"))))
    trip = record(end="Point", start=["null", "Point"], via={"type": "array", "items": "Point"})
    write = serdes.writer(trip, references=[SchemaReference("plant.Point", "point", 1)])
    point = {"x": 1, "y": 3}
    given = [{"end": point, "start": start, "via": [point]} for start in (point, None)]
    assert scale(codec, serdes, halving("start.x"), list(map(write, given))) == [
        given[0] | {"start": {"x": 0.5, "y": 3}},
        given[1],
    ]


def test_the_schema_may_change_from_record_to_record(registry, serdes, codec):
    old = serdes.writer(record(a="int"))
    extra = record("Extra", c="int"), {"c": 8}
    new = serdes.writer(record(b=("float", 0.0), a="long", note=("string", ""), n=extra))
    values = [old({"a": 1}), new({"a": 2, "b": 4, "n": {"c": 1}}), None, old({"a": 3})]
    assert scale(codec, serdes, halving("a", "b", "n.c", keep_raw=True), values) == [
        {"a": 0.5, "a_raw": 1},
        {"a": 1, "a_raw": 2, "b": 2, "b_raw": 4, "note": "", "n": {"c": 0.5, "c_raw": 1}},
        None,
        {"a": 1.5, "a_raw": 3},
    ]
    first, second = (avro.schema.parse(json.dumps(d)) for d in registry.documents("scaled-value"))
    verdict = ReaderWriterCompatibilityChecker().get_compatibility(second, first)
    assert verdict.compatibility is SchemaCompatibilityType.compatible
    learned = codec.learn_transform(
        ss.ColumnScaler({"a": ss.MaxAbsScaler(window_size=2)}), values[::-1]
    )
    assert [row and row["a"] for row in map(serdes.reader(), learned.values)] == [
        1,
        None,
        2 / 3,
        0.5,
    ]


def test_the_schema_id_may_travel_in_a_header(serdes, codec):
    headers = []
    conf = {"schema.id.serializer": header_schema_id_serializer}
    value = serdes.writer(record(a="int"), headers=headers, **conf)({"a": 1})
    assert scale(codec, serdes, halving("a"), [value], [headers]) == [{"a": 0.5}]
    assert {name for name, _ in headers} == codec.codec.stale_headers


def test_group_keys_and_times(registry, serdes):
    write = serdes.writer(EVERYTHING)
    values = [write(NUMBERS | OTHERS | {"state": state}) for state in ("ON", "OFF")]
    scaler = ss.GroupScaler(ss.ColumnScaler({"i": ss.StandardScaler()}), ["state", "id", "key"])
    for field, moment in ("at", OTHERS["at"]), ("day", datetime(2026, 3, 1, tzinfo=UTC)):
        outcome = Coder(registry=registry.url, time_field=field).learn(scaler, values)
        assert outcome.features().times.tolist() == [moment.timestamp()] * 2
    assert scaler.groups == [(state, str(2**63 - 1), str(OTHERS["key"])) for state in ("ON", "OFF")]


def test_without_a_sink_topic_records_come_out_as_json(registry, serdes, codec):
    value = serdes.writer(record(a="int", at=MILLIS, price=DECIMAL))({"a": 1, **OTHERS})
    expected = b'{"a":0.5,"at":"2026-03-01T12:00:00.005000Z","price":1234567890123456789012345.67}'
    assert Coder(registry=registry.url).transform(halving("a"), [value]).json == [expected]
    assert not registry.documents("scaled-value")
    assert codec.transform(halving("a"), [value]).json == [expected]


def test_bad_records(serdes, codec):
    write = serdes.writer(record(a=["int", "string"], rest={"type": "array", "items": "null"}))
    good = write({"a": 1, "rest": []})
    endless_nulls = good[:-1] + b"\xfe" + b"\xff" * 8 + b"\x01\0"
    bad = {
        good[:-1]: "cut short",
        good + b"\0": "left over",
        good[:5] + b"\x08": "no branch 4",
        write({"a": "x", "rest": []}): "'a' is an Avro string",
        b'{"a":1}': "wire format",
        b"": "wire format",
        b"\0\0\0\1\0\2": "no schema 256",
    }
    outcome = codec.transform(halving("a"), [good, endless_nulls, *bad])
    assert outcome.values[2:] == list(bad)
    assert list(outcome.bad) == list(range(2, 2 + len(bad)))
    assert all(cause in outcome.bad[index] for index, cause in enumerate(bad.values(), 2))


@pytest.mark.parametrize("size", [0, 1, 3, 4, 50, -3])
def test_a_block_of_the_wrong_size_spoils_only_its_record(serdes, codec, size):
    write = serdes.writer(record(rest={"type": "array", "items": "int"}, a="int"))
    frame = write({"rest": [], "a": 1})[:5]
    good, bad = (frame + bytes([3, n << 1 ^ n >> 7, 8, 8, 0, 12]) for n in (2, size))
    outcome = codec.transform(halving("a"), [bad, good])
    assert list(outcome.bad) == [0]
    assert serdes.reader()(outcome.values[1]) == {"rest": [4, 4], "a": 3.0}


def test_deep_recursion_is_refused(serdes, codec):
    value = serdes.writer(record(a="int", next=["null", "Reading"]))({"a": 1, "next": None})
    deep = value[:5] + b"\2\2" * 100_000 + b"\2\0"
    assert "nested deeper" in codec.transform(halving("a"), [deep]).bad[0]


def test_a_feature_out_of_reach_stops_the_job(serdes, codec):
    value = serdes.writer(record(m={"type": "map", "values": "int"}))({"m": {"a": 1}})
    with pytest.raises(ss.ConfigError, match="'m', which is an Avro map"):
        codec.transform(halving("m.a"), [value])


def test_damaged_messages_are_bad_or_read_as_fastavro_reads_them(serdes, codec):
    schema = record(
        s="bytes",
        a=["null", "int", "float"],
        m={"type": "array", "items": ["null", "long", "bytes"]},
        b="double",
    )
    whole = serdes.writer(schema)({"s": b"abc", "a": 1000, "m": [1, None, b"x"], "b": 3.0})
    rng, values = random.Random(0), []
    for _ in range(5000):
        at = rng.randrange(5, len(whole))
        values.append(
            whole[:at] + rng.randbytes(rng.randint(0, 2)) + whole[at + rng.randint(0, 2) :]
        )
    frozen, parsed, read = halving("a", "b"), fastavro.parse_schema(schema), serdes.reader()
    outcome = codec.transform(frozen, values)
    good = [index for index in range(len(values)) if index not in outcome.bad]
    assert 500 < len(good) < 4500
    for index in good:
        expected = frozen.transform_one(
            fastavro.schemaless_reader(io.BytesIO(values[index][5:]), parsed)
        )
        assert read(outcome.values[index]) == {
            k: v if v == v else None for k, v in expected.items()
        }


def test_an_oracle_number_in_an_unscaled_field(registry, codec):
    oracle = {"type": "bytes", "logicalType": "decimal", "precision": 64, "scale": 127}
    registry.schemas.append({"schema": json.dumps(record(a="int", n=oracle))})
    outcome = codec.transform(halving("a"), [b"\0\0\0\0\1" + b"\2" + b"\2\7"])
    assert outcome.json == [b'{"a":0.5,"n":7E-127}']
    assert registry.documents("scaled-value")[0]["fields"][1]["type"] == oracle


def test_a_list_of_numbers(serdes, codec):
    write = serdes.writer(record(emb=["null", {"type": "array", "items": "int"}], z="string"))
    frozen = ss.ColumnScaler({"emb": ss.Normalizer()}, keep_raw=True).freeze()
    listed = write({"emb": [3, 4], "z": "a"})
    sized = listed[:6] + b"\3\4" + listed[7:]  # A block of -2 items says that it has 2 bytes.
    expected = {"emb": [0.6, 0.8], "emb_raw": [3, 4], "z": "a"}
    absent = {"emb": None, "emb_raw": None, "z": "b"}
    assert scale(codec, serdes, frozen, [listed, sized, write(absent)]) == [
        expected,
        expected,
        absent,
    ]


def test_a_table_has_the_types_of_the_schema(serdes, codec):
    value = serdes.writer(EVERYTHING)(NUMBERS | OTHERS)
    table = codec.transform(halving("i"), [value]).batch.table(flat=False)
    kinds = {
        name: str(table.schema.field(name).type) for name in ("at", "price", "f", "blob", "day")
    }
    assert kinds == {
        "at": "timestamp[ms, tz=UTC]",
        "price": "decimal128(30, 2)",
        "f": "float",
        "blob": "binary",
        "day": "date32[day]",
    }
    texts = {"key": str(OTHERS["key"]), "i": -150}
    assert table.to_pylist(maps_as_pydicts="strict") == [NUMBERS | OTHERS | texts]
