import json

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference

import stream_scale as ss
from tests.support.schemas import halving

COUNT = {"type": "integer", "minimum": 1}
SCALED = {"type": ["null", "number"]}


def closed(**properties):
    return {"type": "object", "properties": properties, "additionalProperties": False}


def scale(codec, serdes, frozen, values):
    outcome = codec.transform(frozen, values)
    assert not outcome.bad
    return list(map(serdes.reader("JSON"), outcome.values))


def test_features_become_nullable_numbers_and_all_else_is_kept(registry, serdes, codec):
    schema = closed(a=COUNT | {"description": "kept"}, b={"enum": [1, 3]}, id=COUNT)
    schema |= {"title": "Reading", "required": ["a"]}
    value = serdes.writer(schema, "JSON")({"a": 1, "b": 3, "id": 2**63})
    assert scale(codec, serdes, halving("a", "b", keep_raw=True), [value]) == [
        {"a": 0.5, "a_raw": 1, "b": 1.5, "b_raw": 3, "id": 2**63}
    ]
    changed = {"a": SCALED | {"description": "kept"}, "b": SCALED}
    raw = {f"{name}_raw": schema["properties"][name] for name in "ab"}
    assert registry.documents("scaled-value") == [
        schema | {"properties": changed | raw | {"id": COUNT}}
    ]


@pytest.mark.parametrize("keep_raw", [False, True])
def test_a_fill_adds_the_fields_that_the_schema_allows(registry, serdes, codec, keep_raw):
    strict = closed(x=COUNT, unit={"type": "string"}) | {"required": ["unit"]}
    write = serdes.writer(closed(a=COUNT, b=COUNT, loose=closed(x=COUNT), strict=strict), "JSON")
    names = ["a", "b", "loose.x", "strict.x", "undeclared"]
    scaler = ss.ColumnScaler(dict.fromkeys(names, ss.MaxAbsScaler()), fill=1, keep_raw=keep_raw)
    scaler.learn_one({"a": 2, "b": 2, "loose": {"x": 2}, "strict": {"x": 2}, "undeclared": 2})
    given = [{"a": 2}, {"a": 2, "b": 4, "strict": {"unit": "m"}}]

    def field(name, scaled, raw=None):
        return {name: scaled, f"{name}_raw": raw} if keep_raw else {name: scaled}

    both = field("a", 1, 2) | {"loose": field("x", 0.5)}
    assert scale(codec, serdes, scaler.freeze(), list(map(write, given))) == [
        both | field("b", 0.5),
        both | field("b", 2, 4) | {"strict": {"unit": "m"} | field("x", 0.5)},
    ]


def test_references_alternatives_and_unlisted_fields(registry, serdes, codec):
    count = {"$ref": "#/definitions/count"}
    point = closed(x=count, y=count) | {"definitions": {"count": COUNT}}
    serdes.client.register_schema("point", Schema(json.dumps(point), "JSON"))
    schema = closed(
        start={"oneOf": [{"type": "null"}, {"$ref": "point.json"}]},
        end={"$ref": "point.json"},
        sensors={"type": "object", "additionalProperties": COUNT},
    )
    write = serdes.writer(schema, "JSON", [SchemaReference("point.json", "point", 1)])
    given = {"start": {"x": 1, "y": 1}, "end": {"x": 1, "y": 1}, "sensors": {"s1": 1}}
    frozen = halving("start.x", "sensors.*", learned=["start.x", "sensors.s1"])
    assert scale(codec, serdes, frozen, [write(given)]) == [
        given | {"start": {"x": 0.5, "y": 1}, "sensors": {"s1": 0.5}}
    ]
    [output] = registry.documents("scaled-value")
    assert output["properties"]["end"] == {"$ref": "point.json"}


def test_connect_keeps_every_column_and_anchors_are_followed(registry, codec):
    properties = {
        "a": {"$ref": "#count", "connect.index": 0},
        "b": {"type": "string", "connect.index": 1},
    }
    schema = {"properties": properties, "$defs": {"n": {"$anchor": "count", "type": "integer"}}}
    registry.schemas.append({"schema": json.dumps(schema), "schemaType": "JSON"})
    assert not codec.transform(halving("a", keep_raw=True), [b'\0\0\0\0\1{"a":1}']).bad
    output = registry.documents("scaled-value")[0]["properties"]
    assert {name: each["connect.index"] for name, each in output.items()} == {
        "a": 0,
        "b": 1,
        "a_raw": 2,
    }
    assert output["a"]["type"] == ["null", "number"]
