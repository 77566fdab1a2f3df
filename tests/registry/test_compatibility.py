"""What a real registry takes, under BACKWARD."""

import json
import uuid

import pytest
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient

import stream_scale as ss
from stream_scale.records.codec import OutputRefusedError
from tests.support.codecs import Coder
from tests.support.commands import run
from tests.support.protos import compiled
from tests.support.schemas import halving, record
from tests.support.serdes import Serdes
from tests.support.topics import wait_for
from tests.support.workers import Command

DECIMAL = {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}
# Each second version can read the first's records, and the first cannot read the second's.
CHANGES = {
    "a field is dropped": (record(a="int", b="string"), record(a="int")),
    "a type is widened": (record(a="int", b="int"), record(a="long", b="long")),
    "a field may be null": (record(a="int", b="string"), record(a="int", b=["null", "string"])),
    "a feature is added": (record(a="int", b="string"), record(a="int", c=("int", 0))),
}


@pytest.fixture
def real(real_registry):
    stem = uuid.uuid4().hex
    return Serdes(SchemaRegistryClient({"url": real_registry.url}), f"{stem}-raw", f"{stem}-scaled")


@pytest.fixture
def new_coder(real_registry, real):
    return lambda: Coder(real.sink, real.source, registry=real_registry.url)


@pytest.mark.parametrize("keep_raw", [False, True])
@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
@pytest.mark.parametrize("change", CHANGES)
def test_versions_may_be_met_in_any_order(real, new_coder, change, order, keep_raw):
    given = {"a": 1, "b": 5 if "widened" in change else "x", "c": 2}
    values, frozen = (
        [real.writer(schema)(given) for schema in CHANGES[change]],
        halving("a", "c", keep_raw=keep_raw),
    )
    for version in order:
        [scaled] = new_coder().transform(frozen, [values[version]]).values
        assert real.reader()(scaled)["a"] == 0.5


def test_a_new_snapshot_stays_compatible(real, new_coder):
    from decimal import Decimal

    schema = record(a="int", price=DECIMAL, n=record("Inner", b=["long", "null"]))
    given = {"a": 1, "price": Decimal("3.00"), "n": {"b": 5}}
    value = real.writer(schema)(given)
    steps = [
        (halving("a", "n.b"), {"a": 0.5, "n": {"b": 2.5}}),
        (halving("a", "n.b", "price"), {"a": 0.5, "n": {"b": 2.5}, "price": 1.5}),
        (halving("price"), {"price": 1.5}),
        (halving("n.b", "a", keep_raw=True), {"a": 0.5, "a_raw": 1, "n": {"b": 2.5, "b_raw": 5}}),
    ]
    for frozen, changed in [*steps, *steps]:  # The second round is a rollback, or a restart.
        [scaled] = new_coder().transform(frozen, [value]).values
        assert real.reader()(scaled) == given | changed
    assert len(real.client.get_versions(f"{real.sink}-value")) == len(steps)


def test_protobuf_and_json_schema_are_taken(real, new_coder):
    text = 'syntax = "proto3"; package p; '
    text += "message M { int32 a = 1; oneof o { int64 b = 2; string c = 3; } }"
    frame = real.client.register_schema(f"{real.source}-value", Schema(text, "PROTOBUF")).to_bytes(
        5
    )
    value = frame + b"\0" + compiled(text)["p.M"](a=1, b=0).SerializeToString()
    [scaled] = new_coder().transform(halving("a", "b"), [value]).values
    output = real.client.get_schema(int.from_bytes(scaled[:5])).schema_str
    out = compiled(output)["p.M"].FromString(scaled[6:])
    assert (out.a, out.WhichOneof("o"), out.b) == (0.5, "b", 0)

    real.source, real.sink = f"{real.source}2", f"{real.sink}2"
    schema = {"title": "M", "type": "object", "properties": {"a": {"type": "integer"}}}
    [scaled] = new_coder().transform(halving("a"), [real.writer(schema, "JSON")({"a": 1})]).values
    assert real.reader("JSON")(scaled) == {"a": 0.5}


def test_a_schema_that_was_printed_can_be_registered_by_hand(
    real_registry, real, new_coder, tmp_path
):
    value, frozen = real.writer(record(a="int", b="string"))({"a": 1, "b": "x"}), halving("a")
    frozen.snapshot().save(path := tmp_path / "s.json")
    source = f"kafka://localhost:1/{real.source}"
    printed = run("schema", source, "--registry", real_registry.url, "--snapshot", path)
    assert f"{real.sink}-value" not in real.client.get_subjects()
    number = real.client.register_schema(
        f"{real.sink}-value", Schema(json.dumps(json.loads(printed)))
    )
    assert new_coder().transform(frozen, [value]).values[0][:5] == number.to_bytes(5)


def test_a_follower_serves_on_when_the_registry_refuses_a_new_snapshot(
    real_registry, real, new_coder, topics
):
    real_registry.ask("PUT", f"config/{real.sink}-value", {"compatibility": "FULL"})
    write = real.writer(record(a="int", b="long"))
    old, new = halving("a").snapshot(), halving("a", "b").snapshot()
    source, url = topics.create(name=real.source), topics.url(topics.name("snapshots"))
    topics.create(name=real.sink)
    ss.publish(old, url, activate=True)
    arguments = topics.url(source), topics.url(real.sink), "--snapshot", url, "--follow"

    def serve(worker, count):
        topics.write(source, [write({"a": 1, "b": 4})])
        wait_for(lambda: worker.check_running() or len(topics.read(real.sink)) == count)

    with Command("transform", *arguments, "--registry", real_registry.url) as worker:
        serve(worker, 1)
        ss.publish(new, url, activate=True)
        worker.await_log(f"serving snapshot {new.id}")
        serve(worker, 2)
        worker.await_log(f"still serving {old.id}")
        worker.stop()
    with Command("transform", *arguments, "--registry", real_registry.url) as restarted:
        serve(restarted, 3)
        restarted.stop()
    assert [real.reader()(m.value()) for m in topics.read(real.sink)] == [{"a": 0.5, "b": 4}] * 3
    with pytest.raises(OutputRefusedError, match="HTTP 409"):
        new_coder().transform(new.freeze(), [write({"a": 1, "b": 4})])
