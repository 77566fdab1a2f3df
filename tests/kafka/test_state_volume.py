"""Checkpoints that trail the offsets, so that state grows no faster than the source."""

import threading
import tracemalloc
import zlib

import numpy as np
import pytest

import stream_scale as ss
from stream_scale.kafka import chunks
from stream_scale.kafka.errors import StateError
from stream_scale.kafka.observer import Observer
from stream_scale.kafka.turns import Interrupted
from tests.support.pipeline import learned_and_scaled, numbers
from tests.support.topics import wait_for
from tests.support.workers import in_background

pytestmark = pytest.mark.in_memory

DIGEST = ss.ColumnScaler({"a": ss.QuantileTransformer()})
ROWS = numbers(np.random.default_rng(0).lognormal(size=4000))


class Crash(Exception):
    pass


def crash_after(records):
    class Crasher(Observer):
        left = records

        def committed(self, commit):
            self.left -= commit.records
            if self.left <= 0:
                raise Crash

    return Crasher()


def size(topics, topic):
    return sum(len(m.key() or b"") + len(m.value() or b"") for m in topics.read(topic))


@pytest.mark.slow
def test_state_grows_more_slowly_than_the_source(topics, new_pipeline):
    """200 partitions and 500 records a commit, as a second's worth of a slow topic would be."""
    pipeline, stop, rng = new_pipeline(200), threading.Event(), np.random.default_rng(1)

    class Trickle(Observer):
        seconds = 0

        def committed(self, commit=None):
            self.seconds += 1
            rows = ({"id": 10**9 + n, "site": "north", "a": rng.normal()} for n in range(500))
            stop.set() if self.seconds > 60 else pipeline.write(rows)

    (trickle := Trickle()).committed()
    totals = pipeline.fit(DIGEST, observer=trickle, stop=stop, commit_interval=0)
    stored = size(topics, pipeline.state) + size(topics, f"{pipeline.group}.offsets")
    assert stored < size(topics, pipeline.source)
    assert pipeline.freeze().describe()["a"]["count"] == totals.records == 30_000


def test_a_stop_during_a_rebalance_still_saves_everything(new_pipeline):
    pipeline, stop = new_pipeline(4), threading.Event()
    pipeline.write(ROWS)

    class Disturber(Observer):
        left = 3000

        def committed(self, commit):
            self.left -= commit.records

        def alive(self):
            if self.left <= 0 and not stop.is_set():
                stop.set()
                raise Interrupted

    totals = pipeline.learn(DIGEST, batch_size=50, observer=Disturber(), stop=stop)
    assert 3000 <= totals.records == pipeline.freeze().describe()["a"]["count"] < len(ROWS)


@pytest.mark.everywhere
def test_a_restore_learns_again_what_its_checkpoints_trail(topics, new_pipeline, caplog):
    caplog.set_level("INFO", "stream_scale")
    pipeline = new_pipeline(4)
    pipeline.write(ROWS)
    with pytest.raises(Crash):
        pipeline.learn(DIGEST, batch_size=50, observer=crash_after(3000))
    assert sum(pipeline.freeze().metadata["offsets"].values()) < 2990
    assert "has read past its checkpoints" in caplog.text
    pipeline.learn(DIGEST)
    expected = [learned_and_scaled(DIGEST.clone(), ROWS[p::4]) for p in range(4)]
    assert pipeline.output() == [row for rows in expected for row in rows]
    assert pipeline.freeze().describe()["a"]["count"] == 4000


@pytest.mark.slow
def test_partitions_that_were_never_saved_are_learned_again_from_their_start(new_pipeline):
    pipeline, rows = new_pipeline(100), [{f"f{i}": n * i for i in range(50)} for n in range(300)]
    scaler = ss.ColumnScaler({"f*": ss.StandardScaler()})
    pipeline.write(rows[:200])
    with (
        pytest.raises(Crash),
        in_background(pipeline.fit, scaler, observer=crash_after(200)) as job,
    ):
        job.result()
    assert len(pipeline.freeze().metadata["offsets"]) < 100
    pipeline.write(rows[200:])
    pipeline.fit(scaler)
    assert pipeline.freeze().describe()["f1"]["mean"] == pytest.approx(149.5)


@pytest.mark.slow
def test_everything_is_saved_when_the_source_goes_quiet(topics, new_pipeline):
    pipeline = new_pipeline(4)
    pipeline.write(ROWS)
    with in_background(pipeline.fit, DIGEST, batch_size=50):
        wait_for(lambda: sum(topics.committed(pipeline.group).values()) == 4000)
        wait_for(lambda: pipeline.freeze().describe()["a"]["count"] == 4000, 10)


def test_records_that_a_checkpoint_trails_are_never_skipped_in_silence(topics, pipeline):
    pipeline.write(ROWS)
    with pytest.raises(Crash):
        pipeline.learn(DIGEST, batch_size=50, observer=crash_after(3000))
    topics.expire(pipeline.source, before=3000)
    with pytest.raises(StateError, match=r"offsets are gone.*--allow-gaps"):
        pipeline.learn(DIGEST)


def test_checkpoints_of_a_compacted_source_do_not_trail(topics, new_pipeline):
    pipeline = new_pipeline(config={"cleanup.policy": "compact"})
    pipeline.write(ROWS, key=b"k")
    with pytest.raises(Crash):
        pipeline.learn(DIGEST, batch_size=50, observer=crash_after(3000))
    assert pipeline.freeze().metadata["offsets"] == {"0": topics.committed(pipeline.group)[0]}


@pytest.mark.parametrize("parts", [1, 200])
@pytest.mark.slow
def test_chunks_that_inflate_beyond_all_that_we_write_are_refused_in_bounded_memory(parts):
    packer = zlib.compressobj(9)
    bomb = b"".join(packer.compress(bytes(1 << 20)) for _ in range(200 // parts)) + packer.flush()
    tracemalloc.start()
    with pytest.raises(StateError, match="inflates to more than"):
        chunks.join({chunks.chunk_key(f"part{n}", 0): bomb for n in range(parts)})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 << 20
    sameness = bytes(20 << 20)
    assert chunks.join(dict(chunks.split("ours", sameness))) == {"ours": sameness}
