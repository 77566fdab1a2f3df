"""Checks a file that a command will write, before hours are spent on reading."""

import os

from stream_scale.errors import ConfigError
from stream_scale.jobs.source import Source
from stream_scale.kafka.address import is_address


def check_target(source: Source, target: str) -> None:
    if is_address(target):
        raise ConfigError("the output must be a local file here, not a topic or a URL")
    if source.dead_letters and os.path.realpath(source.dead_letters) == os.path.realpath(target):
        raise ConfigError(f"{target} cannot take both the output and the dead letters")
    source.protect_from(target)
    folder = os.path.dirname(target) or "."
    if os.path.isdir(target):
        raise ConfigError(f"{target} is a folder; name a file to write")
    if not os.path.exists(target) and not os.access(folder, os.W_OK):
        raise ConfigError(f"cannot write {target}: the folder {folder} is missing or read-only")
