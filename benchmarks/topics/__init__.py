"""Topic to topic, exactly once, on 4 partitions.

Apache Kafka runs on the same machine. Our worker has its default settings, on kafka-python unless
a row says otherwise. `python -m benchmarks.topics --help` tells how to run only some rows.
"""

import tempfile
from collections.abc import Callable, Collection, Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import Row
from benchmarks.topics.bench import Bench
from benchmarks.topics.cases import CASES
from benchmarks.topics.jobs import job_rows
from benchmarks.topics.schemas import avro_rows, protobuf_rows
from benchmarks.topics.workers import (
    case_rows,
    client_rows,
    inflation_rows,
    kind_rows,
    latency_rows,
)
from tests.support.broker import Broker
from tests.support.certificates import write_identity

GROUPS: dict[str, Callable[[Bench], Iterator[Row]]] = {
    **{name: partial(case_rows, case=case) for name, case in CASES.items()},
    "kinds": kind_rows,
    "clients": client_rows,
    "avro": avro_rows,
    "protobuf": protobuf_rows,
    "inflation": inflation_rows,
    "jobs": job_rows,
    "latency": latency_rows,
}
QUICK = ("usual", "batch-1", "events")


def rows(quick: bool, groups: Collection[str] = (), seconds: float = 3) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_identity(folder, "broker")
        settings = {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": folder / "broker.pem",
            "log.segment.delete.delay.ms": 0,
        }
        with (
            Broker(folder, settings, ["SSL"]) as broker,
            Bench(broker, 1 if quick else seconds) as bench,
        ):
            bench.warm_up()
            for group in groups or (QUICK if quick else GROUPS):
                yield from GROUPS[group](bench)
