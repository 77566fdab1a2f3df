"""Reads a Parquet file as batches: finds its features, keys and partitions."""

import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from stream_scale.errors import DataError
from stream_scale.records.files.batch import Numbers, Origin, TableBatch
from stream_scale.records.files.columns import (
    characters,
    doubles,
    flattened,
    is_numeric,
    is_text,
    is_utf8,
    plain,
    where,
)
from stream_scale.records.files.json_text import to_json
from stream_scale.records.files.lists import holds_lists_of_numbers
from stream_scale.records.files.locations import is_gzipped, reading, total_size
from stream_scale.records.files.names import Names
from stream_scale.records.files.notes import index_columns
from stream_scale.records.files.numbers import survey
from stream_scale.records.files.row_groups import RowGroups
from stream_scale.records.formats import FileRequest
from stream_scale.records.remarks import remark

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_SAMPLE = 10_000
_AS_TEXT = "it holds numbers as text; store them as numbers to scale them"


def read_parquet(path: str, names: Names, request: FileRequest) -> Iterator[TableBatch]:
    """Yield a file's rows in order: at least one batch, even if there is no row."""
    with _seekable(path) as source, closing(RowGroups(source, path)) as file:
        converter = _Converter(path, names, file.schema)
        converter.look_over(file)
        size, reported, done = total_size([path]) or 0, 0, 0
        for table in file.tables(converter.needed):
            progress = size * (done + table.num_rows) // file.rows if file.rows else size
            request.advance(progress - reported)
            yield converter.convert(table, done + 1)
            done, reported = done + table.num_rows, progress


@contextmanager
def _seekable(path: str) -> Iterator[str]:
    """Parquet is read from its end, so a pipe or a gzipped file is first copied to disk."""
    if total_size([path]) is not None and not is_gzipped(path):
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="stream-scale-") as folder:
        with reading(path) as file, open(f"{folder}/source", "wb") as copy:
            shutil.copyfileobj(file.stream, copy)
        yield copy.name


