"""What a history is given: some records, as columns."""

import re
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from stream_scale.panes.levels import Floats

_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?", re.ASCII).fullmatch  # Not `007`.


class Coded(NamedTuple):
    """Row `i` has the key `keys[codes[i]]`: a text, or None where it is missing."""

    codes: NDArray[np.intp]
    keys: list[Any]

    @classmethod
    def joined(cls, parts: Sequence["Coded"]) -> "Coded":
        """One key of several fields, which is missing if any of them is."""
        codes, keys = parts[0]
        for part in parts[1:]:
            size = len(part.keys)
            pairs, codes = np.unique(codes * size + part.codes, return_inverse=True)
            both = ((keys[pair // size], part.keys[pair % size]) for pair in pairs.tolist())
            keys = [None if None in pair else ", ".join(pair) for pair in both]
        return cls(codes, keys)

    def numbers(self) -> Floats | None:
        """Each row's key as a number, or NaN. None if no key is one."""
        found = np.array([float(key) if key and _NUMBER(key) else np.nan for key in self.keys])
        return found[self.codes] if np.isfinite(found).any() else None

    def in_order(self) -> list[Any]:
        """The keys that the rows have, as they first come."""
        first = np.full(len(self.keys), len(self.codes))
        first[self.codes[::-1]] = np.arange(len(self.codes))[::-1]
        present = np.argsort(first)[: np.count_nonzero(first < len(self.codes))]
        return list(dict.fromkeys(self.keys[code] for code in present.tolist()))


@dataclass(frozen=True)
class Piece:
    """`numbers` are float64 columns, by feature. `labels` has every watched or segment field.

    `fields` names all that the records had, so that a monitor can tell a new one.
    """

    rows: int
    numbers: dict[Hashable, Floats]
    labels: dict[Any, Coded]
    times: Floats | None
    fields: Collection[Hashable] = ()

    @cached_property
    def is_in_order(self) -> bool:
        """Whether all records have times, which never fall."""
        return self.times is not None and bool((self.times[1:] >= self.times[:-1]).all())

    def matrix(self) -> Floats:
        return np.array(list(self.numbers.values())).reshape(len(self.numbers), self.rows).T

    def part(self, start: int, stop: int) -> Self:
        rows = slice(start, stop)
        return type(self)(
            len(range(self.rows)[rows]),
            {name: column[rows] for name, column in self.numbers.items()},
            {name: Coded(codes[rows], keys) for name, (codes, keys) in self.labels.items()},
            None if self.times is None else self.times[rows],
            self.fields,
        )

    @classmethod
    def joined(cls, pieces: Sequence["Piece"]) -> "Piece":
        """A copy of the pieces' rows, which keeps nothing of the batches alive."""

        def column(parts: Sequence[Floats | None]) -> Floats:
            sized = zip(parts, pieces, strict=True)
            return np.concatenate([np.full(p.rows, np.nan) if c is None else c for c, p in sized])

        def coded(name: Any) -> Coded:
            keys = [p.labels[name].keys[code] for p in pieces for code in p.labels[name].codes]
            return Coded(np.arange(len(keys)), keys)

        names = dict.fromkeys(name for piece in pieces for name in piece.numbers)
        return cls(
            sum(piece.rows for piece in pieces),
            {name: column([piece.numbers.get(name) for piece in pieces]) for name in names},
            {name: coded(name) for name in pieces[0].labels},
            column([piece.times for piece in pieces]),
        )
