"""The three forms of a batch: raw messages, a decoded batch, and its features."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from stream_scale.records.headers import Headers, pack_headers
from stream_scale.records.spans import Indices, Spans
from stream_scale.scalers.inputs.matrix import Labels, Matrix
from stream_scale.scalers.selection import Selection

if TYPE_CHECKING:
    import pyarrow as pa

    from stream_scale.records.times import TimeReader
    from stream_scale.scalers import FrozenScaler

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

NO_PARTITION = -1
# What a cell holds. NUMBER includes null, and OTHER is text, a list or an object.
ABSENT, NUMBER, OTHER = 0, 1, 2


@dataclass(frozen=True, slots=True)
class Messages:
    """Records as bytes, in order: those of one partition of a topic, or lines of one file.

    A null value is a tombstone. `headers` are packed as `records.headers` says. A timestamp is in
    milliseconds since the epoch; 0 or less means none, and so "now" when it is sent. `source` is
    the topic or the file. A file has `NO_PARTITION`, and its `offsets` are line numbers.
    `compression` is the codec that they came with, and so the one that they are sent with.
    """

    values: Spans
    keys: Spans
    headers: Spans
    timestamps: NDArray[np.int64]
    offsets: NDArray[np.int64]
    source: str = ""
    partition: int = NO_PARTITION
    compression: str = "none"

    @classmethod
    def of(
        cls,
        values: Spans | Sequence[bytes | None],
        *,
        keys: Sequence[bytes | None] | None = None,
        headers: Sequence[Headers | None] | None = None,
        timestamps: Any = None,
        offsets: Any = None,
        source: str = "",
        partition: int = NO_PARTITION,
    ) -> Self:
        """By default they have no keys, headers or timestamps, and are counted from 1."""
        count = len(values)
        nulls = Spans.repeat(None, count)
        return cls(
            values if isinstance(values, Spans) else Spans.of(values),
            nulls if keys is None else Spans.of(keys),
            pack_headers(headers) if headers and any(headers) else nulls,
            np.zeros(count, np.int64) if timestamps is None else np.asarray(timestamps, np.int64),
            np.arange(1, count + 1) if offsets is None else np.asarray(offsets, np.int64),
            source,
            partition,
        )

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Neighbouring parts of one partition or file, as one."""
        if len(parts) == 1:
            return parts[0]
        columns = [(part.values, part.keys, part.headers) for part in parts]
        whole = Spans.concatenate([*chain(*zip(*columns, strict=True))])
        values, keys, headers = map(whole.take, np.arange(len(whole)).reshape(3, -1))
        return replace(
            parts[-1],
            values=values,
            keys=keys,
            headers=headers,
            timestamps=np.concatenate([part.timestamps for part in parts]),
            offsets=np.concatenate([part.offsets for part in parts]),
        )

    def take(self, rows: slice | Indices | Mask) -> Self:
        return replace(
            self,
            values=self.values.take(rows),
            keys=self.keys.take(rows),
            headers=self.headers.take(rows),
            timestamps=self.timestamps[rows],
            offsets=self.offsets[rows],
        )

    @property
    def size(self) -> int:
        """The bytes of all the values, keys and headers."""
        return self.values.size + self.keys.size + self.headers.size

    def position(self, row: int) -> str:
        unit = "line" if self.partition == NO_PARTITION else f"partition {self.partition}, offset"
        return f"{self.source}, {unit} {self.offsets[row]}"

    def __len__(self) -> int:
        return len(self.values)


@dataclass(frozen=True)
class Features(Matrix):
    """The unscaled features of some good records, under the names that the records use.

    `rows` are the records' places in their decoded batch, and `times` are in seconds since the
    epoch. `kinds` says what each cell holds; it is None if each holds a number or a null.
    """

    rows: Indices
    times: Floats | None = None
    kinds: NDArray[np.uint8] | None = None

    def take(self, rows: slice | Mask) -> Self:
        return replace(
            self,
            values=self.values[rows],
            labels={name: Labels(c[rows], values) for name, (c, values) in self.labels.items()},
            rows=self.rows[rows],
            times=None if self.times is None else self.times[rows],
            kinds=None if self.kinds is None else self.kinds[rows],
        )


