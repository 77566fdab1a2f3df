import signal
import socket
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import rankdata
from sklearn import preprocessing

import stream_scale as ss
from stream_scale.jobs import matcher
from stream_scale.kafka import reader
from tests.support.commands import read_lines, refusal, run
from tests.support.schemas import halving
from tests.support.topics import wait_for
from tests.support.workers import Command


def test_two_commands_give_a_topic_that_agrees_with_scikit_learn(topics):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.lognormal(size=(20_000, 4)), columns=["s_1", "m", "x", "q"])
    frame = frame.assign(id=range(len(frame)), q=(frame.q * 300).round())
    source, sink = topics.create(3), topics.name()
    topics.write(source, frame.to_dict("records"))
    scales = [f"--scale={pair}" for pair in ("s_*=standard", "m=minmax", "x=maxabs", "q=quantile")]
    assert "s_* matched s_1" in run("fit", topics.url(source), *scales, "-o", "s.json")
    run("transform", topics.url(source), topics.url(sink), "--snapshot", "s.json", "--until-end")
    out = pd.DataFrame(topics.records(sink)).sort_values("id")
    np.testing.assert_allclose(out.s_1, preprocessing.scale(frame.s_1), rtol=1e-9, atol=1e-12)
    np.testing.assert_allclose(out.m, preprocessing.minmax_scale(frame.m), rtol=1e-9, atol=1e-12)
    np.testing.assert_allclose(out.x, preprocessing.maxabs_scale(frame.x), rtol=1e-9)
    np.testing.assert_allclose(out.q, (rankdata(frame.q) - 0.5) / len(frame), atol=0.001)


def test_a_fit_is_its_partitions_merged_in_order_whatever_the_polls(
    topics, client_name, monkeypatch
):
    records = [{"a": value} for value in np.random.default_rng(0).lognormal(size=3000).tolist()]
    source, blank = topics.create(3), ss.RobustScaler()
    topics.write(source, records)
    scalers, profiles = (
        [blank.clone() for _ in range(3)],
        [ss.Profile.like(blank) for _ in range(3)],
    )
    for index, record in enumerate(records):
        scalers[index % 3].learn_one(record)
        profiles[index % 3].learn_one(record)
    for first, *others in scalers, profiles:
        for other in others:
            first.merge(other)
    expected = scalers[0].snapshot(profile=profiles[0]).id
    for limit in 37, 10_000:
        monkeypatch.setattr(reader, "POLL_LIMIT", limit)
        assert ss.fit(topics.url(source), blank, client=client_name).id == expected


def test_windows_of_several_partitions_are_pooled(topics):
    source = topics.create(2)
    topics.write(source, [{"a": value} for value in (1000, 1000, 1, 3)])
    assert ss.fit(topics.url(source), ss.StandardScaler(window_size=1)).describe()["a"]["mean"] == 2


def test_a_period_goes_by_the_timestamp_or_by_the_time_field(topics, caplog):
    source = topics.create(config={"retention.ms": "-1"})
    for day, value in enumerate([1, 2, 4, 8], 1):
        stamp = int(datetime(2026, 3, day, tzinfo=UTC).timestamp() * 1000)
        topics.write(source, [{"a": value, "at": f"2026-03-0{5 - day}"}], timestamp=stamp)
    topics.write(source, [None, b"{"], timestamp=stamp)
    fit = "fit", topics.url(source), "--scale=a=standard", "-o", "s.json", "--since", "2026-03-03"
    run(*fit)
    snapshot = ss.Snapshot.load("s.json")
    assert (snapshot.describe()["a"]["mean"], snapshot.metadata["bad_records"]) == (6, 1)
    assert "partition 0, offset 5" in caplog.text
    run(*fit, "--time-field", "at")
    assert ss.Snapshot.load("s.json").describe()["a"]["mean"] == 1.5


def test_a_total_leaves_no_tombstone_on_a_topic(topics):
    halving("a").snapshot().save("s.json")
    Path("in.csv").write_text("site,a\nn,4\ns,8\nTotal,12\n")
    run("transform", "in.csv", topics.url(topic := topics.name()), "--snapshot", "s.json")
    values = [message.value() for message in topics.read(topic)]
    assert values == [b'{"site":"n","a":2.0}', b'{"site":"s","a":4.0}']


