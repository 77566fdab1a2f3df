"""Where a job starts: as a new group, after its offsets have expired, and on an upgraded broker."""

import time
from datetime import UTC, datetime, timedelta

import pytest

import stream_scale as ss
from stream_scale.kafka.errors import KafkaError, StateError
from tests.support.commands import refusal, run, write_lines
from tests.support.fault_jobs import assert_each_record_once
from tests.support.pipeline import learned_and_scaled, numbers, standard
from tests.support.topics import wait_for
from tests.support.workers import in_background

pytestmark = pytest.mark.in_memory


@pytest.mark.everywhere
@pytest.mark.parametrize("job", ["serve", "learn", "watch"])
def test_a_job_whose_offsets_expired_goes_on_from_where_it_was(topics, new_pipeline, job):
    pipeline = new_pipeline(2)
    for part in (range(24), range(24, 40)):
        pipeline.write(numbers(part))
        getattr(pipeline, job)()
        topics.forget(pipeline.group)
    if job == "watch":
        assert_each_record_once(pipeline.output(), {0: 20, 1: 20})
        return
    rows = [numbers(range(partition, 40, 2)) for partition in range(2)]
    scale = (lambda own: learned_and_scaled(standard(), own)) if job == "learn" else None
    expected = [scale(own) if scale else [{"a": row["a"] - 1} for row in own] for own in rows]
    assert pipeline.output() == expected[0] + expected[1]


def test_expired_offsets_repeat_nothing_at_least_once_or_under_an_odd_name(topics, pipeline):
    group = "scaling: été/1"
    for value in (1, 2):
        pipeline.write(numbers([value]))
        pipeline.serve(group=group, at_least_once=True)
        topics.forget(group)
    assert pipeline.output() == numbers([0, 1])


def test_an_operator_can_still_rewind_a_frozen_group(pipeline):
    pipeline.write(numbers([1, 2]))
    pipeline.serve()
    pipeline.set_offset(1)
    assert pipeline.serve().records == 1


def test_the_notes_on_an_earlier_topic_of_the_same_name_are_ignored(topics, pipeline):
    pipeline.write(numbers([1, 2]))
    pipeline.serve()
    topics.recreate(pipeline.source)
    pipeline.write(numbers([5, 6, 7]))
    assert pipeline.serve().records == 3


@pytest.mark.parametrize("job", ["serve", "watch"])
def test_without_leave_to_keep_notes_expired_offsets_stop_the_job(topics, memory, pipeline, job):
    def policy(config):
        if config.get("cleanup.policy") == "compact":
            raise KafkaError("topic authorization failed")

    memory.policy = policy
    for _ in range(2):
        pipeline.write(numbers(range(10)))
        getattr(pipeline, job)()
    written = pipeline.output()
    topics.forget(pipeline.group)
    with pytest.raises(StateError, match=r"offsets may have expired.*--since"):
        getattr(pipeline, job)()
    getattr(pipeline, job)(since=datetime.now(UTC) + timedelta(seconds=1))
    assert pipeline.output() == written


def test_learning_after_frozen_serving_catches_up_and_repeats_nothing(pipeline):
    for start, job in enumerate((pipeline.learn, pipeline.serve, pipeline.learn)):
        pipeline.write({"n": n, "a": n} for n in range(1000 * start, 1000 * start + 1000))
        job()
    assert [record["n"] for record in pipeline.output()] == list(range(3000))
    assert pipeline.freeze().describe()["a"]["count"] == 3000


@pytest.mark.everywhere
def test_since_places_a_new_group_and_no_other(topics, new_pipeline):
    pipeline, now = new_pipeline(2), int(time.time())
    pipeline.write(numbers([1, 2]), timestamp=1000 * (now - 100))
    pipeline.write(numbers([3]), timestamp=1000 * (now - 10))
    pipeline.learn(since=datetime.fromtimestamp(now - 50, UTC))
    assert topics.committed(pipeline.group) == {0: 2, 1: 1}
    topics.grow(pipeline.source, 3)
    pipeline.write(numbers([4, 5, 6]))
    pipeline.learn(since="latest")
    assert pipeline.freeze().describe()["a"]["mean"] == 4.5


@pytest.mark.parametrize("job", ["serve", "learn", "fit"])
@pytest.mark.thorough
def test_latest_is_fixed_at_the_first_start_for_all_members(topics, new_pipeline, job):
    pipeline = new_pipeline(4)
    pipeline.write(numbers(range(8)))
    work = getattr(pipeline, job)
    with in_background(work, since="latest"), in_background(work, since="latest"):
        wait_for(lambda: topics.committed(pipeline.group))
    assert topics.committed(pipeline.group) == dict.fromkeys(range(4), 2)
    pipeline.write(numbers(range(4)))
    assert work(since="latest").records == 4


def test_the_commands_take_since(topics, pipeline, tmp_path):
    pipeline.write(numbers([1]), timestamp=int(time.time() - 7200) * 1000)
    pipeline.write(numbers([2, 4]))
    scale, source = ("--scale", "a=standard"), topics.url(pipeline.source)
    run(*pipeline.command("transform", "--learn", *scale, "--since", "1h", "--until-end"))
    assert pipeline.output() == numbers([0, 1])
    run("fit", source, *scale, "--group", "late", "--since", "latest", "--until-end")
    assert topics.committed("late") == {0: 3}
    run("fit", source, *scale, "--since", "1h", "-o", tmp_path / "s.json")
    assert ss.Snapshot.load(tmp_path / "s.json").describe()["a"]["mean"] == 3
    assert "--group" in refusal(
        "fit", source, *scale, "--since", "latest", "-o", tmp_path / "s.json"
    )
    files = write_lines(tmp_path / "a.jsonl", numbers([1])), tmp_path / "b.jsonl"
    assert "--since" in refusal("transform", *files, "--learn", *scale, "--since", "1h")


def test_an_upgrade_that_gives_the_topic_an_id_is_no_recreation(
    topics, memory, new_pipeline, caplog
):
    pipeline, memory.has_ids = new_pipeline(2), False
    pipeline.write(numbers([1, 2]))
    with in_background(pipeline.learn) as job:
        wait_for(lambda: len(pipeline.output()) == 2 or job.done())
        memory.has_ids = True
        pipeline.write(numbers([3]))
        wait_for(lambda: len(pipeline.output()) == 3 or job.done())
    job.result()
    topics.forget(pipeline.group)
    pipeline.write(numbers([4]))
    assert pipeline.learn().records == 1
    assert pipeline.freeze().describe()["a"]["count"] == 4
    assert "another topic" not in caplog.text
