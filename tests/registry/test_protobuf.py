import base64
import random
from datetime import UTC, datetime

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference
from google.protobuf.json_format import MessageToDict, ParseDict
from google.protobuf.message import DecodeError
from hypothesis import given, settings
from hypothesis import strategies as st

import stream_scale as ss
from tests.support.codecs import Coder
from tests.support.protos import compiled
from tests.support.schemas import halving

INTEGERS = {
    **dict.fromkeys(["int32", "sint32", "sfixed32"], (-(2**31), 2**31 - 1)),
    **dict.fromkeys(["int64", "sint64", "sfixed64"], (-(2**63), 2**63 - 1)),
    **dict.fromkeys(["uint32", "fixed32"], (0, 2**32 - 1)),
    **dict.fromkeys(["uint64", "fixed64"], (0, 2**64 - 1)),
}
KINDS = [*INTEGERS, "bool", "float", "double"]
NUMBERS = f"""syntax = "proto3";
message Numbers {{ {" ".join(f"{kind} a_{kind} = {at};" for at, kind in enumerate(KINDS, 1))} }}"""
POINT = (
    'syntax = "proto3"; package geo; message Point { sint32 x = 1; sint32 y = 2; string name = 3; }'
)
TRIP = """syntax = "proto3";
package plant;
import "point.proto";
import "google/protobuf/timestamp.proto";
import "google/protobuf/wrappers.proto";
option java_multiple_files = true;
message Unused { int32 speed = 1; }
message Trip {
  reserved 30 to 40;
  enum State { OFF = 0; ON = 1; }
  message Engine { float heat = 1; map<string, int32> faults = 2; }
  int64 id = 1;
  int32 speed = 2 [json_name = "v", deprecated = true];
  optional double load = 3;
  oneof cost { uint32 cents = 4; string voucher = 5; }
  geo.Point start = 6;
  geo.Point end = 7;
  Engine engine = 8;
  google.protobuf.Int64Value distance = 9;
  google.protobuf.Timestamp at = 10;
  State state = 11;
  repeated float emb = 12;
  repeated geo.Point via = 13;
  int32 far_away = 5000;
}"""
FEATURES = ["speed", "load", "cents", "start.x", "engine.heat", "distance", "far_away"]
WHOLE = {
    "id": "9223372036854775807",
    "speed": -3,
    "load": 1.5,
    "cents": 7,
    "start": {"x": -1, "y": 4, "name": "ż" * 70},
    "end": {"x": 5},
    "engine": {"heat": 0.75, "faults": {"a": 1}},
    "distance": "9",
    "at": "2026-03-01T12:00:00.005Z",
    "state": "ON",
    "emb": [3.0, 4.0],
    "via": [{"x": 1}],
    "far_away": 1,
}
HALVED = WHOLE | {"speed": -1.5, "load": 0.75, "cents": 3.5, "distance": 4.5, "far_away": 0.5}
HALVED |= {"start": WHOLE["start"] | {"x": -0.5}, "engine": WHOLE["engine"] | {"heat": 0.375}}


def trip(record):
    return ParseDict(record, compiled(TRIP, point=POINT)["plant.Trip"]())


def as_dict(message):
    return MessageToDict(message, preserving_proto_field_name=True)


@pytest.fixture(params=["serialized", "text"])
def flow(request, registry, serdes, codec):
    """Scales trips. Confluent's serializers store schemas serialized, and its server gives text."""

    def scale(frozen, messages):
        if request.param == "serialized":
            write = serdes.protobuf_writer(type(trip({})))
            frame = write(trip({}))
        else:
            serdes.client.register_schema("point", Schema(POINT, "PROTOBUF"))
            schema = Schema(TRIP, "PROTOBUF", [SchemaReference("point.proto", "point", 1)])
            frame = serdes.client.register_schema("raw-value", schema).to_bytes(5) + b"\2\2"
        payloads = [m if isinstance(m, bytes) else trip(m).SerializeToString() for m in messages]
        outcome = codec.transform(frozen, [frame + payload for payload in payloads])
        assert not outcome.bad
        if request.param == "serialized":
            return list(map(serdes.protobuf_reader(), outcome.values))
        output = compiled(registry.schemas[-1]["schema"], point=POINT)["plant.Trip"]
        assert {value[5:7] for value in outcome.values} == {b"\2\2"}
        return [output.FromString(value[7:]) for value in outcome.values]

    return scale


