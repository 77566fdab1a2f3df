"""Frozen serving, topic to topic."""

import json
import time
from decimal import Decimal

import numpy as np
import pytest
from confluent_kafka import Producer
from scipy.stats import rankdata
from sklearn import preprocessing

import stream_scale as ss
from stream_scale.kafka.commit import Committer
from stream_scale.kafka.errors import TransientError
from stream_scale.kafka.observer import Observer, Totals
from stream_scale.records.codec import TryAgain
from stream_scale.records.json.codec import JsonCodec
from tests.support.pipeline import standard
from tests.support.topics import wait_for
from tests.support.workers import Command, in_background

DAY_MS = 86_400_000

pytestmark = pytest.mark.in_memory


@pytest.mark.on_kafka
def test_fit_and_transform_equal_scikit_learn(topics, client_name, tmp_path):
    kinds = ["standard", "minmax", "maxabs", "quantile"]
    data = np.random.default_rng(0).lognormal(0, 2, (20_000, 4)) - 1
    source, sink, path = topics.create(3), topics.name(), tmp_path / "scaler.json"
    topics.write(
        source, ({"id": i, **dict(zip(kinds, row, strict=True))} for i, row in enumerate(data))
    )
    scales = [f"--scale={kind}={kind}" for kind in kinds]
    for arguments in (
        ["fit", topics.url(source), *scales, "-o", path],
        ["transform", topics.url(source), topics.url(sink), "--snapshot", path, "--until-end"],
    ):
        with Command(*arguments, "--client", client_name) as command:
            command.finish()
    records = sorted(topics.records(sink), key=lambda record: record["id"])
    scaled = np.array([[record[kind] for kind in kinds] for record in records])
    peers = preprocessing.scale, preprocessing.minmax_scale, preprocessing.maxabs_scale
    for column, peer in enumerate(peers):
        np.testing.assert_allclose(scaled[:, column], peer(data[:, column]), rtol=0, atol=1e-9)
    mid_ranks = (rankdata(data[:, 3]) - 0.5) / len(data)
    np.testing.assert_allclose(
        scaled[:, 3], mid_ranks, rtol=0, atol=0.001
    )  # Three digests, merged.


@pytest.mark.everywhere
def test_key_headers_timestamp_partition_and_other_fields_are_kept(topics, new_pipeline):
    pipeline, frozen = new_pipeline(3), standard(0, 2).freeze()
    rest = '"id":12345678901234567890,"price":1.234567890123456789012345,"at":{"city":"Łódź"}'
    headers = [("trace", b"1"), ("stream-scale-snapshot", b"upstream"), ("trace", b"2")]
    when = int(time.time() * 1000) - 5000
    value = f'{{"a":5,{rest}}}'.encode()
    pipeline.write([value], partition=2, key=b"\xff", headers=headers, timestamp=when)
    pipeline.serve(frozen)
    (message,) = topics.read(pipeline.sink)
    assert (message.key(), message.partition(), message.timestamp()[1]) == (b"\xff", 2, when)
    assert message.headers() == [*headers[::2], ("stream-scale-snapshot", frozen.id.encode())]
    expected = json.loads(f'{{"a":4.0,{rest}}}', parse_float=Decimal)
    assert json.loads(message.value(), parse_float=Decimal) == expected


@pytest.mark.everywhere
def test_bad_records_are_dead_lettered_and_the_rest_flow(pipeline):
    bad = [b'{"a":', b"[1]", b'{"a":"x"}', b'{"a":1,"b":"\xff"}']
    pipeline.write([{"a": 1}, *bad, None, b'{"a": NaN}', {"a": 3}], key=b"k", headers={"h": b"1"})
    assert pipeline.serve() == Totals(records=8, dead_letters=4)
    assert pipeline.output() == [{"a": 0.0}, None, {"a": None}, {"a": 2.0}]
    letters = pipeline.dead_letters()
    assert [(letter.key(), letter.value()) for letter in letters] == [(b"k", v) for v in bad]
    for offset, letter in enumerate(letters, 1):
        facts = {name: value.decode() for name, value in letter.headers()}
        assert facts["h"] == "1"
        assert facts["stream-scale-topic"] == pipeline.source
        assert (facts["stream-scale-partition"], facts["stream-scale-offset"]) == ("0", str(offset))
        assert facts["stream-scale-reason"]
    assert b"'a'" in dict(letters[2].headers())["stream-scale-reason"]


def test_mostly_bad_records_stop_the_worker_unless_allowed(topics, pipeline):
    pipeline.write([b"a,b"] * 150 + [{"a": 1}])
    with pytest.raises(ss.DataError, match=r"150 of 151 records are bad.*max-bad-share"):
        pipeline.serve()
    assert topics.committed(pipeline.group) == {}
    assert pipeline.serve(max_bad_share=1) == Totals(records=151, dead_letters=150)


@pytest.mark.everywhere
def test_large_records_pass_where_the_topics_allow_them(new_pipeline):
    pipeline = new_pipeline(config={"max.message.bytes": 4_000_000})
    pipeline.write([{"a": 1, "text": "x" * 3_000_000}, b"x" * 3_999_000])
    pipeline.serve()
    assert pipeline.output() == [{"a": 0.0, "text": "x" * 3_000_000}]
    assert [len(letter.value()) for letter in pipeline.dead_letters()] == [3_999_000]