class _Converter:
    """Knows what each column of one file is to the job. Only those `needed` have to be read."""

    def __init__(self, path: str, names: Names, stored: pa.Schema) -> None:
        self._path = path
        self._selection = selection = names.selection
        spelled = dict(zip(stored.names, names.spell(stored.names, path), strict=True))
        if len(spelled) < len(stored):
            raise DataError(f"{path} has two columns of one name; rename one")
        indexes = index_columns(stored.metadata)
        spelled |= {name: name for name in indexes if name in spelled}  # pandas finds them by name.
        self._partitions = _partitions(path, list(spelled.values()))
        leaves = {
            old: list(_leaves(spelled[old], field.type))
            for old, field in zip(spelled, stored, strict=True)
        }
        kinds = dict(leaf for each in leaves.values() for leaf in each)
        if len(kinds) < sum(map(len, leaves.values())):
            raise DataError(
                f"{path}: a column with a dot in its name and a nested one share a name"
            )
        kinds |= dict.fromkeys(self._partitions, pa.string())
        self._fields = list(kinds)
        names.check(self._fields, path)
        self._certain = names.holding_numbers(self._fields)
        # A glob means no index, and no type that is only stored as numbers, as a period is.
        unmeant = indexes | {spelled[field.name] for field in stored if _is_extension(field)}
        selected = [
            name
            for name in filter(names.selects, kinds)
            if name not in unmeant or selection.holds_numbers(name)
        ]
        numeric = [name for name in selected if is_numeric(kinds[name])]
        self._numeric = [name for name in numeric if selection.feature_for(name) is not None]
        self._to_cast = [at for at, n in enumerate(self._numeric) if kinds[n] != pa.float64()]
        spread = filter(selection.spreads, selected)
        self._lists = [name for name in spread if holds_lists_of_numbers(kinds[name])]
        self._misfits = sorted(self._certain - {*numeric, *self._lists})
        self._keys: dict[str, str] = {}
        for name in kinds:
            for key in (
                selection.label_for(name),
                selection.is_time(name) and selection.time_field,
            ):
                if key and (key == name or key not in self._keys):
                    self._keys[key] = name
        used = {*self._numeric, *self._lists, *self._misfits, *self._keys.values()}
        self._spelled, self._leaves = spelled, leaves
        self.needed = list(spelled) if names.others else self._holders(used)
        texts = (name for name in selected if is_text(kinds[name]) and name not in used)
        self._texts = [name for name in texts if name not in self._partitions]

    def look_over(self, file: RowGroups) -> None:
        """A glob passes text by, but numbers that were stored as text must not pass unseen."""
        if self._texts:
            first = flattened(self._respelled(next(file.tables(self._holders(self._texts)))))
            for name in self._texts:
                text = plain(first[name][:_SAMPLE]).cast(pa.string())
                found, words = survey(text, (), False) if is_utf8(characters(text)) else (0, [])
                if found > len(words):
                    remark(self._selection, f"the column {name!r:.100} is not scaled: {_AS_TEXT}")
        if not (self._numeric or self._lists or self._misfits):
            raise DataError(f"{self._path} has no column of numbers to read")

    def _holders(self, names: Collection[str]) -> list[str]:
        """The stored columns that are these fields, or have one inside them."""
        return [old for old, each in self._leaves.items() if any(name in names for name, _ in each)]

    def _respelled(self, table: pa.Table) -> pa.Table:
        names = [self._spelled[name] for name in table.column_names]
        if names == table.column_names:
            return table
        return table.rename_columns(names).replace_schema_metadata(table.schema.metadata)

    def convert(self, table: pa.Table, first_row: int) -> TableBatch:
        table = self._respelled(table)
        for name, value in self._partitions.items():
            table = table.append_column(name, pa.repeat(value, table.num_rows))
        flat = flattened(table)
        for name in self._misfits:
            for index in where((values := plain(flat[name])).is_valid())[:1]:
                kind = "text" if is_text(values.type) else values.type
                raise DataError(
                    f"{self._path}, row {first_row + index}: feature {name!r} is not a number; "
                    f"its column holds {kind}"
                )
        columns = flat.select(self._numeric).columns
        for at in self._to_cast:
            columns[at] = doubles(plain(columns[at]))
        matrix = np.empty((table.num_rows, len(columns)), order="F")
        for at, column in enumerate(columns):
            matrix[:, at] = column.to_numpy(zero_copy_only=False)
        lists = {name: plain(flat[name]) for name in self._lists}
        keys = {key: plain(flat[name]) for key, name in self._keys.items()}

        def raw(row: int) -> bytes:
            return to_json(table.slice(row, 1))[0] or b""

        origin = Origin(self._path, first_row.__add__, raw, self._fields, "row")
        numbers = Numbers(self._numeric, matrix, lists, self._certain)
        return TableBatch(table, numbers, keys, self._selection, origin)


def _leaves(name: str, kind: pa.DataType) -> Iterator[tuple[str, pa.DataType]]:
    """Yield the dotted names and plain types that `flattened` and `plain` give."""
    if pa.types.is_struct(kind):
        for field in kind:
            yield from _leaves(f"{name}.{field.name}", field.type)
    elif isinstance(kind, pa.BaseExtensionType):
        yield name, kind.storage_type
    else:
        yield name, kind.value_type if pa.types.is_dictionary(kind) else kind


def _is_extension(field: pa.Field) -> bool:
    is_noted = b"ARROW:extension:name" in (field.metadata or ())
    return is_noted or isinstance(field.type, pa.BaseExtensionType)


def _partitions(path: str, stored: list[str]) -> dict[str, pa.Scalar]:
    """Return the columns that a lake keeps in folder names, such as `region=eu`, as text."""
    found = {}
    for folder in Path(path).parent.parts:
        name, equals, value = map(unquote, folder.partition("="))
        if name and equals and name not in stored:
            found[name] = pa.scalar(None if value == _HIVE_NULL else value, pa.string())
    return found
