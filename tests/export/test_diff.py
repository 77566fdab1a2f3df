import json
import math
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import stream_scale as ss
from stream_scale.export import to_serving
from stream_scale.export.model_inputs import model_inputs
from tests.support.commands import invoke, refusal, run
from tests.support.flights import flights
from tests.support.scalers import KINDS, each

RNG = np.random.default_rng(0)
NORMAL = pd.DataFrame({"x": RNG.normal(50, 10, 4000), "y": RNG.normal(size=4000)})


def snapshot(frame, scaler=None, *, profile=True):
    scaler = (scaler or ss.StandardScaler()).clone()
    reference = ss.Profile.like(scaler)
    for learner in scaler, reference:
        learner.learn_many(frame)
    return scaler.snapshot(profile=reference if profile else None)


def moves(old, new):
    return {feature.name: feature for feature in ss.diff(old, new).features}


def true_move(old, new, frames, name):
    """The definition, on the rows themselves."""
    before, after = ([each.freeze().transform_many(f)[name] for f in frames] for each in (old, new))
    means = [(a - b).abs().mean() for a, b in zip(after, before, strict=True)]
    return max(means) / before[0].std(ddof=0)


@each("kind", KINDS)
def test_the_move_on_real_data_is_that_of_the_rows(kind):
    rows = flights()[["air_time", "distance"]]
    frames = rows[:3000], rows[3000:] * 1.2
    old, new = (snapshot(frame, KINDS[kind]()) for frame in frames)
    for name, feature in moves(old, new).items():
        assert feature.move == pytest.approx(true_move(old, new, frames, name), rel=0.02)
        assert not feature.estimated
    assert ss.diff(old, old).above(0) == []


@each("kind", KINDS)
@each("form", [lambda full: full, lambda full: to_serving(full.freeze())])
def test_without_a_profile_it_is_estimated(kind, form):
    rows = NORMAL[["x"]].rank() / 40 if kind in ("minmax", "maxabs") else NORMAL[["x"]]
    frames = rows, rows * 1.1 + 2
    old, new = (snapshot(frame, KINDS[kind](), profile=False) for frame in frames)
    answer = true_move(old, new, frames, "x")
    assert moves(form(old), form(new))["x"].move == pytest.approx(answer, rel=0.05)
    assert ss.diff(old, form(old)).above(0) == []


def test_another_kind_of_scaler_on_the_same_data():
    old, new = snapshot(NORMAL), snapshot(NORMAL, ss.MinMaxScaler())
    assert moves(old, new)["x"].move == pytest.approx(true_move(old, new, [NORMAL], "x"), rel=0.01)


def test_a_constant_that_starts_to_vary_is_above_every_limit():
    found = moves(snapshot(NORMAL.assign(x=1.0)), snapshot(NORMAL))
    assert (found["x"].move, found["y"].move) == (math.inf, 0)


def test_the_move_does_not_depend_on_the_unit():
    scaler = ss.StandardScaler(with_std=False)
    plain, huge = (
        moves(snapshot(NORMAL * unit, scaler), snapshot((NORMAL + 5) * unit, scaler))["x"].move
        for unit in (1, 1e200)
    )
    assert (plain, huge) == pytest.approx((0.5, 0.5), rel=0.02)


def columns(*names, **options):
    return ss.ColumnScaler(dict.fromkeys(names, ss.StandardScaler()), **options)


def rows(*names, **options):
    return ss.ColumnScaler(dict.fromkeys(names, ss.Normalizer()), **options)


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        (columns("x"), columns("y", "x"), {"x": "", "y": "added"}),
        (columns("x", "y"), columns("y"), {"x": "dropped", "y": ""}),
        (columns("x", "y"), columns("y", "x"), {"x": "reordered", "y": "reordered"}),
        (columns("x", fill=0), columns("x"), {"x": "fill dropped"}),
        (columns("x"), rows("x"), {"x": "changed"}),
        (rows("[xy]"), rows("x", "y"), {"x": "changed", "y": "changed"}),
        (rows("[xy]", fill=0), rows("[xy]", fill=5), {"x": "changed", "y": "changed"}),
        (rows("[xy]", fill=0), rows("[x-y]", fill=0), {"x": "", "y": ""}),
    ],
)
def test_other_inputs_are_above_every_limit(old, new, changes):
    difference = ss.diff(snapshot(NORMAL, old), snapshot(NORMAL, new))
    assert {feature.name: feature.change for feature in difference.features} == changes
    assert {each.name for each in difference.above(1e9)} == {n for n in changes if changes[n]}


