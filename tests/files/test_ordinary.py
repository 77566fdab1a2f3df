"""CSV files as people have them: short rows, units, notes, totals, spaces and slow pipes."""

import select
import subprocess
import sys
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

import stream_scale as ss
from stream_scale.jobs import Formats
from tests.support.files import read

SELECTIONS = pytest.mark.parametrize("features", [["temp", "load"], ["*"]])
PLAIN = {"site": ["a", "b", "c"], "temp": [1.5, 2.5, 7.0], "load": [10.0, 30.0, 20.0]}
HEADER, ROWS = "site,temp,load\n", "a,1.5,10\nb,2.5,30\nc,7,20\n"


@SELECTIONS
@pytest.mark.parametrize("end", ["", "\n"])
def test_rows_may_leave_out_their_last_empty_cells(saved, features, end):
    content = read(saved(f"site,temp,load,note\na,1.5\nb,2.5,30,ok\nc,7\nd,8{end}"), features)
    assert content.columns == {
        "site": ["a", "b", "c", "d"],
        "temp": [1.5, 2.5, 7, 8],
        "load": [None, 30, None, None],
        "note": [None, "ok", None, None],
    }


@pytest.mark.parametrize("last", ["d,1", "\0" * 50])
def test_a_file_that_stops_in_a_row_is_not_whole(saved, last):
    content = read(saved(HEADER + ROWS + last), ["temp"])
    assert content.bad_lines == [5]
    assert "ends in the middle" in content.rejected[0].reason


def test_short_rows_under_a_wide_header_come_in_small_batches(saved):
    path = saved(",".join(f"c{at}" for at in range(3000)) + "\n" + "1,2\n" * 5000)
    assert ss.fit(path, ss.ColumnScaler({"c1": ss.StandardScaler()})).metadata["records"] == 5000


@SELECTIONS
@pytest.mark.parametrize(
    "units", [",°C,kW", "-,degC,%", "name,[K],(req/s)", ",warmth,strain", "id,m/s2,kg/m³", ",,ms"]
)
def test_a_row_of_units_is_skipped_and_named(saved, caplog, features, units):
    content = read(saved(f"{HEADER}{units}\n{ROWS}"), features)
    assert (content.columns, content.rejected) == (PLAIN, [])
    assert "line 2 holds units" in caplog.text


@pytest.mark.parametrize("row", ["z,pending,error", ",#DIV/0!,#DIV/0!", "z,ms,5"])
def test_a_bad_first_row_is_not_taken_for_units(saved, row):
    assert read(saved(f"{HEADER}{row}\n{ROWS}"), ["temp", "load"]).bad_lines == [2]


@SELECTIONS
@pytest.mark.parametrize(
    "notes",
    [
        "Site:,North,\nLogger:,CR1000,\n,,\n",
        "Site,North,\nSerial,4711,\n",
        "Site:,North,Hall 2\n",
        "Site:,North\nFrom:,2026-01-01\n" * 15,
        "# site,North,Hall\n",
    ],
)
def test_notes_above_the_header_are_skipped(saved, features, notes):
    assert read(saved(notes + HEADER + ROWS), features).columns == PLAIN


def test_a_header_with_a_comment_sign_is_still_the_header(saved):
    assert read(saved("#" + HEADER + ROWS)).columns["temp"] == PLAIN["temp"]


@SELECTIONS
def test_columns_aligned_with_spaces_need_the_option_that_the_message_names(saved, features):
    path = saved(
        '  site   temp  load \n a    1.5\t10\n"b"    2.5    30  \n c      7    20\n d  1 \n'
    )
    with pytest.raises(ss.DataError, match="--delimiter space"):
        read(path, features)
    content = read(path, features, delimiter="space")
    assert (content.columns, content.bad_lines) == (PLAIN, [5])


@SELECTIONS
@pytest.mark.parametrize(
    "tail",
    [
        "Total,11,60\n",
        "Grand total:,11.02,60\n\nSource: the meters\n",
        "Summe,3.67,60\n",
        "TOTAL (3),,60\n",
        "All,11.0,60\n",
    ],
)
def test_a_row_that_sums_those_above_is_left_out_and_named(saved, caplog, features, tail):
    content = read(saved(HEADER + ROWS + tail), features)
    assert (content.columns, content.rejected) == (PLAIN, [])
    assert "line 5 is a total" in caplog.text


@pytest.mark.parametrize("note", ["Source: the meters", "(3 rows)", "3 rows selected.", "```"])
def test_a_note_that_ends_a_file_is_no_short_row(saved, caplog, note):
    assert read(saved(f"{HEADER}{ROWS}{note}\n")).columns == PLAIN
    assert "line 5" in caplog.text
    assert read(saved(f"{HEADER}{ROWS}New York\n")).columns["site"][-1] == "New York"