class Outcome:
    """What became of a batch's records.

    `live` is false for a tombstone, a bad record and a record outside the job's period. `bad` has
    the bad records' reasons, by row. `served` is the frozen scaler that scaled the records.
    """

    def __init__(self, count: int) -> None:
        self.source = ""
        self.live: Mask = np.ones(count, np.bool_)
        self.bad: dict[int, str] = {}
        self.served: FrozenScaler | None = None
        # For `records.notices`: of the records that met a scaler, how many had each feature and
        # how many had gone by at the last of those; and what else the scaler had to tell.
        self.scaled_records = 0
        self.presence: dict[str, tuple[int, int]] = {}
        self.notices: Counter[str] = Counter()

    def __len__(self) -> int:
        return len(self.live)

    def outcome(self) -> "Outcome":
        """This much of a decoded batch, shared with it, without the memory that its cells take."""
        bare = Outcome(0)
        vars(bare).update({name: getattr(self, name) for name in vars(bare)})
        return bare


class Decoded(Outcome, ABC):
    """Records of any format, in which the cells that `selection` asks for have been found.

    A format only finds cells, and writes others in their place. `records.scale` judges them.

    `labels` has each of the selection's labels that the records hold, under the selection's name
    for it. `fields` names every field that was met, wanted or not. `time_cells` has the time field
    as it stands, in an Arrow array or a list, for `read_times`. `times` are those, or else Kafka's.
    """

    partition: int = NO_PARTITION
    is_inverted = False
    time_cells: Any = None

    def __init__(self, count: int, selection: Selection) -> None:
        super().__init__(count)
        self.selection = selection
        # Whether a null stands for an object or a list that would hold features.
        self.has_null_parent: Mask = np.zeros(count, np.bool_)
        self.labels: dict[str, Labels] = {}
        self.times: Floats | None = None
        self.fields: Sequence[str] = ()

    def refuse(self, row: int, reason: str) -> None:
        """Make a record bad. Its first fault is the one that is told."""
        self.live[row] = False
        self.bad.setdefault(row, reason)

    def read_times(self, reader: "TimeReader") -> None:
        """A record with no time is bad."""
        cells = [None] * len(self) if self.time_cells is None else self.time_cells
        times, faults = reader.read(cells, self.position)
        self.times = np.pad(times, (0, len(self) - len(times)))
        for row, reason in faults.items():
            if self.live[row]:
                self.refuse(row, reason)

    @abstractmethod
    def features(self) -> Iterator[Features]:
        """The live records in order, in pieces whose size follows that of the data."""

    @abstractmethod
    def put(self, features: Features, scaled: Floats, changed: Mask) -> None:
        """Take scaled values for one of `features()`. Cells that are not `changed` stay.

        `changed` has an entry for each column, or for each cell.
        """

    @abstractmethod
    def given(self, rows: Indices) -> Messages:
        """Some records as they came."""

    @abstractmethod
    def position(self, row: int) -> str:
        """Where a person finds the record."""

    @abstractmethod
    def encode(self) -> Spans:
        """A message for each row: the scaled record if it is live, and otherwise a null."""

    @abstractmethod
    def table(self, *, flat: bool) -> "pa.Table":
        """The live records, scaled. With `flat`, nested fields are columns with dotted names."""

    def all_fields(self, row: int) -> Iterable[str]:
        """The dotted names of all the numbers in a record that has no cell, selected or not."""
        return ()

    def outgoing(self) -> Indices | slice:
        """The rows that a sink gets: the live ones, and tombstones."""
        return np.delete(np.arange(len(self)), list(self.bad)) if self.bad else slice(None)

    def as_json(self) -> Spans:
        """As `encode`, and plain JSON whatever the format."""
        return self.encode()

    def _piece(
        self, rows: Indices, names: list[str], values: Floats, kinds: NDArray[np.uint8] | None
    ) -> Features:
        labels = {name: Labels(codes[rows], each) for name, (codes, each) in self.labels.items()}
        times = None if self.times is None else self.times[rows]
        return Features(names, values, labels, rows, times, kinds)
