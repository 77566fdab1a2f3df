"""What stops a worker, the cause it gives, and that the way out works."""

import socket

import pytest
from click.testing import CliRunner

import stream_scale as ss
from stream_scale.cli import main
from stream_scale.kafka.errors import KafkaError, StateError
from stream_scale.kafka.observer import Observer
from tests.support.pipeline import standard
from tests.support.topics import wait_for
from tests.support.workers import in_background

pytestmark = pytest.mark.in_memory


@pytest.fixture
def learned(pipeline):
    pipeline.write([{"a": 1}, {"a": 2}, {"a": 3}])
    pipeline.learn()
    return pipeline


def test_deleted_state(topics, learned):
    topics.delete(learned.state)
    with pytest.raises(StateError, match=r"at offset 3 .* has no state .* new --group"):
        learned.learn()


def test_a_recreated_topic(topics, learned, caplog):
    topics.recreate(learned.source)
    learned.write([{"a": 5}] * 9)
    with pytest.raises(StateError, match=r"with id [-\w]{36}, .* id [-\w]{36}: it was recreated"):
        learned.learn()
    assert learned.learn(learned.freeze(), group=topics.name()).records == 9
    assert "learned from another topic" in caplog.text


@pytest.mark.everywhere
def test_a_topic_recreated_under_a_running_worker(topics, pipeline):
    pipeline.write([{"a": 1}] * 3)
    with in_background(pipeline.serve) as job:
        wait_for(lambda: topics.committed(pipeline.group) or job.done())
        topics.recreate(pipeline.source)
        pipeline.write([{"a": 5}] * 9)
        with pytest.raises(StateError, match=r"deleted or recreated.*new --group"):
            job.result(60)
    assert pipeline.output() == [{"a": 0.0}] * 3


def test_changed_settings(learned):
    with pytest.raises(
        StateError, match=r"scaler.columns.a.clip was null, and is now 3.*new --group"
    ):
        learned.learn(standard(clip=3))
    warm = standard(1).snapshot()
    with pytest.raises(StateError, match=f'warm_start was null, and is now "{warm.id}"'):
        learned.learn(warm)
    with pytest.raises(StateError, match='command was "transform", and is now "fit"'):
        learned.fit()


def test_retention_overtaking_a_stopped_worker(topics, learned):
    learned.write([{"a": 4}] * 7)
    topics.expire(learned.source, before=8)
    with pytest.raises(StateError, match=r"5 offsets are gone.*--allow-gaps"):
        learned.learn()
    assert learned.learn(allow_gaps=True).records == 2
    assert learned.freeze().describe()["a"]["count"] == 5


@pytest.mark.everywhere
def test_retention_overtaking_a_running_worker(topics, new_pipeline):
    pipeline = new_pipeline()
    pipeline.write([{"a": 1, "text": "x" * 500_000}] * 120)  # More than a client fetches ahead.

    class Retention(Observer):
        def committed(self, commit):
            topics.expire(pipeline.source, before=119)

    with pytest.raises(StateError, match=r"starts at 119: \d+ offsets are gone"):
        pipeline.serve(batch_size=5, observer=Retention())


def test_an_offset_past_the_end(pipeline):
    pipeline.write([{"a": 1}])
    pipeline.set_offset(50)
    with pytest.raises(
        StateError, match=r"at offset 50 .* ends at 1.*stream-scale reset.*new sink"
    ):
        pipeline.serve()


@pytest.mark.parametrize("policy", ["delete", "compact,delete"])
def test_an_uncompacted_state_topic(topics, pipeline, policy):
    topics.create(name=pipeline.state, config={"cleanup.policy": policy})
    with pytest.raises(StateError, match=f"cleanup.policy={policy},.*cleanup.policy=compact$"):
        pipeline.learn()


def test_freezing_a_group_that_has_learned_nothing(pipeline):
    with pytest.raises(KafkaError, match="has learned nothing"):
        pipeline.freeze()


def test_learning_without_transactions(pipeline):
    with pytest.raises(ss.ConfigError, match="learning needs transactions"):
        pipeline.learn(at_least_once=True)


def refusal(tmp_path, client, source, sink, *options):
    standard(1).snapshot().save(tmp_path / "scaler.json")
    how = "--snapshot", str(tmp_path / "scaler.json"), "--client", client, "--until-end"
    result = CliRunner().invoke(main, ["transform", source, sink, *how, *options])
    assert result.exit_code == 2, result.output
    (line,) = result.output.splitlines()
    return line


@pytest.mark.everywhere
def test_wrong_topics_get_one_line(topics, client_name, tmp_path):
    name, missing = topics.create(), topics.name()
    source, sink = topics.url(name), topics.url(topics.name())
    assert f"{missing} does not exist" in refusal(tmp_path, client_name, topics.url(missing), sink)
    assert topics.partitions(missing) == 0
    for same in (source, f"kafka://{topics.servers},{topics.servers}/{name}"):
        assert "the same topic" in refusal(tmp_path, client_name, source, same)
    assert "the same topic" in refusal(tmp_path, client_name, source, sink, "--dead-letters", name)


@pytest.mark.on_kafka
@pytest.mark.slow
def test_an_unreachable_broker_gets_one_line(client_name, tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        server = f"127.0.0.1:{deaf.getsockname()[1]}"
        line = refusal(tmp_path, client_name, f"kafka://{server}/a", f"kafka://{server}/b")
    assert "refused" in line.lower()
    assert server in line
