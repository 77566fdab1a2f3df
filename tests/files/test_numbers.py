import math
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stream_scale as ss
from stream_scale.records.files.numbers import read_numbers
from tests.support.files import batches, read

WITH_A_POINT = {
    "1234.5": 1234.5,
    " +1.2345E3 ": 1234.5,
    "1,234.5": 1234.5,
    "1'234.5": 1234.5,
    "1\u00a0234.5": 1234.5,
    ".5": 0.5,
    "$60,000": 60000,
    "60 000 €": 60000,
    "-$5": -5,
    "$-5": -5,
    "($1,200.50)": -1200.5,
    "$ (7)": -7,
    "\u221212": -12,
    "12-": -12,
    "1e-3": 0.001,
    "7%": 0.07,
    "-1.1 %": -0.011,
    "TRUE": 1,
    "false": 0,
    "-Infinity": -math.inf,
    **dict.fromkeys(["NA", "n/a", "#N/A", "NULL", "None", "\\N", "-", "?", " "]),
}
NOT_NUMBERS = [
    "12 ms",
    "#DIV/0!",
    "1.2.3",
    "12,34",
    "1,2345",
    "0,123",
    "--5",
    "(-5)",
    "5-3",
    "0x1F",
]
NOT_NUMBERS += ["1_000", "10²", "$", "%", "1e", "2024-01-02", "(5", "$5%", "1 2"]
SWAP = str.maketrans(".,", ",.")


@pytest.mark.parametrize("mark", ["point", "comma"])
def test_numbers_as_people_write_them(mark):
    cells = [*WITH_A_POINT, *NOT_NUMBERS]
    cells = [cell.translate(SWAP) for cell in cells] if mark == "comma" else cells
    expected = [*WITH_A_POINT.values(), *[None] * len(NOT_NUMBERS)]
    values, bad = read_numbers(pa.array(cells), mark)
    assert values.to_pylist() == expected
    assert bad == list(range(len(WITH_A_POINT), len(cells)))
    # A cell's neighbours choose the path that reads it, and must not change its value.
    assert [read_numbers(pa.array([cell]), mark)[0][0].as_py() for cell in cells] == expected


def test_lakhs():
    assert read_numbers(pa.array(["₹12,34,567.5"]), "point")[0].to_pylist() == [1234567.5]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=20))
def test_every_spelling_gives_the_same_bits(values):
    for cells in ([repr(v) for v in values], [f"${Decimal(repr(v)):,f}" for v in values]):
        for mark, spelled in (("point", cells), ("comma", [c.translate(SWAP) for c in cells])):
            found = read_numbers(pa.array(spelled), mark)[0].to_pylist()
            assert list(map(float.hex, found)) == list(map(float.hex, values))


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.text("0123456789.,-+()$€% 'eE\u2212", max_size=8), st.sampled_from(["point", "comma"]))
def test_a_cell_is_read_or_reported(cell, mark):
    values, bad = read_numbers(pa.array([cell, "true"]), mark)
    assert values[1].as_py() == 1
    if any(map(str.isdigit, cell)):
        assert (values[0].as_py() is None) == (bad == [0])


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("x;y\n1.234;a\n1.234,5;b\n", [1234, 1234.5]),
        ("x;y\n1.234;a\n0.5;b\n", [1.234, 0.5]),
        ("x;y\n1.234;0,5\n", [1234]),
        ('x,y\n"1,234",0.5\n', [1234]),
        ('x,y\n"1,234",a\n"1,234,567",b\n', [1234, 1234567]),
        ('x,y\n"$60,000",a\n', [60000]),
        ("x,y\n1.234,a\n5,b\n", [1.234, 5]),
        ("x\ty\n1.234\ta\n5.000\tb\n", [1.234, 5]),
    ],
)
def test_the_file_or_custom_settles_the_mark(saved, text, values):
    assert read(saved(text), ["x"]).columns["x"] == values


