"""The topics that jobs create, and what an existing sink will not take."""

import time

import pytest

import stream_scale as ss
from stream_scale.kafka.errors import KafkaError
from tests.support.commands import refusal, run, write_lines
from tests.support.memory.client import MemoryProducer
from tests.support.pipeline import numbers, standard
from tests.support.topics import Topics, wait_for

pytestmark = pytest.mark.in_memory

HOUR_MS, DAY_MS = 3_600_000, 86_400_000


def from_now(milliseconds):
    return int(time.time() * 1000 + milliseconds)


@pytest.mark.everywhere
def test_a_new_sink_is_like_its_source_and_dead_letters_are_kept(topics, new_pipeline):
    config = {"retention.ms": "-1", "retention.bytes": "9000000", "compression.type": "zstd"}
    pipeline = new_pipeline(2, config | {"message.timestamp.after.max.ms": str(DAY_MS)})
    pipeline.write(numbers([1]), timestamp=DAY_MS)
    pipeline.write(numbers([2]), timestamp=from_now(2 * HOUR_MS))
    pipeline.serve()
    assert pipeline.output() == numbers([0, 1])
    assert config.items() <= topics.config(pipeline.sink).items()
    assert topics.partitions(pipeline.sink) == 2
    letters = topics.config(f"{pipeline.sink}.dlq")
    assert (letters["retention.ms"], letters["retention.bytes"]) == ("-1", "-1")


def test_every_topic_is_as_safe_as_the_source(topics, memory, pipeline):
    memory.brokers = 3
    pipeline.source = topics.create(1, {"min.insync.replicas": 2}, replicas=3)
    pipeline.write(numbers(range(10)))
    pipeline.learn()
    pipeline.sink, pipeline.group = topics.name(), topics.name()
    pipeline.watch()
    assert len(made := memory.topics.keys() - {next(iter(memory.topics))}) == 7
    assert {(topics.replicas(t), topics.config(t)["min.insync.replicas"]) for t in made} == {
        (3, "2")
    }
    ss.publish(standard(1).snapshot(), topics.url("scalers"))
    assert topics.replicas("scalers") == 3


def test_a_cluster_that_refuses_settings_gets_only_what_is_needed(topics, memory, new_pipeline):
    def policy(config):
        fixed = {"segment.bytes", "segment.ms"} & config.keys()
        if fixed or int(config.get("max.message.bytes", 0)) > 8 << 20:
            raise KafkaError("the policy refuses it")

    pipeline = new_pipeline(config={"max.message.bytes": 8 << 20, "segment.bytes": 1 << 28})
    memory.policy = policy
    pipeline.write(numbers([1]), timestamp=from_now(-12 * DAY_MS))
    pipeline.write([{"a": 3}, b"x" * 5_000_000])
    pipeline.learn()
    ss.publish(pipeline.freeze(), topics.url(topics.name()))
    assert pipeline.output() == numbers([0, 1])
    assert [len(letter.value()) for letter in pipeline.dead_letters()] == [5_000_000]
    assert topics.config(pipeline.sink)["retention.ms"] == str(14 * DAY_MS)
    assert topics.config(f"{pipeline.sink}.dlq")["retention.ms"] == "-1"


