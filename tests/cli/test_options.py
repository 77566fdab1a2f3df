import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import stream_scale as ss
from stream_scale.cli import COMMANDS, values
from stream_scale.cli.scales import KINDS
from tests.support.commands import invoke, read_lines, refusal, run, write_lines


@pytest.fixture(autouse=True)
def data(in_scratch_folder):
    records = [{"a": n, "b": n * n, "n": {"c": n}, "g": n % 2, "t": n} for n in range(1, 11)]
    write_lines("in.jsonl", records)


def config_of(*options):
    run("fit", "in.jsonl", "-o", "s.json", *options)
    return ss.Snapshot.load("s.json").config


PARAMETERS = [
    (
        "standard,clip=3,with_mean=false",
        "clip=3, with_mean=false",
        ss.StandardScaler(clip=3, with_mean=False),
    ),
    ("standard,half-life=100", "half_life=100", ss.StandardScaler(half_life=100)),
    (
        "minmax,bounds=0:10,feature_range=-1:1,clip=True",
        "bounds=[0, 10], feature_range=[-1, 1], clip=true",
        ss.MinMaxScaler(bounds=(0, 10), feature_range=(-1, 1), clip=True),
    ),
    ("maxabs,window_size=5", "window_size=5", ss.MaxAbsScaler(window_size=5)),
    (
        "robust,quantile_range=10:90,window_size=1h",
        'quantile_range=[10, 90], window_size="1h"',
        ss.RobustScaler(quantile_range=(10, 90), window_size=timedelta(hours=1)),
    ),
    ("Quantile-Normal", "", ss.QuantileTransformer(output_distribution="normal")),
    (
        "box-cox,standardize=false",
        "standardize=false",
        ss.PowerTransformer(method="box-cox", standardize=False),
    ),
    ("max-norm", "", ss.Normalizer(norm="max")),
]


@pytest.mark.parametrize(("text", "table", "scaler"), PARAMETERS, ids=[p[0] for p in PARAMETERS])
def test_parameters_from_the_command_line_and_the_file(text, table, scaler):
    expected = ss.ColumnScaler({"n.c": scaler}).config()
    assert config_of("--scale", f"n.c={text}", "--time-field", "t") == expected
    kind = f'kind="{text.partition(",")[0]}"'
    for entry in f'"{text}"', f"{{{', '.join(filter(None, [kind, table]))}}}":
        Path("c.toml").write_text(f'time_field = "t"\n[scale]\nn.c = {entry}\n')
        assert config_of("--config", "c.toml") == expected


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_scales_as_the_library_does(kind):
    name, parameters = KINDS[kind]
    scaler = ss.ColumnScaler({"[ab]": getattr(ss, name)(**parameters)})
    learning = []
    for record in read_lines("in.jsonl"):
        scaler.learn_one(record)
        learning.append(scaler.transform_one(record))
    run("transform", "in.jsonl", "out.jsonl", "--learn", "--scale", f"[ab]={kind}")
    assert read_lines("out.jsonl") == learning
    config_of("--scale", f"[ab]={kind}")
    run("transform", "in.jsonl", "out.jsonl", "--snapshot", "s.json")
    assert read_lines("out.jsonl") == list(
        map(scaler.freeze().transform_one, read_lines("in.jsonl"))
    )


def test_groups_windows_and_raw_values():
    columns = {"a": ss.MinMaxScaler(window_size=4), "b": ss.StandardScaler(half_life=9)}
    inner = ss.ColumnScaler(columns, keep_raw=True)
    expected = ss.GroupScaler(inner, ["g", "t"], min_count=2, max_groups=50).config()
    options = "--by g --by t --min-count 2 --max-groups 50 --window-size 4 --keep-raw"
    scales = "--scale a=minmax --scale b=standard,half_life=9"
    assert config_of(*options.split(), *scales.split()) == expected
    Path("c.toml").write_text(
        'by = ["g", "t"]\nmin-count = 2\nmax_groups = 50\nwindow-size = 4\nkeep-raw = true\n'
        'scale = ["a=minmax", "b=standard,half_life=9"]'
    )
    assert config_of("--config", "c.toml") == expected


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--scale a=standrad", "no kind 'standrad'"),
        ("--scale a=standard,clap=3", "no parameter 'clap'"),
        ("--scale a=standard,clip=true", "clip"),
        ("--scale a=standard,clip=far", "clip"),
        ("--scale a=minmax,bounds=0,10", "LOW:HIGH"),
        ("--scale a=minmax,bounds=5", "bounds"),
        ("--scale a=minmax,bounds=x:y", "bounds"),
        ("--scale a=minmax,window_size=soon", "not a duration"),
        ("--scale a=minmax --scale a=robust", "twice"),
        ("--scale a=minmax --min-count 3", "--by"),
        ("--scale a=minmax --window-size 5m", "--time-field"),
        ("--scale a=minmax --since 2026-01-01", "--time-field"),
        ("--scale a=minmax --since 2026-01-02 --until 2026-01-01 --time-field t", "before"),
        ("--scale a*=minmax --scale *a=robust", "matches both"),
        ("--scale aa=minmax", "the first records have 'a'"),
        ("--scale a=minmax --scale zz*=minmax", "'zz*'"),
        ("--scale a=minmax --group g", "freeze"),
        ("", "--scale"),
    ],
)
def test_a_mistake_gets_one_line_and_no_file(options, cause):
    assert cause in refusal("fit", "in.jsonl", "-o", "s.json", *options.split())
    assert os.listdir() == ["in.jsonl"]


