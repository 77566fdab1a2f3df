"""The files in deploy/, and what a supervised command needs: probes, JSON logs, the environment."""

import json
import os
import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
import yaml
from prometheus_client import generate_latest

import stream_scale as ss
from stream_scale.kafka.drift.metrics import DriftMetrics
from stream_scale.kafka.metrics import WorkerMetrics
from tests.support.commands import read_lines, refusal, run, write_lines
from tests.support.scraping import announced_ports, get
from tests.support.snapshot_topics import shifted
from tests.support.topics import Topics, wait_for
from tests.support.workers import Command

ROOT = Path(__file__).parents[2]
ALERTS = ROOT / "deploy" / "alerts.yaml"
# For each alert: its series, by the minute, when it must not fire and when it must.
CASES = {
    "Gone": [("healthy", "1x40", "1x20 stale")],
    "Stalled": [("healthy", "1x37 0x3", "1x20 0x20")],
    "FallingBehind": [("lag", "900000-1000x40", "20000+1000x40")],
    "KeepsRecovering": [("recoveries_total", "0x35 3x5", "0+5x40")],
    "DeadLetters": [("dead_letters_total", "7x40", "7x35 8x5")],
    "SnapshotRefused": [("refused_snapshots_total", "0x40", "0x20 1x20")],
    "SnapshotsDiffer": [("snapshot_info", "1x40", "1x40"), ("snapshot_info", "1x5 stale", "1x40")],
    "DataBroken": [("drift_alarm", "1x40", "1x38 2x2")],
    "Drift": [("drift_alarm", "0x35 1x5", "1x40")],
}


def test_the_manifests_command_outlasts_an_outage_and_serves(new_broker):
    manifest = yaml.safe_load((ROOT / "deploy" / "kubernetes.yaml").read_text())
    (container,) = manifest["spec"]["template"]["spec"]["containers"]
    env = {each["name"]: each["value"] for each in container["env"]}
    assert env["STREAM_SCALE_METRICS"] == f"0.0.0.0:{container['ports'][0]['containerPort']}"
    live, ready = (container[f"{k}Probe"]["httpGet"]["path"] for k in ("liveness", "readiness"))
    with new_broker() as broker:
        topics = Topics(broker.servers)
        topics.write(topics.create(name="raw"), [{"a": 11}])
        ss.publish(shifted(10), topics.url("scalers"), activate=True)
        broker.stop()
        arguments = [each.replace("kafka:9092", broker.servers) for each in container["args"]]
        with Command(*arguments, env=env | {"STREAM_SCALE_METRICS": "127.0.0.1:0"}) as pod:
            pod.await_log("cannot reach Kafka")
            (port,) = announced_ports(pod.log)
            assert (get(port, live)[0], get(port, ready)[0]) == (200, 503)
            broker.start()
            wait_for(lambda: get(port, ready)[0] == 200)
            pod.stop()
            lines = list(map(json.loads, pod.log.splitlines()))
        assert Topics(broker.servers).records("scaled") == [{"a": 1.0}]
    assert {line["level"] for line in lines} == {"info", "warning"}


def test_the_dockerfile_copies_files_and_names_extras_that_exist():
    text = (ROOT / "deploy" / "Dockerfile").read_text()
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    copied = [n for line in re.findall(r"^COPY (?!--)(.*)", text, re.M) for n in line.split()[:-1]]
    assert all((ROOT / name).exists() for name in copied)
    assert {project["readme"], *project["license-files"]} <= set(copied)
    assert {*re.search(r"'\.\[(.*)\]'", text)[1].split(",")} <= {*project["optional-dependencies"]}


@pytest.mark.slow
def test_promtool_finds_that_each_alert_fires_when_it_should_and_only_then(tmp_path):
    if not shutil.which("promtool"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("apt install prometheus")
    (group,) = yaml.safe_load(ALERTS.read_text())["groups"]
    assert [rule["alert"] for rule in group["rules"]] == [f"StreamScale{name}" for name in CASES]
    tests = []
    for name, series in CASES.items():
        for fires in (0, 1):
            firing = f'count(ALERTS{{alertname="StreamScale{name}",alertstate="firing"}})'
            given = [
                {"series": f'stream_scale_{metric}{{job="j",id="{n}"}}', "values": values[fires]}
                for n, (metric, *values) in enumerate(series)
            ]
            expected = {"expr": firing, "eval_time": "40m", "exp_samples": [{"value": 1}] * fires}
            tests.append({"interval": "1m", "input_series": given, "promql_expr_test": [expected]})
    (tmp_path / "t.yaml").write_text(json.dumps({"rule_files": [str(ALERTS)], "tests": tests}))
    for arguments in (["check", "rules", ALERTS], ["test", "rules", tmp_path / "t.yaml"]):
        result = subprocess.run(["promtool", *arguments], capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr


def test_the_alerts_use_metrics_that_are_served():
    drift, monitor = DriftMetrics("id"), ss.DriftMonitor(shifted(10), 100)
    drift.add(*monitor.update_many([10.0] * 100, columns="a"))
    served = b"".join(generate_latest(each.registry) for each in (WorkerMetrics(), drift)).decode()
    used = set(re.findall(r"stream_scale_\w+", ALERTS.read_text()))
    assert used <= set(re.findall(r"TYPE (\w+)", served))


def test_any_option_comes_from_the_environment_between_the_file_and_the_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_lines("in.jsonl", [{"load (ms)": 0, "b": 0}, {"load (ms)": 4, "b": 4}])
    Path("c.toml").write_text('output = "file.json"\n[transform]\nsink = "file.jsonl"')
    for name, value in {
        "CONFIG": "c.toml",
        "SOURCE": "in.jsonl",
        "SCALE": "'load (ms)=standard' b=minmax",
        "KEEP_RAW": "true",
        "OUTPUT": "env.json",
        "SNAPSHOT": "env.json",
        "PORT": "tcp://a-service-of-kubernetes:80",
    }.items():
        monkeypatch.setenv(f"STREAM_SCALE_{name}", value)
    run("fit")
    run("fit", "-o", "line.json")
    assert sorted(path.name for path in tmp_path.glob("*.json")) == ["env.json", "line.json"]
    run("transform")
    assert read_lines("file.jsonl")[0] == {"load (ms)": -1, "b": 0, "load (ms)_raw": 0, "b_raw": 0}
    monkeypatch.setenv("STREAM_SCALE_SCALE", "'a=standard")
    assert "STREAM_SCALE_SCALE" in refusal("fit")


def test_a_failure_is_a_json_line_too(tmp_path):
    with Command("show", tmp_path / "absent\n.json", "--log-format", "json") as command:
        assert command.process.wait(60) == 2
        line = json.loads(command.log)
    assert (line["level"], "absent" in line["message"]) == ("error", True)
