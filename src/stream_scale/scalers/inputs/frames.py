"""pandas, Polars and Arrow frames as batches, through Narwhals."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import get_pyarrow, is_pandas_dataframe
from numpy.typing import NDArray

from stream_scale.errors import DataError
from stream_scale.scalers.core.fields import check_depth, refuse_twice
from stream_scale.scalers.core.record_engine import RecordEngine
from stream_scale.scalers.core.slots import Slot
from stream_scale.scalers.inputs import cells
from stream_scale.scalers.inputs.arrays import ArrayTable
from stream_scale.scalers.inputs.cells import Column
from stream_scale.scalers.inputs.heading import heading_of
from stream_scale.scalers.inputs.lists import Lists, holds_lists
from stream_scale.scalers.inputs.nests import Nest, open_nest
from stream_scale.scalers.inputs.pandas_note import without_stale_types
from stream_scale.scalers.inputs.table import Labels, Table, output_type
from stream_scale.scalers.selection import RAW_SUFFIX

POOLED_FROM = 1 << 25  # Bytes. The C library reuses smaller blocks itself.


def open_frame(engine: RecordEngine, native: Any) -> Table:
    selection = engine.slots.selection
    if is_pandas_dataframe(native) and not (selection.keep_raw or selection.fills):
        dtypes = set(native.dtypes.tolist())
        if dtypes in ({np.dtype("float64")}, {np.dtype("float32")}) and native.columns.is_unique:
            return PandasMatrix(engine, native)
    return FrameTable(engine, native)


class PandasMatrix(ArrayTable):
    """A pandas frame of one float type is a matrix, which is far cheaper than its columns."""

    def __init__(self, engine: RecordEngine, frame: Any) -> None:
        super().__init__(engine, frame.to_numpy(), frame.columns.tolist())
        self.frame = frame

    def result(self) -> Any:
        frame = self.frame
        scaled = type(frame)(self.output, index=frame.index, columns=frame.columns, copy=False)
        return scaled.__finalize__(frame)  # Keeps its `attrs`.


@dataclass(slots=True)
class Node:
    """A column by its dotted name, with what it was opened into."""

    name: Any
    column: Column
    inside: Nest | Lists | None = None
    children: dict[Any, "Node"] = field(default_factory=dict)


class FrameTable(Table):
    arrays: list[NDArray[Any]]
    outputs: dict[Any, NDArray[Any]]

    def __init__(self, engine: RecordEngine, native: Any) -> None:
        self.engine = engine
        pyarrow = get_pyarrow()
        self.is_record_batch = pyarrow is not None and isinstance(native, pyarrow.RecordBatch)
        wrapped = as_narwhals(pyarrow.table(native) if self.is_record_batch else native)
        self.series_name = [wrapped.name] if isinstance(wrapped, nw.Series) else []
        self.frame = wrapped.to_frame() if isinstance(wrapped, nw.Series) else wrapped
        self.rows = len(self.frame)
        self.series = {series.name: series for series in self.frame.iter_columns()}
        self.leaves: dict[Any, Any] = {}
        self.in_lists: dict[str, tuple[Lists, int]] = {}
        self.nodes = {
            name: self._open(name, series.to_list() if series.dtype == nw.Object else series, 0)
            for name, series in self.series.items()
        }
        self.names = list(self.leaves)
        self.slots, self.arrays, self.written = [], [], []
        self.heading = heading = heading_of(engine, len(self.names), self.names)
        for position, slot in zip(heading.positions, heading.slots, strict=True):
            name = self.names[position]
            numbers = self._numbers(slot, self.leaves[name])
            if numbers is not None:
                self.slots.append(slot)
                self.arrays.append(numbers)
                self.written.append(name)

    def column(self, place: int) -> NDArray[Any]:
        return self.arrays[place]

    def labels(self, name: Hashable) -> Labels:
        leaf = self.leaves[name]
        return cells.labels_in(leaf.tolist() if isinstance(leaf, np.ndarray) else leaf)

    def add_gaps(self, features: Sequence[Any]) -> None:
        present = {name for slot in self.slots for name in slot.meant or [slot.name]}
        for name in features:
            if name not in present and name not in self.leaves:
                self._add_nulls(name, name, self.nodes, None)
                self.slots.append(self.engine.slots.top(name))
                self.arrays.append(np.full(self.rows, np.nan))
                self.written.append(name)

    def _add_nulls(self, name: Any, key: Any, nodes: dict[Any, Node], nest: Nest | None) -> None:
        """The column goes into the deepest object on its path that the frame has."""
        parent, _, rest = str(key).partition(".")
        if rest and parent in nodes and isinstance(inner := nodes[parent].inside, Nest):
            self._add_nulls(name, rest, nodes[parent].children, inner)
        elif nest is not None:
            nodes[key] = Node(name, nest.add_nulls(key))
        else:
            self.series[key] = cells.nulls_like(next(iter(self.series.values()))).alias(key)
            nodes[key] = Node(name, self.series[key])

    def prepare(self, scaled: Sequence[int], *, keep_raw: bool) -> None:
        self.keep_raw = keep_raw
        names = [self.written[place] for place in scaled]
        scaled = [place for place in scaled if self.written[place] not in self.in_lists]
        types = [output_type(self.arrays[place].dtype) for place in scaled]
        # One block for each type, since the system hands over large blocks fastest.
        blocks = {kind: iter(self._block(types.count(kind), kind)) for kind in set(types)}
        pairs = zip(scaled, types, strict=True)
        self.outputs = {self.written[place]: next(blocks[kind]) for place, kind in pairs}
        for name in filter(self.in_lists.__contains__, names):
            lists, position = self.in_lists[name]
            self.outputs[name] = lists.target(position)
        if keep_raw:
            self._check_raw_names(self.nodes)

    def _block(self, columns: int, kind: type[Any]) -> NDArray[Any]:
        """Arrow's pool reuses a large block, where the system would clear each new one first."""
        size = columns * self.rows * np.dtype(kind).itemsize
        if size < POOLED_FROM:
            return np.empty((columns, self.rows), kind)
        import pyarrow

        return np.frombuffer(pyarrow.allocate_buffer(size), kind).reshape(columns, self.rows)

    def target(self, place: int) -> NDArray[Any]:
        return self.outputs[self.written[place]]

    def result(self) -> Any:
        if self.frame.implementation.is_polars() and (plain := self._plain_polars()) is not None:
            return plain
        changed, kept = self._changes(self.nodes)
        columns = [self._as_series(name, column) for name, column in changed.items()]
        columns += [self.series[source].alias(name) for name, source in kept.items()]
        frame = self.frame.with_columns(columns) if columns else self.frame
        if self.series_name and not self.keep_raw:
            return frame.get_column(frame.columns[0]).alias(self.series_name[0]).to_native()
        native = frame.to_native()
        if frame.implementation.is_pyarrow():
            notes = without_stale_types(native.schema.metadata, changed)
            native = native.replace_schema_metadata(notes)
        elif frame.implementation.is_pandas_like() and columns and frame.shape == self.frame.shape:
            native.columns = self.frame.to_native().columns  # With the names of their levels.
        if self.is_record_batch:
            arrays = [column.combine_chunks() for column in native.columns]
            return get_pyarrow().RecordBatch.from_arrays(arrays, schema=native.schema)
        return native

    def _plain_polars(self) -> Any:
        """Where only whole columns without nulls change, Narwhals would be most of the cost."""
        native, polars = self.frame.to_native(), self.frame.implementation.to_native_namespace()
        columns = {column.name: column for column in native.get_columns()}
        is_plain = all(name in columns and not columns[name].null_count() for name in self.outputs)
        if self.keep_raw or self.series_name or not is_plain:
            return None
        columns |= {name: polars.Series(name, values) for name, values in self.outputs.items()}
        return polars.DataFrame(list(columns.values()))

    def _open(self, name: Any, column: Column, depth: int) -> Node:
        node, selection = Node(name, column), self.engine.slots.selection
        if not cells.is_typed_as_numbers(column):
            if selection.spreads(name) and holds_lists(column):
                node.inside = Lists(name, column)
                for position, numbers in enumerate(node.inside.matrix.T):
                    self._add(leaf := f"{name}[{position}]", numbers)
                    self.in_lists[leaf] = node.inside, position
                self.has_lists = True
                return node
            if selection.reaches_into(name) and (nest := open_nest(name, column)):
                check_depth(str(name), depth + 1)
                slot = self.engine.slots.top(name)
                if slot.rule is not None and not selection.points_into(name):
                    self.engine.refuse_column(slot, nest.others)
                node.inside = nest
                for key, member in nest.members.items():
                    node.children[key] = self._open(f"{name}.{key}", member, depth + 1)
                return node
        self._add(name, column)
        return node

    def _add(self, name: Any, leaf: Any) -> None:
        if name in self.leaves and self.engine.slots.selection.feature_for(name) is not None:
            refuse_twice(name)
        self.leaves.setdefault(name, leaf)

    def _numbers(self, slot: Slot, leaf: Any) -> NDArray[Any] | None:
        if isinstance(leaf, np.ndarray):
            return leaf
        numbers = cells.numbers_in(leaf)
        if numbers is None:
            self.engine.refuse_column(slot, leaf if isinstance(leaf, list) else [])
            return None
        is_known = cells.is_typed_as_numbers(leaf) or self.engine.holds_numbers(slot)
        return numbers if is_known or np.isfinite(numbers).any() else None  # It may yet be text.

    def _is_scaled(self, node: Node) -> bool:
        return (f"{node.name}[0]" if node.inside else node.name) in self.outputs

    def _check_raw_names(self, nodes: Mapping[Any, Node]) -> None:
        for key, node in nodes.items():
            self._check_raw_names(node.children)
            if self._is_scaled(node) and f"{key}{RAW_SUFFIX}" in nodes:
                raise DataError(f"keep_raw would overwrite the column '{node.name}{RAW_SUFFIX}'")

    def _changes(self, nodes: Mapping[Any, Node]) -> tuple[dict[Any, Any], dict[Any, Any]]:
        """Return the new columns among these, and the source of each that keeps raw values."""
        rebuilt = {key: self._rebuilt(node) for key, node in nodes.items()}
        changed = {key: column for key, column in rebuilt.items() if column is not None}
        kept = [key for key in changed if self.keep_raw and self._is_scaled(nodes[key])]
        return changed, {f"{key}{RAW_SUFFIX}": key for key in kept}

    def _rebuilt(self, node: Node) -> Any:
        if isinstance(node.inside, Nest):
            changed, kept = self._changes(node.children)
            return node.inside.rebuilt(changed, kept) if changed else None
        if isinstance(node.inside, Lists):
            return node.inside.rebuilt()
        if node.name not in self.outputs:
            return None
        is_top = node is self.nodes.get(node.name)
        original = self.series[node.name] if is_top else node.column
        return cells.with_numbers(original, self.outputs[node.name])

    def _as_series(self, name: Any, column: Column) -> cells.Series:
        return cells.from_objects(self.series[name], column) if isinstance(column, list) else column


def as_narwhals(native: Any) -> Any:
    try:
        return nw.from_native(native, eager_only=True, allow_series=True)
    except TypeError:
        raise DataError(
            f"a batch is an array or an eager frame, not a {type(native).__name__}"
        ) from None
    except nw.exceptions.DuplicateError as error:
        raise DataError(f"the frame's column names repeat: {error}") from None
