"""Exports agree with the frozen scaler wherever the data lies, and however it is shaped."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_scale.export import to_onnx, to_sql
from tests.support.databases import on_sqlite
from tests.support.exports import assert_agree, run_onnx
from tests.support.scalers import KINDS


@pytest.mark.slow
@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    kind=st.sampled_from(list(KINDS)),
    seed=st.integers(0, 1000),
    size=st.integers(1, 40),
    skew=st.sampled_from([-3, -1, 0.01, 1, 3]),
    center=st.sampled_from([0, 1e-6, -1, 30, -1e3, 1e6, 1e12]),
    spread=st.integers(-9, 9),
    digits=st.sampled_from([0, 1, 17]),
)
def test_any_data(kind, seed, size, skew, center, spread, digits):
    shape = np.expm1(skew * np.random.default_rng(seed).normal(size=size + 20)) / skew
    values = center + shape.round(digits) * 10.0**spread
    values = np.abs(values) + (values == 0) if kind == "box-cox" else values
    scaler, table = KINDS[kind](), pa.table({"x": [*values, *values.astype("f4"), *values * 2]})
    scaler.learn_many(table[:size])
    frozen = scaler.freeze()
    [outputs] = run_onnx(to_onnx(frozen), table["x"].to_numpy()[:, None])
    assert_agree({"x": outputs[:, 0]}, frozen, table)
    assert_agree(on_sqlite(table, to_sql(frozen, dialect="sqlite")), frozen, table)
