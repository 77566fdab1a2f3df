"""The options that describe a scaler."""

import json
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

import click

import stream_scale as ss
from stream_scale.cli.framework import option_group
from stream_scale.cli.values import PAIR, WINDOW, Parsed, pair, window
from stream_scale.errors import ConfigError
from stream_scale.scalers.registry import KINDS, class_named, defaults_of


def build_scaler(
    scale: Sequence[tuple[str, Any]],
    window_size: int | timedelta | None = None,
    keep_raw: bool = False,
    by: Sequence[str] = (),
    min_count: int | None = None,
    max_groups: int | None = None,
    fill: Sequence[tuple[str | None, Any]] = (),
) -> "ss.Scaler | None":
    """The scaler that the options describe, or None without `--scale`."""
    given = {"min_count": min_count, "max_groups": max_groups}
    limits = {name: value for name, value in given.items() if value is not None}
    if limits and not by:
        raise ConfigError("--min-count and --max-groups need --by")
    if not scale:
        if window_size is not None or keep_raw or by or fill:
            raise ConfigError(
                "--window-size, --keep-raw, --fill and --by need --scale: a snapshot has its own"
            )
        return None
    scalers = {}
    for name, description in scale:
        if name in scalers:
            raise ConfigError(f"--scale names {name!r} twice")
        try:
            scalers[name] = _one_scaler(_settings(description), window_size)
        except (ValueError, OverflowError) as error:
            raise ConfigError(f"--scale {name}: {error}") from None
    scaler = ss.ColumnScaler(scalers, keep_raw=keep_raw, fill=_fills(fill, scalers))
    return ss.GroupScaler(scaler, by=list(by), **limits) if by else scaler


def _fills(given: Sequence[tuple[str | None, Any]], scalers: Mapping[str, "ss.Scaler"]) -> Any:
    """A fill with no name is for every feature that has none of its own."""
    fills = {name: _literal(str(value).strip().lower()) for name, value in given}
    general = fills.pop(None, None)
    if not fills or general is None:
        return fills or general
    is_learned = isinstance(general, str)
    usable = [name for name, each in scalers.items() if not (is_learned and hasattr(each, "norm"))]
    return dict.fromkeys(usable, general) | fills


def _settings(description: object) -> dict[str, Any]:
    """Read `KIND,PARAMETER=VALUE,...`, or take a TOML table as it is."""
    if isinstance(description, Mapping):
        return dict(description)
    kind, *parameters = str(description).split(",")
    settings: dict[str, Any] = {"kind": kind}
    for parameter in parameters:
        name, equals, text = parameter.partition("=")
        if not equals:
            raise ValueError(f"write {parameter!r} as PARAMETER=VALUE, and a pair as LOW:HIGH")
        values = [_literal(part.strip()) for part in text.split(":")]
        settings[name.strip()] = values if len(values) > 1 else values[0]
    return settings


def _literal(text: str) -> object:
    for read in (int, float, json.loads):
        try:
            return read(text.lower())
        except ValueError:
            continue
    return text


def _one_scaler(settings: dict[str, Any], window_size: int | timedelta | None) -> Any:
    kind = str(settings.pop("kind")).strip().lower()
    if kind not in KINDS:
        raise ValueError(f"there is no kind {kind!r}: choose from {', '.join(KINDS)}")
    class_name, fixed = KINDS[kind]
    scaler_class = class_named(class_name)
    known = [name for name in defaults_of(scaler_class) if name not in fixed]
    parameters: dict[str, Any] = {}
    for key, value in settings.items():
        name = key.lower().replace("-", "_")
        if name not in known:
            raise ValueError(
                f"{kind} has no parameter {key!r}: it has {', '.join(known) or 'none'}"
            )
        if name == "window_size" and isinstance(value, str):
            value = window(value)
        parameters[name] = tuple(value) if isinstance(value, list) else value
    if "window_size" in known and "half_life" not in parameters:
        parameters.setdefault("window_size", window_size)
    return scaler_class(**fixed, **parameters)


scaler_options = option_group(
    "scaler",
    build_scaler,
    click.option(
        "--scale",
        type=PAIR,
        multiple=True,
        metavar="FEATURE=KIND[,PARAMETER=VALUE]...",
        help="A feature's name or glob, and its scaler, as in 'age=standard,clip=3'. Repeat it for "
        f"more features. Kinds: {', '.join(KINDS)}.",
    ),
    click.option(
        "--window-size", type=WINDOW, help="Remember only this many records, or this long a time."
    ),
    click.option("--keep-raw", is_flag=True, help="Also write each unscaled value, as NAME_raw."),
    click.option(
        "--fill",
        type=Parsed(PAIR.name, lambda text: pair(text) if "=" in text else (None, text)),
        multiple=True,
        metavar="[FEATURE=]VALUE",
        help="Replace a missing value by the median, the mean or a number, and scale that.",
    ),
    click.option("--by", multiple=True, metavar="FIELD", help="One scaler for each value of it."),
    click.option("--min-count", type=int, help="Smaller groups use the scaler of all records."),
    click.option(
        "--max-groups", type=int, help="The most groups to keep. Past it, idle ones are evicted."
    ),
)
