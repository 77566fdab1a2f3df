"""The `stream-scale` command. Each subcommand is a module with a `command`, loaded when named."""

import gc
import importlib
import logging
import os
import sys
from functools import partial
from typing import Any

import click

from stream_scale.atomic import whole_output
from stream_scale.cli import logs
from stream_scale.cli.display import printable
from stream_scale.errors import Error

log = logging.getLogger(__name__)

COMMANDS = (
    "demo",
    "profile",
    "fit",
    "show",
    "export",
    "diff",
    "transform",
    "schema",
    "freeze",
    "publish",
    "history",
    "rollback",
    "drift",
    "status",
    "reset",
    "replay",
)


class Failure(click.ClickException):
    """An error shown as one line. Status 1 is left for a command's own verdict, such as drift."""

    exit_code = 2

    def __init__(self, message: str) -> None:
        super().__init__(printable(message))

    def show(self, file: Any = None) -> None:
        if logs.are_json():
            log.error("%s", self.message)
        else:
            super().show(file)


class Commands(click.Group):
    """Loads subcommands by name, and turns the errors that users can mend into one line."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"{__name__}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        # A batch is thousands of short-lived objects with no cycles: looking for some costs 5%.
        ctx.call_on_close(partial(gc.set_threshold, *gc.get_threshold()))
        gc.set_threshold(20_000)
        try:
            with whole_output():
                return super().invoke(ctx)
        except BrokenPipeError:
            # The reader has seen enough. Python would complain again on flushing at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(141)
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(130)
        except OSError as error:
            named = error.filename is not None and error.strerror
            raise Failure(f"{error.filename}: {error.strerror}" if named else str(error)) from None
        except Error as error:
            raise Failure(str(error)) from None
        except click.Abort:
            raise Failure("nothing was done") from None
        except (click.ClickException, click.exceptions.Exit):
            raise
        except Exception as error:
            # Python's own status for this is 1, which a caller would take for a verdict.
            log.debug("the traceback:", exc_info=True)
            cause = "out of memory" if isinstance(error, MemoryError) else f"unexpected {error!r}"
            raise Failure(f"{cause:.500}; --log-level debug shows where") from None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="stream-scale")
def main() -> None:
    """Scale features on a stream: fit, freeze, transform and watch for drift.

    A SOURCE or SINK is a file, `-`, or kafka://HOST:PORT/TOPIC.
    """
