"""The workers that we compare. Frozen ones on both sides are fitted on the same history."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path

import numpy as np

from benchmarks.topics.cases import Case
from benchmarks.topics.measure import Program
from tests.support.broker import Broker

HERE = Path(__file__).parent
STREAM_SCALE = [sys.executable, "-m", "stream_scale"]
_HISTORY = 2000

# As Confluent's guide to throughput advises, with the system's own socket buffers.
TUNED = {
    "processing.guarantee": "exactly_once_v2",
    "commit.interval.ms": 500,
    "max.poll.records": 10_000,
    "producer.batch.size": 1 << 19,
    "receive.buffer.bytes": -1,
    "send.buffer.bytes": -1,
}
PROMPT = {"commit.interval.ms": 10, "producer.linger.ms": 0, "poll.ms": 10}


class Programs(ExitStack):
    """`folder` has the broker's certificate, as broker.crt."""

    def __init__(self, broker: Broker, folder: Path) -> None:
        super().__init__()
        self._broker = broker
        self._folder = folder

    def ours(
        self,
        case: Case,
        *options: object,
        learn: bool,
        kind: str = "standard",
        client: str = "kafka-python",
    ) -> Program:
        how = ["--learn", scale(case, kind)] if learn else ["--snapshot", self.snapshot(case, kind)]

        def run(source: str, sink: str):
            places = (f"kafka://{self._servers(case)}/{topic}" for topic in (source, sink))
            command = [*STREAM_SCALE, "transform", *places, *how, *options]
            command += ["--client", client, "--log-level", "error"]
            return self._running(case, command)

        return run

    def floor(self, case: Case) -> Program:
        start = [sys.executable, HERE / "copy_worker.py", self._servers(case)]
        return lambda source, sink: self._running(case, [*start, source, sink])

    def streams(self, case: Case, *, learn: bool, prompt: bool = False) -> Program:
        job = TUNED | (PROMPT if prompt else {})
        job |= {"bootstrap.servers": self._servers(case), "state.dir": self._folder / "streams"}
        job |= {"compression.type": case.codec, "job.features": ",".join(case.features)}
        if case.tls:
            job |= {"security.protocol": "SSL", "ssl.truststore.type": "PEM"}
            job |= {"ssl.truststore.location": self._folder / "broker.crt"}
        if not learn:
            history = case.values(_HISTORY, seed=1)
            fitted = np.column_stack([history.mean(axis=0), history.std(axis=0)])
            job["job.fitted"] = ",".join(map(repr, fitted.ravel().tolist()))

        @contextmanager
        def run(source: str, sink: str) -> Iterator[subprocess.Popen]:
            path = self._folder / "job.properties"
            named = job | {"application.id": sink, "job.source": source, "job.sink": sink}
            path.write_text("".join(f"{name}={value}\n" for name, value in named.items()))
            print(path, file=self._jvm.stdin, flush=True)
            yield self._jvm
            print(file=self._jvm.stdin, flush=True)
            assert self._jvm.stdout.readline() == "stopped\n"

        return run

    def snapshot(self, case: Case, kind: str = "standard") -> Path:
        snapshot = self._folder / f"{kind}-{case.width}-{case.decimals}-{case.shape.__name__}.json"
        if not snapshot.exists():
            history = "".join(f"{json.dumps(row)}\n" for row in case.records(_HISTORY, seed=1))
            fit = [*STREAM_SCALE, "fit", "-", scale(case, kind), "-o", snapshot]
            subprocess.run(fit, input=history.encode(), check=True, capture_output=True)
        return snapshot

    @cached_property
    def _jvm(self) -> subprocess.Popen:
        project = shutil.copytree(HERE / "streams", self._folder / "peer", dirs_exist_ok=True)
        build = ["mvn", "-q", "-B", "compile", "dependency:copy-dependencies"]
        subprocess.run(build, cwd=project, check=True)
        classes = os.pathsep.join(["target/classes", "target/dependency/*"])
        options = ["-Xms1g", "-XX:+UseParallelGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        command = ["java", *options, "-cp", classes, "Peer"]
        return self.enter_context(running(command, cwd=project, **pipes))

    def _servers(self, case: Case) -> str:
        return self._broker.addresses["SSL" if case.tls else "PLAINTEXT"]

    def _running(self, case: Case, command: Sequence[object]):
        tls = {
            "STREAM_SCALE_KAFKA_SECURITY_PROTOCOL": "SSL",
            "STREAM_SCALE_KAFKA_SSL_CA_LOCATION": str(self._folder / "broker.crt"),
        }
        return running(command, env=os.environ | (tls if case.tls else {}))


def scale(case: Case, kind: str) -> str:
    return f"--scale=*f[0-9]*={kind}"


@contextmanager
def running(command: Sequence[object], **options: object) -> Iterator[subprocess.Popen]:
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            process.kill()
