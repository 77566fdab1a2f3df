import json
import signal
import socket
import time

import numpy as np
import pytest
from prometheus_client import generate_latest

import stream_scale as ss
from stream_scale.kafka.metrics import WorkerMetrics
from stream_scale.kafka.monitoring import Endpoint, serve_metrics
from stream_scale.kafka.observer import Commit
from stream_scale.kafka.worker.feature_counts import MOST_LABELS, OTHERS
from tests.support.codecs import Coder
from tests.support.scraping import announced_ports, get, samples, scrape
from tests.support.snapshot_topics import shifted
from tests.support.topics import wait_for
from tests.support.workers import Command, in_background


def counted(batches, snapshot=None):
    """The metrics of a worker that serves `snapshot`, or without one learns every feature."""
    metrics, codec, scaler = WorkerMetrics(), Coder(), ss.StandardScaler()
    frozen = snapshot and snapshot.freeze()
    if snapshot:
        metrics.loaded(snapshot)
    for batch in batches:
        values = [record and json.dumps(record).encode() for record in batch]
        outcome = codec.transform(frozen, values) if frozen else codec.learn(scaler, values)
        metrics.committed(Commit.of([outcome.batch], 0.01))
    return samples(generate_latest(metrics.registry).decode())


def test_counts_equal_numpys():
    random = np.random.default_rng(0)
    values = random.normal(10, 1, (3000, 3))
    values[random.random(values.shape) < [0, 0.2, 0.99]] = np.nan
    records = [
        {"id": 1} | {k: v for k, v in zip("abc", row, strict=True) if n % 2 or v == v}
        for n, row in enumerate(values.tolist())
    ]
    found = counted([records[i : i + 30] for i in range(0, 3000, 30)], shifted(10, "abc"))
    for name, column in zip("abc", values.T, strict=True):
        assert found["missing_values_total"][name,] == np.isnan(column).sum()
        assert found["out_of_range_values_total"][name, "below"] == (column < 9).sum()
        assert found["out_of_range_values_total"][name, "above"] == (column > 11).sum()


def test_tombstones_and_bad_records_lack_no_feature_and_infinity_is_missing():
    batch = [None, {"a": 99, "b": "text"}, {"a": float("inf"), "b": 11}]
    found = counted([batch, [None]], shifted(10, "ab"))
    assert found["missing_values_total"] == {("a",): 1, ("b",): 0}
    assert not any(found["out_of_range_values_total"].values())


def test_a_learning_worker_counts_a_feature_that_vanishes():
    found = counted([[{"a": 1, "b": 1, "name": "x"}], [{"a": 2}, {"a": None}]])
    assert found["missing_values_total"] == {("a",): 1, ("b",): 2}


def test_labels_are_bounded_and_stay_text():
    odd = 'a"} 1 \\'
    wide = {odd: 1, "\n": 1, "x" * 5000: 1} | {f"f{n}": 1 for n in range(2 * MOST_LABELS)}
    missing = counted([[wide, {odd: 1}]])["missing_values_total"]
    assert len(missing) == MOST_LABELS + 1
    assert missing[odd,] == 0
    assert missing[OTHERS,] == len(wide) - MOST_LABELS


def test_empty_polls_do_not_make_a_worker_healthy():
    metrics = WorkerMetrics(patience=0.3)
    with serve_metrics(Endpoint.parse("0"), metrics.registry, metrics.health) as bound:
        assert bound.host == "127.0.0.1"
        assert get(bound.port, "/health") == (503, "starting\n")
        metrics.committed(Commit(1, 0, 0.01, None, []))
        time.sleep(0.4)
        metrics.recovering("cannot commit")
        metrics.idle()
        metrics.lag({0: 0, 1: 5})
        status, text = get(bound.port, "/health")
        assert (status, "stalled" in text, "cannot commit" in text) == (503, True, True)
        assert scrape(bound.port)["healthy"] == {(): 0}
        metrics.lag({})
        assert metrics.health.complaint() is None
        assert get(bound.port, "/other")[0] == 404


def test_a_port_in_use_is_named():
    metrics = WorkerMetrics()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        endpoint = Endpoint(*taken.getsockname())
        with (
            pytest.raises(ss.ConfigError, match=f"{endpoint}.*in use"),
            serve_metrics(endpoint, metrics.registry, metrics.health),
        ):
            pass


@pytest.mark.parametrize("text", ["", "http", ":9100", "host:", "70000", "-1", "::1:9100"])
def test_a_malformed_endpoint_is_refused(text):
    with pytest.raises(ss.ConfigError):
        Endpoint.parse(text)


def test_the_command_serves_its_figures(topics, client_name, tmp_path):
    source, snapshot = topics.create(2), shifted(10)
    snapshot.save(tmp_path / "s.json")
    topics.write(source, [{"a": 10}, {"a": 50}, {"a": None}, {"other": 1}, b"{"])
    job = "transform", topics.url(source), topics.url(topics.name()), "--client", client_name
    with Command(*job, "--snapshot", tmp_path / "s.json", "--metrics", 0) as worker:
        worker.await_log("metrics at")
        (port,) = announced_ports(worker.log)
        wait_for(lambda: scrape(port).get("lag") == {("0",): 0, ("1",): 0})
        found = scrape(port)
        assert get(port, "/health") == (200, "ok\n")
        worker.stop()
    assert (found["records_total"], found["dead_letters_total"]) == ({(): 5}, {(): 2})
    assert found["snapshot_info"] == {(snapshot.id,): 1}
    assert found["missing_values_total"] == {("a",): 1}
    assert found["out_of_range_values_total"] == {("a", "below"): 0, ("a", "above"): 1}
    assert found["commit_seconds_sum"][()] > 0


def test_a_worker_whose_broker_hangs_turns_unhealthy_and_then_recovers(pipeline, broker):
    metrics = WorkerMetrics(patience=6)
    pipeline.write([{"a": 1}])
    with in_background(pipeline.serve, observer=metrics):
        wait_for(lambda: metrics.health.complaint() is None)
        broker.process.send_signal(signal.SIGSTOP)
        try:
            assert "stalled" in wait_for(metrics.health.complaint)
        finally:
            broker.process.send_signal(signal.SIGCONT)
        wait_for(lambda: metrics.health.complaint() is None)
