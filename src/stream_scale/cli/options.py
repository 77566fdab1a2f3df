"""Options that several commands share."""

from datetime import datetime
from typing import TYPE_CHECKING, Any

import click

from stream_scale.cli.framework import Function, option_group, was_typed
from stream_scale.cli.values import PAIR, TIME
from stream_scale.defaults import MAX_BAD_SHARE
from stream_scale.records.formats import FILE_FORMATS, Formats

if TYPE_CHECKING:
    from stream_scale.jobs.source import Source


def _secrets(_: click.Context, option: click.Parameter, pairs: Any) -> dict[str, object]:
    """Take a table of client properties from the config file, and only from there."""
    if was_typed(option.name or ""):
        raise click.UsageError(
            "other users can read a command line: put client properties in the "
            f"[{option.opts[0][2:]}] table of --config, or in the environment"
        )
    return dict(pairs)


def kafka_options(function: Function) -> Function:
    """Give a command `client`, and `properties`: the [kafka] table of the config file."""
    function = click.option(
        "--kafka", "properties", type=PAIR, multiple=True, hidden=True, callback=_secrets
    )(function)
    return click.option(
        "--client",
        type=click.Choice(["auto", "confluent-kafka", "kafka-python"]),
        default="auto",
        help="The Kafka client library. auto chooses one that knows your properties.",
    )(function)


def _source(
    source: str,
    client: str = "auto",
    properties: dict[str, object] | None = None,
    dead_letters: str | None = None,
    max_bad_share: float = MAX_BAD_SHARE,
    since: datetime | None = None,
    until: datetime | None = None,
    **formats: Any,
) -> "Source":
    from stream_scale.jobs.source import Source
    from stream_scale.kafka.clients.connection import Connection

    formats_given, connection = Formats(**formats), Connection(client, properties or {})
    return Source(
        source, formats_given, connection, since, until, dead_letters, max_bad_share, progress=True
    )


def _choice(*words: str) -> click.Choice[str]:
    return click.Choice(words, case_sensitive=False)


_READING = (
    click.option("--time-field", metavar="FIELD", help="The field with a record's time."),
    click.option(
        "--format",
        type=_choice(*FILE_FORMATS),
        help="The format of `-`, and of files whose names do not tell.  [default: jsonl]",
    ),
    click.option("--encoding", default="utf-8", help="The encoding of text files that are read."),
    click.option(
        "--quoted-numbers", is_flag=True, help='JSON: read text such as "1.5" as a number.'
    ),
    click.option("--delimiter", help="CSV: the sign between cells, if it is not found."),
    click.option("--decimal", type=_choice("point", "comma"), help="CSV: the decimal mark."),
    click.option(
        "--time-format",
        type=_choice("dmy", "mdy", "epoch", "serial"),
        help="How times are written, where that is ambiguous.",
    ),
    click.option("--missing", multiple=True, help="CSV: one more word for a missing value."),
)
_REGISTRY = (
    click.option("--registry", metavar="URL", help="The Schema Registry of a topic's records."),
    click.option("--registry-client", type=PAIR, multiple=True, hidden=True, callback=_secrets),
)
_WRITING = (
    click.option(
        "--subject",
        help="The registry's subject for the output's schema.  [default: SINK-value]",
    ),
    click.option(
        "--keep-formulas", is_flag=True, help="CSV: write text that looks like a formula as it is."
    ),
)
_PERIOD = (
    click.option(
        "--since",
        type=TIME,
        help="Leave out records before this time: ISO 8601 (UTC by default), or an age such as 7d.",
    ),
    click.option("--until", type=TIME, help="Leave out records from this time on."),
)
_BAD_RECORDS = (
    click.option(
        "--dead-letters",
        metavar="PLACE",
        help="A file or a topic for bad records. Without one, they stop a run on a file.",
    ),
    click.option(
        "--max-bad-share",
        type=click.FloatRange(0, 1),
        default=MAX_BAD_SHARE,
        help="Stop when a larger share of the records is bad.",
    ),
)
_SOURCE = (click.argument("source"), *_READING, *_REGISTRY, *_BAD_RECORDS, kafka_options)
# Each gives a command its argument `source`, with all that says how to read it.
source_options = option_group("source", _source, *_SOURCE, *_PERIOD)
source_to_end_options = option_group("source", _source, *_SOURCE, _PERIOD[1])
source_and_sink_options = option_group("source", _source, *_SOURCE, *_WRITING)
registry_source_options = option_group("source", _source, click.argument("source"), *_REGISTRY)
