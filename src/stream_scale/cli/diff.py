"""`stream-scale diff`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click
import msgspec

import stream_scale as ss
from stream_scale.cli.display import number, print_table, printable
from stream_scale.cli.framework import subcommand
from stream_scale.defaults import MOVE_LIMIT
from stream_scale.errors import counted, first_few

if TYPE_CHECKING:
    from stream_scale.difference import Difference

_FILE = click.Path(dir_okay=False, path_type=Path)


@subcommand("diff")
@click.argument("old", type=_FILE)
@click.argument("new", type=_FILE)
@click.option(
    "--limit",
    default=MOVE_LIMIT,
    help="The greatest mean move that passes, in standard deviations of the scaled feature.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")
def command(old: Path, new: Path, limit: float, as_json: bool) -> None:
    """Show how far a model's inputs would move from snapshot OLD to NEW.

    The exit status is 1 if a feature moves by more than the limit. One that is added, dropped or
    reordered is above every limit.
    """
    difference = ss.diff(ss.Snapshot.load(old), ss.Snapshot.load(new))
    above = [feature.name for feature in difference.above(limit)]
    if as_json:
        facts = {"limit": limit, "above": above} | msgspec.to_builtins(difference)
        click.echo(msgspec.json.format(msgspec.json.encode(facts)))
    else:
        print_difference(difference, limit)
    if above:
        click.get_current_context().exit(1)


def print_difference(difference: "Difference", limit: float = MOVE_LIMIT) -> None:
    rows = []
    for feature in difference.features:
        notes = [
            feature.change or ("above the limit" if feature.move > limit else ""),
            "estimated" if feature.estimated and feature.move else "",
            feature.worst_group and f"most for {feature.worst_group}: {number(feature.worst_move)}",
        ]
        move = None if feature.change else round(feature.move, 6)
        rows.append([str(feature.name), move, "; ".join(filter(None, notes))])
    print_table(["feature", "mean move", "notes"], rows)
    click.echo()
    for verb, keys in [("added", difference.added_groups), ("dropped", difference.dropped_groups)]:
        if keys:
            click.echo(printable(f"Groups {verb}: {first_few(keys, 5, '; ')}."))
    count, total = len(difference.above(limit)), counted(len(rows), "feature")
    click.echo(f"Above the limit of {counted(limit, 'deviation')}: {count} of {total}.")
