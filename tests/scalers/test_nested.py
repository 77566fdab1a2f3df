"""Objects and lists inside a record, in every container that holds them."""

from collections import namedtuple
from dataclasses import make_dataclass
from types import MappingProxyType, SimpleNamespace

import attrs
import msgspec
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pydantic
import pydantic.v1
import pytest
from sklearn import preprocessing

import stream_scale as ss
from tests.support.paths import WAYS, as_batch, max_abs, rows_of, serve, teach
from tests.support.scalers import each, reloaded

RECORDS = [
    {"host": "a", "cpu": {"load": 2, "unit": "%", "core": {"heat": 10}}, "tags": [1]},
    {"host": "b", "cpu": None, "tags": [2]},
    {"host": "c", "cpu": {"load": 8, "core": {"heat": 40}}, "tags": [3]},
]


@each("way", WAYS)
class TestObjects:
    @each("pattern", ["*", "cpu*", "*a[dt]"])
    def test_a_glob_matches_at_any_depth(self, way, pattern):
        scaler = teach(max_abs(pattern), RECORDS, way)
        assert scaler.snapshot().id == teach(max_abs(pattern), RECORDS).snapshot().id
        assert serve(scaler.freeze(), RECORDS, way) == [
            {"host": "a", "cpu": {"load": 0.25, "unit": "%", "core": {"heat": 0.25}}, "tags": [1]},
            {"host": "b", "tags": [2]},
            {"host": "c", "cpu": {"load": 1, "core": {"heat": 1}}, "tags": [3]},
        ]

    def test_a_number_that_was_never_learned_is_refused(self, way):
        frozen = teach(ss.MaxAbsScaler(), [{"v": 30}]).freeze()
        with pytest.raises(ss.UnknownFeatureError, match=r"payload\.v"):
            serve(frozen, [{"payload": {"v": 30}}], way)
        with pytest.raises(ss.DataError, match="'v' must be a number"):
            serve(frozen, [{"v": {"value": 30}}], way)

    def test_two_fields_with_one_dotted_name_are_refused(self, way):
        with pytest.raises(ss.DataError, match=r"two fields have the name 'a\.b'"):
            teach(ss.MaxAbsScaler(), [{"a.b": 1, "a": {"b": 2}}], way)

    def test_nesting_has_a_limit(self, way):
        record = {"x": 1}
        for _ in range(32):
            record = {"n": record}
        assert len(teach(ss.MaxAbsScaler(), [record], way).features) == 1
        with pytest.raises(ss.DataError, match="32 levels"):
            teach(ss.MaxAbsScaler(), [{"n": record}], way)


def test_an_object_in_which_nothing_is_scaled_is_the_same_object():
    record = {"x": 1.0, "y": 2.0, "z": 3.0, "meta": MappingProxyType({"note": "a"}), "none": {}}
    frozen = teach(ss.MaxAbsScaler(), [record]).freeze()
    for _ in range(3):
        assert all(frozen.transform_one(record)[key] is record[key] for key in ("meta", "none"))


def test_objects_of_pandas_keep_their_own_fields():
    cells = [{"x": 2, "id": "a"}, {"id": 7.5j}, "text", {"x": 8}]
    scaler = ss.MaxAbsScaler()
    scaler.learn_many(frame := pd.DataFrame({"a": cells}, index=[4, 3, 2, 1]))
    assert scaler.transform_many(frame)["a"].to_dict() == {
        4: {"x": 0.25, "id": "a"},
        3: {"id": 7.5j},
        2: "text",
        1: {"x": 1},
    }


def test_an_arrow_map_is_an_object():
    cells = [[("a", 2), ("b", 4)], None, [], [("a", 8)]]
    table = pa.table({"m": pa.array(cells, pa.map_(pa.string(), pa.int64()))})
    scaler = ss.MaxAbsScaler()
    scaler.learn_many(table)
    answer = [[("a", 0.25), ("b", 1)], None, [], [("a", 1)]]
    assert scaler.transform_many(table)["m"].to_pylist() == answer


def test_objects_keyed_by_ids_are_refused_before_they_fill_memory():
    frame = pd.DataFrame({"m": [{f"id{row}": 1.0} for row in range(5000)]})
    with pytest.raises(ss.DataError, match="too little in common"):
        ss.MaxAbsScaler().learn_many(frame)


