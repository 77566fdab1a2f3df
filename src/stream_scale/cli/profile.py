"""`stream-scale profile`."""

import dataclasses
import glob
import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import click

from stream_scale.cli.display import print_table, printable
from stream_scale.cli.framework import subcommand
from stream_scale.cli.options import source_options
from stream_scale.cli.targets import check_target, write
from stream_scale.cli.values import FILE
from stream_scale.errors import counted
from stream_scale.records.formats import Formats

if TYPE_CHECKING:
    from stream_scale.advice import Advice
    from stream_scale.jobs.source import Source

_QUANTILES = {"min": 0, "p25": 0.25, "median": 0.5, "p75": 0.75, "p99": 0.99, "max": 1}
_BARS = " ▁▂▃▄▅▆▇█"
_BINS = 10


@subcommand("profile")
@click.option("--feature", multiple=True, help="A name or glob to look at.  [default: all]")
@click.option("-o", "--write-config", type=FILE, help="Write the advice as a config file.")
@source_options
def command(source: "Source", feature: tuple[str, ...], write_config: str | None) -> None:
    """Describe the features of SOURCE, and suggest scalers."""
    from stream_scale.jobs.profile import profile_source

    if write_config:
        check_target(source, write_config)
    profile, advice = profile_source(source, feature or None)
    rows = []
    for name in advice:
        seen = profile[name]
        quantiles = [
            float(seen.digest.quantile(q)) if seen.count else None for q in _QUANTILES.values()
        ]
        missing = _percent(1 - seen.count / profile.records)
        rows.append([name, seen.count, missing, *quantiles, _histogram(seen)])
    click.echo(f"{counted(profile.records, 'record')}\n")
    print_table(["feature", "count", "missing", *_QUANTILES, "histogram"], rows)
    click.echo()
    rows = [[name, each.kind or "none", each.reason] for name, each in advice.items()]
    print_table(["feature", "scaler", "why"], rows)
    if write_config:
        write(write_config, _config(advice, source.formats).encode())
        click.echo(f"\nWrote {printable(write_config)}. Give it to fit with --config.")


def _percent(share: float) -> str:
    return "<0.1%" if 0 < share < 0.001 else f"{share:.1%}"


def _histogram(feature: Any) -> str:
    """Equal bins from the 1st to the 99th percentile. The outer two take in the tails."""
    import numpy as np

    if not feature.count:
        return ""
    low, high = feature.digest.quantile(np.array([0.01, 0.99]))
    steps = np.arange(1, _BINS) / _BINS
    shares = np.diff(feature.digest.cdf(low * (1 - steps) + high * steps), prepend=0, append=1)
    return "".join(_BARS[int(np.ceil(share / shares.max() * 8))] for share in shares.clip(0))


def _config(advice: Mapping[str, "Advice"], formats: Formats) -> str:
    """TOML that also holds the options with which the source was read."""
    lines = [
        f"{field.name.replace('_', '-')} = {_toml(getattr(formats, field.name))}"
        for field in dataclasses.fields(formats)
        if field.repr and getattr(formats, field.name) != field.default
    ]
    lines += ["", "[scale]"]
    for name, each in advice.items():
        key = _toml(glob.escape(name) if "*" in name or "?" in name else name)
        entry = f'{key} = "{each.kind}"  #' if each.kind else f"# {key} is left alone:"
        lines.append(f"{entry} {each.reason}")
    return "\n".join(lines).lstrip() + "\n"


def _toml(value: object) -> str:
    """JSON's strings, lists and booleans are TOML's too, but for one control character."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
