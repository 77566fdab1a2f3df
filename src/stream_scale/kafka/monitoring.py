"""A small HTTP server for Prometheus and for health probes."""

import logging
import re
import socket
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from socketserver import ThreadingMixIn
from typing import Protocol, Self
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer
from wsgiref.types import StartResponse, WSGIEnvironment

from prometheus_client import CollectorRegistry, make_wsgi_app

from stream_scale.errors import ConfigError

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 30.0  # Longer than a group takes to replace a dead member.
LIVENESS_SECONDS = 120.0  # Longer than any call to Kafka, or to a registry, may wait.
_ENDPOINT = re.compile(r"(?:(?:\[([^\]]+)\]|([^:]+)):)?([0-9]{1,5})")


@dataclass(frozen=True)
class Endpoint:
    """Where to listen. Port 0 is any free one.

    >>> Endpoint.parse("9100"), Endpoint.parse("[::1]:9100")
    (Endpoint(host='127.0.0.1', port=9100), Endpoint(host='::1', port=9100))
    """

    host: str
    port: int

    def __post_init__(self) -> None:
        if self.port > 65535:
            raise ConfigError(f"there is no port {self.port} for metrics: the last is 65535")

    @classmethod
    def parse(cls, text: str) -> Self:
        match = _ENDPOINT.fullmatch(text)
        if match is None:
            raise ConfigError(f"metrics are served at PORT or HOST:PORT, not at {text!r}")
        return cls(match[1] or match[2] or "127.0.0.1", int(match[3]))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class Probed(Protocol):
    def complaint(self) -> str | None:
        """Why it is not ready, or None."""

    def silence(self) -> str | None:
        """Why it is not live, or None."""


class Health:
    """Ready only while progress keeps being reported, and live while the loop comes round."""

    def __init__(self, patience: float = PATIENCE_SECONDS) -> None:
        self._patience = patience
        self._last_beat: float | None = None
        self._cause = ""
        self._last_pulse = time.monotonic()

    def pulse(self) -> None:
        """The loop has come round, with or without Kafka."""
        self._last_pulse = time.monotonic()

    def silence(self) -> str | None:
        quiet = time.monotonic() - self._last_pulse
        return f"hung for {quiet:.0f} s" if quiet > LIVENESS_SECONDS else None

    def beat(self) -> None:
        """Work was finished, or there is known to be none."""
        self._last_beat, self._cause = time.monotonic(), ""

    def trouble(self, cause: str) -> None:
        """Note what to blame if no beat follows."""
        self._cause = f": {cause}"

    def complaint(self) -> str | None:
        if self._last_beat is None:
            return f"starting{self._cause}"
        quiet = time.monotonic() - self._last_beat
        return f"stalled for {quiet:.0f} s{self._cause}" if quiet > self._patience else None


@contextmanager
def serve_metrics(
    endpoint: Endpoint, registry: CollectorRegistry, health: Probed
) -> Iterator[Endpoint]:
    """Answer /metrics and the probes from a thread, and yield the endpoint that was bound."""
    metrics = make_wsgi_app(registry)
    probes = {"/live": health.silence, "/ready": health.complaint, "/health": health.complaint}

    def answer(request: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
        if request["PATH_INFO"] == "/metrics":
            return list(metrics(request, respond))
        status, text = "404 Not Found", "see /metrics, /live or /ready"
        if probe := probes.get(request["PATH_INFO"]):
            complaint = probe()
            status, text = ("503 Service Unavailable", complaint) if complaint else ("200 OK", "ok")
        respond(status, [("Content-Type", "text/plain; charset=utf-8")])
        return [f"{text}\n".encode(errors="replace")]

    try:
        server = _Server(endpoint)
    except (OSError, UnicodeError) as error:
        raise ConfigError(f"cannot serve metrics at {endpoint}: {error}") from None
    with server:
        server.set_app(answer)
        threading.Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
        bound = Endpoint(endpoint.host, server.server_port)
        log.info("metrics at http://%s/metrics, probes at /live and /ready", bound)
        try:
            yield bound
        finally:
            server.shutdown()


class _Handler(WSGIRequestHandler):
    timeout = 10  # A caller that goes silent must not hold a thread for ever.

    def log_message(self, format: str, *args: object) -> None:
        """Scrapes are not news."""


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True

    def __init__(self, endpoint: Endpoint) -> None:
        self.address_family = socket.AF_INET6 if ":" in endpoint.host else socket.AF_INET
        super().__init__((endpoint.host, endpoint.port), _Handler)

    def handle_error(self, request: object, client_address: object) -> None:
        log.debug("a metrics request failed", exc_info=True)
