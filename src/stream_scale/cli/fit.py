"""`stream-scale fit`."""

from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from stream_scale.cli.display import printable
from stream_scale.cli.framework import subcommand
from stream_scale.cli.options import format_options, kafka_options, period_options
from stream_scale.cli.scales import scaler_options
from stream_scale.cli.workers import Launch, learning_options
from stream_scale.errors import ConfigError

if TYPE_CHECKING:
    from stream_scale import Scaler, Snapshot


@subcommand("fit")
@click.argument("source")
@click.option("-o", "--output", metavar="FILE", help="Where to write the snapshot.")
@scaler_options
@period_options
@format_options
@learning_options
@kafka_options
def command(
    source: str,
    output: str | None,
    scaler: "Scaler | None",
    since: datetime | None,
    until: datetime | None,
    launch: Launch,
    **job: Any,
) -> None:
    """Learn the features of SOURCE, and write a snapshot.

    With --group and no --output, learn a topic on any number of workers, and collect the snapshot
    with `stream-scale freeze`.
    """
    from stream_scale.cli.targets import check_target
    from stream_scale.jobs import fit, learn

    if scaler is None:
        raise ConfigError("name the features to scale, as in --scale 'load_ms=standard'")
    if launch.options["group"] is not None:
        if output or since or until:
            raise ConfigError(
                "fit --group learns the whole topic into Kafka, so it takes no --output, --since "
                "or --until: collect its snapshot with stream-scale freeze"
            )
        launch.run(source, None, partial(learn, source, None, scaler), **job)
        return
    launch.require_single("fit --group")
    if not output:
        raise ConfigError("say where the snapshot goes, as in -o scaler.json")
    dead_letters, share = launch.options["dead_letters"], launch.options["max_bad_share"]
    check_target(source, output, dead_letters)
    job |= {"dead_letters": dead_letters, "max_bad_share": share, "progress": True}
    snapshot = fit(source, scaler, since=since, until=until, **job)
    if output == "-":
        click.echo(snapshot.to_bytes())
    else:
        snapshot.save(output)
    _report(scaler, snapshot, output)


def _report(scaler: "Scaler", snapshot: "Snapshot", output: str) -> None:
    from stream_scale.jobs.matcher import matches

    say = partial(click.echo, err=output == "-")
    profile = snapshot.profile()
    for pattern, names in matches(scaler.selection, profile.features).items():
        if names != [pattern]:
            more = f" and {len(names) - 100:,} more" if len(names) > 100 else ""
            say(printable(f"{pattern} matched {', '.join(names[:100])}{more}"))
    count = len(profile.features)
    say(f"Fitted {count:,} feature{'s' * (count != 1)} on {profile.records:,} records.")
    say(f"Wrote snapshot {snapshot.id} to {output}")
