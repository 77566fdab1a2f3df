"""Logs something about a stream once, and not for each batch."""

import logging
from functools import lru_cache

from stream_scale.scalers.selection import Selection

log = logging.getLogger(__name__)

_MOST = 20


def remark(selection: Selection, text: str, level: int = logging.WARNING) -> None:
    made = _made(selection)
    if text not in made and len(made) < _MOST:
        made.add(text)
        log.log(level, "%s", text)


@lru_cache(maxsize=6)
def _made(selection: Selection) -> set[str]:
    return set()
