"""`stream-scale show`."""

import json
from pathlib import Path

import click

import stream_scale as ss
from stream_scale.cli.display import print_table, printable
from stream_scale.cli.framework import subcommand

_FIRST = ("scaler", "count", "missing")
_GROUPING = ("by", "min_count", "max_groups")


@subcommand("show")
@click.argument("snapshot", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")
def command(snapshot: Path, as_json: bool) -> None:
    """Print what a SNAPSHOT file holds."""
    loaded = ss.Snapshot.load(snapshot)
    features = loaded.describe()
    if as_json:
        import msgspec

        facts = {"id": loaded.id, "config": loaded.config, "metadata": dict(loaded.metadata)}
        click.echo(msgspec.json.format(msgspec.json.encode(facts | {"features": features})))
        return
    click.echo(f"snapshot: {loaded.id}")
    groups = {key: loaded.config[key] for key in _GROUPING if key in loaded.config}
    for name, value in {**groups, **loaded.metadata}.items():
        text = value if isinstance(value, str) else json.dumps(value)
        click.echo(printable(f"{name}: {text if len(text) <= 200 else text[:197] + '...'}"))
    click.echo()
    columns = list(dict.fromkeys([*_FIRST, *(key for facts in features.values() for key in facts)]))
    rows = [[str(name), *map(facts.get, columns)] for name, facts in features.items()]
    print_table(["feature", *columns], rows)
