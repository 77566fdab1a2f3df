"""What the user says about the files."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from stream_scale.errors import ConfigError

DecimalMark = Literal["point", "comma"]
TimeFormat = Literal["dmy", "mdy", "epoch", "serial"]

_DELIMITERS: dict[str | None, str] = {"tab": "\t", r"\t": "\t", "space": " "}


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    """Answers to what a file leaves open. Each is the command-line option of the same name."""

    format: str | None = None
    delimiter: str | None = None
    decimal: DecimalMark | None = None
    time_format: TimeFormat | None = None
    encoding: str = "utf-8"
    missing: Sequence[str] = ()
    keep_formulas: bool = False

    def __post_init__(self) -> None:
        for option, value, kind in (
            ("--decimal", self.decimal, DecimalMark),
            ("--time-format", self.time_format, TimeFormat),
        ):
            if value is not None and value not in get_args(kind):
                raise ConfigError(f"{option} is one of {', '.join(get_args(kind))}, not {value!r}")
        if self.delimiter in _DELIMITERS:
            object.__setattr__(self, "delimiter", _DELIMITERS[self.delimiter])
        if self.delimiter is not None and not _can_separate(self.delimiter):
            raise ConfigError(
                f"--delimiter is a sign such as ';', or tab or space, not {self.delimiter!r}"
            )
        if isinstance(self.missing, str):
            object.__setattr__(self, "missing", (self.missing,))
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding)
        except LookupError:
            raise ConfigError(f"--encoding: no text encoding is named {self.encoding!r}") from None


def _can_separate(sign: str) -> bool:
    return len(sign) == 1 and sign.isascii() and not sign.isalnum() and sign not in '"\r\n\0'
