"""Makes strict JSON of the lax records that the scanner accepts."""

from __future__ import annotations

import cython
import numpy as np

from stream_scale.records.batch import Mask
from stream_scale.records.json.edits import Edits
from stream_scale.records.json.splice import Cells, spliced
from stream_scale.records.spans import Spans

if not cython.compiled:
    from stream_scale.records.c_types import Byte, ByteView, IndexView, ReadOnlyView
    from stream_scale.records.json.found import Found


def strict(messages: Spans, is_lax: Mask) -> Spans:
    """Drop a byte order mark, and put null for NaN and Infinity, in records that are valid."""
    text: ReadOnlyView = messages.data
    starts: IndexView = messages.starts
    sizes: IndexView = messages.sizes
    lax: ByteView = is_lax.view(np.uint8)
    words: Found = Found(len(messages), len(messages))
    row: cython.Py_ssize_t
    with cython.nogil:
        for row in range(sizes.shape[0]):
            at: cython.Py_ssize_t = starts[row]
            while lax[row] and at < starts[row] + sizes[row]:
                letter: Byte = text[at]
                start: cython.Py_ssize_t = at
                at += 1
                if letter == ord('"'):
                    while text[at] != ord('"'):
                        at += 2 if text[at] == ord("\\") else 1
                    at += 1
                elif letter == ord("N") or letter == 0xEF:
                    at += 2
                    words.add(0, start, 3, letter == ord("N"))
                elif letter == ord("I"):
                    at += 7
                    start -= text[start - 1] == ord("-")
                    words.add(0, start, at - start, True)
            words.firsts[row + 1] = words.count
    found = words.values(messages.data)
    new = Spans(b"null", found.columns, 4 * found.kinds)
    no_cells = Cells(np.zeros_like(found.firsts), Spans.of([]), np.empty(0), np.empty(0, np.bool_))
    edits = Edits.of(found.rows(), found.texts, new)
    return spliced(messages, messages.sizes >= 0, no_cells, [edits])