def test_one_file_serves_several_commands_and_the_command_line_wins():
    Path("c.toml").write_bytes(
        b'\xef\xbb\xbfsource = "in.jsonl"\r\nuntil-end = true\r\nsink = "out.jsonl"\r\n'
        b'[scale]\r\na = "maxabs"\r\n[fit]\r\noutput = "s.json"\r\n'
        b'[transform]\r\nsnapshot = "s.json"\r\n'
    )
    run("fit", "--config", "c.toml")
    run("transform", "--config", "c.toml")
    assert read_lines("out.jsonl")[0]["a"] == 0.1
    run("fit", "--config", "c.toml", "--scale", "b=maxabs", "-o", "other.json")
    assert list(ss.Snapshot.load("other.json").describe()) == ["b"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("keep_row = true", "did you mean 'keep-raw'"),
        ("[fit]\nsink = 'x'", "[fit]: there is no option 'sink'"),
        ("output = [1]", "one value"),
        ("[by]\na = 1", "not a table"),
        ("[scale]\na = 3", "no kind '3'"),
        ("[scale.a]\nclip = 3", "a.clip"),
        ("scale = ", "line 1"),
    ],
)
def test_a_mistake_in_the_file(text, cause):
    Path("c.toml").write_text(text + "\n")
    assert cause in refusal("fit", "in.jsonl", "--config", "c.toml", "-o", "s.json")


def test_a_missing_file_is_named():
    assert "c.toml: No such file" in refusal("fit", "in.jsonl", "--config", "c.toml")
    assert "s.json" in refusal("show", "s.json")


@pytest.mark.parametrize("option", ["--kafka", "--registry-client"])
def test_secrets_are_refused_on_the_command_line(option):
    result = invoke("fit", "in.jsonl", option, "sasl.password=hunter2")
    assert result.exit_code == 2
    assert "--config" in result.output
    assert "hunter2" not in result.output


def test_times():
    assert values.moment("2026-03-01T13:00+01:00") == datetime(2026, 3, 1, 12, tzinfo=UTC)
    assert values.moment("2026-03-01") == datetime(2026, 3, 1, tzinfo=UTC)
    assert abs(datetime.now(UTC) - values.moment("7d") - timedelta(7)) < timedelta(minutes=1)
    for text in "01/02/2026", "5", "", "5M", "-5m":
        with pytest.raises(ValueError, match="not a time"):
            values.moment(text)


def test_help_lists_every_command_without_the_heavy_imports():
    start = [sys.executable, "-X", "importtime", "-m", "stream_scale", "--help"]
    result = subprocess.run(start, capture_output=True, text=True, check=True)
    assert all(f"  {name} " in result.stdout for name in COMMANDS)
    assert " numpy" not in result.stderr


def test_help_groups_the_options_and_cuts_no_summary_short():
    assert "..." not in run("--help").partition("Commands:")[2]
    own, *sections = run("transform", "--help").partition("Options:")[2].split("\n\n")
    assert "--snapshot" in own
    assert [section.split(":")[0] for section in sections if "--dead-letters PLACE" in section] == [
        "Bad records"
    ]


def test_schema_offers_no_option_for_reading_records():
    shown = run("schema", "--help")
    assert "--registry URL" in shown
    assert not [flag for flag in ("--delimiter", "--dead-letters", "--client") if flag in shown]


@pytest.mark.parametrize(
    "words",
    [
        "profile in.jsonl -o -",
        "drift in.jsonl --snapshot s.json --html -",
        "drift in.jsonl --snapshot s.json --calibrate -",
        "freeze kafka://localhost:1/t --group g -o -",
    ],
)
def test_a_dash_does_not_become_a_file(words):
    config_of("--scale", "a=standard")
    result = invoke(*words.split())
    assert (result.exit_code, "name a file" in result.output) == (2, True)
    assert not Path("-").exists()


def test_transform_refuses_the_options_that_it_would_ignore():
    config_of("--scale", "a=standard")
    Path("c.toml").write_text('[scale]\na = "standard"')
    job = "transform", "in.jsonl", "out.jsonl", "--snapshot", "s.json"
    assert "its own scalers" in refusal(*job, "--config", "c.toml", "--fill", "0")
    assert "--on-unknown is for" in refusal(*job, "--learn", "--on-unknown", "pass")
