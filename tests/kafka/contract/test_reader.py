import pytest

from stream_scale.kafka.errors import OutOfRangeError
from tests.support.clients import numbered, outgoing, read_to, values_of
from tests.support.topics import wait_for

pytestmark = pytest.mark.everywhere


def test_polls_keep_order_and_their_limit(session, topics):
    topic = topics.create(3)
    topics.write(topic, numbered(0, 300))
    reader = session.reader(topic, dict.fromkeys(range(3), 0))
    seen = {partition: [] for partition in range(3)}

    def has_read_all():
        batches = reader.poll(70, 0.05)
        assert sum(map(len, batches)) <= 70
        assert len({batch.partition for batch in batches}) == len(batches)
        for batch in batches:
            seen[batch.partition] += zip(batch.offsets, batch.values, strict=True)
        assert [reader.position(partition) for partition in seen] == [*map(len, seen.values())]
        return sum(map(len, seen.values())) == 300

    wait_for(has_read_all)
    assert seen == {p: list(enumerate(numbered(0, 300)[p::3])) for p in range(3)}


def test_starting_again_drops_what_was_fetched(session, topics):
    topic = topics.create()
    topics.write(topic, numbered(0, 100))
    reader = session.reader(topic, {0: 0})
    wait_for(lambda: reader.poll(10, 0.05))
    for offset in (50, 5):
        reader.start({0: offset})
        assert reader.position(0) == offset
        assert values_of(read_to(reader, {0: 100})) == numbered(offset, 100)


def test_a_paused_partition_is_silent_until_started(session, topics):
    topic = topics.create(2)
    topics.write(topic, numbered(0, 100), partition=0)
    reader = session.reader(topic, {0: 0})
    wait_for(lambda: reader.poll(10, 0.05))
    reader.pause([0])
    reader.start({1: 0})
    topics.write(topic, [b"other"], partition=1)
    assert values_of(read_to(reader, {1: 1})) == [b"other"]
    reader.start({0: 10})
    assert values_of(read_to(reader, {0: 100})) == numbered(10, 100)


def test_the_position_passes_markers_and_aborted_records(session, topics):
    topic, name = topics.create(), topics.name()
    session.transaction(name, outgoing(topic, [b"kept"])).commit(topic, {}, None)
    session.transaction(name, outgoing(topic, [b"aborted"])).abort()
    assert values_of(read_to(session.reader(topic, {0: 0}), {0: 4})) == [b"kept"]


def test_a_compacted_topic_is_read_past_its_gaps_and_emptied_markers(session, topics):
    cleaning = {"segment.ms": "50", "min.cleanable.dirty.ratio": "0", "delete.retention.ms": "0"}
    topic = topics.create(1, {"cleanup.policy": "compact", **cleaning})
    session.transaction(name := topics.name(), outgoing(topic, [b"aborted"], keys=[b"k"]))
    # The marker of a fenced producer is all that its new epoch wrote, so its batch stays, empty.
    session.transaction(name, outgoing(topic, []))
    topics.write(topic, [b"kept"], key=b"j")
    size = len(topics.read(topic))

    def has_been_cleaned():
        nonlocal size
        topics.write(topic, [b"filler"], key=b"k")
        size += 1
        return len(topics.read(topic)) < size - 2

    for _ in range(4):  # A marker is emptied some passes after its records are gone.
        wait_for(has_been_cleaned)
        size = len(topics.read(topic))
    batches = read_to(session.reader(topic, {0: 0}), topics.ends(topic))
    assert set(values_of(batches)) == {b"kept", b"filler"}


@pytest.mark.parametrize("offset", [2, 50])
def test_an_offset_that_is_gone_or_not_yet_there_is_never_skipped(session, topics, offset):
    topic = topics.create()
    topics.write(topic, numbered(0, 10))
    topics.expire(topic, before=5)
    reader = session.reader(topic, {0: offset})
    with pytest.raises(OutOfRangeError):
        wait_for(lambda: reader.poll(10, 0.05))