def test_features_become_doubles_and_all_else_is_kept(flow):
    [out] = flow(halving(*FEATURES), [WHOLE])
    assert as_dict(out) == HALVED
    fields = out.DESCRIPTOR.fields_by_name
    assert (fields["start"].message_type.name, fields["end"].message_type.name) == (
        "Point_2",
        "Point",
    )
    assert fields["engine"].message_type.name == "Engine"
    assert (fields["speed"].json_name, fields["speed"].GetOptions().deprecated) == ("v", True)
    assert fields["cents"].containing_oneof.name == "cost"


def test_a_scaled_zero_is_not_a_missing_value(flow):
    zeros, empty = flow(
        halving(*FEATURES), [{"load": 0, "distance": 0, "engine": {}}, {"voucher": "a"}]
    )
    implicit = {"speed": 0.0, "far_away": 0.0}
    assert as_dict(zeros) == implicit | {"load": 0.0, "distance": 0.0, "engine": {"heat": 0.0}}
    assert as_dict(empty) == implicit | {"voucher": "a"}


def test_unknown_fields_are_kept(flow):
    unknown = b"\xa0\x06\x07" + b"\xab\x06\x08\x01\xac\x06"  # Field 100, and the group 101.
    [out] = flow(halving("speed"), [trip({"speed": 4}).SerializeToString() + unknown])
    assert out.speed == 2
    assert unknown in out.SerializeToString()


def test_fields_that_come_twice_are_read_as_protobuf_reads_them(flow):
    parts = [
        {"speed": 2, "cents": 8, "start": {"x": 2}},
        {"speed": 6, "voucher": "a", "start": {"y": 1}},
    ]
    [out] = flow(halving(*FEATURES), [b"".join(trip(part).SerializeToString() for part in parts)])
    assert as_dict(out) == {"speed": 3, "voucher": "a", "start": {"x": 1, "y": 1}, "far_away": 0}


def test_keep_raw_keeps_the_type(flow):
    [out] = map(as_dict, flow(halving(*FEATURES, keep_raw=True), [WHOLE]))
    raw = {name: out[f"{name}_raw"] for name in ("speed", "load", "cents", "distance")}
    assert raw.items() <= WHOLE.items()
    assert (out["start"]["x_raw"], out["start"]["x"], out["cents"]) == (-1, -0.5, 3.5)


@pytest.mark.parametrize("is_packed", [True, False])
def test_a_list_of_numbers(flow, is_packed):
    frozen = ss.ColumnScaler({"emb": ss.Normalizer()}, keep_raw=True).freeze()
    unpacked = b"\x65\0\0\x40\x40" + b"\x65\0\0\x80\x40"
    [out] = flow(frozen, [{"emb": [3, 4]} if is_packed else unpacked])
    assert as_dict(out) == {"emb": [0.6, 0.8], "emb_raw": [3, 4]}


def test_a_gap_is_filled_even_where_its_message_is_absent(flow):
    scaler = ss.ColumnScaler(dict.fromkeys(["load", "engine.heat"], ss.MaxAbsScaler()), fill=1)
    scaler.learn_one({"load": 4, "engine": {"heat": 2}})
    assert as_dict(flow(scaler.freeze(), [{}])[0]) == {"load": 0.25, "engine": {"heat": 0.5}}


