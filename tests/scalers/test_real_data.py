"""scikit-learn's bundled data sets: streamed in pieces, merged, saved and loaded."""

import numpy as np
import pytest
from scipy import stats
from sklearn import datasets, preprocessing

import stream_scale as ss
from tests.support.scalers import each

DATA = {
    name: getattr(datasets, f"load_{name}")().data
    for name in ("iris", "wine", "diabetes", "breast_cancer", "digits")
}


def streamed(scaler, rows, folder):
    """Three machines learn by record or in uneven batches, and hand over files."""
    for machine, share in enumerate(np.array_split(rows, 3)):
        part = scaler.clone()
        for row in share[:20]:
            part.learn_one(dict(enumerate(row)))
        for batch in np.split(share[20:], [1, 8]):
            part.learn_many(batch)
        part.snapshot().save(folder / f"{machine}.json")
    for path in sorted(folder.iterdir()):
        scaler.merge(ss.Snapshot.load(path).restore())
    scaler.snapshot().save(folder / "all.json")
    return ss.Snapshot.load(folder / "all.json").freeze()


@each("data", DATA)
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("StandardScaler", {}),
        ("StandardScaler", {"with_mean": False}),
        ("MinMaxScaler", {"feature_range": (-1, 3)}),
        ("MaxAbsScaler", {}),
        ("RobustScaler", {}),
        ("RobustScaler", {"quantile_range": (10, 90)}),
    ],
)
def test_affine_scalers(data, name, options, tmp_path):
    rows = DATA[data]
    frozen = streamed(getattr(ss, name)(**options), rows, tmp_path)
    outputs = frozen.transform_many(rows)
    answer = getattr(preprocessing, name)(**options).fit_transform(rows)
    compared = slice(None)
    if name == "RobustScaler":  # Where the quantiles coincide, scikit-learn does not scale at all.
        low, high = np.percentile(rows, options.get("quantile_range", (25, 75)), axis=0)
        compared = low < high
    np.testing.assert_allclose(outputs[:, compared], answer[:, compared], rtol=0, atol=1e-9)
    np.testing.assert_allclose(frozen.inverse_transform_many(outputs), rows, atol=1e-9)


@each("data", DATA)
def test_ranks(data, tmp_path):
    rows = DATA[data]
    outputs = streamed(ss.QuantileTransformer(), rows, tmp_path).transform_many(rows)
    np.testing.assert_allclose(
        outputs, (stats.rankdata(rows, axis=0) - 0.5) / len(rows), atol=1e-12
    )


@pytest.mark.parametrize(
    ("data", "method"),
    [*[(data, "yeo-johnson") for data in DATA], ("iris", "box-cox"), ("wine", "box-cox")],
)
@pytest.mark.thorough
def test_powers(data, method, tmp_path):
    rows = DATA[data][:, np.ptp(DATA[data], axis=0) > 0]
    frozen = streamed(ss.PowerTransformer(method=method), rows, tmp_path)
    theirs = preprocessing.PowerTransformer(method=method).fit(rows)
    lambdas = [row["lambda"] for row in frozen.describe().values()]
    np.testing.assert_allclose(lambdas, theirs.lambdas_.clip(-5, 5), atol=1e-3)
    in_range = abs(theirs.lambdas_) < 5
    outputs, answer = frozen.transform_many(rows), theirs.transform(rows)
    np.testing.assert_allclose(outputs[:, in_range], answer[:, in_range], atol=1e-4)
