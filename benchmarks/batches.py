"""Batches"""

from collections.abc import Iterator
from datetime import timedelta
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import scipy.sparse
from river import preprocessing as river
from sklearn import preprocessing as sk

import stream_scale as ss
from benchmarks.harness import Row, race

UNIT = "ns a value"
SKLEARN = "scikit-learn"

# Ours, scikit-learn's, how closely they agree, and the goals for learning and transforming.
PAIRS = {
    "standard": (ss.StandardScaler(), sk.StandardScaler, 1e-9, 12, 3),
    "min-max": (ss.MinMaxScaler(), sk.MinMaxScaler, 1e-9, None, 3),
    "max-abs": (ss.MaxAbsScaler(), sk.MaxAbsScaler, 1e-9, None, 3),
    "robust": (ss.RobustScaler(), sk.RobustScaler, 0.01, None, 3),
    "quantile": (
        ss.QuantileTransformer(),
        partial(sk.QuantileTransformer, subsample=None),
        0.003,
        None,
        15,
    ),
    "quantile-normal": (
        ss.QuantileTransformer(output_distribution="normal"),
        partial(sk.QuantileTransformer, output_distribution="normal", subsample=None),
        0.02,
        None,
        15,
    ),
    "yeo-johnson": (ss.PowerTransformer(), sk.PowerTransformer, 0.01, 40, 2),
    "box-cox": (
        ss.PowerTransformer(method="box-cox"),
        partial(sk.PowerTransformer, "box-cox"),
        0.01,
        40,
        2,
    ),
}


def check_same(ours, theirs, tolerance: float) -> None:
    """Approximate scalers are compared away from the far tails, where conventions differ."""
    ours, theirs = (np.asarray(side, dtype=float)[:20_000] for side in (ours, theirs))
    chosen = np.abs(theirs) < 2 if tolerance > 1e-3 else np.ones(theirs.shape, bool)
    np.testing.assert_allclose(ours[chosen], theirs[chosen], tolerance, tolerance)


