import math
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stream_scale as ss
from stream_scale.records.times import Period, TimeReader, read_time

DAY = datetime(2026, 1, 30, tzinfo=UTC).timestamp()
UNTIL = Period(-math.inf, DAY)


def alone(values, form=None, **options):
    times, faults = TimeReader("t", form, infers=False, **options).read(values)
    return [None if math.isnan(time) else time for time in times], faults


@pytest.mark.parametrize(
    "column",
    [
        [20260130],
        ["20260130"],
        [202601300000],
        [" 20260130000000 "],
        ["2026-01-30 00:00:00 UTC"],
        ["2026-01-30T01:00:00.000000000+01:00"],
        ["30/01/2026"],
        ["01/30/2026"],
        [datetime(2026, 1, 30)],
        [date(2026, 1, 30)],
        pa.array([20260130], pa.int32()),
        pa.array([20260130.0]),
        pa.array([Decimal(20260130)]),
        pa.array([date(2026, 1, 30)], pa.date64()),
        pa.array([int(DAY)], pa.timestamp("s")),
        pa.array([int(DAY) * 10**9 + 999], pa.timestamp("ns", "Asia/Tokyo")),
        pa.array(["2026-01-30"], pa.large_string()).dictionary_encode(),
    ],
)
def test_each_spelling_of_a_day(column):
    assert alone(column) == ([DAY], {})


@pytest.mark.parametrize("value", ["01/02/2026", 46053.5, 20260230, 202613011200])
def test_on_a_topic_an_ambiguous_time_is_its_records_fault(value):
    times, faults = alone(["30/01/2026", value, 5])
    assert times == [DAY, None, 5]
    assert "--time-format" in faults[1]


@pytest.mark.parametrize("value", [2026, 202603, 260301, 1032026, 0])
@pytest.mark.parametrize("infers", [True, False])
def test_a_number_that_would_lie_before_any_period_is_a_fault(value, infers):
    times, faults = TimeReader("t", infers=infers, period=UNTIL).read([value, value, 20260130])
    assert list(faults) == [0, 1]
    assert "--time-format epoch" in faults[0]
    assert times[2] == DAY
    assert alone([value], "epoch", period=UNTIL) == ([value], {})


def test_a_file_that_counts_seconds_goes_on_counting():
    reader = TimeReader("t")
    for numbers in ([0, 10, 30_000], [46_053], [20_260_130]):
        assert reader.read(numbers)[0].tolist() == numbers


def test_a_file_remembers_its_order_and_asks_until_it_has_one():
    reader = TimeReader("t")
    with pytest.raises(ss.DataError, match=r"row 1: .*--time-format dmy"):
        reader.read([None, "01/02/2026"], "row {}".format)
    reader.read(["30/01/2026"])
    assert reader.read(["01/02/2026"])[0].tolist() == [DAY + 2 * 86_400]


@pytest.mark.parametrize(
    "column",
    [
        pa.array([True]),
        pa.array([[1]]),
        pa.array([-719_529], pa.date32()),
        pa.array([2**62], pa.timestamp("s")),
        pa.array([math.inf]),
        ["0000-01-01"],
        ["1e999"],
        ["9" * 5000],
        ["\ud800\x1b[2J"],
        [{"a": 1}],
    ],
)
def test_what_is_no_time_is_a_fault(column):
    times, faults = alone(column)
    assert times == [None]
    assert faults[0].isprintable()


MOMENTS = st.datetimes(datetime(1975, 1, 1), datetime(2099, 1, 1))
FORMS = ["%Y-%m-%d", "%Y-%m-%dT%H:%M:%S.%f", "%Y-%m-%d %H:%M:%SZ", "%Y-%m-%dT%H:%M-03:30", "%Y%m%d"]
FORMS += ["%Y-%m-%d %H:%M:%S.%f123 UTC", "%Y%m%d%H%M%S", "%d/%m/%Y", "%m/%d/%Y %H:%M", "%Y-%m-31"]
FORMS += ["%Y-%m-%dT%H", "%Y-%m-%dT%H+01", "%Y-%m-%d UTC"]
CELLS = st.one_of(
    st.builds(datetime.strftime, MOMENTS, st.sampled_from(FORMS)),
    st.integers(-(10**5), 10**19).map(str),
    st.floats().map(str),
    st.text("0123456789-+.eT: ", max_size=10),
    st.none(),
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(CELLS, max_size=6))
def test_no_neighbour_decides(cells):
    assert alone(cells)[0] == [alone([cell])[0][0] for cell in cells]


def test_digits_agree_with_the_calendar():
    seconds = np.random.default_rng(0).integers(-2_200_000_000, 4_100_000_000, 2000)
    stamps = np.datetime_as_string(seconds.astype("datetime64[s]"))
    digits = [int("".join(filter(str.isdigit, stamp))) for stamp in stamps]
    assert alone(pa.array(digits))[0] == seconds.tolist()


def test_the_ends_of_a_period_are_read_alike():
    assert read_time("20260130").timestamp() == read_time(str(int(DAY))).timestamp() == DAY
    for text in ("01/02/2026", "7", "soon"):
        with pytest.raises(ValueError, match=f"^'{text}', which"):
            read_time(text)