@pytest.mark.parametrize(
    ("text", "point", "comma"),
    [
        ('x,y\n7,a\n"1,234",b\n', 1234, 1.234),
        ("x;y\n7;a\n1.234;b\n", 1.234, 1234),
        ("x\ty\n7\ta\n1.234\tb\n", 1.234, 1234),
        ("x;y;z\n7;0.5;0,5\n1,234;1;1\n", 1234, 1.234),
    ],
)
def test_an_ambiguous_number_names_its_line_value_and_option(saved, text, point, comma):
    path = saved(text)
    with pytest.raises(ss.DataError, match=r"line 3: in 'x'.*'1[.,]234'.*--decimal comma"):
        read(path, ["x"])
    assert read(path, ["x"], decimal="point").columns["x"] == [7, point]
    assert read(path, ["x"], decimal="comma").columns["x"] == [7, comma]


@pytest.mark.usefixtures("small_blocks")
def test_the_mark_is_settled_where_it_first_shows_and_then_holds(saved):
    whole = "1;a\n" * 200
    content = read(saved(f"x;y\nn.a.;a\n{whole}0,5;a\n{whole}1.234;a\n{whole}0.5;a\n"), ["x"])
    assert [x for x in content.columns["x"] if x != 1] == [None, 0.5, 1234]
    assert content.bad_lines == [605]
    assert "--decimal" in content.rejected[0].reason


def test_more_words_for_missing(saved):
    content = read(saved("x,y\n-999,a\n2,b\nUnknown,c\n"), ["x"], missing=["-999", "unknown"])
    assert content.columns["x"] == [None, 2, None]


def test_a_glob_passes_text_and_reports_a_stray_word(saved):
    content = read(saved("id,name,x\n007,ann,1\n008,5,oops\n009,bob,3\n"), ["*"])
    assert content.columns == {"id": ["007", "009"], "name": ["ann", "bob"], "x": [1, 3]}
    assert content.bad_lines == [3]


def test_a_column_of_mixed_codes_is_text(saved, caplog):
    tickets = ["113803", "A/5 21171", "373450", "PC 17599", "330877", "STON/O2", "17463"]
    content = read(saved("ticket,x\n" + "".join(f"{ticket},1\n" for ticket in tickets)))
    assert content.columns["ticket"] == tickets
    assert "'ticket' is read as text" in caplog.text


def test_a_glob_warns_of_numbers_with_units(saved, caplog):
    assert read(saved("s_1,s_2\n5 ms,1\n7 ms,2\n"), ["s_*"]).columns["s_1"] == ["5 ms", "7 ms"]
    assert "'s_1' is read as text, since it has words or units" in caplog.text


@pytest.mark.usefixtures("small_blocks")
def test_ids_stay_text_when_their_leading_zeros_run_out(saved):
    ids = [f"{number:04}" for number in range(3000)]
    assert read(saved("id,x\n" + "".join(f"{id},1\n" for id in ids))).columns["id"] == ids


def test_a_glob_does_not_lose_numbers_that_follow_a_run_of_one_word(saved):
    content = read(saved("s_1,s_2\n" + "pending,1\n" * 300 + "2.5,1\n" * 400), ["s_*"])
    assert content.columns["s_1"] == [2.5] * 400
    assert len(content.rejected) == 300


def test_a_narrower_glob_reads_padded_numbers(saved):
    assert read(saved("s_1\n007\n"), ["s_*"]).columns == {"s_1": [7]}


@pytest.mark.usefixtures("small_blocks")
def test_a_column_that_starts_empty_is_a_feature_once_it_has_numbers(saved):
    found = batches(saved("x,y\n" + "1,\n" * 300 + "1,2.5\n"), ["*"], others=False)
    values = np.concatenate([piece.values for batch in found for piece in batch.features()])
    np.testing.assert_array_equal(values[:, 1], [np.nan] * 300 + [2.5])
