"""Kafka Connect's envelope and Debezium's change events."""

import json
import logging
import random
import tomllib
from pathlib import Path

import pytest

import stream_scale as ss
from tests.support.codecs import Coder
from tests.support.commands import run
from tests.support.connect import converted, decimal, digits, envelope, struct, typed
from tests.support.schemas import halving

codec = Coder()

NUMERIC = struct(scale="int32", value="bytes") | {"name": "io.debezium.data.VariableScaleDecimal"}
MICROS = typed("int64", name="io.debezium.time.MicroTimestamp", version=1)
ROW = struct(site="string", qty=typed("int32", default=7), price=decimal(2), kg=NUMERIC, at=MICROS)
IMAGE = ROW | {"optional": True, "name": "shop.orders.Value"}
EVENT = struct(before=IMAGE, after=IMAGE, source=struct(lsn="int64"), op="string", ts_ms="int64")
SOURCE = {"source": {"lsn": 33}, "ts_ms": 1767225600000}


def row(qty, cents=150, site="a"):
    kg = {"scale": 1, "value": digits(10 * qty + 5)}
    return {"site": site, "qty": qty, "price": digits(cents), "kg": kg, "at": 1767225600000000}


def change(before, after, schema=EVENT):
    op = "d" if after is None else "c" if before is None else "u"
    event = {"before": before, "after": after, "op": op} | SOURCE
    return envelope(schema, event) if schema else json.dumps(event).encode()


def payloads(outcome):
    assert not outcome.bad
    return [json.loads(value)["payload"] for value in outcome.values]


@pytest.mark.kafka
def test_connect_reads_what_was_scaled():
    schema = struct(
        id="int64",
        qty=typed("int32", default=7),
        on="boolean",
        price=decimal(2),
        text="string",
        inner=struct(load="float", port="int16"),
        emb=typed("array", items=typed("int8")),
        per=typed("map", keys=typed("string"), values=typed("int32")),
    )
    record = {"id": 2**62 + 1, "qty": 3, "on": True, "price": digits(-125), "text": "7"}
    record |= {"inner": {"load": 0.1, "port": 80}, "emb": [1, 3], "per": {"a": 5}}
    names = ["qty", "on", "price", "text", "inner.load", "emb[0]", "emb[1]", "per.a", "absent"]
    names = [f"payload.{name}" for name in names]
    columns = dict.fromkeys(
        [*names[:5], "payload.emb", "payload.per.*", names[-1]], ss.MaxAbsScaler()
    )
    scaler = ss.ColumnScaler(columns, keep_raw=True, fill={"payload.absent": 1})
    scaler.learn_one(dict.fromkeys(names, 2))
    messages = [envelope(schema, record), envelope(schema, record | {"qty": None})]
    scaled = Coder(quoted_numbers=True).transform(scaler.freeze(), messages).values
    glob = ss.ColumnScaler({"*": ss.MaxAbsScaler()}, keep_raw=True)
    changes = [change(None, row(4)), change(row(4), row(1)), change(row(1), None)]
    scaled += codec.learn_transform(glob, changes).values

    first, second, _, update, delete = converted(scaled)
    assert first == {
        **{"id": 2**62 + 1, "qty": 1.5, "qty_raw": 3, "on": 0.5, "on_raw": True},
        **{"price": -0.625, "price_raw": "-1.25", "text": 3.5, "text_raw": "7"},
        "inner": {"load": 0.05, "load_raw": 0.1, "port": 80},
        **{"emb": [0.5, 1.5], "emb_raw": [1, 3], "per": {"a": 2.5, "a_raw": 5}},
        **{"absent": 0.5, "absent_raw": None},
    }
    assert second == first | {"qty": None, "qty_raw": None}
    assert (update["before"]["qty"], update["after"]["qty"]) == (1.0, 0.25)
    assert (update["after"]["kg"], update["after"]["price_raw"]) == (1.5 / 4.5, "1.50")
    assert (update["after"]["at"], update["source"]) == (1767225600000000, {"lsn": 33})
    assert (delete["before"], delete["after"]) == (update["after"], None)


def test_a_glob_takes_only_the_data_and_reads_its_decimals():
    scaler = ss.StandardScaler()
    messages = [change(None, row(4, cents=-99999999999999999999)), change(row(4), row(4, 2**15))]
    assert not codec.learn(scaler, messages[:1]).bad
    means = {name: each["mean"] for name, each in scaler.describe().items()}
    expected = {"qty": 4, "price": -999999999999999999.99, "kg": 4.5}
    assert means == {f"payload.after.{name}": mean for name, mean in expected.items()}
    plain = ss.StandardScaler()
    codec.learn(plain, [envelope(ROW | {"version": 2}, row(1))])
    assert set(plain.features) == {f"payload.{name}" for name in expected}


def test_a_time_or_the_source_is_scaled_if_it_is_named():
    frozen = halving("payload.after.at", "payload.source.lsn")
    outcome = codec.transform(frozen, [change(row(1), row(2))])
    [event] = payloads(outcome)
    assert (event["before"]["at"], event["source"]["lsn"]) == (883612800000000, 16.5)
    assert b"MicroTimestamp" not in outcome.values[0]