def test_the_names_of_column_levels_are_kept():
    columns = pd.MultiIndex.from_tuples([("a", "x"), ("a", "y")], names=["group", "field"])
    frame = pd.DataFrame([[2, "p"], [4, "q"]], columns=columns).rename_axis("row")
    scaler = ss.MaxAbsScaler()
    scaler.learn_many(frame)
    answer = pd.DataFrame([[0.5, "p"], [1, "q"]], columns=columns).rename_axis("row")
    pd.testing.assert_frame_equal(scaler.transform_many(frame), answer)


@each("way", WAYS)
class TestLists:
    values = np.random.default_rng(0).normal(size=(20, 12))
    records = tuple({"id": row, "emb": each} for row, each in enumerate(values.tolist()))

    @each("name", ["Normalizer", "StandardScaler"])
    def test_it_gives_what_scikit_learn_gives(self, way, name):
        scaler = teach(ss.ColumnScaler({"emb": getattr(ss, name)()}), list(self.records), way)
        frozen = reloaded(scaler.freeze()).freeze()
        answer = getattr(preprocessing, name)().fit_transform(self.values)
        outputs = serve(frozen, list(self.records), way)
        np.testing.assert_allclose([row["emb"] for row in outputs], answer, rtol=1e-12)
        assert outputs == serve(frozen, list(self.records))
        assert frozen.order == [f"emb[{position}]" for position in range(12)]
        np.testing.assert_allclose(frozen.matrix(as_batch(list(self.records), way)), answer)

    def test_short_lists_and_nulls_stay_as_they_are(self, way):
        records = [{"a": {"v": v}} for v in ([2, 4, 1], None, [], [8, None], [4])]
        scaler = teach(max_abs("a.v", keep_raw=True), records, way)
        assert scaler.snapshot().id == teach(scaler.clone(), records).snapshot().id
        assert scaler.features == ["a.v[0]", "a.v[1]", "a.v[2]"]
        outputs = [row.get("a", {}) for row in serve(scaler.freeze(), records, way)]
        assert [row.get("v") for row in outputs] == [[0.25, 1, 1], None, [], [1, None], [0.5]]
        assert [row.get("v_raw") for row in outputs] == [row["a"]["v"] for row in records]

    def test_the_inverse_and_a_respelling(self, way):
        frozen = teach(max_abs("emb"), [{"emb": [2, 4]}]).freeze()
        scaled = frozen.transform_many(as_batch([{"EMB": [1, 1]}], way))
        assert rows_of(scaled) == [{"EMB": [0.5, 0.25]}]
        assert rows_of(frozen.inverse_transform_many(scaled)) == [{"EMB": [1, 1]}]

    @each("bad", [[1, 2, 3], ["a", "b"], [[1], [2]], 5])
    def test_what_does_not_fit_the_learned_list_is_refused(self, way, bad):
        frozen = teach(max_abs("emb"), [{"emb": [2, 4]}]).freeze()
        with pytest.raises(ss.DataError, match="'emb"):
            serve(frozen, [{"emb": bad}], way)

    def test_a_list_in_a_feature_of_single_numbers_is_refused(self, way):
        scaler = teach(max_abs("x"), [{"x": 2}])
        for use in (teach, serve, lambda s, *rest: serve(s.freeze(), *rest)):
            with pytest.raises(ss.DataError, match="'x' must be a number"):
                use(scaler, [{"x": [1.0]}], way)
        assert scaler.records == 1


@each("kind", [tuple, np.array, lambda values: np.array(values, np.float32)])
def test_a_list_comes_back_in_its_container(kind):
    output = ss.ColumnScaler({"v": ss.Normalizer(norm="max")}).transform_one({"v": kind([1, 2])})
    assert repr(output["v"]) == repr(kind([0.5, 1.0]))


def test_vectors_in_a_pandas_column_and_a_column_of_only_nulls():
    scaler = ss.ColumnScaler({"v": ss.Normalizer(norm="max")})
    cells = [np.array([1, 2], np.float32), None, np.array([4], np.float32)]
    outputs = scaler.transform_many(pd.DataFrame({"v": cells}))["v"].tolist()
    assert repr(outputs) == repr([np.float32([0.5, 1]), None, np.float32([1])])
    assert cells[0].tolist() == [1, 2]
    nulls = pa.table({"v": pa.array([None], pa.list_(pa.float64()))})
    assert scaler.transform_many(nulls) == nulls


