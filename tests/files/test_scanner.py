import csv
import io
from itertools import chain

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
