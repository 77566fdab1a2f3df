"""`stream-scale schema`."""

from typing import TYPE_CHECKING, Literal

import click

import stream_scale as ss
from stream_scale.cli.framework import subcommand
from stream_scale.cli.options import registry_source_options
from stream_scale.cli.scales import scaler_options
from stream_scale.errors import ConfigError

if TYPE_CHECKING:
    from stream_scale.jobs.source import Source


@subcommand("schema")
@registry_source_options
@click.option("--snapshot", metavar="FILE", help="The snapshot that the job will serve.")
@click.option(
    "--on-unknown", type=click.Choice(["raise", "pass"]), default="raise", help="As in transform."
)
@click.option(
    "--schema-id", type=int, help="The input's schema.  [default: the latest of SOURCE-value]"
)
@scaler_options
def command(
    source: "Source",
    snapshot: str | None,
    on_unknown: Literal["raise", "pass"],
    schema_id: int | None,
    scaler: "ss.Scaler | None",
) -> None:
    """Print the schema that transform would register for its output.

    SOURCE is the input's topic. Only the registry is asked, and nothing is registered.
    """
    from stream_scale.jobs.schema import output_schema

    if snapshot is not None:
        selection = ss.Snapshot.load(snapshot).freeze(on_unknown=on_unknown).selection
    elif scaler is not None:
        selection = scaler.selection
    else:
        raise ConfigError("give the job's --snapshot, or its --scale if it learns")
    click.echo(output_schema(source, selection, schema_id), nl=False)
