import json

import numpy as np
import pandas as pd
import pytest
from confluent_kafka.schema_registry import header_schema_id_serializer

import stream_scale as ss
from stream_scale.jobs import Formats, learn
from tests.support.commands import read_lines, refusal, run, write_lines
from tests.support.schemas import halving, record
from tests.support.topics import wait_for
from tests.support.workers import in_background

KINDS = [
    "standard",
    "minmax",
    "maxabs",
    "robust",
    "quantile",
    "quantile-normal",
    "box-cox",
    "yeo-johnson",
]
FEATURES = [kind.replace("-", "_") for kind in KINDS]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_one_snapshot_gives_the_same_bits_from_every_format(topics, registry, serdes):
    rng = np.random.default_rng(0)
    values = rng.lognormal(0, 2, (3000, len(KINDS)))
    values[::7] = np.ceil(values[::7])
    values[rng.random(values.shape) < 0.05] = np.nan
    frame = pd.DataFrame(values, columns=FEATURES).assign(id=range(3000))
    rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    frame.to_csv("in.csv", index=False)
    frame.to_parquet("in.parquet")
    write_lines("in.jsonl", rows)
    plain, avro = topics.create(3), topics.create(3)
    topics.write(plain, rows)
    schema = record(id="long", **{name: ["null", "double"] for name in FEATURES})
    topics.write(avro, map(serdes.writer(schema), rows))

    scales = [f"--scale={name}={kind}" for name, kind in zip(FEATURES, KINDS, strict=True)]
    run("fit", topics.url(plain), *scales, "-o", "plain.json")
    run("fit", topics.url(avro), *scales, "--registry", registry.url, "-o", "s.json")
    snapshot = ss.Snapshot.load("s.json")
    assert snapshot.id == ss.Snapshot.load("plain.json").id

    def transform(source, sink, *options):
        run("transform", source, sink, "--snapshot", "s.json", "--until-end", *options)

    results = {}
    for suffix in "csv", "parquet", "jsonl":
        transform(f"in.{suffix}", f"out.{suffix}")
    results["csv"] = pd.read_csv("out.csv")
    results["parquet"] = pd.read_parquet("out.parquet")
    results["jsonl"] = pd.DataFrame(read_lines("out.jsonl"))
    transform(topics.url(plain), topics.url(f"{plain}-out"))
    results["json on kafka"] = pd.DataFrame(topics.records(f"{plain}-out"))
    transform(topics.url(avro), topics.url(f"{avro}-out"), "--registry", registry.url)
    messages = [message.value() for message in topics.read(f"{avro}-out")]
    results["avro on kafka"] = pd.DataFrame(map(serdes.reader(), messages))
    transform(topics.url(avro), "avro.parquet", "--registry", registry.url)
    results["avro to parquet"] = pd.read_parquet("avro.parquet")

    expected = snapshot.freeze().transform_many(values, columns=FEATURES)
    for name, result in results.items():
        found = result.sort_values("id")[FEATURES].to_numpy()
        assert (
            np.nan_to_num(found, nan=99).tobytes() == np.nan_to_num(expected, nan=99).tobytes()
        ), name


def test_an_outage_pauses_a_learning_worker_and_loses_nothing(
    topics, registry, serdes, client_name
):
    source, sink, headers = topics.create(), topics.name(), [("trace", b"7")]
    old = serdes.writer(record(a="int"))({"a": 1})
    conf = {"schema.id.serializer": header_schema_id_serializer}
    new = serdes.writer(record(a="long", note=("string", "")), headers=headers, **conf)({"a": 3})
    topics.write(source, [old])
    places = topics.url(source), topics.url(sink)
    options = {
        "formats": Formats(registry=registry.url),
        "client": client_name,
        "commit_interval": 0,
    }
    heard = []
    with in_background(learn, *places, ss.StandardScaler(), heard.append, **options) as job:
        wait_for(lambda: heard or (job.done() and job.result()))
        registry.outage = 503
        topics.write(source, [new], headers=headers)
        wait_for(lambda: registry.refused >= 2)
        assert len(topics.read(sink)) == 1
        registry.outage = None
        wait_for(lambda: len(heard) == 2)
    expected = [{"a": 0}, {"a": 1, "note": ""}]
    messages = topics.read(sink)
    assert [serdes.reader()(message.value()) for message in messages] == expected
    assert [row for batch in heard for row in batch.records()] == expected
    assert messages[1].headers() == [("trace", b"7")]
    assert job.result().dead_letters == 0


def test_framed_records_without_a_registry_stop_the_worker(topics, registry, serdes):
    source, sink = topics.create(), topics.name()
    schema = {"type": "object", "title": "Reading"}
    topics.write(source, [serdes.writer(schema, "JSON")({"a": 1})])
    halving("a").snapshot().save("s.json")
    transform = "transform", topics.url(source), topics.url(sink), "--snapshot", "s.json"
    assert "--registry" in refusal(*transform, "--until-end")
    assert topics.read(f"{sink}.dlq") == []
    run(*transform, "--until-end", "--registry", registry.url)
    assert [json.loads(message.value()[5:]) for message in topics.read(sink)] == [{"a": 0.5}]
