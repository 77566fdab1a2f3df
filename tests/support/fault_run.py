"""A seeded run of real workers and monitors through the faults of a real cluster.

    python -m tests.support.fault_run --seed 2

With its defaults it is the long run. The test suite runs short ones.
"""

import argparse
import random
import signal
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, fields
from pathlib import Path

from confluent_kafka import KafkaException

import stream_scale as ss
from tests.support.broker import archive_classes
from tests.support.cluster import Cluster
from tests.support.commands import write_lines
from tests.support.fault_jobs import Job, MonitorJob
from tests.support.markers import longest_marker_wait
from tests.support.topics import Topics, wait_for
from tests.support.traffic import BAD_EVERY, Arrivals, Feeder, message
from tests.support.workers import Command


@dataclass(frozen=True)
class Plan:
    """Lists are separated by commas. Each kind of job runs on each client, all at once."""

    seed: int = 1
    clients: str = "confluent-kafka,kafka-python"
    jobs: str = "frozen,learning,monitor"  # Also "at-least-once", which must fail.
    faults: str = "kill,pause,leave,kill_broker,hang_broker,restart_broker,move_brokers"
    brokers: int = 3
    members: int = 2
    partitions: int = 6
    rate: int = 300
    session_ms: int = 6000
    most_extra_pause: int = 15
    logs: str = "slow"  # Whose logs to print: those of "slow" jobs, or "all".


