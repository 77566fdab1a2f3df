import csv
import io
import random

import numpy as np
import pytest

import stream_scale as ss
from stream_scale.records.files import blocks
from tests.support.files import batches, read


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        (b"oops,b", "feature 'x' is not a number"),
        (b"x,note", "feature 'x' is not a number"),
        (b"$60,000,b", "the header has 2 columns, but this row has 3"),
        (b'2,"b', "a quote opens a cell and does not close it"),
        (b"2,\xe9", "--encoding"),
    ],
)
@pytest.mark.parametrize("last", [b"3,c\n", b'3,"c"\n'])
def test_a_bad_row_is_reported_with_its_line_and_the_rest_are_read(saved, row, reason, last):
    path = saved(b'Title\n\nx,note\n1,"two\nlines"\n\n' + row + b"\n" + last)
    content = read(path, ["x"])
    assert content.columns == {"x": [1, 3], "note": ["two\nlines", "c"]}
    [bad] = content.rejected
    assert bad.raw == row
    assert str(bad).startswith(f"{path}, line 7: ")
    assert reason in bad.reason
    assert "oops" not in bad.reason


@pytest.mark.parametrize("rest", ["", "\n", "\n3,c\n"])
def test_an_open_quote_does_not_swallow_the_end_of_the_file(saved, rest):
    content = read(saved(f'x,note\n1,a\n2,"b{rest}'), ["x"])
    assert content.bad_lines == [3]
    assert content.columns["x"] == ([1, 3] if "3" in rest else [1])


@pytest.mark.parametrize("empty_row", ["", "\n"])
def test_loose_quotes_within_a_line_read_alike(saved, empty_row):
    content = read(saved(f'x,note\n{empty_row}1,5" pipe\n2,"big" one\n3,"a ""b"""\n'), ["x"])
    assert content.columns["note"] == ['5" pipe', "big one", 'a "b"']


def test_a_totals_row_is_not_a_record(saved):
    content = read(saved("who,x\nann,1\nbob,2\nTotal,3\n\n"), ["x"])
    assert content.columns["x"] == [1, 2]
    assert content.bad_lines == []


def test_total_can_be_a_category(saved):
    assert read(saved("sex,x\nF,1\nTotal,2\nF,3\nTotal,4\n"), ["x"]).columns["x"] == [1, 2, 3, 4]


def test_a_row_knows_its_line_and_its_text(saved):
    [batch] = batches(saved("x,y\noops,a\n1,b\n-2,c\n"), ["x"])
    assert batch.position(2).endswith("line 4")
    assert batch.given(np.array([2])).values.tolist() == [b"-2,c"]


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.thorough
def test_rows_and_lines_are_right_wherever_blocks_end(saved, seed, ending):
    rng = random.Random(seed)
    notes = ["plain"] * 40 + ["a,b", 'say "hi"', "é😀", f"a{ending}b", f"{ending}1,2{ending}"]
    text, expected, bad_lines = io.StringIO(), {"x": [], "note": []}, []
    writer = csv.writer(text, lineterminator=ending)
    writer.writerow(expected)
    for x in range(600):
        note, fate = rng.choice(notes), rng.random()
        if fate < 0.01:
            text.write(ending)
        elif fate < 0.03:
            bad_lines.append(text.getvalue().count(ending) + 1)
            writer.writerow(rng.choice([["oops", note], [x, note, note]]))
        else:
            writer.writerow([x, note])
            expected["x"].append(x)
            expected["note"].append(note)
    path = saved(text.getvalue())
    content = read(path, ["x"])
    assert content.columns == expected
    assert content.bad_lines == bad_lines
    assert content.size == path.stat().st_size


def test_a_long_cell_is_read(saved):
    note = "word\n" * 100_000
    assert read(saved(f'x,note\n1,"{note}"\n'), ["x"]).columns == {"x": [1], "note": [note]}


def test_an_endless_line_is_refused(saved):
    with pytest.raises(ss.DataError, match="line 3 is over the limit of 16 MB"):
        read(saved("x,note\n1,a\n2," + "b" * blocks.MAX_ROW), ["x"])