@pytest.mark.usefixtures("small_blocks")
def test_subtotals_are_left_out_wherever_blocks_end(saved):
    text = HEADER + (ROWS * 40 + "Subtotal,440,2400\n") * 5 + "Total,2200,12000\n" + ROWS
    assert read(saved(text)).columns["temp"] == PLAIN["temp"] * 201


@pytest.mark.parametrize("tail", ["Total,1.7,25\n", "Total,0,0\n", "Total,,\n"])
def test_a_brand_named_total_is_a_record(saved, tail):
    content = read(saved(HEADER + ROWS + tail))
    assert (content.columns["site"][-1], content.rejected) == ("Total", [])


def test_a_wandering_sum_that_meets_a_value_is_no_total(saved):
    values = [100, *[-5, 5] * 200, -100, *np.random.default_rng(0).integers(-5, 6, 20_000), 999]
    rows = [f"{'Total' if at > 402 else 'a'},{value}\n" for at, value in enumerate(values)]
    assert read(saved("brand,x\n" + "".join(rows))).columns["x"] == values
    assert len(read(saved("".join(["brand,x\n", *rows, f"Total,{sum(values)}\n"]))).table) == len(
        values
    )


def test_a_word_in_a_sentence_is_no_label(saved):
    text = "note,x\na,10\nb,20\nall good,30\nthe total of it was more than they had seen,60\nc,1\n"
    assert len(read(saved(text)).table) == 5


def test_a_total_without_a_label_must_be_beyond_coincidence(saved):
    values = np.random.default_rng(0).integers(1000, 90_000, 30) / 100
    text = "x,y\n" + "".join(f"a,{value}\n" for value in values)
    assert len(read(saved(f"{text},{values.sum():.2f}\n")).table) == 30
    for cells in ([10, 20, 30, 40, 100], [1000, 2000, 3000], [1, 1, *(2**n for n in range(1, 14))]):
        assert read(saved("x\n" + "".join(f"{cell}\n" for cell in cells))).columns == {"x": cells}


@pytest.mark.parametrize("features", [["revenue"], ["*"]])
@pytest.mark.parametrize("text", ['tags,revenue\n"1,2","1,234"\n"5,6",900\n'])
def test_a_neighbour_does_not_decide_the_decimal_mark(saved, features, text):
    with pytest.raises(ss.DataError, match="--decimal"):
        read(saved(text), features)


def test_rows_leave_a_slow_pipe_as_they_come(tmp_path, saved):
    snapshot = ss.fit(saved("x\n1\n3\n"), ss.ColumnScaler({"x": ss.StandardScaler()}))
    snapshot.save(tmp_path / "s.json")
    line = ["transform", "-", "-", "--format", "csv", "--snapshot", tmp_path / "s.json"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([sys.executable, "-m", "stream_scale", *line], **pipes) as process:
        steps = {b"Title\nid,x\na,1\nb,": b"id,x\na,-1.0\n", b'3\n"c\n': b"b,1.0\n"}
        for given, expected in (steps | {b'd",2\n': b'"c\nd",0.0\n'}).items():
            process.stdin.write(given)
            found = b""
            while len(found) < len(expected) and select.select([process.stdout], [], [], 60)[0]:
                found += process.stdout.read(100) or b"the end"
            assert found == expected
    assert process.returncode == 0


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize(
    ("days", "form"),
    [
        ([20260130, 20260131, 20260301], None),
        (["20260130", "20260131", "20260301"], None),
        (["2026-01-30 12:30:00 UTC", "2026-01-31 23:59:59 UTC", "2026-02-01 00:00:00 UTC"], None),
        (["01/01/2026", "30/01/2026", "01/03/2026"], None),
        (["01/02/2026", "01/03/2026", "03/01/2026"], "mdy"),
        ([46052, 46053, 46082], "serial"),
    ],
)
def test_a_test_period_stays_out_of_a_fit_in_every_format(tmp_path, suffix, days, form):
    frame, path = pl.DataFrame({"day": days, "x": [1, 3, 100]}), tmp_path / f"a.{suffix}"
    getattr(frame, f"write_{suffix.replace('jsonl', 'ndjson')}")(path)
    formats, until = Formats(time_field="day", time_format=form), datetime(2026, 2, 1, tzinfo=UTC)
    snapshot = ss.fit(
        path, ss.ColumnScaler({"x": ss.StandardScaler()}), until=until, formats=formats
    )
    assert snapshot.describe()["x"]["mean"] == 2


def test_a_total_leaves_no_tombstone_in_json_lines(saved, tmp_path):
    source, sink = saved("site,load\na,1\nb,4\nTotal,5\n"), tmp_path / "out.jsonl"
    frozen = ss.fit(source, ss.ColumnScaler({"load": ss.MaxAbsScaler()})).freeze()
    ss.transform(source, sink, frozen)
    assert sink.read_text() == '{"site":"a","load":0.25}\n{"site":"b","load":1.0}\n'
