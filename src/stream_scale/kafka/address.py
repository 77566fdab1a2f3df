"""Where a topic is."""

import re
from dataclasses import dataclass, replace
from typing import Self

from stream_scale.errors import ConfigError

SCHEME = "kafka://"
_URL = re.compile(r"[a-z][\w+.-]+://", re.IGNORECASE)
_SERVER = re.compile(r"(\[[0-9a-fA-F:.]+\]|[\w.-]+):(\d{1,5})", re.ASCII)
_TOPIC = re.compile(r"(?!\.\.?$)[\w.-]{1,249}", re.ASCII)


@dataclass(frozen=True)
class Address:
    """A topic, and the comma-separated bootstrap servers of its cluster.

    >>> Address.parse("kafka://one:9092,two:9092/raw")
    Address(servers='one:9092,two:9092', topic='raw')
    """

    servers: str
    topic: str

    def __post_init__(self) -> None:
        if re.search("[@?;=]", self.servers + self.topic):
            raise ConfigError("a Kafka address takes no credentials: set them as client properties")
        for server in self.servers.split(","):
            match = _SERVER.fullmatch(server)
            if not match or not 0 < int(match[2]) < 65536:
                raise ConfigError(f"{server!r} is not HOST:PORT, as in kafka://HOST:PORT/TOPIC")
        if not is_topic_name(self.topic):
            raise ConfigError(
                f"{self.topic!r} is not a topic name, as in kafka://HOST:PORT/TOPIC: "
                "use 1 to 249 letters, digits, dots, dashes and underscores"
            )

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read `kafka://host:port/topic`."""
        if not text.lower().startswith(SCHEME):
            scheme = f", not {found[0]}" if (found := _URL.match(text)) else ""
            raise ConfigError(
                f"a Kafka address has the form kafka://HOST:PORT/TOPIC{scheme}: TLS and logins are "
                "client properties, and other places are local files"
            )
        servers, _, topic = text[len(SCHEME) :].partition("/")
        return cls(servers, topic)

    def sibling(self, topic: str) -> Self:
        """Another topic, given as a whole address or as a bare name on this cluster."""
        return self.parse(topic) if is_address(topic) else replace(self, topic=topic)

    def __str__(self) -> str:
        return f"{SCHEME}{self.servers}/{self.topic}"


def is_address(place: object) -> bool:
    """Whether a place is a URL. `Address.parse` refuses all but a topic's, and quotes none."""
    return isinstance(place, str) and _URL.match(place) is not None


def is_topic_name(name: str) -> bool:
    return _TOPIC.fullmatch(name) is not None