def test_scalers_that_know_no_features_differ_by_their_parameters():
    old, new = (ss.Normalizer(norm=norm).snapshot() for norm in ("l1", "l2"))
    assert (len(ss.diff(old, new).above()), ss.diff(old, old).above()) == (1, [])


def test_another_fill_moves_the_gaps():
    frame = NORMAL.assign(x=NORMAL.x.where(NORMAL.index % 4 > 0))
    old, new = (snapshot(frame, columns("x", fill=fill)) for fill in (50, 70))
    assert moves(old, new)["x"].move == pytest.approx(true_move(old, new, [frame], "x"), rel=0.01)


def test_groups_with_a_feature_each_take_no_table_of_all_features_by_all_groups():
    def peak(groups):
        scaler = ss.GroupScaler(ss.StandardScaler(), by="key", min_count=1)
        for key in range(groups):
            scaler.learn_one({"key": key, f"x{key}": 1.0})
        frozen = scaler.freeze()
        tracemalloc.start()
        try:
            assert len(model_inputs(frozen)) == groups
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(1000) < 3 * peak(500)


def test_groups_count_by_their_records_and_the_worst_is_named():
    scaler = ss.GroupScaler(columns("x"), by="site")
    first = NORMAL.assign(site=["a", "a", "b", "gone"] * 1000)
    second = first.assign(x=first.x + 20 * (first.site == "b")).replace({"gone": "new"})
    old, new = snapshot(first, scaler), snapshot(second, scaler)
    difference = ss.diff(old, new)
    [feature] = difference.features
    assert feature.move == pytest.approx(true_move(old, new, [first, second], "x"), rel=0.03)
    assert (feature.worst_group, feature.worst_move) == ("site=b", pytest.approx(2, rel=0.05))
    assert (difference.added_groups, difference.dropped_groups) == (["site=new"], ["site=gone"])
    assert moves(snapshot(second, columns("x")), new)["x"].move > 0.3


class TestCommand:
    @pytest.fixture(autouse=True)
    def files(self, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        for name, shift in {"old": 0, "near": 0.9, "far": 1.1}.items():
            snapshot(NORMAL.assign(x=NORMAL.x + shift)).save(name)

    def test_the_status_is_1_only_above_the_limit(self):
        assert "0 of 2 features" in run("diff", "old", "near")
        result = invoke("diff", "old", "far")
        assert result.exit_code == 1
        name, move, note = result.stdout.splitlines()[2].split(maxsplit=2)
        assert (name, note) == ("x", "above the limit")
        assert float(move) == pytest.approx(1.1 / NORMAL.x.std(), rel=0.01)
        run("diff", "old", "far", "--limit", 0.2)

    def test_json(self):
        facts = json.loads(invoke("diff", "old", "far", "--json").stdout)
        assert (facts["above"], facts["features"][1]["move"]) == (["x"], 0)

    def test_any_failure_has_status_2(self, tmp_path):
        (tmp_path / "text").write_text("{}")
        ss.Profile().snapshot().save("profile")
        for name, cause in [("absent", "absent"), ("text", "snapshot"), ("profile", "profile")]:
            assert cause in refusal("diff", "old", name)
        assert "limit" in refusal("diff", "old", "far", "--limit", "nan")

    @pytest.mark.in_memory
    def test_publish_shows_it_when_it_activates(self, topics):
        topic = topics.url(topics.name())
        assert "mean move" not in run("publish", "old", topic, "--activate")
        assert "mean move" not in run("publish", "near", topic)
        assert "1 of 2 features" in run("publish", "far", topic, "--activate")
        assert ss.load_published(topic).id == ss.Snapshot.load("far").id