@settings(max_examples=100, deadline=None, derandomize=True)
@given(
    st.fixed_dictionaries(
        {kind: st.integers(*ends) for kind, ends in INTEGERS.items()}
        | {
            "bool": st.booleans(),
            "float": st.floats(-1e9, 1e9, width=32),
            "double": st.floats(-1e300, 1e300),
        }
    )
)
def test_every_kind_of_number_is_read_as_protobuf_writes_it(numbers_codec, values):
    coder, frame = numbers_codec
    message = compiled(NUMBERS)["Numbers"](**{f"a_{kind}": v for kind, v in values.items()})
    found = coder.read(EVERY_NUMBER, [frame + message.SerializeToString()]).features()
    assert dict(zip(found.names, found.values[0], strict=True)) == {
        f"a_{kind}": float(value) for kind, value in values.items()
    }


EVERY_NUMBER = ss.Profile().selection


@pytest.fixture(scope="module")
def numbers_codec():
    from tests.support.registry import StandInRegistry

    text = base64.b64encode(compiled(NUMBERS)["Numbers"].DESCRIPTOR.file.serialized_pb).decode()
    with StandInRegistry() as registry:
        registry.schemas.append({"schema": text, "schemaType": "PROTOBUF"})
        yield Coder(registry=registry.url), b"\0\0\0\0\1\0"


def test_keys_and_times_and_json(registry, serdes):
    values = list(
        map(serdes.protobuf_writer(type(trip({}))), [trip(WHOLE), trip({"at": WHOLE["at"]})])
    )
    scaler = ss.GroupScaler(ss.ColumnScaler({"speed": ss.MaxAbsScaler()}), ["state", "id"])
    outcome = Coder(registry=registry.url, time_field="at").learn_transform(scaler, values)
    assert scaler.groups == [("ON", WHOLE["id"]), ("OFF", "0")]
    moment = datetime(2026, 3, 1, 12, 0, 0, 5000, UTC)
    assert outcome.features().times.tolist() == [moment.timestamp()] * 2
    assert b'"speed":-1.0,"load":1.5,"cents":7,"voucher":null' in outcome.json[0]
    first = outcome.batch.table(flat=True).to_pylist()[0]
    assert (first["at"], first["start.x"], first["distance"]) == (moment, -1, 9)


def test_a_message_inside_one_of_its_own_type_is_left_as_it_is(serdes, codec):
    node = compiled(
        'syntax = "proto2"; message Node { required int32 v = 1; optional Node next = 2; }'
    )["Node"]
    value = serdes.protobuf_writer(node)(node(v=1, next=node(v=3)))
    [out] = map(serdes.protobuf_reader(), codec.transform(halving("v"), [value]).values)
    assert as_dict(out) == {"v": 0.5, "next": {"v": 3}}
    with pytest.raises(ss.ConfigError, match="cannot reach into 'next'"):
        codec.transform(halving("next.v"), [value])


def test_damaged_messages_are_bad_or_come_out_as_protobuf_reads_them(serdes, codec):
    whole, rng = serdes.protobuf_writer(type(trip({})))(trip(WHOLE)), random.Random(0)
    values = []
    for _ in range(5000):
        value, at = bytearray(whole), rng.randrange(5, len(whole))
        value[at : at + rng.randint(0, 3)] = rng.randbytes(rng.randint(0, 2))
        values.append(bytes(value))
    outcome, read, compared = (
        codec.transform(halving(*FEATURES), values),
        serdes.protobuf_reader(),
        0,
    )
    for row, (value, scaled) in enumerate(zip(values, outcome.values, strict=True)):
        try:
            given = type(trip({})).FromString(value[7:])
        except DecodeError:
            continue
        if row not in outcome.bad and value[5:7] == whole[5:7]:
            out, compared = read(scaled), compared + 1
            assert (out.speed, out.start.x, out.end.x) == (
                given.speed / 2,
                given.start.x / 2,
                given.end.x,
            )
    assert len(outcome.bad) > 1000
    assert compared > 500
