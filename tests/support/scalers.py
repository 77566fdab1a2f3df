"""Every kind of scaler, and every path on which one can learn and scale a feature."""

import pickle
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

import numpy as np
import polars as pl
import pytest

import stream_scale as ss
from tests.support.answers import present

KINDS = {
    "standard": ss.StandardScaler,
    "minmax": ss.MinMaxScaler,
    "maxabs": ss.MaxAbsScaler,
    "robust": ss.RobustScaler,
    "quantile": ss.QuantileTransformer,
    "quantile-normal": partial(ss.QuantileTransformer, output_distribution="normal"),
    "box-cox": partial(ss.PowerTransformer, method="box-cox"),
    "yeo-johnson": ss.PowerTransformer,
}
EXACT = ["standard", "minmax", "maxabs"]
AFFINE = [*EXACT, "robust"]
POWER = ["box-cox", "yeo-johnson"]
DIGEST = [kind for kind in KINDS if kind not in EXACT]
SIGNED = [kind for kind in KINDS if kind != "box-cox"]


def each(name, values, thorough=()):
    """The quick tests leave out the values in `thorough`."""
    marked = (
        pytest.param(v, marks=pytest.mark.thorough) if thorough and v in thorough else v
        for v in values
    )
    return pytest.mark.parametrize(name, list(marked))


def each_pair(names, firsts, seconds):
    """Every pair of values. The quick tests run a third of the pairs, which has every value."""
    pairs = [
        pytest.param(first, second, marks=[pytest.mark.thorough] if (row + column) % 3 else [])
        for row, first in enumerate(firsts)
        for column, second in enumerate(seconds)
    ]
    return pytest.mark.parametrize(names, pairs)


def close(kind, answer):
    """Lambda is found by a search, which stops near the best; all else is a formula."""
    tolerance = 1e-4 if kind in POWER else 1e-9
    return pytest.approx(answer, rel=tolerance, abs=tolerance, nan_ok=True)


def bits(values):
    """Return something that is equal only for the same bits. All missing values are alike."""
    return [value.hex() for value in np.array(values, dtype=float).ravel().tolist()]


def learned(scaler, values, name="x"):
    for value in values:
        scaler.learn_one({name: value})
    return scaler


def scaled(scaler, values, name="x"):
    return [scaler.transform_one({name: value})[name] for value in values]


def reloaded(scaler):
    return ss.Snapshot.from_bytes(scaler.snapshot().to_bytes())


def frame_of(values):
    return pl.DataFrame({"x": pl.Series(values, dtype=pl.Float64), "key": ["a"] * len(values)})


@dataclass
class Fitted:
    """A scaler that has learned feature x, and the way in which values reach it."""

    scaler: object
    by_batch: bool = False

    def scale(self, values):
        return self._map(values, self.scaler.transform_one, self.scaler.transform_many)

    def invert(self, values):
        scaler = self.scaler
        return self._map(values, scaler.inverse_transform_one, scaler.inverse_transform_many)

    def frozen(self):
        """Past 256 values, a digest is sure to be fitted on all of them only once it is frozen."""
        return Fitted(self.scaler.snapshot().freeze(), self.by_batch)

    def _map(self, values, one, many):
        if self.by_batch:
            return many(frame_of(values))["x"].to_list()
        return [one({"x": value, "key": "a"})["x"] for value in values]


def by_record(scaler, pieces):
    for second, value in enumerate(value for piece in pieces for value in piece):
        scaler.learn_one({"x": value, "key": "a"}, t=second)
    return Fitted(scaler)


def by_batch(scaler, pieces):
    for second, piece in enumerate(pieces):
        scaler.learn_many(frame_of(piece), t=second)
    return Fitted(scaler, by_batch=True)


def in_window(make, pieces):
    """Other values came first, and have left the window since."""
    scaler = make(window_size=timedelta(days=1))
    for value in (1e9, 3.0):
        scaler.learn_one({"x": value}, t=-1e6)
    return by_record(scaler, pieces)


def in_group(learn, make, pieces):
    scaler = ss.GroupScaler(make(), by="key", min_count=1)
    if any(map(present, pieces)):  # Otherwise the group falls back to these.
        for value in (1e9, 3.0):
            scaler.learn_one({"x": value, "key": "other"})
    return learn(scaler, pieces)


def merged(make, pieces):
    scaler = make()
    for piece in pieces:
        scaler.merge(by_record(make(), [piece]).scaler)
    return Fitted(scaler)


def resumed(reopen, make, pieces):
    scaler = make()
    for piece in pieces:
        scaler = reopen(by_record(scaler, [piece]).scaler)
    return Fitted(scaler)


def frozen(make, pieces):
    scaler = by_record(make(), pieces).scaler
    return Fitted(reloaded(reloaded(scaler).freeze()).freeze(), by_batch=True)


# Each takes a scaler's class and the pieces of a stream, and returns a Fitted.
PATHS = {
    "record": lambda make, pieces: by_record(make(), pieces),
    "batch": lambda make, pieces: by_batch(make(), pieces),
    "columns": lambda make, pieces: by_record(ss.ColumnScaler({"x": make()}), pieces),
    "count window": lambda make, pieces: by_record(make(window_size=10_000), pieces),
    "count window, batch": lambda make, pieces: by_batch(make(window_size=10_000), pieces),
    "time window": in_window,
    "group": partial(in_group, by_record),
    "group, batch": partial(in_group, by_batch),
    "merge": merged,
    "restored": partial(resumed, lambda scaler: reloaded(scaler).restore()),
    "pickled": partial(resumed, lambda scaler: pickle.loads(pickle.dumps(scaler))),
    "frozen": frozen,
}
LEARNING_PATHS = [path for path in PATHS if path != "frozen"]

# Each takes a scaler's class, and returns a scaler that holds its state in another way.
SHAPES = {
    "plain": lambda make: make(),
    "columns": lambda make: ss.ColumnScaler({"x": make(), "y*": make()}, keep_raw=True),
    "count window": lambda make: make(window_size=20),
    "time window": lambda make: make(window_size=timedelta(seconds=20)),
    "groups": lambda make: ss.GroupScaler(make(), by="key", min_count=3, max_groups=2),
    "windowed groups": lambda make: ss.GroupScaler(make(window_size=9), by="key", min_count=2),
}


def fit(path, kind, *pieces, **options):
    """Learn the pieces on a path. A single piece is cut in two, so that merges have work."""
    if len(pieces) == 1:
        middle = len(pieces[0]) // 2
        pieces = pieces[0][:middle], pieces[0][middle:]
    return PATHS[path](partial(KINDS[kind], **options), pieces)
