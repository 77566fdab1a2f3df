"""`stream-scale fit`."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import click

import stream_scale as ss
from stream_scale.cli.display import printable
from stream_scale.cli.framework import subcommand
from stream_scale.cli.options import source_to_end_options
from stream_scale.cli.scales import scaler_options
from stream_scale.cli.targets import check_target, write
from stream_scale.cli.workers import Launch, learning_options
from stream_scale.errors import ConfigError, counted, first_few

if TYPE_CHECKING:
    from stream_scale.jobs.source import Source


@subcommand("fit")
@click.option("-o", "--output", metavar="FILE", help="Where to write the snapshot.")
@scaler_options
@click.option(
    "--watch",
    multiple=True,
    metavar="FIELD",
    help="Categories, or numbers that are not scaled, for `drift` to watch.",
)
@click.option(
    "--segment",
    multiple=True,
    metavar="FIELD",
    help="Let `drift` check the features for each value of this field, as it does for --by.",
)
@source_to_end_options
@learning_options
def command(
    source: "Source",
    output: str | None,
    scaler: "ss.Scaler | None",
    watch: tuple[str, ...],
    segment: tuple[str, ...],
    launch: Launch,
) -> None:
    """Learn the features of SOURCE, and write a snapshot.

    With --group and no --output, learn a topic on any number of workers, and collect the snapshot
    with `stream-scale freeze`.
    """
    from stream_scale.jobs.fit import fit_source

    if scaler is None:
        raise ConfigError("name the features to scale, as in --scale 'load_ms=standard'")
    if launch.options["group"] is None:
        if (since := launch.options.pop("since")) == "latest":
            raise ConfigError("--since latest is for fit --group, which waits for new records")
        source = replace(source, since=since)
    route = launch.route(source, None, is_worker=launch.options["group"] is not None)
    if route.options.group is not None:
        if output or source.period:
            raise ConfigError(
                "fit --group goes on learning into Kafka, so it takes no --output or --until: "
                "collect its snapshot with stream-scale freeze"
            )
        route = replace(route, options=replace(route.options, watch=watch, segment=segment))
        launch.run(route, partial(route.learn, scaler))
        return
    if not output:
        raise ConfigError("say where the snapshot goes, as in -o scaler.json")
    check_target(source, output)
    snapshot = fit_source(source, scaler, watch, segment)
    write(output, snapshot.to_bytes())
    _report(scaler, snapshot, output)


def _report(scaler: "ss.Scaler", snapshot: "ss.Snapshot", output: str) -> None:
    from stream_scale.jobs.matcher import matches

    say = partial(click.echo, err=output == "-")
    profile = snapshot.profile()
    for pattern, names in matches(scaler.selection, profile.features).items():
        if names != [pattern]:
            say(printable(f"{pattern} matched {first_few(names, 100)}"))
    features = counted(len(profile.features), "feature")
    say(f"Fitted {features} on {counted(profile.records, 'record')}.")
    say(printable(f"Wrote snapshot {snapshot.id} to {output}"))
