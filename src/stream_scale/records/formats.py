"""How a job's records are written down, and where each format is registered."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, cast

from stream_scale.errors import ConfigError
from stream_scale.records.files.options import FileOptions

if TYPE_CHECKING:
    from stream_scale.records.batch import Decoded
    from stream_scale.scalers.selection import Selection


class FileFormat(NamedTuple):
    """`module` lies in this package and is a `FileModule`. It is imported when it is needed.

    The text of a format that `is_spreadsheet` goes into another such file as it was.
    """

    module: str
    suffixes: tuple[str, ...]
    is_spreadsheet: bool = False

    def load(self) -> "FileModule":
        return cast(FileModule, import_module(f"{__package__}.{self.module}"))


FILE_FORMATS = {
    "jsonl": FileFormat("json.lines", (".jsonl", ".ndjson", ".json")),
    "csv": FileFormat("files.tables", (".csv",), is_spreadsheet=True),
    "tsv": FileFormat("files.tables", (".tsv", ".tab"), is_spreadsheet=True),
    "parquet": FileFormat("files.tables", (".parquet", ".pq")),
}


@dataclass(frozen=True, kw_only=True)
class Formats(FileOptions):
    """What a source leaves open. Each field is the command-line option of the same name.

    `time_field`: the field with a record's time, in place of Kafka's timestamp.
    `quoted_numbers`: whether JSON text such as `"1.5"` in a feature is that number.
    `registry`: the URL of the Schema Registry that a topic's records use.
    `registry_client`: properties for its client, such as `basic.auth.user.info`.
    `subject`: where the output's schema is registered; by default `<sink>-value`.
    """

    time_field: str | None = None
    quoted_numbers: bool = False
    registry: str | None = None
    registry_client: Mapping[str, object] = field(default_factory=dict, repr=False)
    subject: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.format is not None and self.format not in FILE_FORMATS:
            raise ConfigError(f"--format is one of {', '.join(FILE_FORMATS)}, not {self.format!r}")
        urls = [] if self.registry is None else self.registry.split(",")
        if any("@" in url or "?" in url for url in urls):
            raise ConfigError("a registry's URL takes no credentials: set basic.auth.user.info")
        if not all(url.strip().startswith(("http://", "https://")) for url in urls):
            raise ConfigError("a registry's URL starts with http:// or https://")


@dataclass(frozen=True)
class FileRequest:
    """What a job wants of some files.

    `plan` is asked for the selection before each batch. Unless the job `rewrites` the records, only
    the selected fields are needed. `advance` hears of the bytes on disk that have been read.
    """

    paths: Sequence[str]
    plan: Callable[[], "Selection"]
    formats: Formats
    rewrites: bool
    advance: Callable[[int], None]


class BatchWriter(Protocol):
    """Writes batches in two steps, so that a job can stop at a bad record before it writes any."""

    def encode(self, batch: "Decoded") -> Any:
        """The batch's good records in the form that `write` takes. It may refuse some."""

    def write(self, encoded: Any) -> None: ...


class FileModule(Protocol):
    def read_files(self, request: FileRequest) -> Iterator["Decoded"]:
        """Yield the records in order. A fault of a whole file raises DataError."""

    def open_writer(
        self, name: str, formats: Formats, *, is_live: bool
    ) -> AbstractContextManager[BatchWriter]:
        """Write `-`, or a file that appears only if the block ends without an error.

        If the source `is_live`, no record is held back until more come.
        """
