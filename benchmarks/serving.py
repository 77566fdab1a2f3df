"""Serving a trained pipeline: real flights, on one thread."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import onnxruntime
import pandas as pd
from skl2onnx import to_onnx as sklearn_to_onnx
from sklearn import compose, impute, pipeline, preprocessing

from benchmarks.harness import Row, race
from stream_scale.export import to_onnx
from stream_scale.sklearn import from_sklearn
from tests.support.flights import flights

NAMES = ["dep_delay", "air_time", "distance", "sched_dep_time", "hour", "minute", "day", "flight"]


def transformers():
    def filled(scaler):
        return pipeline.make_pipeline(impute.SimpleImputer(strategy="median"), scaler)

    return {
        "StandardScaler": preprocessing.StandardScaler(),
        "fill and three scalers": compose.make_column_transformer(
            (filled(preprocessing.RobustScaler()), [0, 1]),
            (preprocessing.StandardScaler(), [2, 3, 7]),
            (preprocessing.MinMaxScaler(), [4, 5, 6]),
        ),
        "PowerTransformer": preprocessing.PowerTransformer(),
        # skl2onnx takes over a minute to convert the default of 1,000 quantiles.
        "QuantileTransformer of 50 quantiles": preprocessing.QuantileTransformer(n_quantiles=50),
    }


def session(model):
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = 1, 4
    loaded = onnxruntime.InferenceSession(model.SerializeToString(), settings)
    return lambda rows: loaded.run(None, {"X": rows})[0]


def repeated(call, inputs):
    for each in inputs:
        call(each)


def rows(quick: bool) -> Iterator[Row]:
    frame = flights(20_000 if quick else 200_000)[NAMES].astype(float)
    matrix = np.ascontiguousarray(frame)
    train, records = frame[:5000], frame[-100:].to_dict("records")

    fitted = transformers()["fill and three scalers"].fit(train)
    frozen = from_sklearn(fitted)
    frames = [pd.DataFrame([record]) for record in records]
    np.testing.assert_allclose(frozen.vector(records[0]), fitted.transform(frames[0])[0])
    ours, peer = race(
        partial(repeated, frozen.vector, records * 100), partial(repeated, fitted.transform, frames)
    )
    name = "ColumnTransformer, on a frame of one row"
    yield Row("`vector`, 8 features", "µs", ours * 100, name, peer * 1e4, goal=50)

    for work, transformer in transformers().items():
        fitted = transformer.fit(matrix[:5000])
        frozen = from_sklearn(fitted)
        own, ordered = session(to_onnx(frozen)), np.ascontiguousarray(matrix[:, frozen.order])
        np.testing.assert_allclose(own(ordered), fitted.transform(matrix), 1e-9, 1e-9)
        # skl2onnx's imputer and power run only in float32, which halves the peer's work.
        dtype = "float64" if work == "StandardScaler" else "float32"
        given, name = matrix.astype(dtype), f"skl2onnx, in {dtype}"
        theirs = session(sklearn_to_onnx(fitted, given[:1]))
        ours, peer = race(
            partial(repeated, own, ordered[:1000, None]),
            partial(repeated, theirs, given[:1000, None]),
        )
        yield Row(f"ONNX, {work}, one row", "µs", ours * 1e3, name, peer * 1e3)
        ours, peer = race(partial(own, ordered), partial(theirs, given))
        yield Row(f"The same, {len(matrix):,} rows", "ms", ours * 1e3, name, peer * 1e3)
