import csv
import io
from itertools import chain
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_scale.records.files.csv_scan import Scanner

WIDTH = 3
CELLS = st.text('ab ,;"\r\né', max_size=12)


def scanned(data, is_whole=True, padded=False):
    found = Scanner(data, ",", padded, WIDTH, len(data) + 1, is_whole)
    cells = [column.cast("binary").to_pylist() for column in found.columns(range(WIDTH))]
    rows = list(map(list, zip(*cells, strict=True)))
    assert found.by_row(range(WIDTH)).cast("binary").to_pylist() == list(chain(*rows))
    return found, rows


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    st.lists(st.lists(CELLS.map("x{}".format) | st.just(""), max_size=WIDTH).filter(any)),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_it_reads_what_the_csv_module_writes(rows, quoting):
    text = io.StringIO(newline="")
    csv.writer(text, quoting=quoting).writerows(rows)
    found, cells = scanned(text.getvalue().encode())
    assert cells == [[c.encode() or None for c in [*row, "", ""][:WIDTH]] for row in rows]
    assert found.facts[:, 2].tolist() == list(map(len, rows))
    assert found.lines == len(text.getvalue().encode().splitlines())


@settings(derandomize=True, deadline=None, max_examples=500)
@given(st.text('aaa ,"\r\n', max_size=60).map(str.encode), st.integers(0, 60), st.booleans())
def test_any_text_gives_the_same_rows_wherever_it_is_cut(data, cut, padded):
    whole, expected = scanned(data, padded=padded)
    first, before = scanned(data[:cut], is_whole=False, padded=padded)
    second, after = scanned(data[first.used :], padded=padded)
    assert before + after == expected
    assert first.lines + second.lines == whole.lines == len(data.splitlines())


WRITTEN = ["1.5", "", " ", '""', '"a,b"', '"a ""b"""', "some longer text"]
ODD = ['5" pipe', '"a"b', '"a\nb"', '"a" "b,c"', '"open', "a,b", "\n"]


@pytest.mark.parametrize("seed", range(30))
def test_long_text_gives_the_rows_of_its_short_pieces(seed):
    """Only long text takes the shortcut for regular rows."""
    random = Random(seed)
    ends = random.choice([["\n"], ["\r\n"], ["\n", "\r", "\r\n"]])
    cells = WRITTEN * random.choice([1, 10, 100]) + ODD
    lines = (",".join(random.choices(cells, k=WIDTH)) + random.choice(ends) for _ in range(400))
    data = "".join(lines).encode()
    whole, expected = scanned(data)
    rows, facts, start, line, size = [], [], 0, 0, 100
    while start < len(data):
        piece, more = scanned(data[start : start + size], is_whole=start + size >= len(data))
        rows, facts = rows + more, facts + np.add(piece.facts, [start, line, 0]).tolist()
        start, line = start + piece.used, line + piece.lines
        size = 100 if piece.used else size + 100
    assert (rows, facts) == (expected, whole.facts.tolist())
    few = Scanner(data, ",", False, WIDTH, 50, True)
    assert few.facts.tolist() == facts[:50]
