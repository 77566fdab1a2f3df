"""`status`, `reset` and `replay`."""

import json
import time

import pytest

import stream_scale as ss
from stream_scale.kafka.errors import StateError, TransientError
from tests.support.commands import invoke, refusal, run
from tests.support.memory.client import MemoryProducer
from tests.support.pipeline import numbers, standard
from tests.support.topics import wait_for
from tests.support.workers import in_background

pytestmark = pytest.mark.in_memory


def status(pipeline):
    return json.loads(run(*pipeline.command("status", "--json")))


@pytest.mark.everywhere
def test_status_shows_lag_members_snapshot_and_dead_letters(topics, new_pipeline):
    pipeline, frozen = new_pipeline(2), standard(0, 2).freeze()
    pipeline.write([*numbers([1, 2, 3]), {"a": "\x1b[31m"}])
    with in_background(pipeline.serve, frozen):
        wait_for(lambda: topics.committed(pipeline.group) == {0: 2, 1: 2})
        assert [sorted(m["partitions"]) for m in status(pipeline)["members"]] == [[0, 1]]
        assert "stop all its members" in refusal(*pipeline.command("reset", "--remove", "--yes"))
    pipeline.write(numbers(range(5)))
    topics.forget(pipeline.group)
    found = status(pipeline)
    assert [(p["offset"], p["end"], p["lag"]) for p in found["partitions"]] == [
        (2, 5, 3),
        (2, 4, 2),
    ]
    assert (found["lag"], found["members"], found["state"]) == (5, [], None)
    assert (found["snapshot"], found["dead_letters"]["waiting"]) == (frozen.id, 1)
    table = run(*pipeline.command("status"))
    assert all(text in table for text in (frozen.id, "1 waiting", "'a'", "Lag:          5"))


def test_status_shows_the_state_of_a_fit_and_refuses_an_unknown_job(topics, pipeline):
    source = topics.url(pipeline.source)
    assert "has never read" in refusal(*pipeline.command("status"))
    pipeline.write(numbers([1, 2]))
    pipeline.fit()
    found = json.loads(run("status", source, "--group", pipeline.group, "--json"))
    assert (found["state"]["settings"]["command"], found["partitions"][0]["checkpoint"]) == (
        "fit",
        2,
    )
    assert invoke("status", source).exit_code == 2


@pytest.mark.everywhere
def test_reset_mends_every_partition_at_once_after_asking(topics, new_pipeline):
    pipeline = new_pipeline(3)
    pipeline.write(numbers(range(9)))
    pipeline.learn()
    pipeline.write(numbers(range(9, 18)))
    topics.set_offsets(pipeline.group, pipeline.source, moved := {0: 1, 1: 3, 2: 6})
    with pytest.raises(StateError, match=r"has offset 1 .* up to offset 3.*stream-scale reset"):
        pipeline.learn()
    for answer in ("n\n", ""):
        declined = invoke(*pipeline.command("reset"), stdin=answer)
        assert (declined.exit_code, topics.committed(pipeline.group)) == (2, moved)
    shown = run(*pipeline.command("reset"), stdin="y\n").splitlines()
    assert "0 goes from offset 1 to 3" in shown[1]
    assert "2 goes from offset 6 to 3" in shown[2]
    assert "twice" in shown[2]
    assert "are right" in run(*pipeline.command("reset"))
    pipeline.learn()
    assert pipeline.freeze().describe()["a"]["count"] == len(pipeline.output()) == 18


def test_reset_never_goes_back_over_what_a_frozen_worker_has_served(topics, pipeline):
    for job in (pipeline.learn, pipeline.serve):
        pipeline.write(numbers(range(5)))
        job()
    pipeline.set_offset(0)
    run(*pipeline.command("reset", "--yes"))
    assert pipeline.learn().records == 0


def test_reset_mends_an_offset_past_the_end_and_says_what_repeats(topics, pipeline):
    pipeline.write(numbers([1]))
    pipeline.set_offset(50)
    assert "written twice" in run(*pipeline.command("reset", "--yes"))
    assert pipeline.serve().records == 1


