"""Every path gives the same snapshot and the same bits for awkward records, or refuses by name."""

from dataclasses import replace
from datetime import UTC, date, datetime

import numpy as np
import pytest

import stream_scale as ss
from stream_scale.scalers.spelling import fold
from tests.conformance import paths
from tests.conformance.cases import CASES, columns, numbered
from tests.conformance.paths import Record, flat

TOPICS = [pytest.param(path, marks=pytest.mark.in_memory) for path in paths.TOPICS]
ON_KAFKA = [
    pytest.param(p, marks=pytest.mark.kafka, id=f"{p.__name__}OnKafka") for p in paths.TOPICS
]
JOBS = [*paths.FILES, *TOPICS]
PATHS = [*paths.IN_MEMORY, *JOBS, pytest.param(paths.Spark, marks=pytest.mark.spark)]


@pytest.fixture(params=PATHS)
def path(request):
    return request.param(request)


@pytest.fixture(params=JOBS)
def job(request):
    return request.param(request)


@pytest.fixture(params=CASES)
def case(request):
    return request.param()


@pytest.fixture
def by_record(request, case):
    return Record(request).fit(case.scaler.clone(), case.fitted)


def column(records, name):
    """A file's columns come out under the scaler's spelling, and all else under its own."""
    rows = [flat(record) for record in records]
    values = [
        row[name] if name in row else {fold(k): v for k, v in row.items()}.get(fold(name))
        for row in rows
    ]
    return np.array([np.nan if value is None else value for value in values], float)


def test_every_path_learns_the_same_snapshot(path, case, by_record):
    learned = path.fit(case.scaler.clone(), case.awkward).restore()
    if path.learns_to_the_bit:
        assert learned.snapshot().id == by_record.id
    assert getattr(learned, "groups", None) == getattr(by_record.restore(), "groups", None)
    assert learned.features == by_record.restore().features
    for name, facts in by_record.describe().items():
        numbers = {key: fact for key, fact in facts.items() if key != "scaler"}
        assert {key: learned.describe()[name][key] for key in numbers} == pytest.approx(numbers)


@pytest.mark.parametrize("path", [*PATHS, *ON_KAFKA], indirect=True)
def test_every_path_gives_the_same_bits(request, path, case, by_record):
    frozen = by_record.freeze()
    try:
        scaled = path.serve(frozen, case.served)
    except Exception as error:  # Spark wraps our errors in its own.
        # A frame or a typed column is refused whole, and only for a record that is bad.
        if not any(name in str(error) for name in case.bad.values()):
            raise
        return
    assert [at for at, record in enumerate(scaled) if record is None] == list(case.bad)
    good = [at for at in range(len(scaled)) if at not in case.bad]
    expected = Record(request).serve(frozen, case.served)
    for name, answers in case.answers.items():
        ours, theirs = (column([each[at] for at in good], name) for each in (scaled, expected))
        np.testing.assert_allclose(theirs, np.asarray(answers)[good], rtol=1e-9, atol=1e-12)
        if isinstance(case.served[0].get(name), np.float32):  # Typed paths keep that type.
            ours, theirs = ours.astype(np.float32), theirs.astype(np.float32)
        np.testing.assert_array_equal(ours, theirs)


# One call on one record cannot tell a sparse record from a mistaken one.
@pytest.mark.parametrize("path", PATHS[1:], indirect=True)
def test_records_without_any_feature_never_pass_for_scaled(path):
    scaler = columns("v")
    scaler.learn_one({"v": 30})
    with pytest.raises(ss.DataError, match="'v'"):
        path.serve(scaler.freeze(), numbered([{"payload": {"w": 30}}] * 3))


MOMENTS = [datetime(2026, *day, tzinfo=UTC) for day in ((1, 13), (1, 31), (3, 1))]
TIMES = {
    "digits": (lambda t: int(f"{t:%Y%m%d}"), None),
    "digits as text": (lambda t: f"{t:%Y%m%d}", None),
    "a date": (datetime.date, None),
    "a timestamp": (lambda t: t, None),
    "ISO with an offset": (lambda t: f"{t:%Y-%m-%dT01:00}+01:00", None),
    "UTC in words": (lambda t: f"{t:%Y-%m-%d %H:%M:%S} UTC", None),
    "seconds": (datetime.timestamp, None),
    "milliseconds": (lambda t: int(t.timestamp()) * 1000, None),
    "nanoseconds as text": (lambda t: f"{t.timestamp():.0f}000000000", None),
    "the day first": (lambda t: f"{t:%d/%m/%Y}", "dmy"),
    "the month first": (lambda t: f"{t:%m/%d/%Y}", "mdy"),
    "a spreadsheet's days": (lambda t: (t.date() - date(1899, 12, 30)).days, "serial"),
}


@pytest.mark.parametrize("spelling", TIMES)
def test_every_spelling_of_a_time_keeps_the_test_period_out(job, spelling):
    spell, form = TIMES[spelling]
    records = numbered({"Meta": {"Day": spell(t)}, "v": 2.0**n} for n, t in enumerate(MOMENTS))
    formats = replace(job.formats, time_field="meta.day", time_format=form)
    period = {"since": MOMENTS[0], "until": datetime(2026, 2, 1)}
    facts = job.fit(columns("v"), records, formats=formats, **period).describe()["v"]
    assert (facts["count"], facts["mean"]) == (2, 1.5)
