"""A field that respells a feature is that feature, row by row, in records and in frames."""

import fnmatch
import itertools
import random

import numpy as np
import pytest
from scipy import sparse

import stream_scale as ss
from stream_scale.scalers.inputs.matrix import Matrix
from stream_scale.scalers.spelling import Glob
from tests.support.paths import WAYS, max_abs, serve, teach
from tests.support.scalers import each, reloaded

SPELLINGS = ["loadMs", "LoadMS", "Load (ms)", "LOAD_MS", "load-ms", " load ms", "load.ms"]


@each("way", WAYS)
class TestEveryWay:
    @each("name", SPELLINGS)
    @each("pattern", ["load_ms", "*", "load_*"])
    def test_a_respelling_is_served_and_keeps_its_name(self, way, name, pattern):
        frozen = teach(max_abs(pattern), [{"load_ms": 8}]).freeze()
        assert serve(frozen, [{name: 2}], way) == [{name: 0.25}]
        assert frozen.selection.feature_for(name) == "load_ms"
        assert frozen.holds_numbers(name)

    def test_it_is_learned_as_the_feature(self, way):
        records = [{"Income": 2, "Sensor 1": 4, "CPU": {"Load": 8}}, {"income": 4}]
        scaler = teach(max_abs("income", "sensor_*", "cpu.load"), records, way)
        assert scaler.features == ["cpu.load", "income", "sensor_1"]
        assert serve(scaler, records, way) == [
            {"Income": 0.5, "Sensor 1": 1, "CPU": {"Load": 1}},
            {"income": 1},
        ]

    def test_it_beats_a_glob(self, way):
        rating = ss.MinMaxScaler(bounds=(0, 10))
        scaler = ss.ColumnScaler({"rating": rating, "*": ss.MaxAbsScaler()})
        assert serve(teach(scaler, [{"Rating": 5}], way), [{"Rating": 5}], way) == [{"Rating": 0.5}]

    def test_beside_the_exact_name_it_is_an_ordinary_field(self, way):
        frozen = teach(max_abs("load_ms"), [{"load_ms": 8}]).freeze()
        records = [{"load_ms": 2, "loadMs": 4}, {"loadMs": 4}, {"load_ms": None, "LOAD_MS": 8}]
        answer = [{"load_ms": 0.25, "loadMs": 4}, {"loadMs": 0.5}, {"LOAD_MS": 1}]
        assert serve(frozen, records, way) == answer

    def test_one_that_was_learned_beside_it_is_another_field_for_good(self, way):
        records = [{"T": 4, "t": 100}, {"T": None, "t": 200}]
        frozen = reloaded(teach(max_abs("T"), records, way)).freeze()
        assert serve(frozen, records, way) == [{"T": 1, "t": 100}, {"t": 200}]
        assert frozen.selection.feature_for("t") is None

    def test_one_of_a_glob_alone_is_ordinary_beside_a_true_match(self, way):
        records = [{"x2": 4, "X1": 3, "X2": None}, {"x3": 1, "X2": 8}, {"X1": 5}]
        scaler = teach(max_abs("x*"), records, way)
        assert scaler.features == ["x2", "x3"]
        outputs = serve(scaler.freeze(), [*records, {"X9": 1}], way)
        assert outputs == [{"x2": 0.5, "X1": 3}, {"x3": 1, "X2": 1}, {"X1": 5}, {"X9": 1}]

    def test_what_is_ambiguous_is_refused_by_name(self, way):
        frozen = teach(max_abs("load_ms"), [{"load_ms": 8}]).freeze()
        with pytest.raises(ss.DataError, match="'loadMs' and 'LOAD_MS'"):
            serve(frozen, [{"loadMs": 1, "LOAD_MS": 2}], way)
        both = teach(max_abs("*"), [{"ab": 1, "AB": 2}]).freeze()
        with pytest.raises(ss.DataError, match="'Ab' could be 'AB' or 'ab'"):
            serve(both, [{"Ab": 1}], way)

    def test_text_in_it_is_refused_unless_the_feature_is_there(self, way):
        frozen = teach(max_abs("status"), [{"status": 8}]).freeze()
        with pytest.raises(ss.DataError, match="'status' must be a number"):
            serve(frozen, [{"Status": "ok"}], way)
        assert serve(frozen, [{"status": 4, "Status": "ok"}], way)[0]["Status"] == "ok"

    def test_the_raw_copy_follows_the_written_name(self, way):
        frozen = teach(max_abs("load_ms", keep_raw=True), [{"load_ms": 8}]).freeze()
        assert serve(frozen, [{"loadMs": 2}], way) == [{"loadMs": 0.25, "loadMs_raw": 2}]

    def test_a_key_is_found_in_another_spelling(self, way):
        records = [{"site": 1, "x": 2}, {"SITE": 2, "x": 8}, {"Site": 1, "site": 2, "x": 4}]
        scaler = ss.GroupScaler(ss.MaxAbsScaler(), by="Site", min_count=1)
        frozen = teach(scaler, records, way).freeze()
        assert (scaler.groups, scaler.features) == (["2", "1"], ["x"])
        assert [row["x"] for row in serve(frozen, records, way)] == [0.5, 1, 1]
        with pytest.raises(ss.DataError, match="could both be 'Site'"):
            serve(frozen, [{"site": 1, "SITE": 2, "x": 1}], way)

    @each("patterns", [["a_b"], ["a_b", "*"], ["a_*"]])
    def test_any_mix_of_spellings_gives_what_records_give(self, way, patterns):
        for seed in range(12):
            rng = random.Random(seed)
            records = [
                {name: rng.choice([None, 1.0, 2.0, 5.0]) for name in ("a_b", other, "c")}
                for other in rng.choices(["aB", "A_B"], k=6)
            ]
            by_record, scaler = (teach(max_abs(*patterns), records, w) for w in ("records", way))
            assert scaler.snapshot().id == by_record.snapshot().id
            assert serve(scaler, records, way) == serve(by_record, records)


