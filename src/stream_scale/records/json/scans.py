"""Keeps scanners between batches, since each has learned its stream's keys."""

from functools import lru_cache
from typing import NamedTuple

from stream_scale.records.batch import Floats
from stream_scale.records.json.numbers import parsed
from stream_scale.records.json.scanner import JsonScanner, Scan
from stream_scale.records.spans import Spans
from stream_scale.scalers.selection import Selection

_HEAVIEST_SCANNER = 16 << 20  # It then forgets its keys, as it must where they are ids.


class Scanned(NamedTuple):
    scan: Scan
    numbers: Floats


def scanned(messages: Spans, selection: Selection, root: str = "") -> Scanned:
    """The bulk of decoding, which threads can do side by side.

    With a `root`, each message is the object in the field of that name.
    """
    idle = _idle_scanners(selection, root)
    try:
        scanner = idle.pop()
    except IndexError:
        scanner = JsonScanner(selection, root)
    scan = scanner.scan(messages)
    if scanner.weight <= _HEAVIEST_SCANNER:
        idle.append(scanner)
    return Scanned(scan, parsed(scan.cells.texts, scan.cells.kinds))


@lru_cache(maxsize=6)
def _idle_scanners(selection: Selection, root: str) -> list[JsonScanner]:
    return []
