"""Small operations on Arrow columns that readers and writers share."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def characters(column: pa.Array) -> pa.Buffer:
    """Return the bytes of a string array's cells, end to end, without a copy."""
    _, offsets, data = column.buffers()
    if not len(column) or data is None:
        return pa.py_buffer(b"")
    kind = np.int64 if pa.types.is_large_string(column.type) else np.int32
    ends = np.frombuffer(offsets, kind, count=column.offset + len(column) + 1)
    return data[ends[column.offset] : ends[-1]]


def has_any(column: pa.Array, signs: str) -> bool:
    """Whether any cell holds one of these ASCII signs: far quicker than a test of each cell."""
    data = characters(column).to_pybytes()
    return any(sign in data for sign in signs.encode())


def is_utf8(text: bytes | memoryview | pa.Buffer) -> bool:
    """Unlike decoding, this copies nothing and lets other threads run."""
    buffers = [None, pa.py_buffer(np.array([0, len(text)], np.int32)), pa.py_buffer(text)]
    try:
        pa.Array.from_buffers(pa.string(), 1, buffers).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def matches(column: pa.Array, pattern: str) -> pa.Array:
    """Search each cell for a regular expression. A null gives null."""
    return pc.match_substring_regex(column, pattern)


def count(mask: pa.Array) -> int:
    return int(mask.true_count)


def where(mask: pa.Array) -> list[int]:
    """Return the indices at which a mask is true."""
    return list(pc.indices_nonzero(mask).to_pylist()) if count(mask) else []


def quoted(cell: str) -> str:
    """Show a cell in a message."""
    return repr(cell if len(cell) <= 60 else cell[:57] + "...")


def is_numeric(kind: pa.DataType) -> bool:
    types = pa.types
    tests = types.is_integer, types.is_floating, types.is_decimal, types.is_boolean, types.is_null
    return any(test(kind) for test in tests)


def doubles(values: pa.Array) -> pa.Array:
    if pa.types.is_decimal(values.type):
        values = values.cast(pa.string())  # Arrow's direct cast is not correctly rounded.
    return values.cast(pa.float64(), safe=False)


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def flattened(table: pa.Table) -> pa.Table:
    """Turn struct columns, at any depth, into columns with dotted names."""
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return table


def plain(column: pa.ChunkedArray) -> pa.Array:
    """Return a column in one piece, with no dictionary or extension type around its values."""
    array = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if isinstance(array, pa.ExtensionArray):
        if array.type == pa.uuid():
            return pa.array([value and str(value) for value in array.to_pylist()], pa.string())
        array = array.storage
    return array.dictionary_decode() if isinstance(array, pa.DictionaryArray) else array