@each("name", ["load_s", "load_ms2", "_load_ms", "load_ms%", "p_9_5", "sensors", "f_1"])
def test_other_names_pass_as_the_same_object(name):
    scaler = teach(max_abs("load_ms", "p95", "sensor_*", "[F-G]_*"), [{"load_ms": 8, "p95": 1}])
    record = {name: 1234.5}
    assert scaler.transform_one(record)[name] is record[name]


def test_named_arrays_and_a_jobs_matrix_resolve_names_too():
    frozen = teach(max_abs("load_ms"), [{"load_ms": 8}]).freeze()
    for batch in (np.array([[2.0]]), sparse.csr_array([[2.0]])):
        assert frozen.transform_many(batch, columns=["LoadMs"])[0, 0] == 0.25
    matrix = Matrix(["loadMs", "load_ms"], np.array([[4, 2], [4, np.nan]]), {})
    np.testing.assert_array_equal(frozen.transform_many(matrix), [[4, 0.25], [0.5, np.nan]])


def test_a_glob_leads_into_just_the_objects_in_which_it_can_match():
    names = ["".join(p) for size in (1, 2, 3) for p in itertools.product("ab.", repeat=size)]
    for pattern in ["*", "a*", "a.*", "?.b", "a?b", "*b", "[ab].a", "a.b?", "b"]:
        for parent in names[:12]:
            can_match = any(fnmatch.fnmatchcase(f"{parent}.{name}", pattern) for name in names)
            assert Glob(pattern).leads_into(parent) == can_match, (pattern, parent)


class TestNothingFound:
    @each("way", WAYS[1:])
    def test_a_frame_with_none_of_the_features_is_refused(self, way):
        scaler = teach(max_abs("v"), [{"v": 1}])
        for use in (lambda: teach(scaler, [{"w": 1}], way), lambda: serve(scaler, [{"w": 1}], way)):
            with pytest.raises(ss.DataError, match=r"none of .* 'v'; its columns are 'w'"):
                use()
        assert scaler.records == 1

    def test_so_is_a_named_array_but_not_a_jobs_matrix(self):
        frozen = teach(max_abs("v"), [{"v": 1}]).freeze()
        for batch in (np.ones((1, 1)), sparse.csr_array([[1.0]])):
            with pytest.raises(ss.DataError, match="none of"):
                frozen.transform_many(batch, columns=["w"])
        assert frozen.transform_many(Matrix(["w"], np.ones((1, 1)), {})).tolist() == [[1]]

    def test_a_glob_that_matched_nothing_cannot_be_frozen(self):
        with pytest.raises(ss.SnapshotError, match=r"sensr_\*"):
            teach(max_abs("x", "sensr_*"), [{"x": 1, "sensor_a": 1}]).freeze()

    def test_nor_can_a_key_that_no_record_had(self):
        with pytest.raises(ss.SnapshotError, match="'site'"):
            teach(ss.GroupScaler(ss.MaxAbsScaler(), by="site"), [{"x": 1}]).freeze()

    @each("way", WAYS)
    def test_a_frozen_scaler_knows_whether_any_record_was_bare(self, way):
        full = teach(max_abs("a", "b"), [{"a": 1}, {"b": 1}], way)
        bare = teach(max_abs("a", "b"), [{"a": 1, "b": 1}, {"a": None}], way)
        assert reloaded(full.freeze()).freeze().expects_features
        assert not reloaded(bare.freeze()).freeze().expects_features
        full.merge(bare)
        assert not full.freeze().expects_features
