"""How a command logs on standard error: as text, or as JSON for a log collector."""

import json
import logging
from datetime import UTC, datetime

import click

from stream_scale.cli.display import printable


class TextLines(logging.Formatter):
    """Messages quote the names of fields and files, which a terminal must not act on."""

    def formatMessage(self, record: logging.LogRecord) -> str:
        return printable(super().formatMessage(record))


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        moment = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        facts = {"level": record.levelname.lower(), "logger": record.name}
        return json.dumps({"time": moment, **facts, "message": super().format(record)})


def set_level(_ctx: click.Context, _option: click.Parameter, level: str) -> None:
    logging.getLogger("stream_scale").setLevel(level.upper())


def set_format(_ctx: click.Context, _option: click.Parameter, name: str) -> None:
    handler = logging.StreamHandler()
    text = TextLines("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%d %H:%M:%S")
    handler.setFormatter(JsonLines() if name == "json" else text)
    logging.basicConfig(handlers=[handler])
    if name == "json":
        logging.captureWarnings(True)


def are_json() -> bool:
    return any(isinstance(handler.formatter, JsonLines) for handler in logging.root.handlers)
