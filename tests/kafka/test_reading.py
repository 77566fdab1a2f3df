"""Reading and writing topics outside a group."""

import json
import threading
from datetime import UTC, datetime

import pytest

import stream_scale as ss
from stream_scale.kafka.address import Address
from stream_scale.kafka.errors import TooLargeError
from stream_scale.kafka.reader import read_topic
from stream_scale.kafka.tail import tail_topic
from stream_scale.kafka.writer import TopicWriter
from stream_scale.records.batch import Messages

pytestmark = pytest.mark.in_memory


def read(pipeline, **options):
    batches = read_topic(pipeline.address(pipeline.source), pipeline.connection, **options)
    return [json.loads(value)["a"] for batch in batches for value in batch.values]


def test_partitions_come_in_order_with_progress(new_pipeline):
    pipeline, steps = new_pipeline(3), []
    pipeline.write([{"a": 5}, {"a": 6}], partition=2)
    pipeline.write([{"a": 7}], partition=0)
    assert read(pipeline, progress=lambda *step: steps.append(step)) == [7, 5, 6]
    assert (steps[0], steps[-1]) == ((1, 3), (3, 3))


@pytest.mark.everywhere
def test_a_period_is_kept_though_timestamps_are_out_of_order(new_pipeline):
    pipeline = new_pipeline(2, config={"retention.ms": -1})
    for second in (10, 20, 40, 15, 30, 29):
        pipeline.write([{"a": second}], partition=0, timestamp=second * 1000)
    pipeline.write([{"a": 1}], partition=1, timestamp=1000)
    since, until = (datetime.fromtimestamp(second, UTC) for second in (20, 30))
    assert read(pipeline, since=since, until=until) == [20, 29]
    assert read(pipeline, until=since.replace(tzinfo=None)) == [10, 15, 1]
    with pytest.raises(ss.ConfigError, match="must come before"):
        read(pipeline, since=until, until=since)


@pytest.mark.everywhere
@pytest.mark.slow
def test_an_open_transaction_hides_later_records_and_is_reported(topics, pipeline, caplog):
    topics.transaction(pipeline.source, [{"a": 1}]).commit_transaction()
    topics.transaction(pipeline.source, [{"a": 2}]).abort_transaction()
    producer = topics.transaction(pipeline.source, [{"a": 3}])
    pipeline.write([{"a": 4}])
    assert read(pipeline) == [1]
    assert "an open transaction hides the last 2 offsets" in caplog.text
    producer.abort_transaction()


@pytest.mark.everywhere
def test_what_is_written_can_be_followed(topics, pipeline):
    address, stop, seen = pipeline.address(topics.name()), threading.Event(), []
    with TopicWriter(address, pipeline.connection) as writer:
        writer.write(Messages.of([b"1", None], headers=[[("h", b"x")]] * 2))
        for batch in tail_topic(address, pipeline.connection, stop=stop):
            seen += batch.values
            if len(seen) == 2:
                writer.write(Messages.of([b"3"]))
            if len(seen) == 3:
                stop.set()
        with pytest.raises(TooLargeError):
            writer.write(Messages.of([b"x" * 2_000_000]))
    assert seen == [b"1", None, b"3"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("kafka://host/raw", "is not HOST:PORT"),
        ("kafka://host:99999/raw", "is not HOST:PORT"),
        ("kafka://host:9092", "is not a topic name"),
        ("kafka://host:9092/a/b", "is not a topic name"),
        ("kafka://host:9092/..", "is not a topic name"),
        ("kafka://me:hunter2@host:9092/raw", "takes no credentials"),
        ("kafka://me:hunter2/x@host:9092/raw", "takes no credentials"),
    ],
)
def test_a_bad_address_is_refused_with_the_cause(text, cause):
    with pytest.raises(ss.ConfigError, match=cause) as refusal:
        Address.parse(text)
    assert "hunter2" not in str(refusal.value)
