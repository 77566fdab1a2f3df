"""`stream-scale demo`."""

import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

import stream_scale as ss
from stream_scale.cli.display import print_table
from stream_scale.cli.framework import subcommand
from stream_scale.cli.options import kafka_options
from stream_scale.cli.scales import build_scaler

SCALES = {"f1": "standard", "f2": "quantile-normal", "f3": "minmax", "f[5789]": "robust"}
CHANGED = "f3"
WINDOW = 2000


@subcommand("demo")
@click.option(
    "--broker", metavar="HOST:PORT", help="A cluster of yours, to create three topics on."
)
@kafka_options
def command(broker: str | None, **connection: Any) -> None:
    """Run the whole flow on real sensor data."""
    from river.datasets import Shuttle

    from stream_scale.jobs.loop import read_features
    from stream_scale.jobs.profile import profile_source
    from stream_scale.jobs.source import Source
    from stream_scale.kafka.clients.connection import Connection

    records: list[dict[Any, Any]] = [record for record, _ in Shuttle()]
    history, later = records[: -2 * WINDOW], records[-2 * WINDOW :]
    if not broker and connection["client"] == "auto":
        connection["client"] = "confluent-kafka"  # The mock cluster answers no admin request.
    with _cluster(broker) as servers:
        stem = f"kafka://{servers}/demo-{uuid.uuid4().hex[:6]}"
        raw, scaled, live = f"{stem}-raw", f"{stem}-scaled", f"{stem}-live"
        _send(history, raw, connection, spread=True)
        click.echo(f"Sent {len(history):,} records of the UCI Statlog (Shuttle) data to {raw}")

        options = " ".join(f"--scale '{name}={kind}'" for name, kind in SCALES.items())
        click.echo(f"\n$ stream-scale fit {raw} {options} -o scaler.json")
        scaler = build_scaler(list(SCALES.items()))
        assert scaler is not None
        snapshot = ss.fit(raw, scaler, progress=True, **connection)
        click.echo(f"Fitted snapshot {snapshot.id}")

        click.echo(f"\n$ stream-scale transform {raw} {scaled} --snapshot scaler.json --until-end")
        totals = ss.transform(raw, scaled, snapshot.freeze(), until_end=True, **connection)
        click.echo(f"Scaled {totals.records:,} records. Read back from the two topics:\n")
        before = snapshot.profile()
        after, _ = profile_source(
            Source(scaled, connection=Connection(**connection)), before.features
        )
        rows = [
            [name, facts["scaler"], *_summary(before, name), "->", *_summary(after, name)]
            for name, facts in snapshot.describe().items()
        ]
        summary = ["min", "median", "max", "std"]
        print_table(["feature", "scaler", *summary, "", *summary], rows)

        click.echo(
            f"\nAfter {WINDOW:,} more records, sensor {CHANGED} changes its unit (x 1.8 + 32)."
        )
        for record in later[WINDOW:]:
            record[CHANGED] = record[CHANGED] * 1.8 + 32
        _send(later, live, connection, spread=False)
        click.echo(f"\n$ stream-scale drift {live} --snapshot scaler.json --window {WINDOW}")
        monitor = ss.DriftMonitor(snapshot, window_size=WINDOW)
        reports = [
            report
            for batch in read_features(
                Source(live, connection=Connection(**connection)), before.selection
            )
            for report in monitor.update_many(batch.values, columns=batch.names)
        ]
        for index, report in enumerate(reports, 1):
            alarms = [f"{name} drifted: {report.features[name].reason}" for name in report.drifted]
            click.echo(f"Window {index}: {'; '.join(alarms) or 'no drift'}")


@contextmanager
def _cluster(broker: str | None) -> Iterator[str]:
    if broker:
        yield broker
        return
    from confluent_kafka import Producer

    host = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    [mock] = host.list_topics(timeout=10).brokers.values()
    click.echo(
        "This runs on librdkafka's built-in mock cluster, which shows the flow but not "
        "exactly-once.\nFor real Kafka, pass --broker HOST:PORT.\n"
    )
    yield f"{mock.host}:{mock.port}"


def _send(records: list[Any], url: str, connection: dict[str, Any], *, spread: bool) -> None:
    """Records with a key spread over the partitions, and those without one stay in order."""
    from stream_scale.kafka.address import Address
    from stream_scale.kafka.clients.connection import Connection
    from stream_scale.kafka.writer import TopicWriter
    from stream_scale.records.batch import Messages

    count = len(records)
    keys = [b"%d" % index if spread else None for index in range(count)]
    values = [json.dumps(record).encode() for record in records]
    with TopicWriter(Address.parse(url), Connection(**connection)) as writer:
        writer.write(Messages.of(values, keys=keys))


def _summary(profile: "ss.Profile", name: str) -> list[float]:
    seen = profile[name]
    median = float(seen.digest.quantile(0.5))
    return [seen.extremes.min, median, seen.extremes.max, seen.moments.variance**0.5]