@pytest.mark.parametrize("schema", [EVENT, None], ids=["with its schema", "plain"])
@pytest.mark.parametrize("by_site", [False, True])
@pytest.mark.parametrize("inserts", [0, 20], ids=["mostly updates", "mostly inserts"])
def test_one_scaler_serves_before_and_after(schema, by_site, inserts):
    prefix, rng = "payload." if schema else "", random.Random(0)
    rows = [row(rng.randint(1, 4), site=rng.choice("ab")) for _ in range(80)]
    pairs = [(rng.choice([None, *rows[:3], each]), rng.choice([each, each, None])) for each in rows]
    between = [(None, each) for each in rows[:inserts]]
    pairs = [(None, rows[0]), *(each for pair in pairs if any(pair) for each in (pair, *between))]
    blank = ss.ColumnScaler({f"{prefix}after.qty": ss.StandardScaler()})
    blank = ss.GroupScaler(blank, f"{prefix}after.site", min_count=2) if by_site else blank

    def flat(image):
        return {f"{prefix}after.{key}": image[key] for key in ("site", "qty") if image}

    def by(scaler, pair):
        return [image and scaler.transform_one(flat(image))[f"{prefix}after.qty"] for image in pair]

    def quantities(outcome):
        events = [json.loads(value) for value in outcome.values]
        images = [[e.get("payload", e)[side] for side in ("before", "after")] for e in events]
        return [[image and image["qty"] for image in pair] for pair in images]

    reference, learning = blank.clone(), []
    for pair in pairs:
        reference.learn_one(flat(pair[1]))
        learning.append(by(reference, pair))
    messages = [change(*pair, schema) for pair in pairs]
    assert quantities(codec.learn_transform(blank, messages)) == learning
    frozen = reference.freeze()
    assert quantities(codec.transform(frozen, messages)) == [by(frozen, pair) for pair in pairs]


def test_features_chosen_under_before_keep_their_own_scalers_and_are_warned_of(caplog):
    scaler = ss.ColumnScaler(dict.fromkeys(["before.qty", "after.qty"], ss.MaxAbsScaler()))
    scaler.learn_one({"before.qty": 2, "after.qty": 4})
    [scaled] = codec.transform(scaler.freeze(), [change(row(1), row(1), None)]).values
    assert [json.loads(scaled)[side]["qty"] for side in ("before", "after")] == [0.5, 0.25]
    assert "choose features only under 'after'" in caplog.text


def test_a_fill_leaves_a_deletion_alone():
    scaler = ss.ColumnScaler({"after.qty": ss.MaxAbsScaler()}, fill=1)
    scaler.learn_one({"after.qty": 2})
    [scaled] = codec.transform(scaler.freeze(), [change({"id": 1}, None, None)]).values
    assert scaled == change({"id": 1}, None, None)


def test_records_that_only_look_alike_are_plain_records_in_any_company():
    frozen = halving("*", learned=["payload.after.qty", "after.x", "payload.x"], on_unknown="pass")
    plain = [b'{"before":{"x":1},"after":{"x":1},"op":"u"}', b'{"schema":{},"payload":{"x":1}}']
    expected = [b'{"before":{"x":1},"after":{"x":0.5},"op":"u"}', plain[1].replace(b"1", b"0.5")]
    assert codec.transform(frozen, [change(row(1), row(2)), *plain, None]).values[1:3] == expected
    assert [codec.transform(frozen, [each]).values[0] for each in plain] == expected


def test_a_bad_decimal_or_a_bad_before_spoils_only_its_event():
    frozen = halving("payload.after.qty", "payload.after.price")
    good = change(row(1), row(2))
    messages = [
        change(None, row(1) | {"price": "1.5"}),
        change(row(1) | {"qty": "x"}, row(1)),
        good,
    ]
    outcome = codec.transform(frozen, messages)
    assert "'payload.after.price' is not the decimal" in outcome.bad[0]
    assert outcome.bad[1].startswith("in 'before', feature 'payload.after.qty'")
    assert outcome.values[2] == codec.transform(frozen, [good]).values[0]


def test_a_damaged_schema_stops_nothing():
    rng, messages = random.Random(0), []
    for _ in range(300):
        document = json.loads(change(row(1), row(2)))
        parent, key = document, "schema"
        while isinstance(parent[key], dict | list) and parent[key] and rng.random() < 0.85:
            parent = parent[key]
            key = rng.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
            key = "fields" if "fields" in parent and rng.random() < 0.5 else key
        parent[key] = rng.choice([None, 1, "x", [], {}, [1], {"type": "struct", "fields": [{}]}])
        messages.append(json.dumps(document).encode())
    scaler = ss.ColumnScaler({"payload.after.[kpq]*": ss.MaxAbsScaler()}, keep_raw=True)
    outcome = codec.learn_transform(scaler, messages)
    good = [json.loads(v) for at, v in enumerate(outcome.values) if at not in outcome.bad]
    assert len(good) > 100  # Without its schema, a decimal is text.
    assert {each["payload"]["after"]["qty"] for each in good} == {1.0}


def test_profile_advises_on_the_row_after_the_change(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    rng = random.Random(0)
    rows = [row(rng.randint(1, 900), rng.randint(100, 9000)) for _ in range(200)]
    Path("cdc.jsonl").write_bytes(b"\n".join(change(rows[0], each) for each in rows))
    with caplog.at_level(logging.INFO):
        run("profile", "cdc.jsonl", "-o", "advice.toml")
    advised = tomllib.loads(Path("advice.toml").read_text())["scale"]
    assert set(advised) == {f"payload.after.{name}" for name in ("qty", "price", "kg")}
    assert "Debezium" in caplog.text
    assert "Kafka Connect" in caplog.text
