"""Defaults for every option and argument: from the environment, and the file of `--config`."""

import difflib
import os
import shlex
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import click

from stream_scale.errors import ConfigError

ENVIRONMENT_PREFIX = "STREAM_SCALE_"


def load(ctx: click.Context, _: click.Parameter, path: Path | None) -> None:
    ctx.default_map = (_from_file(ctx, path) if path else {}) | dict(_from_environment(ctx.command))


def _from_environment(command: click.Command) -> Iterator[tuple[str, Any]]:
    """An option that may be repeated takes several words, quoted as in a shell."""
    for key, parameter in _parameters(command).items():
        variable = ENVIRONMENT_PREFIX + key.upper().replace("-", "_")
        if (text := os.environ.get(variable)) and parameter.name:
            try:
                yield parameter.name, shlex.split(text) if parameter.multiple else text
            except ValueError as error:
                raise ConfigError(f"{variable}: {error}") from None


def _from_file(ctx: click.Context, path: Path) -> dict[str, Any]:
    """Top-level keys, and then the table named after the command."""
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ConfigError(f"{path} is not valid TOML in UTF-8: {error}") from None
    group = ctx.find_root().command
    assert isinstance(group, click.Group)
    names = group.list_commands(ctx)
    tables = {name: document.pop(name) for name in names if isinstance(document.get(name), dict)}
    own = _parameters(ctx.command)
    for key in document:
        if _spelling(key) not in own:
            # One file may serve several commands, so only a key that none knows is a mistake.
            commands = (group.get_command(ctx, name) for name in names)
            _check(key, {k for c in commands if c for k in _parameters(c)}, str(path))
    table = tables.get(ctx.info_name or "", {})
    for key in table:
        _check(key, set(own), f"{path}, [{ctx.info_name}]")
    return {
        parameter.name: _default(parameter, key, value, path)
        for key, value in [*document.items(), *table.items()]
        if (parameter := own.get(_spelling(key))) and parameter.name
    }


def _spelling(key: str) -> str:
    return key.lower().replace("_", "-")


def _parameters(command: click.Command) -> dict[str, click.Parameter]:
    return {
        _spelling(flag.lstrip("-")): parameter
        for parameter in command.params
        for flag in parameter.opts
        if flag != "--config" and (flag.startswith("--") or not flag.startswith("-"))
    }


def _check(key: str, known: set[str], where: str) -> None:
    if _spelling(key) not in known:
        close = difflib.get_close_matches(_spelling(key), sorted(known), n=1)
        hint = f"; did you mean {close[0]!r}?" if close else ""
        raise ConfigError(f"{where}: there is no option {key!r}{hint}")


def _default(parameter: click.Parameter, key: str, value: Any, path: Path) -> Any:
    """Give a value as the command line would, so that one parser checks both."""
    if not (parameter.multiple or parameter.nargs == -1):
        if isinstance(value, dict | list):
            raise ConfigError(f"{path}: {key!r} takes one value, not a list or a table")
        return str(value)
    if isinstance(value, dict):
        if parameter.type.name != "name=value":
            raise ConfigError(f"{path}: {key!r} takes a list, not a table")
        return list(_pairs(value))
    return [str(item) for item in (value if isinstance(value, list) else [value])]


def _pairs(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Undo TOML's nesting of dotted keys. A table with a `kind` is a value of its own."""
    for key, value in table.items():
        if isinstance(value, dict) and "kind" not in value:
            yield from _pairs(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
