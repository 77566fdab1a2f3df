"""NumPy arrays and sparse matrices as batches."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import stream_scale as ss
from tests.support.answers import expected
from tests.support.scalers import KINDS, SIGNED, bits, close, each

VALUES = np.random.default_rng(0).integers(1, 100, (300, 19))


def unaligned(array):
    raw = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    raw[:] = array
    return raw


def read_only(array):
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)


LAYOUTS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "strided": lambda array: array.repeat(2, 0).repeat(3, 1)[::2, ::3],
    "reversed": lambda array: array[::-1, ::-1].copy()[::-1, ::-1],
    "unaligned": unaligned,
    "read-only": read_only,
    "swapped bytes": lambda array: array.astype(array.dtype.newbyteorder()),
}


def fitted(scaler, batch, **options):
    scaler.learn_many(batch, **options)
    return scaler


@each("layout", LAYOUTS)
@each("dtype", ["f2", "f4", "f8", "longdouble", "i1", "i2", "i4", "i8", "u1", "u4", "u8"])
def test_any_layout_and_dtype(layout, dtype):
    batch = LAYOUTS[layout](VALUES.astype(dtype))
    outputs = fitted(ss.StandardScaler(), batch).transform_many(batch)
    assert outputs.dtype == ("f4" if dtype in ("f2", "f4") else "f8")
    answer = (VALUES - VALUES.mean(axis=0)) / VALUES.std(axis=0)
    np.testing.assert_allclose(outputs, answer, atol=4 * np.finfo(outputs.dtype).eps * 10)
    np.testing.assert_array_equal(batch, VALUES)


@each("kind", KINDS)
def test_float32_is_the_rounded_float64_answer(kind):
    batch = (VALUES / 7 + 1e4).astype("f4")
    frozen = fitted(KINDS[kind](), batch).freeze()
    assert frozen.id == fitted(KINDS[kind](), batch.astype("f8")).snapshot().id
    answer = frozen.transform_many(batch.astype("f8")).astype("f4")
    assert bits(frozen.transform_many(batch)) == bits(answer)


@each("kind", KINDS)
def test_every_column_is_scaled_as_its_records_are(kind):
    batch = np.where(VALUES % 13 == 0, np.nan, VALUES / 3)
    frozen = fitted(KINDS[kind](), batch).freeze()
    outputs = frozen.transform_many(batch)
    assert bits(outputs) == bits(
        [list(frozen.transform_one(dict(enumerate(row))).values()) for row in batch]
    )
    last = np.isfinite(batch[:, -1])
    answer = expected(kind, batch[:, -1].tolist(), batch[last, -1].tolist())
    assert outputs[last, -1] == close(kind, answer)


@pytest.mark.parametrize(
    ("batch", "answer"),
    [
        (np.array([2, 4]), [0.5, 1]),
        ([[2, 1], [4, None]], [[0.5, 1], [1, np.nan]]),
        (np.array([[True], [False]]), [[1], [0]]),
        (np.array([[2**64 - 1], [2**63]], "u8"), [[1], [0.5]]),
        (np.broadcast_to([2.0, -1], (2, 2)), [[1, -1], [1, -1]]),
        (np.empty((0, 3)), np.empty((0, 3))),
        (np.empty((3, 0)), np.empty((3, 0))),
    ],
)
def test_odd_batches(batch, answer):
    outputs = fitted(ss.MaxAbsScaler(), batch).transform_many(batch)
    np.testing.assert_array_equal(outputs, np.array(answer, float), strict=True)


def test_masked_values_are_missing():
    batch = np.ma.masked_equal([[2], [-999], [4]], -999)
    assert fitted(ss.MaxAbsScaler(), batch).transform_many(batch).tolist() == [[0.5], [None], [1]]


def test_other_columns_of_a_list_pass_through():
    batch = [[2, "a", 2**60 + 1], [4, "b", 2**60 + 3]]
    outputs = fitted(ss.ColumnScaler({0: ss.MaxAbsScaler()}), batch).transform_many(batch)
    assert outputs.tolist() == [[0.5, "a", 2**60 + 1], [1, "b", 2**60 + 3]]


@each(
    "batch",
    [
        np.ones((2, 2, 2)),
        np.float64(1),
        None,
        "data.csv",
        {"x": [1.0]},
        [{"x": 1.0}],
        [[1.0, 2.0], [3.0]],
        [[1.0], ["high"]],
        np.array([["1.5"], ["2.5"]]),
        np.array([[1j]]),
        np.zeros(2, [("x", "f8")]),
    ],
)
def test_what_is_no_batch_of_numbers_is_refused(batch):
    scaler = ss.StandardScaler()
    with pytest.raises(ss.DataError):
        scaler.learn_many(batch)
    assert scaler.snapshot().id == ss.StandardScaler().snapshot().id


def test_positions_are_never_matched_to_names_by_guessing():
    scaler = fitted(ss.MaxAbsScaler(), np.array([[2, 4]]), columns=["a", "b"])
    assert scaler.transform_many(np.ones((1, 2)), columns=["b", "a"]).tolist() == [[0.25, 0.5]]
    for columns in (None, ["a"], ["a", "a"]):
        with pytest.raises(ss.DataError, match="columns="):
            scaler.transform_many(np.ones((1, 2)), columns=columns)
    with pytest.raises(ss.ConfigError, match="columns="):
        scaler.transform_many(pd.DataFrame({"a": [1.0]}), columns=["b"])


@each("width", [1, 3])
def test_an_array_of_another_width_is_refused(width):
    frozen = fitted(ss.MaxAbsScaler(), np.ones((1, 2))).freeze()
    with pytest.raises(ss.DataError):
        frozen.transform_many(np.ones((1, width)))


def test_keep_raw_appends_columns():
    scaler = fitted(ss.ColumnScaler({1: ss.MaxAbsScaler()}, keep_raw=True), np.array([[7, 4]]))
    assert scaler.transform_many(np.array([[7, 2]])).tolist() == [[7, 0.5, 2]]


@each("kind", ["standard", "minmax", "quantile-normal", "yeo-johnson"])
@pytest.mark.thorough
def test_the_bits_are_the_same_at_any_thread_count(kind, monkeypatch):
    batch, results = np.random.default_rng(0).lognormal(size=(900_001, 5)), set()
    batch[::1001, 2] = np.nan
    for threads in ("1", "2", "7"):
        monkeypatch.setenv("STREAM_SCALE_THREADS", threads)
        frozen = fitted(KINDS[kind](), batch).freeze()
        outputs = ss.Normalizer().transform_many(frozen.transform_many(batch[:400_000]))
        results.add((frozen.id, outputs.tobytes()))
    assert len(results) == 1
    assert frozen.describe()[2]["missing"] == 900


class TestSparse:
    dense = (VALUES - 30.0) * (VALUES % 3 == 0)

    @each("form", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array, sparse.lil_matrix])
    @each(
        "scaler",
        [
            ss.MaxAbsScaler(),
            ss.StandardScaler(with_mean=False),
            ss.RobustScaler(with_centering=False),
            ss.ColumnScaler({3: ss.MaxAbsScaler()}),
        ],
    )
    def test_it_stays_sparse_and_equals_the_dense_answer(self, scaler, form):
        matrix = form(self.dense)
        answer = fitted(scaler.clone(), self.dense).transform_many(self.dense)
        frozen = fitted(scaler.clone(), matrix).freeze()
        outputs = frozen.transform_many(matrix)
        assert (type(outputs), outputs.nnz) == (type(matrix), matrix.nnz)
        np.testing.assert_allclose(outputs.toarray(), answer, rtol=1e-12)
        np.testing.assert_allclose(frozen.inverse_transform_many(outputs).toarray(), self.dense)
        np.testing.assert_array_equal(matrix.toarray(), self.dense)

    @each("kind", [kind for kind in SIGNED if kind != "maxabs"])
    def test_any_scaler_learns_the_zeros_but_will_not_move_them(self, kind):
        scaler = fitted(KINDS[kind](), sparse.csr_array(self.dense))
        answer = fitted(KINDS[kind](), self.dense).transform_many(self.dense)
        np.testing.assert_allclose(scaler.transform_many(self.dense), answer, atol=1e-9)
        with pytest.raises(ss.DataError, match="dense"):
            fitted(KINDS[kind](), self.dense + 1).transform_many(sparse.csr_array(self.dense))

    def test_repeated_entries_add_up_and_nan_is_missing(self):
        matrix = sparse.coo_array(([1, 3, np.nan, 2], ([0, 0, 1, 2], [0, 0, 0, 0])), dtype="f4")
        outputs = fitted(ss.MaxAbsScaler(), matrix).transform_many(matrix).toarray()
        np.testing.assert_array_equal(outputs, np.array([[1], [np.nan], [0.5]], "f4"), strict=True)

    @pytest.mark.slow
    def test_the_width_of_hashed_text_features(self):
        matrix = sparse.csr_array(([4.0], ([0], [2**20 - 1])), shape=(3, 2**20))
        assert fitted(ss.MaxAbsScaler(), matrix).transform_many(matrix).data.tolist() == [1]

    def test_the_cost_follows_the_stored_values(self):
        shape = (10**9, 500)
        matrix = sparse.random_array(shape, density=1e-8, format="csc", rng=0)
        tracemalloc.start()
        try:
            outputs = fitted(ss.StandardScaler(with_mean=False), matrix).transform_many(matrix)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        assert peak < 5e6
        assert outputs.power(2).sum(axis=0).max() / shape[0] == pytest.approx(1)


@each("largest", [5.0, 1e300])
@each("clip", [False, True])
def test_sparse_entries_get_the_bits_of_dense_ones(largest, clip):
    rng = np.random.default_rng(0)
    dense = rng.normal(size=(400, 6)) * (rng.random((400, 6)) < 0.4)
    scaler = ss.MaxAbsScaler(clip=clip)
    scaler.learn_many(np.array([[0, 1e-300, 0.3, 0.7, 3, largest]]))
    dense[0, 2] = np.nan
    outputs = scaler.freeze().transform_many(sparse.csr_array(dense)).toarray()
    assert bits(outputs + 0.0) == bits(scaler.transform_many(dense) + 0.0)
