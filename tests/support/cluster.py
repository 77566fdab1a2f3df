"""Several Apache Kafka nodes on loopback, which can fail one by one and move to other ports."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from confluent_kafka import ElectionType, KafkaException
from confluent_kafka.admin import AdminClient

from tests.support.broker import SINGLE_NODE, Node, free_ports, new_cluster_id
from tests.support.topics import wait_for


class Cluster:
    """A context manager. With three nodes, groups and transactions have the brokers' defaults.

    `servers` has a lasting address for each node, as its DNS name would be. Clients only bootstrap
    there, and then use the addresses that the nodes advertise.
    """

    def __init__(self, folder, size=3, jvm=()):
        self._controllers = [f"127.0.0.1:{port}" for port in free_ports(size)]
        shared = {
            **(SINGLE_NODE if size == 1 else {}),
            "controller.quorum.voters": ",".join(
                f"{number}@{address}" for number, address in enumerate(self._controllers)
            ),
            "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT",
        }
        self.nodes = [
            Node(Path(folder, f"node-{number}"), {**shared, "node.id": number}, jvm)
            for number in range(size)
        ]
        self._doors = [Forwarder() for _ in self.nodes]
        self.servers = ",".join(door.address for door in self._doors)
        self.readdress()

    def __enter__(self):
        cluster_id = new_cluster_id()
        try:
            with ThreadPoolExecutor() as pool:
                list(pool.map(lambda node: node.format(cluster_id), self.nodes))
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for node, door in zip(self.nodes, self._doors, strict=True):
            node.remove()
            door.close()

    def readdress(self):
        """Give each node another port, from its next start on."""
        ports = free_ports(len(self.nodes))
        for number, (node, port) in enumerate(zip(self.nodes, ports, strict=True)):
            listener, self._doors[number].target = f"PLAINTEXT://127.0.0.1:{port}", port
            node.properties["advertised.listeners"] = listener
            node.properties["listeners"] = f"{listener},CONTROLLER://{self._controllers[number]}"

    def start(self):
        """Start the nodes that are not running, and wait until every replica is in sync."""
        for node in self.nodes:
            if node.process is None or node.process.poll() is not None:
                node.launch()
        wait_for(self._is_whole, 180)
        self.nodes[0].await_service(self.servers)
        # A node that comes back leads nothing for minutes, and its next fault would harm nobody.
        admin = AdminClient({"bootstrap.servers": self.servers, "log_level": 0})
        admin.elect_leaders(ElectionType.PREFERRED).result()

    def _is_whole(self):
        for node in self.nodes:
            assert node.process.poll() is None, f"Kafka has stopped:\n{node.log}"
        admin = AdminClient({"bootstrap.servers": self.servers, "log_level": 0})
        with suppress(KafkaException):
            found = admin.list_topics(timeout=1)
            partitions = [p for topic in found.topics.values() for p in topic.partitions.values()]
            ports = {broker.port for broker in found.brokers.values()}
            in_sync = all(len(p.isrs) == len(p.replicas) and p.leader >= 0 for p in partitions)
            if in_sync and ports == {door.target for door in self._doors}:
                return True
        return threading.Event().wait(0.3)


class Forwarder:
    """Passes connections on to the loopback port `target`, with each piece of data as edited."""

    def __init__(self):
        self._server = socket.create_server(("127.0.0.1", 0))
        self.address, self.target = f"127.0.0.1:{self._server.getsockname()[1]}", None
        threading.Thread(target=self._accept, daemon=True).start()

    def edit(self, data):
        return data

    def close(self):
        self._server.shutdown(socket.SHUT_RDWR)
        self._server.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                caller = self._server.accept()[0]
                threading.Thread(target=self._connect, args=[caller], daemon=True).start()

    def _connect(self, caller):
        with (
            suppress(OSError),
            caller,
            socket.create_connection(("127.0.0.1", self.target)) as node,
        ):
            threading.Thread(target=self._copy, args=[node, caller], daemon=True).start()
            self._copy(caller, node)

    def _copy(self, source, sink):
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 16):
                sink.sendall(self.edit(data))
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
