"""What a record comes to does not depend on the batch that it arrives in."""

import json
import random
from datetime import timedelta

import pytest

import stream_scale as ss
from tests.support.codecs import Coder

ODDITIES = ("absent", "null", "text", "negative", "list", "respelt", "rival", "shape", "bare")
RESPELLINGS = {"load_ms": "loadMs", "s_1": "S 1", "k": "K", "e": "E", "c": "C"}


def outputs(step, scaler, records, size, **options):
    """Each record's output, or None if it is bad."""
    found = []
    for first in range(0, len(records), size):
        values = [json.dumps(record).encode() for record in records[first : first + size]]
        if "profile" in options:
            options["times"] = list(range(first + 1, first + 1 + len(values)))
        outcome = step(scaler, values, **options)
        found += [
            None if row in outcome.bad else json.loads(value, object_pairs_hook=without_repeats)
            for row, value in enumerate(outcome.values)
        ]
    return found


def without_repeats(pairs):
    assert len(dict(pairs)) == len(pairs)
    return dict(pairs)


def learned(blank, records):
    """The outputs and the scaler, which must be the same by record and in one batch."""
    results = []
    for size in (1, len(records)):
        scaler, profile = blank.clone(), ss.Profile.like(blank)
        found = outputs(Coder().learn_transform, scaler, records, size, profile=profile)
        results.append((found, scaler.snapshot(profile=profile).id))
    assert results[0] == results[1]
    return found, scaler


def served(frozen, records):
    single, whole = (outputs(Coder().transform, frozen, records, n) for n in (1, len(records)))
    assert single == whole
    return whole


def random_scaler(rng):
    window = rng.choice([None, None, 5, timedelta(seconds=20)])
    kinds = [kind(window_size=window) for kind in (ss.StandardScaler, ss.RobustScaler)]
    kinds.append(ss.PowerTransformer(method="box-cox", lmbda=0))
    names = rng.choice([("load_ms", "b"), ("s_*", "b"), ("e", "c.x"), ("*",)])
    scaler = ss.ColumnScaler(
        {name: rng.choice(kinds).clone() for name in names},
        keep_raw=rng.random() < 0.3,
        fill=rng.choice([None, "mean", 2.5]),
    )
    return ss.GroupScaler(scaler, "k", min_count=2) if rng.random() < 0.3 else scaler


def random_records(rng):
    chosen = [oddity for oddity in ODDITIES if rng.random() < 0.3]

    def strikes(oddity):
        return oddity in chosen and rng.random() < 0.12

    def value():
        odd = {"null": None, "text": "x", "negative": -1, "list": [1, 2]}
        return next((each for name, each in odd.items() if strikes(name)), rng.randrange(1, 50))

    def record():
        fields = {name: value() for name in ("load_ms", "b", "s_1", "s_2")}
        fields |= {"k": rng.choice("abc"), "e": [value(), value()], "c": {"x": value()}}
        if strikes("shape"):
            fields[rng.choice("bce")] = rng.choice([None, 3, {}, [], {"x": 1}])
        fields = {
            RESPELLINGS.get(name, name) if strikes("respelt") else name: each
            for name, each in fields.items()
            if not strikes("absent")
        }
        if strikes("rival"):
            fields[rng.choice(["loadMs", "B", "S 1"])] = value()
        return {"note": "bare"} if strikes("bare") else fields

    return [record() for _ in range(24)]


@pytest.mark.parametrize("seed", range(60))
@pytest.mark.thorough
def test_awkward_records_come_to_the_same_alone_and_in_a_batch(seed):
    rng = random.Random(seed)
    _, scaler = learned(random_scaler(rng), random_records(rng))
    try:
        frozen = scaler.freeze()
    except ss.SnapshotError:  # Every record of some feature was bad.
        return
    served(frozen, random_records(rng))