def test_from_a_file_to_a_topic_and_back(topics):
    frozen, topic = halving("a"), topics.name()
    frozen.snapshot().save("s.json")
    Path("in.csv").write_text("id,a\n007,4\n008,x\n009,8\n")
    run("transform", "in.csv", topics.url(topic), "--snapshot", "s.json")
    assert topics.records(topic) == [{"id": "007", "a": 2}, {"id": "009", "a": 4}]
    label = [("stream-scale-snapshot", frozen.snapshot().id.encode())]
    assert all(message.headers() == label for message in topics.read(topic))
    [letter] = topics.read(f"{topic}.dlq")
    assert letter.value() == b"008,x"
    assert dict(letter.headers())["stream-scale-position"] == b"in.csv, line 3"

    topics.write(topic, [None, b'{\r\n  "a": 6\n}', b"[]"])
    back = "transform", topics.url(topic), "out.jsonl", "--snapshot", "s.json", "--until-end"
    assert "offset 5" in refusal(*back)  # The file ends in a transaction marker.
    run(*back, "--dead-letters", "bad.jsonl")
    assert [row and row["a"] for row in read_lines("out.jsonl")] == [1, 2, None, 3]


def test_a_topic_is_followed_into_a_file_until_a_signal(topics):
    source = topics.create(2)
    topics.write(source, [{"a": a, "pad": "x" * 10_000} for a in (2, 10, 1, 1)])
    with Command(
        "transform", topics.url(source), "out.jsonl", "--learn", "--scale=a=maxabs"
    ) as job:
        wait_for(lambda: sum(path.stat().st_size for path in Path().iterdir()) > 35_000)
        job.stop(signal.SIGINT)
    assert sorted(row["a"] for row in read_lines("out.jsonl")) == [0.1, 0.5, 1, 1]


@pytest.mark.parametrize("command", ["fit -o s.json", "fit --group g", "transform SINK --learn"])
def test_a_scale_that_matches_nothing_is_refused_before_anything_is_committed(
    topics, command, monkeypatch
):
    source, sink = topics.create(), topics.name()
    topics.write(source, [{"load_ms": 1, "a": 1}] * 100)
    name, *rest = command.replace("SINK", topics.url(sink)).replace(" g", f" {sink}").split()
    start = name, topics.url(source), *rest, "--scale", "laod_ms=robust"
    assert "did you mean 'load_ms'" in refusal(*start, "--scale", "a=robust")
    monkeypatch.setattr(matcher, "PATIENCE", 50)
    assert "in the first" in refusal(*start)
    assert topics.partitions(sink) == topics.partitions(f"{sink}.state") == 0


def test_a_missing_topic_and_a_sink_that_is_the_source(topics):
    halving("a").snapshot().save("s.json")
    missing, source = topics.url(topics.name()), topics.url(topics.create())
    assert "does not exist" in refusal("fit", missing, "--scale=a=robust", "-o", "t.json")
    assert "does not exist" in refusal("transform", missing, source, "--snapshot", "s.json")
    assert "same topic" in refusal("transform", source, source, "--snapshot", "s.json")
    assert "no records" in refusal("fit", source, "--scale=a=robust", "-o", "t.json")


@pytest.mark.slow
def test_an_unreachable_broker():
    with socket.socket() as bound_but_deaf:
        bound_but_deaf.bind(("127.0.0.1", 0))
        server = f"127.0.0.1:{bound_but_deaf.getsockname()[1]}"
        assert server in refusal("fit", f"kafka://{server}/raw", "--scale=a=robust", "-o", "s.json")


def check_demo(output):
    lines = output.splitlines()
    standard = next(line for line in lines if line.startswith("f1 ")).split()
    assert (standard[1], standard[-1]) == ("standard", "1")
    assert lines[-2] == "Window 1: no drift"
    assert lines[-1].startswith("Window 2: f3 drifted")
    assert lines[-1].count("drifted") == 1


@pytest.mark.slow
def test_the_demo_on_the_mock_cluster_says_so():
    output = run("demo")
    assert "mock cluster" in output
    check_demo(output)


def test_the_demo_on_a_real_broker(broker):
    output = run("demo", "--broker", broker.servers)
    assert "mock" not in output
    check_demo(output)


def test_a_worker_that_scales_nothing_stops(topics):
    source = topics.create()
    topics.write(source, [{"b": 1}] * 1000)
    with pytest.raises(ss.DataError, match="no field matches 'a'"):
        ss.transform(topics.url(source), topics.url(topics.name()), halving("a"), until_end=True)
