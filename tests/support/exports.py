"""Scalers and awkward values on which every export must agree with the frozen scaler."""

import sys
from functools import cache

import numpy as np
import onnxruntime
import pyarrow as pa

import stream_scale as ss
from tests.support.scalers import KINDS

LARGEST = sys.float_info.max
ODD = [None, np.nan, np.inf, -np.inf, 0.0, -0.0, 5e-324, -5e-324, 1e-300, 1e-17, 1.0, -1.0]
ODD += [0.1, float(np.float32(0.1)), 1e12, -1e12, 1e150, 1e300, -1e300, LARGEST, -LARGEST]


def samples(size):
    rng = np.random.default_rng(0)
    skewed = rng.lognormal(size=size)
    tied = np.where(rng.random(size) < 0.5, rng.choice([0.1, 0.0, 3.0, 99.0], size), skewed)
    return {
        "skewed": skewed,
        "tied": tied,
        "singles": tied.astype("f4").astype("f8"),
        "signed": rng.normal(-3, 5, size),
        "narrow": 1e9 + skewed,
        "small": skewed * 1e-9,
        "flat": np.full(size, 7.0),
    }


def fitted(templates, data, **options):
    """Return a frozen scaler of every template on every sample, and values to try it on."""
    rng = np.random.default_rng(1)
    columns, training, probes = {}, {}, {}
    for kind, template in templates.items():
        for shape, values in data.items():
            tried = [*ODD, values.min(), values.max(), *rng.choice(values, 40)]
            tried += [*np.nextafter(values[:10], -np.inf), *np.nextafter(values[:10], np.inf)]
            tried += [*(values[:40] + values[-40:]) / 2, *values[:10] * 3, *-values[:10]]
            if kind.startswith("box-cox"):
                values = np.abs(values) + (values == 0)
                tried = [x if x is None or not np.isfinite(x) else abs(x) or 1.0 for x in tried]
            name = f"{kind} {shape}"
            columns[name], training[name], probes[name] = template, values, pa.array(tried, "f8")
    scaler = ss.ColumnScaler(columns, **options)
    scaler.learn_many(pa.table(training))
    return scaler.freeze(), pa.table(probes)


@cache
def case(name):
    return CASES[name]()


def options():
    templates = {
        "standard": ss.StandardScaler(clip=2),
        "minmax": ss.MinMaxScaler(feature_range=(-3, 50), clip=True),
        "wide": ss.MinMaxScaler(feature_range=(-3, 50)),
        "bounded": ss.MinMaxScaler(bounds=(0, 0.5)),
        "winsorized": ss.StandardScaler(winsorize=(0, 90)),
        "log": ss.PowerTransformer(lmbda=0, clip=1.5),
        "box-cox root": ss.PowerTransformer(method="box-cox", lmbda=0.5),
        "raw": ss.PowerTransformer(standardize=False),
    }
    return fitted(templates, samples(200))


def large_digests():
    data = {name: samples(9000)[name] for name in ("tied", "singles")}
    return fitted({"quantile-normal": KINDS["quantile-normal"]()}, data)


def huge():
    values = np.linspace(-1, 1, 41) * 5e307
    return fitted({kind: KINDS[kind]() for kind in ("minmax", "quantile")}, {"huge": values})


def norms():
    rng = np.random.default_rng(0)
    names = [f"{norm} {place}" for norm in ("l1", "l2", "max") for place in range(3)]
    rows = [*rng.choice(np.array(ODD), (300, 9)), *rng.normal(size=(20, 9)), [0.0] * 9, [None] * 9]
    table = pa.table([pa.array(column, "f8") for column in zip(*rows, strict=True)], names)
    scaler = ss.ColumnScaler({f"{n} *": ss.Normalizer(norm=n) for n in ("l1", "l2", "max")})
    scaler.learn_many(table)
    return scaler.freeze(), table


def fill():
    templates = {kind: KINDS[kind]() for kind in ("standard", "robust", "quantile", "box-cox")}
    fills = {"standard tied": "mean", "quantile tied": "median", "box-cox tied": 2}
    return fitted(templates, {"tied": samples(60)["tied"]}, fill=fills)


CASES = {
    **{kind: lambda k=kind: fitted({k: KINDS[k]()}, samples(60)) for kind in KINDS},
    "options": options,
    "large digests": large_digests,
    "huge": huge,
    "norms": norms,
    "fill": fill,
}


def assert_agree(outputs, frozen, table, *, has_nan=True):
    """`outputs` has a list for each feature. SQLite has no NaN, and ONNX no null."""
    answers = frozen.transform_many(table)
    for name, values in outputs.items():
        answer = answers[name].to_pylist()
        np.testing.assert_allclose(
            np.array(values, float), np.array(answer, float), 1e-9, 1e-9, err_msg=name
        )
        if has_nan:
            assert [value is None for value in values] == [value is None for value in answer], name


def run_onnx(model, rows):
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), settings)
    return session.run(None, {"X": np.asarray(rows, np.float64)})
