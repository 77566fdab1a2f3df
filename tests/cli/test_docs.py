"""Runs the shell and TOML examples of the commands' pages."""

import json
import re
import shlex
from pathlib import Path

import certifi
import numpy as np
import pandas as pd
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient

import stream_scale as ss
from stream_scale.cli.scales import KINDS
from tests.support.commands import refusal, run, write_lines
from tests.support.registry import StandInRegistry
from tests.support.schemas import record

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def run_all(text):
    for line in text.splitlines():
        program, *arguments = shlex.split(line)
        assert program == "stream-scale"
        run(*arguments)


def test_commands_page():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"id": range(200), "site": rng.choice(["north", "south"], 200)})
    frame["at"] = pd.date_range("2026-03-01", periods=200, freq="30min").map(str)
    frame["load_ms"], frame["sensor_1"] = rng.lognormal(5, 1, 200), rng.normal(size=200)
    frame["rating"] = rng.integers(0, 11, 200)
    write_lines("history.jsonl", frame.to_dict("records"))
    [config] = blocks("commands.md", "toml")
    Path("scale.toml").write_text(config)
    run_all("".join(blocks("commands.md", "sh")))
    assert len(pd.read_parquet("scaled.parquet")) == 200
    scaled = pd.read_csv("scaled.csv")
    np.testing.assert_allclose(scaled.rating, scaled.rating_raw / 10)
    assert ss.Snapshot.load("scaler.json").profile().records == 48
    assert all(f"`{kind}`" in (DOCS / "commands.md").read_text() for kind in KINDS)


def test_registry_page(topics):
    with StandInRegistry() as registry:
        schema = Schema(json.dumps(record(load_ms="int")))
        client = SchemaRegistryClient({"url": registry.url})
        source = topics.create()
        frame = b"\0" + client.register_schema(f"{source}-value", schema).to_bytes(4)
        topics.write(source, [frame + bytes([2 * number]) for number in range(5)])
        script = "".join(blocks("registry.md", "sh")).replace("http://localhost:8081", registry.url)
        run_all(script.replace("kafka://localhost:9092/readings", topics.url(source)))
        assert len(topics.read(f"{source}-scaled")) == 5

        [config] = blocks("registry.md", "toml")
        config = config.replace("https://registry.example.com", registry.url)
        Path("c.toml").write_text(config)
        profile = "profile", topics.url(source), "--config", "c.toml"
        assert "registry client's properties" in refusal(*profile)
        Path("ca.pem").write_text(Path(certifi.where()).read_text())
        registry.login = "scaler:PASSWORD"
        assert "5 records" in run(*profile)
