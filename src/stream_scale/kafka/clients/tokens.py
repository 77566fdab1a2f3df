"""Tokens for an OAUTHBEARER login, from the user's callback."""

import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from stream_scale.errors import ConfigError
from stream_scale.kafka.errors import TransientError

CALLBACK = "oauth_cb"
_RENEWAL = 0.75  # Of a token's life. Both clients log in again at about four fifths.


class Token(NamedTuple):
    """What confluent-kafka's `oauth_cb` returns. `expires` is in seconds since the epoch."""

    value: str
    expires: float
    principal: str = ""
    extensions: Mapping[str, str] = {}


class Tokens:
    """Gives every connection the same token, until it is due to be renewed."""

    def __init__(self, callback: Callable[[str | None], Any], config: str | None) -> None:
        self._callback = callback
        self._config = config
        self._lock = threading.Lock()
        self._renew_at = 0.0
        self.recent: deque[Token] = deque(maxlen=4)

    def current(self) -> Token:
        with self._lock:
            if (now := time.time()) >= self._renew_at:
                self.recent.append(token := self._ask())
                self._renew_at = now + _RENEWAL * (token.expires - now)
            return self.recent[-1]

    def _ask(self) -> Token:
        try:
            answer = self._callback(self._config)
        except Exception as error:  # Its text may hold a secret.
            raise TransientError(f"{CALLBACK} gave no token: {type(error).__name__}") from error
        match answer:
            case (str(value), int() | float() as expires, *rest) if value and len(rest) < 3:
                if not time.time() < expires < 1e11:
                    raise ConfigError(
                        f"{CALLBACK} must give a token's expiry as a future time, "
                        "in seconds since the epoch"
                    )
                return Token(value, float(expires), *rest)
        raise ConfigError(f"{CALLBACK} must return a token and its expiry, as (str, float)")