@pytest.mark.everywhere
def test_a_removed_job_starts_anew_and_keeps_its_output(topics, pipeline):
    pipeline.write([*numbers([1, 2]), b"{"])
    pipeline.learn()
    shown = run(*pipeline.command("reset", "--remove", "--yes"))
    assert all(text in shown for text in (pipeline.state, "freeze first", "records again"))
    wait_for(
        lambda: (
            not topics.partitions(pipeline.state) + topics.partitions(f"{pipeline.group}.offsets")
        )
    )
    assert "there is no job" in refusal(*pipeline.command("reset", "--remove", "--yes"))
    assert (len(pipeline.output()), len(pipeline.dead_letters())) == (2, 1)
    assert pipeline.learn(standard(clip=3)).records == 3


def snapshot_of(*names):
    scaler = ss.ColumnScaler({"f*": ss.StandardScaler()})
    for value in (0, 2):
        scaler.learn_one(dict.fromkeys(names, value))
    return scaler.freeze()


@pytest.mark.everywhere
def test_replay_sends_each_letter_through_once_as_it_came(topics, new_pipeline):
    pipeline, when, headers = new_pipeline(2), int(time.time() - 600) * 1000, [("trace", b"1")]
    pipeline.write([{"f1": 1}] * 4)
    pipeline.write(
        [{"f1": 2, "f2": 5}, b"{"], partition=1, key=b"k", timestamp=when, headers=headers
    )
    pipeline.serve(snapshot_of("f1"))
    assert "Replayed 2 dead letters" in run(*pipeline.command("replay"))
    topics.forget(f"{pipeline.group}.replay")
    assert "Replayed 0" in run(*pipeline.command("replay"))
    assert status(pipeline)["dead_letters"]["waiting"] == 0
    pipeline.serve(wider := snapshot_of("f1", "f2"))
    *_, mended = output = topics.read(pipeline.sink)
    assert (len(output), json.loads(mended.value())) == (5, {"f1": 1.0, "f2": 4.0})
    assert (mended.partition(), mended.key(), mended.timestamp()[1]) == (1, b"k", when)
    assert mended.headers() == [*headers, ("stream-scale-snapshot", wider.id.encode())]
    assert status(pipeline)["dead_letters"]["waiting"] == 1


def test_a_replay_whose_commit_fails_repeats_nothing(topics, pipeline, monkeypatch):
    pipeline.write([b"%d" % n for n in range(1200)])
    pipeline.serve(max_bad_share=1)
    commit, calls = MemoryProducer.commit, []

    def second_is_lost(producer, *arguments):
        calls.append(producer.flush())
        if len(calls) == 2:
            raise TransientError("no answer")
        commit(producer, *arguments)

    monkeypatch.setattr(MemoryProducer, "commit", second_is_lost)
    run(*pipeline.command("replay", "--to", "again"))
    assert topics.records("again") == list(range(1200))


def test_a_truncated_letter_is_fetched_whole_or_else_kept(topics, new_pipeline):
    pipeline, large = new_pipeline(config={"max.message.bytes": 4_000_000}), b"x" * 2_000_000
    topics.create(name=f"{pipeline.sink}.dlq")
    pipeline.write([large, large + b"y"], key=b"k")
    pipeline.serve(max_bad_share=1)
    topics.expire(pipeline.source, before=1)
    assert "Kept 1" in run(*pipeline.command("replay"))
    assert [(m.key(), m.value()) for m in topics.read(pipeline.source)] == [
        (b"k", large + b"y")
    ] * 2
    assert status(pipeline)["dead_letters"]["waiting"] == 1


def test_replay_does_not_overwrite_newer_records_of_a_compacted_source(new_pipeline):
    pipeline = new_pipeline(config={"cleanup.policy": "compact"})
    pipeline.write([b"{", {"a": 1}], key=b"k")
    pipeline.serve()
    assert "--to" in refusal(*pipeline.command("replay"))
