"""One metrics port for several worker processes. Each scrape asks them all, through pipes."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from multiprocessing.connection import Connection

from prometheus_client import CollectorRegistry
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from stream_scale.kafka.metrics import WorkerMetrics
from stream_scale.kafka.monitoring import LIVENESS_SECONDS

_ANSWER_SECONDS = 2.0


@dataclass(frozen=True)
class _Answer:
    complaint: str | None
    silence: str | None
    families: Sequence[Metric] = ()


def answer_parent(pipe: Connection, metrics: WorkerMetrics) -> None:
    """In a worker: answer from a thread, for as long as the parent asks."""

    def serve() -> None:
        with suppress(EOFError, OSError):
            while True:
                number, wants_figures = pipe.recv()
                families = list(metrics.registry.collect()) if wants_figures else []
                answer = _Answer(metrics.health.complaint(), metrics.health.silence(), families)
                pipe.send((number, answer))

    threading.Thread(target=serve, name="stream-scale-metrics", daemon=True).start()


class SharedMetrics(Collector):
    """In the parent: the workers' metrics under the label `worker`, and the health of the worst."""

    def __init__(self, pipes: Sequence[Connection]) -> None:
        self._pipes, self._asking, self._numbers = pipes, threading.Lock(), count()
        self._heard = [time.monotonic()] * len(pipes)
        self._owing: set[int] = set()
        self.registry = CollectorRegistry()
        self.registry.register(self)

    def collect(self) -> Iterator[Metric]:
        merged: dict[str, Metric] = {}
        for worker, answer in self._ask(wants_figures=True):
            for own in answer.families:
                family = merged.setdefault(own.name, Metric(own.name, own.documentation, own.type))
                label = {"worker": str(worker)}
                family.samples += [
                    each._replace(labels=each.labels | label) for each in own.samples
                ]
        yield from merged.values()

    def complaint(self) -> str | None:
        return next((f"worker {n}: {a.complaint}" for n, a in self._ask() if a.complaint), None)

    def silence(self) -> str | None:
        return next((f"worker {n}: {a.silence}" for n, a in self._ask() if a.silence), None)

    def _ask(self, *, wants_figures: bool = False) -> list[tuple[int, _Answer]]:
        with self._asking:
            number, deadline = next(self._numbers), time.monotonic() + _ANSWER_SECONDS
            for index, pipe in enumerate(self._pipes):
                with suppress(OSError):
                    # Questions to a worker that hangs would fill its pipe, and then block us.
                    if index not in self._owing or pipe.poll():
                        pipe.send((number, wants_figures))
                        self._owing.add(index)
            return [(i + 1, self._receive(i, number, deadline)) for i in range(len(self._pipes))]

    def _receive(self, index: int, number: int, deadline: float) -> _Answer:
        pipe = self._pipes[index]
        with suppress(EOFError, OSError):
            while pipe.poll(max(deadline - time.monotonic(), 0)):
                answered, answer = pipe.recv()
                self._heard[index] = time.monotonic()
                self._owing.discard(index)
                if answered == number:
                    assert isinstance(answer, _Answer)
                    return answer
        is_dead = time.monotonic() - self._heard[index] > LIVENESS_SECONDS
        return _Answer("no answer", "no answer" if is_dead else None)