def test_a_list_for_a_number_spoils_only_its_record_under_groups():
    scaler = ss.GroupScaler(ss.ColumnScaler({"v": ss.MaxAbsScaler()}), "k", min_count=1)
    scaler.learn_one({"k": "a", "v": 4})
    records = [{"k": "a", "v": 1}, {"k": "a", "v": [1, 2]}, {"k": "b", "v": 2}]
    assert served(scaler.freeze(), records) == [{"k": "a", "v": 0.25}, None, {"k": "b", "v": 0.5}]


def test_a_record_that_the_profile_refuses_is_not_learned_twice():
    blank = ss.ColumnScaler({"e": ss.Normalizer(), "v": ss.StandardScaler()})
    _, scaler = learned(blank, [{"e": 3}, {"v": 26, "e": [3, 4]}])
    assert scaler.describe()["v"]["count"] == 1


def test_a_look_alike_does_not_keep_a_feature_from_being_filled():
    blank = ss.ColumnScaler({"t": ss.MaxAbsScaler()}, fill=1)
    found, _ = learned(blank, [{"t": 4, "T": 9}, {}, {"T": 9}])
    assert found == [{"t": 1, "T": 9}, {"t": 0.25}, {"t": 0.25, "T": 9}]


def test_a_list_that_is_null_or_absent_is_not_filled_with_a_number():
    blank = ss.ColumnScaler({"e": ss.MaxAbsScaler()}, fill=1)
    found, _ = learned(blank, [{"e": [2, 4]}, {"e": None}, {}])
    assert found == [{"e": [1, 1]}, {"e": None}, {}]


def test_a_fill_comes_back_after_its_window_was_empty():
    blank = ss.ColumnScaler({"*": ss.MaxAbsScaler(window_size=2)}, fill="mean")
    found, scaler = learned(blank, [{"v": 4}, {}, {}, {"w": 1}, {"v": 2}, {}])
    assert [record.get("v") for record in found] == [1, 1, None, None, 1, 1]
    assert scaler.transform_one({})["v"] == 1


def test_a_fill_never_gives_a_key_twice_or_takes_the_place_of_another():
    blank = ss.ColumnScaler({"*": ss.MaxAbsScaler()}, fill=1)
    _, scaler = learned(blank, [{"c": {"x": 4}}, {"c": 2}, {}])
    assert served(scaler.freeze(), [{"c": None}, {}]) == [{"c": 0.5, "c.x": 0.25}] * 2
    assert list(map(scaler.transform_one, [{"c": None}, {}])) == [{"c": 0.5, "c.x": 0.25}] * 2
    named = ss.ColumnScaler({"v": ss.MaxAbsScaler(), "w": ss.MaxAbsScaler()}, fill=1)
    found, _ = learned(named, [{"v": 2, "w": 2}, {"v": [], "w": 1}])
    assert found[1] == {"v": [], "w": 0.5}


def test_a_normalizers_glob_is_filled_within_the_batch_that_first_matches_it():
    blank = ss.ColumnScaler({"x*": ss.Normalizer()}, fill=4)
    found, _ = learned(blank, [{"x1": 1, "x2": 0}, {"x1": 3, "x2": None}, {"x1": 3}])
    assert found == [{"x1": 1, "x2": 0}] + [{"x1": 0.6, "x2": 0.8}] * 2


@pytest.mark.parametrize("odd", [{"v": 3}, {"v": "text"}])
def test_a_timestamp_beyond_any_year_spoils_no_record_of_a_fit(odd):
    """Text sends the batch by record."""
    scaler = ss.ColumnScaler({"v": ss.StandardScaler()})
    profile = ss.Profile.like(scaler)
    values = [json.dumps(record).encode() for record in ({"v": 1}, {"v": 2}, odd)]
    outcome = Coder().learn_transform(scaler, values, profile=profile, times=[1, 2**50, 3])
    assert 1 not in outcome.bad
    assert profile.records == scaler.records == 3 - len(outcome.bad)