def timed(work, values, ours, peer_name, peer, floor=None, goal=None) -> Row:
    calls = max(1, 20_000 // values)  # Enough of a small batch to time.
    sides = [side for side in (ours, peer, floor) if side]
    times = race(*(lambda side=side: [side() for _ in range(calls)] for side in sides), rounds=7)
    ours_ns, peer_ns, *floor_ns = (1e9 * time / calls / values for time in times)
    return Row(work, UNIT, ours_ns, peer_name, peer_ns, *floor_ns, goal=goal)


def fit(template, data):
    scaler = template.clone()
    scaler.learn_many(data)
    return scaler.freeze()


def learn(template, data) -> None:
    """Learn, and fit every mapping by asking for a first row."""
    scaler = template.clone()
    scaler.learn_many(data)
    scaler.transform_many(data[:1])


def beside_sklearn(label, name, data, *, goals=False, tolerance=None) -> Iterator[Row]:
    template, make_peer, usual_tolerance, learn_goal, transform_goal = PAIRS[name]
    values, array = data.shape[0] * data.shape[1], np.asarray(data)
    # scikit-learn takes a microsecond a value to fit a power curve, so that gets two columns.
    narrow = data[:, :2].copy() if learn_goal == 40 else data
    frozen, peer = fit(template, narrow), make_peer().fit(narrow)
    check_same(frozen.transform_many(narrow), peer.transform(narrow), tolerance or usual_tolerance)
    yield timed(
        f"Learn: {label}",
        narrow.shape[0] * narrow.shape[1],
        lambda: learn(template, narrow),
        SKLEARN,
        lambda: make_peer().fit(narrow),
        np.asarray(narrow).sum,
        learn_goal if goals else None,
    )
    if narrow is not data:
        frozen, peer = fit(template, data[:10_000]), make_peer().fit(data[:10_000])
    ours, theirs = partial(frozen.transform_many, data), partial(peer.transform, data)
    goal = transform_goal if goals else None
    yield timed(f"Transform: {label}", values, ours, SKLEARN, theirs, array.copy, goal)


def beside_frames(data: np.ndarray) -> Iterator[Row]:
    names = [f"feature_{index}" for index in range(data.shape[1])]
    frame, polars = pd.DataFrame(data, columns=names), pl.DataFrame(data, names, orient="row")
    standard = ss.StandardScaler()
    frozen, online = fit(standard, frame), river.StandardScaler()
    online.learn_many(frame)
    check_same(frozen.transform_many(frame), online.transform_many(frame), 1e-9)
    peer = lambda: river.StandardScaler().learn_many(frame)  # noqa: E731
    yield timed(
        "Learn: standard, pandas", data.size, partial(learn, standard, frame), "River", peer, goal=5
    )
    ours, theirs = (partial(side.transform_many, frame) for side in (frozen, online))
    yield timed("Transform: standard, pandas", data.size, ours, "River", theirs)
    moments = partial(polars.select, pl.all().mean(), pl.all().std(ddof=0).name.suffix(" std"))
    fitted = moments().row(0, named=True)
    scale = partial(polars.select, [(pl.col(n) - fitted[n]) / fitted[f"{n} std"] for n in names])
    check_same(fit(standard, polars).transform_many(polars), scale(), 1e-9)
    yield timed(
        "Learn: standard, Polars", data.size, partial(learn, standard, polars), "Polars", moments
    )
    yield timed(
        "Transform: standard, Polars",
        data.size,
        partial(frozen.transform_many, polars),
        "Polars",
        scale,
    )


def small_batches(data: np.ndarray) -> Iterator[Row]:
    for name in ("standard", "quantile"):
        template, make_peer, tolerance, _, _ = PAIRS[name]
        frozen, peer = fit(template, data[:10_000]), make_peer().fit(data[:10_000])
        for length in (1, 100):
            batch = data[:length]
            ours, theirs = partial(frozen.transform_many, batch), partial(peer.transform, batch)
            check_same(ours(), theirs(), tolerance)
            yield timed(f"Transform: {name}, {length} x 16", batch.size, ours, SKLEARN, theirs)
    for length in (1, 100):
        batch, scaler, peer = data[:length], ss.StandardScaler(), sk.StandardScaler()
        ours, theirs = partial(scaler.learn_many, batch), partial(peer.partial_fit, batch)
        row = timed(f"Learn: standard, {length} x 16", batch.size, ours, SKLEARN, theirs)
        check_same([row["mean"] for row in scaler.describe().values()], peer.mean_, 1e-9)
        yield row


def rows_and_sparse(data: np.ndarray) -> Iterator[Row]:
    ours, theirs = partial(ss.Normalizer().transform_many, data), partial(sk.normalize, data)
    check_same(ours(), theirs(), 1e-9)
    yield timed("Transform: l2 norm", data.size, ours, SKLEARN, theirs, data.copy)
    frozen, peer = fit(ss.StandardScaler(), data), sk.StandardScaler().fit(data)
    ours, theirs = (
        partial(frozen.inverse_transform_many, data),
        partial(peer.inverse_transform, data),
    )
    check_same(ours(), theirs(), 1e-9)
    yield timed("Inverse: standard", data.size, ours, SKLEARN, theirs, data.copy)
    matrix = scipy.sparse.random_array((len(data) // 5, 10_000), density=0.002, format="csr", rng=0)
    frozen, peer = fit(ss.MaxAbsScaler(), matrix), sk.MaxAbsScaler().fit(matrix)
    ours, theirs = partial(frozen.transform_many, matrix), partial(peer.transform, matrix)
    check_same(ours().data, theirs().data, 1e-9)
    sides = partial(learn, ss.MaxAbsScaler(), matrix), SKLEARN, partial(peer.fit, matrix)
    yield timed("Learn: max-abs, sparse", matrix.nnz, *sides)
    yield timed("Transform: max-abs, sparse", matrix.nnz, ours, SKLEARN, theirs, matrix.copy)


def one_column(data: np.ndarray) -> Iterator[Row]:
    column, (template, make_peer, tolerance, goal, _) = data[:, :1].copy(), PAIRS["yeo-johnson"]
    ours = fit(template, column).transform_many(column)
    check_same(ours, make_peer().fit_transform(column), tolerance)
    sides = partial(learn, template, column), SKLEARN, lambda: make_peer().fit(column)
    yield timed("Learn: yeo-johnson, 1 feature", column.size, *sides, column.sum, goal)


def by_rows(data: np.ndarray) -> Iterator[Row]:
    """What jobs do: batches of 20,000 rows, learned with the bits of one record at a time."""
    pieces = np.array_split(data, max(len(data) // 20_000, 1))

    def ours(make, transform=False):
        learner = make()
        for piece in pieces:
            learner.learn_rows(piece, transform=transform)
        return learner

    def theirs():
        peer = sk.StandardScaler()
        for piece in pieces:
            peer.partial_fit(piece)
        return peer

    check_same([row["mean"] for row in ours(ss.Profile).describe().values()], theirs().mean_, 1e-9)
    yield timed(
        "Learn by rows: standard", data.size, partial(ours, ss.StandardScaler), SKLEARN, theirs
    )
    robust = partial(sk.RobustScaler().fit, data)
    yield timed(
        "Learn by rows: a profile",
        data.size,
        partial(ours, ss.Profile),
        f"{SKLEARN}, robust",
        robust,
    )
    growing = pd.DataFrame(data).expanding()

    def expanding():
        with np.errstate(invalid="ignore"):
            return (data - growing.mean().to_numpy()) / growing.std(ddof=0).to_numpy()

    check_same(ss.StandardScaler().learn_rows(data, transform=True)[1:], expanding()[1:], 1e-6)
    scaling = partial(ours, ss.StandardScaler, transform=True)
    yield timed("Learn and transform: standard, by rows", data.size, scaling, "pandas", expanding)


def forgetting_and_groups(data: np.ndarray) -> Iterator[Row]:
    """`learn_rows` scales each row by the window that ends there, as pandas' rolling does."""
    frame = pd.DataFrame(data)
    times = np.arange(len(data), dtype=float)
    by_time = frame.set_index(pd.to_datetime(times, unit="s"))
    cases = {
        "window of 1,000": ({"window_size": 1000}, frame.rolling(1000), {"ddof": 0}, 1e-6),
        "window by time": (
            {"window_size": timedelta(seconds=1000)},
            by_time.rolling("1000s"),
            {"ddof": 0},
            0.5,
        ),
        "half-life of 1,000": ({"half_life": 1000}, frame.ewm(halflife=1000), {"bias": True}, 1e-6),
    }
    for name, (options, window, spread, tolerance) in cases.items():

        def ours(options=options):
            return ss.StandardScaler(**options).learn_rows(data, times, transform=True)

        def theirs(window=window, spread=spread):
            with np.errstate(invalid="ignore"):
                return (data - window.mean().to_numpy()) / window.std(**spread).to_numpy()

        check_same(ours()[1000:], theirs()[1000:], tolerance)
        yield timed(f"Learn and transform: standard, {name}", data.size, ours, "pandas", theirs)
    names = [f"feature_{index}" for index in range(data.shape[1])]
    keys = np.random.default_rng(0).integers(0, 1000, len(data))
    keyed = pl.DataFrame(data, names, orient="row").with_columns(key=keys)
    features = pl.col(names)

    def grouped():
        scaler = ss.GroupScaler(ss.StandardScaler(), by="key", min_count=1)
        scaler.learn_many(keyed)
        return scaler.transform_many(keyed)

    over = partial(
        keyed.with_columns, ((features - features.mean()) / features.std(ddof=0)).over("key")
    )
    check_same(grouped(), over(), 1e-9)
    yield timed("Learn, then transform: standard, 1,000 groups", data.size, grouped, "Polars", over)


def rows(quick: bool) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    data = rng.lognormal(size=(100_000 if quick else 1_000_000, 16))
    for name in PAIRS:
        yield from beside_sklearn(name, name, data, goals=True)
    yield from beside_frames(data)
    variants = {
        "float32": data.astype(np.float32),
        "integers": (10 * data).astype(np.int64),
        "a tenth missing": np.where(rng.random(data.shape) < 0.1, np.nan, data),
        "column-major": np.asfortranarray(data),
        "1 feature": data.reshape(-1, 1),
        "10,000 features": data.reshape(-1, 10_000),
    }
    for label, variant in variants.items():
        yield from beside_sklearn(f"standard, {label}", "standard", variant, tolerance=1e-5)
    yield from beside_sklearn(
        "quantile, ties", "quantile", data.round(1) - data.round(1) ** 0.5, tolerance=0.06
    )
    yield from small_batches(data)
    yield from rows_and_sparse(data)
    yield from one_column(data)
    yield from by_rows(data[:200_000])
    yield from forgetting_and_groups(data[:200_000])
