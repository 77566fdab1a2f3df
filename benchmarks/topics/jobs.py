"""The rows for `fit`, `profile` and `drift` on a topic: whole commands, start-up included."""

import resource
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence

from benchmarks.harness import Row
from benchmarks.topics.bench import Bench
from benchmarks.topics.cases import USUAL
from benchmarks.topics.programs import STREAM_SCALE, scale

# The floor reads the topic as these commands do, and no value in it.
_READ = """
import sys
from stream_scale.kafka.address import Address
from stream_scale.kafka.clients.connection import Connection
from stream_scale.kafka.reader import read_topic
for _ in read_topic(Address.parse(sys.argv[1]), Connection("kafka-python")):
    pass
"""


def job_rows(bench: Bench) -> Iterator[Row]:
    url, count = bench.topics.url(bench.usual.topic), bench.usual.count
    reference = bench.programs.snapshot(USUAL)
    jobs = {
        "fit": [scale(USUAL, "standard"), "-o", reference.with_name("fitted.json")],
        "profile": [],
        "drift": ["--snapshot", reference, "--until-end", "--window", 100_000],
    }
    floor_seconds, floor_cpu = _timed([sys.executable, "-c", _READ, url])
    for job, options in jobs.items():
        seconds, cpu = _timed([*STREAM_SCALE, job, url, *options, "--client=kafka-python"])
        work = f"`{job}` on a topic of {count:,} records"
        yield Row(work, "records/s", count / seconds, floor=count / floor_seconds)
        yield Row(work, "CPU µs/record", cpu / count * 1e6, floor=floor_cpu / count * 1e6)


def _timed(command: Sequence[object]) -> tuple[float, float]:
    """The seconds on the clock, and those of CPU."""
    start, before = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stderr  # 1 is drift.
    return time.perf_counter() - start, sum(
        resource.getrusage(resource.RUSAGE_CHILDREN)[:2]
    ) - before
