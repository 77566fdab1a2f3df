"""One broker, the programs that run against it, and the measurements that several rows share."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack
from functools import cached_property

import msgspec

from benchmarks.topics.backlog import Backlog, backlog
from benchmarks.topics.cases import USUAL, Case
from benchmarks.topics.measure import Program, Throughput, throughput
from benchmarks.topics.programs import Programs
from tests.support.broker import Broker
from tests.support.topics import Topics

_BYTES_A_SECOND = 400_000_000  # No worker is faster, so a backlog of this size outlasts its run.
_DISTINCT_VALUES = 320_000


class Bench(ExitStack):
    def __init__(self, broker: Broker, seconds: float) -> None:
        super().__init__()
        self.topics = Topics(broker.servers)
        self.programs = self.enter_context(Programs(broker, broker.folder))
        self.seconds = seconds
        self._broker = broker
        self._on_usual: dict[bool, Throughput] = {}

    def backlog(
        self, case: Case, values: Sequence[bytes] = (), times: int = 1
    ) -> AbstractContextManager[Backlog]:
        """By default the case's records, as JSON. `times` makes it that much longer."""
        values = values or [*map(msgspec.json.encode, case.records(_DISTINCT_VALUES // case.width))]
        return backlog(
            self._broker, case, values, int(times * (self.seconds + 2) * _BYTES_A_SECOND)
        )

    def measure(self, program: Program, source: Backlog) -> Throughput:
        return throughput(self.topics, program, source, self.seconds)

    def warm_up(self) -> None:
        """Let both JVMs compile their hot code."""
        self.measure(self.programs.floor(USUAL), self.usual)
        for learn in (True, False):
            self.measure(self.programs.streams(USUAL, learn=learn), self.usual)

    @cached_property
    def usual(self) -> Backlog:
        return self.enter_context(self.backlog(USUAL))

    def on_usual(self, *, learn: bool) -> Throughput:
        """Ours on the usual records, which other rows are compared with."""
        if learn not in self._on_usual:
            self._on_usual[learn] = self.measure(self.programs.ours(USUAL, learn=learn), self.usual)
        return self._on_usual[learn]
