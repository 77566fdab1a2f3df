"""Real Apache Kafka on loopback, for tests and benchmarks."""

import base64
import fcntl
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from confluent_kafka import Consumer, KafkaException, TopicPartition

# After kill -9, a 4.4.0 broker can lose transaction markers, and readers then hang for good.
VERSION = "4.1.1"
ARTIFACTS = [("org.apache.kafka", "kafka_2.13", VERSION), ("org.slf4j", "slf4j-simple", "1.7.36")]
JARS = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "stream-scale", VERSION)
NODE = {
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "log.cleaner.dedupe.buffer.size": 8 << 20,
}
SINGLE_NODE = {
    "offsets.topic.num.partitions": 1,
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "log.cleaner.backoff.ms": 200,
}
# A test's broker lives for minutes: the optimising compiler would cost more than it saves.
THRIFTY_JVM = ["-XX:TieredStopAtLevel=1", "-Xms256m", "-Xlog:disable"]
CLASS_ARCHIVE = JARS.with_name(f"{VERSION}.jsa")


def missing_tools():
    """Return what to install before a broker can start, or None."""
    if shutil.which("java") and (JARS.is_dir() or shutil.which("mvn")):
        return None
    return "install Java 17 and Maven to run Apache Kafka (apt install default-jre-headless maven)"


def free_ports(count):
    with ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [server.getsockname()[1] for server in servers]


def run_maven(project, *goals):
    """One at a time, since runs that download side by side can damage Maven's cache."""
    with open(JARS.with_name("maven.lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        subprocess.run(["mvn", "-q", "-B", *goals], cwd=project, check=True)


def fetch_jars(artifacts=ARTIFACTS, folder=JARS):
    if folder.is_dir():
        return
    folder.parent.mkdir(parents=True, exist_ok=True)
    dependencies = "".join(
        f"<dependency><groupId>{group}</groupId><artifactId>{name}</artifactId>"
        f"<version>{version}</version></dependency>"
        for group, name, version in artifacts
    )
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        Path(scratch, "pom.xml").write_text(
            "<project><modelVersion>4.0.0</modelVersion><groupId>stream-scale</groupId>"
            "<artifactId>broker</artifactId><version>1</version>"
            f"<dependencies>{dependencies}</dependencies></project>"
        )
        run_maven(scratch, "dependency:copy-dependencies")
        if not folder.is_dir():  # A run beside this one may have been quicker.
            Path(scratch, "target", "dependency").rename(folder)


def archive_classes(folder):
    """Once, have a broker save the classes that it loaded. Later ones start in half the time."""
    if not CLASS_ARCHIVE.exists():
        draft = CLASS_ARCHIVE.with_suffix(f".{os.getpid()}")
        with Broker(folder, jvm=[*THRIFTY_JVM, f"-XX:ArchiveClassesAtExit={draft}"]) as broker:
            broker.stop()
        draft.rename(CLASS_ARCHIVE)
    return [*THRIFTY_JVM, f"-XX:SharedArchiveFile={CLASS_ARCHIVE}"]


def new_cluster_id():
    return base64.urlsafe_b64encode(b"0" + uuid.uuid4().bytes[1:]).decode().rstrip("=")


class Node:
    """One Kafka process, with its data in `folder`. `jvm` has more options for Java."""

    def __init__(self, folder, properties, jvm=()):
        self.folder = Path(folder)
        self.properties = {**NODE, "log.dirs": self.folder / "data", **properties}
        self.process = None
        self._jvm = jvm

    def format(self, cluster_id):
        fetch_jars()
        self.folder.mkdir(parents=True, exist_ok=True)
        if self._java("kafka.tools.StorageTool", "format", "-t", cluster_id, "-c").wait():
            raise RuntimeError(f"Kafka refused its settings:\n{self.log}")

    def launch(self):
        self.process = self._java("kafka.Kafka")

    def await_service(self, servers):
        settings = {"group.id": "probe", "log_level": 0, "reconnect.backoff.max.ms": 200}
        deadline = time.monotonic() + 180
        while self.process.poll() is None and time.monotonic() < deadline:
            # Wait for the group coordinator too: asking one that is still loading for a group's
            # offsets can crash librdkafka's admin client.
            probe = Consumer({"bootstrap.servers": servers, **settings})
            with closing(probe), suppress(KafkaException):
                probe.committed([TopicPartition("probe", 0)], timeout=2)
                return
        self.kill()
        raise RuntimeError(f"Kafka did not start:\n{self.log}")

    def stop(self):
        """Shut down in good order."""
        self.process.terminate()
        self.process.wait()

    def kill(self):
        """Crash, as with kill -9."""
        self.process.kill()
        self.process.wait()

    @contextmanager
    def hung(self):
        """While the block runs, the node accepts connections and answers nothing."""
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def remove(self):
        if self.process:
            self.kill()
        shutil.rmtree(self.folder / "data", ignore_errors=True)

    @property
    def log(self):
        return (self.folder / "server.log").read_text()[-3000:]

    def _java(self, *arguments):
        config = self.folder / "server.properties"
        config.write_text("".join(f"{k}={v}\n" for k, v in self.properties.items()))
        options = ["-Xmx1g", "-XX:+UseSerialGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
        with (self.folder / "server.log").open("ab") as log:
            return subprocess.Popen(
                ["java", *options, *self._jvm, "-cp", str(JARS / "*"), *arguments, str(config)],
                stdout=log,
                stderr=log,
            )


class Broker(Node):
    """A context manager that runs a cluster of one node.

    `properties` are added to the node's. `listeners` names more security protocols to listen on,
    such as "SASL_SSL"; `addresses` has each one's HOST:PORT, and `servers` the plaintext one.
    """

    def __init__(self, folder, properties=None, listeners=(), jvm=()):
        protocols = ["PLAINTEXT", *listeners]
        controller, *addresses = (f"127.0.0.1:{port}" for port in free_ports(len(protocols) + 1))
        self.addresses = dict(zip(protocols, addresses, strict=True))
        self.servers = self.addresses["PLAINTEXT"]
        advertised = ",".join(f"{name}://{address}" for name, address in self.addresses.items())
        own = {
            "node.id": 1,
            "controller.quorum.voters": f"1@{controller}",
            "listeners": f"{advertised},CONTROLLER://{controller}",
            "advertised.listeners": advertised,
            "listener.security.protocol.map": ",".join(
                ["CONTROLLER:PLAINTEXT", *(f"{name}:{name}" for name in protocols)]
            ),
        }
        super().__init__(folder, {**SINGLE_NODE, **own, **(properties or {})}, jvm)

    def __enter__(self):
        self.format(new_cluster_id())
        self.start()
        return self

    def __exit__(self, *_):
        self.remove()

    def url(self, topic):
        return f"kafka://{self.servers}/{topic}"

    def start(self):
        self.launch()
        self.await_service(self.servers)

    def restart(self):
        """Crash, and come back with the same data and ports."""
        self.kill()
        self.start()
