import tomllib
from pathlib import Path

import numpy as np
import pytest

import stream_scale as ss
from stream_scale.advice import Steps, advise
from stream_scale.jobs.profile import profile_source
from stream_scale.jobs.source import Source
from tests.support.commands import refusal, run, write_lines

N = 5000
SHAPES = {
    "height": ("standard", lambda r: r.normal(170, 10, N)),
    "age": ("standard", lambda r: r.integers(18, 90, N)),
    "bytes": ("standard", lambda r: r.integers(10**9, 3 * 10**9, N)),
    "huge": ("standard", lambda r: r.normal(0, 1e300, N)),
    "valid": ("standard", lambda r: r.integers(200, 300, N)),
    "clicks": ("maxabs", lambda r: r.poisson(5, N) * (r.random(N) < 0.2)),
    "rating": ("minmax", lambda r: r.integers(1, 6, N)),
    "probability": ("minmax", lambda r: r.beta(1, 1.5, N)),
    "pressure": ("robust", lambda r: r.normal(1000, 5, N) * np.where(r.random(N) < 0.005, 9, 1)),
    "income": ("yeo-johnson", lambda r: r.lognormal(10, 0.7, N)),
    "ends_near_100": ("yeo-johnson", lambda r: np.append(r.lognormal(0, 1, N), 99).clip(0, 99)),
    "dose": ("box-cox", lambda r: r.lognormal(-9, 1, N)),
    "returns": ("quantile-normal", lambda r: r.standard_cauchy(N)),
    "file_size": ("quantile-normal", lambda r: 1 + r.pareto(0.7, N)),
    "userId": (None, lambda r: r.integers(0, 500, N)),
    "row": (None, lambda r: np.arange(N) * 2),
    "shuffled": (None, lambda r: r.permutation(N) + 1000),
    "created_at": (None, lambda r: r.uniform(1.7e12, 1.8e12, N)),
    "when": (None, lambda r: np.sort(r.uniform(1.7e9, 1.8e9, N))),
    "flag": (None, lambda r: r.random(N) < 0.1),
    "constant": (None, lambda r: np.full(N, 7)),
}


@pytest.mark.parametrize("name", SHAPES)
def test_advice(name):
    kind, draw = SHAPES[name]
    for seed in range(5):
        values = draw(np.random.default_rng(seed)).astype(float)
        profile, steps = ss.Profile(), Steps()
        for piece in np.array_split(values, 3):
            profile.learn_many(piece, columns=[name])
            steps.update(piece)
        advice = advise(name, profile[name], steps)
        assert advice.kind == kind, advice.reason


def test_the_table_has_counts_and_quantiles_of_nested_features_too():
    write_lines("in.jsonl", [{"m": {"x": x}, "note": "text"} for x in (11, 12, 13, 14, 15, None)])
    row = next(line for line in run("profile", "in.jsonl").splitlines() if line.startswith("m.x"))
    assert row.split()[:9] == ["m.x", "5", "16.7%", "11", "12", "13", "14", "14.96", "15"]
    assert "no numbers" in refusal("profile", "in.jsonl", "--feature", "zz*")


def test_fit_takes_the_written_config_as_it_is():
    names = ["kind", "a.b", "x[10]", 'size [cm] "x"', "żółć\n*"]
    rows = np.random.default_rng(0).normal(size=(50, 5)).tolist()
    write_lines("in.jsonl", [dict(zip(names, row, strict=True), id=7) for row in rows])
    run("profile", "in.jsonl", "-o", "c.toml")
    run("fit", "in.jsonl", "--config", "c.toml", "-o", "s.json")
    assert sorted(ss.Snapshot.load("s.json").describe()) == sorted(names)


def test_the_config_says_how_to_read_the_source():
    Path("in.csv").write_text("a;b\n1,234;x\n2,345;y\n?;z\n")
    run("profile", "in.csv", "--decimal", "comma", "--missing", "?", "-o", "c.toml")
    expected = {"decimal": "comma", "missing": ["?"], "scale": {"a": "standard"}}
    assert tomllib.loads(Path("c.toml").read_text()) == expected
    run("fit", "in.csv", "--config", "c.toml", "-o", "s.json")
    assert ss.Snapshot.load("s.json").describe()["a"]["max"] == 2.345


@pytest.mark.slow
def test_ever_new_names_are_counted_in_little_memory_or_refused():
    write_lines("in.jsonl", [{"x": n, "clicks": {f"item{n % 600}": 1}} for n in range(1800)])
    profile, _ = profile_source(Source("in.jsonl"))
    assert (profile["x"].count, profile["clicks.item599"].count) == (1800, 3)
    write_lines("in.jsonl", [{f"item{n}": 1} for n in range(100_000)])
    assert "--feature" in refusal("profile", "in.jsonl")
