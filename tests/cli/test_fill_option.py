from pathlib import Path

import pytest

import stream_scale as ss
from tests.support.commands import read_lines, run, write_lines

SCALES = ["--scale", "a=maxabs", "--scale", "b*=maxabs"]


@pytest.mark.parametrize(
    ("options", "config", "answer"),
    [
        (["--fill", "Median"], "", [0.25, 0.25]),
        (["--fill", "0"], "", [0, 0]),
        (["--fill", "b1=4"], "", [None, 0.5]),
        (["--fill", "a=-8", "--fill", "median"], "", [-1, 0.25]),
        ([], "fill = 4", [0.5, 0.5]),
        ([], '[fill]\na = "median"\n"b*" = 4', [0.25, 0.5]),
    ],
)
def test_fill_for_all_or_by_name(in_scratch_folder, options, config, answer):
    write_lines("in.jsonl", [{"a": value, "b1": value} for value in (1, 2, 8, None)])
    Path("c.toml").write_text(config)
    run("fit", "in.jsonl", "-o", "s.json", "--config", "c.toml", *SCALES, *options)
    run("transform", "in.jsonl", "out.jsonl", "--snapshot", "s.json")
    assert list(read_lines("out.jsonl")[-1].values()) == answer
    assert ss.Snapshot.load("s.json").describe()["a"]["missing"] == 1


@pytest.mark.parametrize(("fill", "answer"), [("0", -2), ("mean", 0), ("median", 0)])
def test_each_kind_of_fill_under_a_standard_scaler(fill, answer):
    write_lines("in.jsonl", [{"a": 1}, {"a": 3}, {"a": None}])
    run("fit", "in.jsonl", "-o", "s.json", "--scale", "a=standard", "--fill", fill)
    assert ss.Snapshot.load("s.json").freeze().transform_one({}) == {"a": answer}
