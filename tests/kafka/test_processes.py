import os
import signal
import subprocess
from contextlib import contextmanager

import pytest

import stream_scale as ss
from tests.support.commands import run
from tests.support.scraping import announced_ports, get, scrape
from tests.support.snapshot_topics import shifted
from tests.support.topics import wait_for
from tests.support.workers import Command

OWN_GROUP = "-c", "import os; os.setsid(); from stream_scale.cli import main; main()"


@pytest.fixture
def places(topics):
    return topics.create(4), topics.name("sink")


@pytest.fixture
def transform(topics, places, tmp_path):
    shifted(10).save(tmp_path / "s.json")
    return "transform", *map(topics.url, places), "--snapshot", tmp_path / "s.json", "--workers", 2


def family(command):
    """The command's live descendants, which share its process group, with their command lines."""
    table = subprocess.check_output(["ps", "-A", "-ww", "-o", "pid=,pgid=,stat=,args="], text=True)
    rows = (line.split(maxsplit=3) for line in table.splitlines())
    leader = str(command.process.pid)
    return {
        int(pid): arguments
        for pid, group, state, arguments in rows
        if group == leader != pid and not state.startswith("Z")
    }


@contextmanager
def two_workers(*arguments, **keywords):
    with Command(*arguments, program=OWN_GROUP, **keywords) as command:
        for number in (1, 2):
            command.await_log(f"worker {number}: group")
        yield command
        command.process.wait(60)
        wait_for(lambda: not family(command))


def test_workers_share_the_topic_and_one_port(transform, topics, places, client_name):
    source, sink = places
    static = {"STREAM_SCALE_KAFKA_GROUP_INSTANCE_ID": "host"}
    with two_workers(*transform, "--metrics", 0, "--client", client_name, env=static) as command:
        (port,) = announced_ports(command.log)
        wait_for(lambda: sorted(worker for _, worker in scrape(port).get("lag", ())) == [*"1122"])
        topics.write(source, [{"n": n, "a": 11} for n in range(400)])
        wait_for(lambda: scrape(port)["records_total"] == {("1",): 200, ("2",): 200})
        assert get(port, "/ready") == get(port, "/live") == (200, "ok\n")
        command.stop()
        assert "done: 400 records" in command.log
    assert sorted(record["n"] for record in topics.records(sink)) == list(range(400))


def test_a_group_fit_on_two_workers_counts_each_record_once(topics, tmp_path):
    source, group = topics.create(4), topics.name()
    topics.write(source, [{"a": n} for n in range(1000)])
    job = topics.url(source), "--group", group
    with Command("fit", *job, "--scale", "a=standard", "--until-end", "--workers", 2) as command:
        command.finish()
    run("freeze", *job, "-o", tmp_path / "s.json")
    learned = ss.Snapshot.load(tmp_path / "s.json").describe()["a"]
    assert (learned["count"], learned["mean"]) == (1000, 499.5)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM], ids=["Ctrl-C", "a supervisor"])
def test_a_signal_to_every_process_at_once_is_a_clean_stop(transform, how):
    with two_workers(*transform) as command:
        os.killpg(command.process.pid, how)
        command.finish()
        assert "Traceback" not in command.log


def test_one_workers_death_stops_the_rest_and_is_named(transform):
    with two_workers(*transform) as command:
        victim = next(pid for pid, line in family(command).items() if "spawn_main" in line)
        os.kill(victim, signal.SIGKILL)
        assert command.process.wait(60) == 2
        assert f"(process {victim}) died with signal 9" in command.log


def test_a_killed_parent_leaves_no_orphans_and_no_command_line_had_a_secret(transform, tmp_path):
    (tmp_path / "c.toml").write_text('[kafka]\n"client.rack" = "tangerine"')
    with two_workers(*transform, "--config", tmp_path / "c.toml") as command:
        assert len(family(command)) >= 2
        assert "tangerine" not in str(family(command))
        command.kill()


def test_a_cause_that_stops_all_is_said_once(transform, topics, places):
    topics.delete(places[0])
    with Command(*transform) as command:
        assert command.process.wait(60) == 2
        (line,) = command.log.splitlines()
    assert f"topic {places[0]} does not exist" in line