class FaultRun:
    def __init__(self, plan, folder, jvm, say=print):
        self.plan, self.folder, self.say = plan, Path(folder), say
        self.rng, self.cluster = random.Random(plan.seed), Cluster(folder, plan.brokers, jvm)
        self.fitted, self.slow = self.folder / "scaler.json", []

    def run(self):
        """Raise AssertionError unless the faults left no trace in the output or the state."""
        plan = self.plan
        with self.cluster, ExitStack() as self.processes:
            self.prepare()
            with self.feeder, self.start():
                self.say("all jobs are running")
                for fault in self.rng.sample(names := plan.faults.split(","), len(names)):
                    self.suffer(fault)
            self.topics = Topics(self.cluster.servers)
            self.verify()
            self.verify_replicas()
        struck = sum(job.struck_mid_commit for job in self.jobs)
        assert struck or not {"kill", "pause"} & {*names}, "no fault struck inside a commit"
        assert not self.slow, f"output paused {plan.most_extra_pause} s too long: {self.slow}"

    def prepare(self):
        plan, self.topics = self.plan, Topics(self.cluster.servers)
        safe = {"min.insync.replicas": min(plan.brokers, 2)}
        self.source = self.topics.create(plan.partitions, safe, replicas=plan.brokers)
        self.feeder = Feeder(
            self.cluster.servers, self.source, plan.partitions, plan.rate, plan.seed
        )
        sample = write_lines(
            self.folder / "a.jsonl", (message(i, self.rng) for i in range(BAD_EVERY - 1))
        )
        kinds = {"load": ss.QuantileTransformer(), "sensor_*": ss.StandardScaler()}
        ss.fit(sample, ss.ColumnScaler(kinds)).save(self.fitted)
        self.jobs = [
            (MonitorJob if kind == "monitor" else Job)(self, kind, client)
            for kind in plan.jobs.split(",")
            for client in plan.clients.split(",")
        ]

    def start(self):
        self.refill()
        topics = [self.source, *(job.sink for job in self.jobs)]
        self.arrivals = Arrivals(
            self.cluster.servers, {t: self.topics.partitions(t) for t in topics}
        )
        return self.arrivals

    def refill(self):
        for job in self.jobs:
            while len(job.members) < self.plan.members:
                job.join()
        self.wait_for(lambda job: job.is_complete())

    def suffer(self, fault):
        self.refill()
        self.await_output()
        began = time.time()
        getattr(self, fault)()
        self.await_output()
        source = self.arrivals.longest_pause(self.source, began)
        pauses = {job: self.arrivals.longest_pause(job.sink, began) for job in self.jobs}
        listed = ", ".join(f"{job} {pause:.0f}" for job, pause in pauses.items())
        self.say(f"{fault}: the source paused for {source:.0f} s; {listed}")
        for job, pause in pauses.items():
            if pause > source + self.plan.most_extra_pause:
                held = longest_marker_wait(Topics(self.cluster.servers), job.sink, began)
                self.say(f"{job}: the brokers took {held:.0f} s to write a transaction's markers")
                if pause > held + self.plan.most_extra_pause:
                    self.slow.append((fault, str(job)))

    def kill(self):
        """The other members must take over. Only a lone one is replaced at once."""
        for job, victim in zip(self.jobs, self.halt_mid_commit(), strict=True):
            victim.kill()
            job.members.remove(victim)
            if not job.members:
                job.join()
        time.sleep(1)  # What the victims had committed must not pass for a recovery.

    def pause(self):
        victims = self.halt_mid_commit()
        time.sleep(self.plan.session_ms / 1000 * self.rng.uniform(1.1, 1.8))
        for victim in victims:
            victim.process.send_signal(signal.SIGCONT)

    def leave(self):
        self.dismiss([self.rng.choice(job.active()) for job in self.jobs])
        self.refill()

    def kill_broker(self):
        self.rng.choice(self.cluster.nodes).kill()
        self.cluster.start()

    def restart_broker(self):
        self.rng.choice(self.cluster.nodes).stop()
        self.cluster.start()

    def hang_broker(self):
        """It stays hung until every job has got round it."""
        with self.rng.choice(self.cluster.nodes).hung():
            time.sleep(1)
            self.await_output()
        self.cluster.start()

    def move_brokers(self):
        for node in self.cluster.nodes:
            node.kill()
        self.cluster.readdress()
        self.cluster.start()

    def halt_mid_commit(self):
        rngs = [random.Random(self.rng.random()) for _ in self.jobs]
        with ThreadPoolExecutor(len(self.jobs)) as pool:
            return list(pool.map(Job.halt_mid_commit, self.jobs, rngs))

    def dismiss(self, leavers):
        for leaver in leavers:
            leaver.process.terminate()
        for leaver in leavers:
            leaver.finish(40)
        for job in self.jobs:
            job.members = [member for member in job.members if member not in leavers]

    def await_output(self):
        now = time.time()
        self.wait_for(lambda job: self.arrivals.has_reached(job.sink, now))

    def wait_for(self, condition):
        def holds(job):
            for member in job.members:
                member.check_running()
            with suppress(KafkaException):
                return condition(job)

        for job in self.jobs:
            try:
                wait_for(lambda job=job: holds(job), 90)
            except AssertionError as error:
                error.add_note("\n".join([f"{job}:", *(m.log[-3000:] for m in job.members)]))
                raise

    def verify(self):
        calm = {job.kind: Job(self, job.kind, "confluent-kafka") for job in self.jobs}
        calm.pop("monitor", None)
        for job in calm.values():
            job.join("--until-end")
        ends = self.topics.ends(self.source)
        self.wait_for(lambda job: job.has_finished(ends))
        self.dismiss([member for job in self.jobs for member in job.members])
        for job in calm.values():
            job.members[0].finish()
        for job in self.jobs:
            if self.plan.logs == "all" or any(name == str(job) for _, name in self.slow):
                self.say("\n".join([f"{job}:", *(member.log for member in job.started)]))
        held, failures = sum(1 for _ in self.topics.stream(self.source)), self.feeder.failures
        assert held == self.feeder.written, f"the source lacks records: {ends}, {failures}"
        for job in self.jobs:
            verdict = job.verify(calm.get(job.kind))
            self.say(f"{job}: {verdict}; {job.struck_mid_commit} struck mid-commit")

    def verify_replicas(self):
        """Each topic that a job has created is as safe as the source. The brokers' default is 1."""

        def safety(topic):
            return self.topics.replicas(topic), self.topics.config(topic)["min.insync.replicas"]

        listed = self.topics.admin.list_topics(timeout=30).topics
        for job in self.jobs:
            made = {t.removeprefix(job.sink): safety(t) for t in listed if t.startswith(job.sink)}
            assert made == dict.fromkeys(job.suffixes(), safety(self.source)), f"{job}: {made}"

    def command(self, *arguments):
        timeouts = {
            "STREAM_SCALE_KAFKA_SESSION_TIMEOUT_MS": str(self.plan.session_ms),
            "STREAM_SCALE_KAFKA_HEARTBEAT_INTERVAL_MS": str(self.plan.session_ms // 6),
        }
        return self.processes.enter_context(Command(*arguments, env=timeouts))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for field in fields(Plan):
        flag = f"--{field.name}".replace("_", "-")
        parser.add_argument(flag, type=field.type, default=field.default, help="%(default)s")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the brokers stop too.
    plan, start = Plan(**vars(parser.parse_args())), time.monotonic()

    def say(text):
        print(f"{time.monotonic() - start:5.0f} s  {text}", flush=True)

    with tempfile.TemporaryDirectory() as folder:
        say(plan)
        FaultRun(plan, folder, archive_classes(Path(folder, "first")), say).run()
        say("passed")


if __name__ == "__main__":
    main()