@pytest.mark.everywhere
def test_oversized_output_and_dead_letters_are_no_crash_loop(topics, new_pipeline):
    pipeline = new_pipeline(config={"max.message.bytes": 4_000_000})
    topics.create(name=pipeline.sink)
    topics.create(name=f"{pipeline.sink}.dlq")
    pipeline.write([{"a": 1}, {"a": 2, "text": "x" * 2_000_000}, {"a": 3}])
    pipeline.serve()
    assert pipeline.output() == [{"a": 0.0}, {"a": 2.0}]
    (letter,) = pipeline.dead_letters()
    facts = dict(letter.headers())
    assert facts["stream-scale-offset"] == b"1"
    assert int(facts["stream-scale-truncated"]) > 2_000_000 > len(letter.value()) > 1_000_000


@pytest.mark.on_kafka
def test_a_sink_with_a_small_message_limit_takes_a_backlog(topics, pipeline):
    topics.create(name=pipeline.sink, config={"max.message.bytes": 10_000})
    pipeline.write({"a": i} for i in range(5000))
    pipeline.serve()
    assert pipeline.output() == [{"a": i - 1.0} for i in range(5000)]


@pytest.mark.on_kafka
def test_a_full_producer_queue_loses_and_reorders_nothing(new_pipeline):
    pipeline = new_pipeline(properties={"queue.buffering.max.messages": 5})
    pipeline.write({"a": i} for i in range(200))
    pipeline.serve()
    assert pipeline.output() == [{"a": i - 1.0} for i in range(200)]


@pytest.mark.on_kafka
def test_with_other_partition_counts_records_go_by_key(topics, new_pipeline):
    pipeline, like_java = new_pipeline(2), topics.create(5)
    topics.create(5, name=pipeline.sink)
    producer = Producer({**topics.settings, "partitioner": "murmur2_random"})
    for i in range(40):
        for topic in (pipeline.source, like_java):
            producer.produce(topic, b'{"a":1}', b"key %d" % i)
    producer.flush()
    pipeline.write([{"a": i} for i in range(20)], partition=1)
    pipeline.serve()
    messages = topics.read(pipeline.sink)
    expected = {message.key(): message.partition() for message in topics.read(like_java)}
    assert {message.key(): message.partition() for message in messages} == {**expected, None: 1}
    assert [json.loads(m.value())["a"] + 1 for m in messages if not m.key()] == list(range(20))


@pytest.mark.everywhere
def test_aborted_input_is_skipped_and_a_rerun_adds_only_what_is_new(topics, pipeline):
    topics.transaction(pipeline.source, [{"a": 1}]).commit_transaction()
    topics.transaction(pipeline.source, [{"a": 100}]).abort_transaction()
    wait_for(lambda: topics.ends(pipeline.source) == {0: 4})
    assert pipeline.serve().records == 1
    assert topics.committed(pipeline.group) == {0: 4}
    assert pipeline.serve().records == 0
    pipeline.write([{"a": 2}])
    assert pipeline.serve().records == 1
    assert pipeline.output() == [{"a": 0.0}, {"a": 1.0}]


def test_until_end_leaves_later_records_for_the_next_run(pipeline):
    class Writer(Observer):
        def committed(self, commit):
            pipeline.write([{"a": 9}] * 3)

    pipeline.write([{"a": 1}] * 3)
    assert pipeline.serve(observer=Writer(), batch_size=2).records == 3
    assert pipeline.serve().records == 6


def test_an_outage_of_the_codec_pauses_and_dead_letters_nothing(pipeline):
    class Flaky(JsonCodec):
        outages = 2

        def decode(self, *arguments):
            self.outages -= 1
            if self.outages >= 0:
                raise TryAgain("the registry is down")
            return super().decode(*arguments)

    pipeline.write([{"a": 1}, {"a": 2}])
    assert pipeline.serve(codec=Flaky()) == Totals(records=2)
    assert pipeline.output() == [{"a": 0.0}, {"a": 1.0}]


def test_a_batch_too_large_to_commit_in_time_shrinks_until_it_fits(pipeline, monkeypatch):
    start = Committer.start

    def slow_link(committer, outgoing, *rest):
        if sum(len(each.records) for each in outgoing) > 30:
            raise TransientError("the transaction timed out")
        return start(committer, outgoing, *rest)

    monkeypatch.setattr(Committer, "start", slow_link)
    pipeline.write({"a": i} for i in range(50))
    pipeline.serve(batch_size=100)
    assert pipeline.output() == [{"a": i - 1.0} for i in range(50)]


def test_the_observer_hears_of_commits_lag_and_idleness(pipeline):
    heard = {}

    class Listener(Observer):
        def committed(self, commit):
            heard["values"] = next(commit.batches[0].features()).values.tolist()

        def lag(self, behind):
            heard["lag"] = dict(behind)

        def idle(self):
            heard["idle"] = True

    pipeline.write([{"a": 7}])
    with in_background(pipeline.serve, observer=Listener()) as job:
        wait_for(lambda: heard == {"values": [[7.0]], "lag": {0: 0}, "idle": True} or job.done())
    assert job.result().records == 1