def test_lists_of_a_fixed_size_keep_their_type():
    column = pl.Series([[1, 2], None, [4, 2]], dtype=pl.Array(pl.Float32, 2))
    scaler = ss.ColumnScaler({"v": ss.Normalizer(norm="max")})
    output = scaler.transform_many(pl.DataFrame({"v": column}))["v"]
    assert (output.dtype, output.to_list()) == (column.dtype, [[0.5, 1], None, [1, 0.5]])


FIELDS = ["load", "site"]
OBJECTS = {
    "namedtuple": namedtuple("Cpu", FIELDS),
    "dataclass": make_dataclass("Cpu", FIELDS, frozen=True, slots=True),
    "struct": msgspec.defstruct("Cpu", FIELDS),
    "attrs": attrs.make_class("Cpu", FIELDS),
    "pydantic": pydantic.create_model("Cpu", load=(float, ...), site=(str, ...)),
    "pydantic extras": pydantic.create_model("Cpu", site=(str, ...), __config__={"extra": "allow"}),
    "pydantic root": lambda **fields: pydantic.RootModel[dict](fields),
    "pydantic 1": pydantic.v1.create_model("Cpu", load=(float, ...), site=(str, ...)),
    "namespace": SimpleNamespace,
    "series": lambda **fields: pd.Series(fields),
    "structured": lambda load, site: np.array([(load, site)], [("load", "f8"), ("site", "U1")])[0],
}


@each("kind", OBJECTS)
@each("pattern", ["*", "cpu.load"])
def test_any_object_with_named_fields_is_scaled(kind, pattern):
    plain = [{"cpu": {"load": load, "site": site}} for load, site in [(2, "a"), (8, "a"), (5, "b")]]
    records = [{"cpu": OBJECTS[kind](**record["cpu"])} for record in plain]
    frame = pd.DataFrame({"cpu": np.fromiter((record["cpu"] for record in records), object)})
    blank = ss.GroupScaler(max_abs(pattern), by="cpu.site", min_count=1)
    by_record, by_frame = teach(blank.clone(), records), blank.clone()
    by_frame.learn_many(frame)
    assert by_record.snapshot() == by_frame.snapshot() == teach(blank, plain).snapshot()
    answer = [{"load": 0.25, "site": "a"}, {"load": 1, "site": "a"}, {"load": 1, "site": "b"}]
    frozen = by_record.freeze()
    assert [frozen.transform_one(record)["cpu"] for record in records] == answer
    assert frozen.transform_many(frame)["cpu"].tolist() == answer
    assert teach(ss.Profile(), records).snapshot() == teach(ss.Profile(), plain).snapshot()


@each("kind", OBJECTS)
def test_such_an_object_is_a_record_too(kind):
    records = [OBJECTS[kind](load=load, site="a") for load in (2, 8)]
    frozen = teach(ss.GroupScaler(max_abs("load"), by="site"), records).freeze()
    assert frozen.transform_one(records[0]) == {"load": 0.25, "site": "a"}
    assert frozen.vector(records[1]).tolist() == [1]
    if kind not in ("namedtuple", "structured", "series"):  # In a list, those are an array's rows.
        assert frozen.transform_many(records) == list(map(frozen.transform_one, records))
        assert frozen.matrix(records).tolist() == [[0.25], [1]]


def test_an_object_without_features_stays_as_it_is():
    cpu = OBJECTS["dataclass"](None, "a")
    assert ss.MaxAbsScaler().transform_one({"cpu": cpu, "x": 1})["cpu"] is cpu


def test_a_namedtuple_that_is_named_exactly_is_a_list():
    scaler = teach(max_abs("v", "*"), [{"v": OBJECTS["namedtuple"](2, 4)}])
    assert scaler.features == ["v[0]", "v[1]"]


@each("value", [pd.DataFrame({"load": [1]}), pd.Series([1, 2], ["load", "load"])])
def test_an_object_that_cannot_be_read_is_refused_by_name(value):
    with pytest.raises(ss.DataError, match="'cpu'"):
        ss.MaxAbsScaler().learn_one({"cpu": value})
