"""The examples and tables in the pages on clients, snapshot topics and monitoring."""

import re
import shlex
import time
import tomllib
from pathlib import Path
from unittest.mock import Mock

import pytest
from prometheus_client import generate_latest

import stream_scale as ss
from stream_scale.errors import ConfigError
from stream_scale.kafka.clients.properties import ClientProperties
from stream_scale.kafka.metrics import WorkerMetrics
from tests.support.commands import run
from tests.support.snapshot_topics import shifted

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def test_the_example_properties_are_complete_with_the_example_variable(monkeypatch):
    (table,), (export,) = blocks("clients.md", "toml"), blocks("clients.md", "sh")
    monkeypatch.setenv(re.match(r"export (\w+)=", export)[1], "secret")
    producer = ClientProperties(tomllib.loads(table)["kafka"]).for_role("producer")
    assert (producer["sasl.password"], producer["compression.type"]) == ("secret", "zstd")


def test_the_example_callback_gives_a_token():
    (example,) = blocks("clients.md", "python")
    names = {"Path": lambda _: Mock(read_text=lambda: "abc\n"), "time": time}
    exec(example, names)
    assert ClientProperties(names["properties"]).tokens.current().value == "abc"


def test_the_properties_listed_as_refused_are():
    section = (DOCS / "clients.md").read_text().split("## Properties that are refused")[1]
    names = re.findall(r"`(.+?)`", " ".join(re.findall(r"^\| (`.*?) \|", section, re.MULTILINE)))
    assert len(names) > 10
    for name in names:
        with pytest.raises(ConfigError, match=re.escape(name)):
            ClientProperties({name: 0 if name == "retries" else "cooperative-sticky"})


def test_the_table_of_metrics_is_complete():
    listed = re.findall(r"^\| `(stream_scale_\w+)`", (DOCS / "monitoring.md").read_text(), re.M)
    served = re.findall(
        r"TYPE (stream_scale_\w+)", generate_latest(WorkerMetrics().registry).decode()
    )
    assert sorted(listed) == sorted(name for name in served if not name.endswith("_created"))


@pytest.mark.in_memory
def test_the_commands_for_operators_run(topics):
    topics.write(topics.create(name="raw"), [{"a": 11}, b"{"])
    ss.transform(topics.url("raw"), topics.url("scaled"), shifted(10).freeze(), until_end=True)
    for line in "".join(blocks("operations.md", "sh")).splitlines():
        run(*shlex.split(line.replace("localhost:9092", topics.servers))[1:])
    assert len(topics.read("raw")) == 3
    assert topics.committed("stream-scale.raw.to.scaled") == {}


@pytest.mark.parametrize("page", ["snapshot-topics.md", "monitoring.md"])
def test_the_commands_run(page, topics, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, by in [("monday", 10), ("tuesday", 20), ("scaler", 10)]:
        shifted(by).save(f"{name}.json")
    source, sink = topics.create(), topics.name()
    topics.write(source, [{"a": 100}])
    script = "".join(blocks(page, "sh")).replace("localhost:9092", topics.servers)
    script = script.replace("/raw", f"/{source}").replace("/scaled", f"/{sink}")
    script = script.replace("scalers", topics.name()).replace("9100", "0 --until-end")
    for line in script.splitlines():
        run(*shlex.split(line)[1:])
    assert topics.records(sink) == [{"a": 90.0}]