@pytest.mark.on_kafka
def test_records_that_outlived_the_sources_retention_outlive_the_sinks(new_broker):
    often = {"log.retention.check.interval.ms": 200, "log.initial.task.delay.ms": 0}
    with new_broker(often) as broker:
        topics = Topics(broker.servers)
        source, witness = topics.create(1, {"retention.ms": -1}), topics.create()
        ages = [12 * DAY_MS - n * DAY_MS // 50 for n in range(300)]
        topics.send(source, [(0, b'{"a": 1}', {"timestamp": from_now(-age)}) for age in ages])
        topics.alter(source, {"retention.ms": 7 * DAY_MS})
        frozen, sink = standard(0, 2).freeze(), topics.name()
        ss.transform(topics.url(source), topics.url(sink), frozen, until_end=True, batch_size=100)
        for _ in range(2):  # Retention has then had a whole round.
            topics.write(witness, [b"old"], timestamp=from_now(-12 * DAY_MS))
            wait_for(lambda: topics.start(witness) == topics.ends(witness)[0])
        assert len(topics.read(sink)) == 300


@pytest.mark.parametrize(("source_days", "age_days"), [(-1, 1000), (7, 12)])
def test_a_sink_that_would_delete_a_backfill_at_once_is_refused(
    topics, new_pipeline, source_days, age_days
):
    pipeline = new_pipeline(config={"retention.ms": max(source_days * DAY_MS, -1)})
    topics.create(name=pipeline.sink)
    pipeline.write(numbers([1]), timestamp=from_now(-age_days * DAY_MS))
    with pytest.raises(KafkaError, match=r"would delete the output at once.*LogAppendTime"):
        pipeline.serve()
    assert pipeline.serve(allow_gaps=True).records == 1


def test_one_old_record_among_new_ones_stops_nothing(topics, new_pipeline):
    pipeline = new_pipeline(config={"retention.ms": -1})
    topics.create(name=pipeline.sink)
    pipeline.write(numbers([1, 2]))
    for _ in range(2):
        pipeline.write(numbers([3]), timestamp=DAY_MS)
        pipeline.serve()
    assert pipeline.output() == numbers([0, 1, 2, 2])


@pytest.mark.parametrize(
    ("config", "odd", "cause"),
    [
        ({}, {"hours": 2, "key": b"k"}, b"3600000 ms after"),
        ({"message.timestamp.before.max.ms": HOUR_MS}, {"hours": -2, "key": b"k"}, b"ms before"),
        ({"cleanup.policy": "compact"}, {"hours": 0, "key": None}, b"without a key"),
    ],
    ids=["ahead", "behind", "keyless"],
)
@pytest.mark.everywhere
def test_a_record_that_the_sink_refuses_is_a_dead_letter(topics, new_pipeline, config, odd, cause):
    pipeline = new_pipeline(config={"message.timestamp.after.max.ms": DAY_MS})
    topics.create(name=pipeline.sink, config=config)
    pipeline.write(numbers([1]), key=b"k")
    pipeline.write(numbers([2]), key=odd["key"], timestamp=from_now(odd["hours"] * HOUR_MS))
    pipeline.write(numbers([3]), key=b"j")
    pipeline.serve()
    assert pipeline.output() == numbers([0, 2])
    (letter,) = pipeline.dead_letters()
    assert cause in dict(letter.headers())["stream-scale-reason"]


def test_a_dead_letter_topic_that_deletes_is_named(topics, pipeline, caplog):
    topics.create(name=f"{pipeline.sink}.dlq")
    pipeline.write([{"a": 1}, b"{"])
    pipeline.serve()
    assert "will delete its dead letters" in caplog.text


@pytest.fixture
def load(topics, client_name, tmp_path):
    """The arguments that scale a file of 30,000 records into a new topic, and that topic."""
    standard(0, 2).snapshot().save(tmp_path / "s.json")
    rows = ({"a": n, "text": "x" * 300} for n in range(30_000))
    source, sink = write_lines(tmp_path / "in.jsonl", rows), topics.name()
    options = "--snapshot", tmp_path / "s.json", "--client", client_name
    return ("transform", source, topics.url(sink), *options), sink


@pytest.mark.everywhere
@pytest.mark.slow
def test_a_file_that_fails_part_way_is_on_the_topic_once_after_another_run(topics, load):
    arguments, sink = load
    whole = arguments[1].read_text()
    arguments[1].write_text(whole + '{"a": "text"}\n' * 40_000)
    assert "records are bad" in refusal(*arguments)
    assert sum(topics.ends(sink).values()) > 10_000
    arguments[1].write_text(whole + '{"a": "text"}\n')
    run(*arguments)
    assert [record["a"] for record in topics.records(sink)] == list(range(-1, 29_999))
    assert len(topics.read(f"{sink}.dlq")) == 1
    assert topics.config(f"{sink}.dlq")["retention.ms"] == "-1"


@pytest.mark.slow
def test_the_next_run_ends_what_a_killed_one_left_open(topics, load, monkeypatch):
    arguments, sink = load
    with monkeypatch.context() as killed:
        killed.setattr(MemoryProducer, "commit", lambda *_: None)
        run(*arguments)
    run(*arguments)
    assert len(topics.read(sink)) == 30_000
