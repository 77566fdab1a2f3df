"""What every subcommand is made with."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from stream_scale.cli import config, logs
from stream_scale.cli.help import GroupedCommand

Function = Callable[..., Any]
Decorator = Callable[[Function], Function]


_SHARED = (
    click.Option(
        ["--config"],
        type=click.Path(dir_okay=False, path_type=Path),
        callback=config.load,
        envvar=f"{config.ENVIRONMENT_PREFIX}CONFIG",
        is_eager=True,
        expose_value=False,
        help="A TOML file of options. The command line overrides it.",
    ),
    click.Option(
        ["--log-level"],
        type=click.Choice(["debug", "info", "warning", "error"], case_sensitive=False),
        default="info",
        callback=logs.set_level,
        expose_value=False,
        help="How much to say on standard error.",
    ),
    click.Option(
        ["--log-format"],
        type=click.Choice(["text", "json"], case_sensitive=False),
        default="text",
        callback=logs.set_format,
        expose_value=False,
        help="How to write log lines.",
    ),
)


def subcommand(name: str) -> Callable[[Function], click.Command]:
    """Like `click.command`, and adds `--config` and the options for logs."""
    settings = {"show_default": True}
    return click.command(name, GroupedCommand, context_settings=settings, params=[*_SHARED])


def option_group(name: str, build: Function, *options: Decorator) -> Decorator:
    """Add `options` to a command, which gets `build(**their_values)` as its argument `name`."""

    def decorate(function: Function) -> Function:
        @functools.wraps(function)
        def gather(**values: Any) -> Any:
            built = build(**{key: values.pop(key) for key in keys})
            return function(**values, **{name: built})

        declared = vars(gather)["__click_params__"] = [*vars(function).get("__click_params__", ())]
        others = len(declared)
        for option in reversed(options):
            option(gather)
        keys = [parameter.name for parameter in declared[others:]]
        return gather

    return decorate


def was_typed(name: str) -> bool:
    """Whether a parameter of the running command stands on the command line."""
    source = click.get_current_context().get_parameter_source(name)
    return source is ParameterSource.COMMANDLINE
