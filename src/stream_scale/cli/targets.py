"""The files that a command writes. They are checked before hours are spent on reading."""

import os
from typing import TYPE_CHECKING

from stream_scale.atomic import replacing, standard_output
from stream_scale.errors import ConfigError
from stream_scale.kafka.address import is_address

if TYPE_CHECKING:
    from stream_scale.jobs.source import Source


def check_target(source: "Source", target: str) -> None:
    if is_address(target):
        raise ConfigError("the output must be a local file here, not a topic or a URL")
    source.check_output(target)
    folder = os.path.dirname(target) or "."
    if not os.path.exists(target) and not os.access(folder, os.W_OK):
        raise ConfigError(f"cannot write {target}: the folder {folder} is missing or read-only")


def protect_snapshot(snapshot: str | os.PathLike[str], *targets: str | None) -> None:
    for target in filter(None, targets):
        if (
            os.path.isfile(snapshot)
            and os.path.exists(target)
            and os.path.samefile(snapshot, target)
        ):
            raise ConfigError(f"writing {target} would replace the snapshot itself")


def write(target: str, data: bytes) -> None:
    """To a file that appears only once it is whole, or to `-`."""
    if target == "-":
        with standard_output() as stream:
            stream.write(data)
    else:
        with replacing(target) as scratch:
            scratch.write_bytes(data)
