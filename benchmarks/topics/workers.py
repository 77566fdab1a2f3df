"""The rows for workers. Two sides' outputs are compared before their speeds are."""

import json
from collections.abc import Iterator

import numpy as np
import pytest

from benchmarks.harness import Row
from benchmarks.topics.bench import Bench
from benchmarks.topics.cases import INFLATING, USUAL, Case
from benchmarks.topics.measure import Throughput, latencies

STREAMS = "Kafka Streams"
MODES = {"frozen": False, "learning": True}
LIBRARIES = ("kafka-python", "confluent-kafka")
MOST_MEGABYTES = 250


def case_rows(bench: Bench, case: Case) -> Iterator[Row]:
    programs = bench.programs
    with bench.backlog(case) as source:
        floor = bench.measure(programs.floor(case), source)
        peaks = []
        for mode, learn in MODES.items():
            ours = bench.measure(programs.ours(case, learn=learn), source)
            peer = bench.measure(programs.streams(case, learn=learn), source)
            check_same(ours, peer)
            # Where the broker is the limit, nine tenths of the floor will do.
            broker_limit = max(0.9 * floor.records_a_second / peer.records_a_second, 1)
            goals = (min(2, broker_limit), 3) if case.is_plain else (1.5, 2)
            yield from compared(f"{case.title}, {mode}", ours, STREAMS, peer, floor, *goals)
            peaks.append(ours.peak_megabytes)
    yield Row(f"{case.title}, peak memory", "MB", max(peaks), bound=MOST_MEGABYTES)


def kind_rows(bench: Bench) -> Iterator[Row]:
    """The peer has only a standard scaler, so the other kinds are compared with ours."""
    standard = bench.on_usual(learn=False).records_a_second
    for kind in ("robust", "quantile-normal", "yeo-johnson"):
        for mode, learn in MODES.items():
            ours = bench.measure(bench.programs.ours(USUAL, kind=kind, learn=learn), bench.usual)
            rates = ours.records_a_second, "standard, frozen", standard
            yield Row(f"{kind}, {mode}", "records/s", *rates, goal=0.5, higher_is_better=True)


def client_rows(bench: Bench) -> Iterator[Row]:
    for mode, learn in MODES.items():
        program = bench.programs.ours(USUAL, client="confluent-kafka", learn=learn)
        ours = bench.measure(program, bench.usual)
        peer = bench.measure(bench.programs.streams(USUAL, learn=learn), bench.usual)
        check_same(ours, peer)
        assert contents(ours) == contents(bench.on_usual(learn=learn)), (
            "the clients' outputs differ"
        )
        yield from compared(f"{USUAL.title}, {mode}, confluent-kafka", ours, STREAMS, peer)


def inflation_rows(bench: Bench) -> Iterator[Row]:
    values = [json.dumps(record).encode() for record in INFLATING.records(2000)]
    with bench.backlog(INFLATING, values, times=5) as source:
        for client in LIBRARIES:
            run = bench.measure(bench.programs.ours(INFLATING, client=client, learn=False), source)
            work = f"{INFLATING.title}, {client}, peak memory"
            yield Row(work, "MB", run.peak_megabytes, bound=MOST_MEGABYTES)


def latency_rows(bench: Bench) -> Iterator[Row]:
    seconds, programs = int(2 * bench.seconds), bench.programs
    peer = latencies(bench.topics, programs.streams(USUAL, learn=False, prompt=True), seconds)
    for client in LIBRARIES:
        ours = latencies(bench.topics, programs.ours(USUAL, client=client, learn=False), seconds)
        for name, percent in (("Median", 50), ("p99", 99)):
            yield Row(
                f"{name} latency at 1,000 a second, frozen, {client}",
                "ms",
                float(np.percentile(ours, percent)),
                f"{STREAMS}, committing every 10 ms",
                float(np.percentile(peer, percent)),
            )


def compared(
    work: str,
    ours: Throughput,
    name: str,
    peer: Throughput,
    floor: Throughput | None = None,
    rate_goal: float | None = None,
    cpu_goal: float | None = None,
) -> Iterator[Row]:
    rates = ours.records_a_second, name, peer.records_a_second, floor and floor.records_a_second
    yield Row(work, "records/s", *rates, rate_goal, higher_is_better=True)
    times = ours.cpu_microseconds, name, peer.cpu_microseconds, floor and floor.cpu_microseconds
    yield Row(work, "CPU µs/record", *times, cpu_goal)


def contents(run: Throughput) -> list[tuple[object, ...]]:
    return [(each.key(), each.value(), each.timestamp(), each.headers()) for each in run.sample]


def check_same(ours: Throughput, peer: Throughput) -> None:
    """All is equal but the last digits of numbers, and our header with the snapshot's id."""

    def roughly(text: str) -> object:
        return pytest.approx(float(text), rel=1e-9, abs=1e-9)

    for mine, theirs in zip(ours.sample, peer.sample, strict=True):
        expected = json.loads(theirs.value(), parse_float=roughly)
        assert json.loads(mine.value()) == expected, (mine.value(), theirs.value())
        assert (mine.key(), mine.timestamp()) == (theirs.key(), theirs.timestamp())
        given = [pair for pair in mine.headers() or () if not pair[0].startswith("stream-scale")]
        assert given == (theirs.headers() or [])
