"""JSON files as a job's source, and JSON Lines as its sink."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any, BinaryIO

from stream_scale.records.batch import NO_PARTITION, Decoded, Messages
from stream_scale.records.files.locations import creating
from stream_scale.records.files.threads import Background, in_order
from stream_scale.records.formats import BatchWriter, FileRequest, Formats
from stream_scale.records.json.blocks import read_blocks
from stream_scale.records.json.codec import json_batch
from stream_scale.records.json.scans import scanned
from stream_scale.records.spans import Spans

_ADVICE = (
    " (JSON Lines has one object on each line, in UTF-8; for others see --format and --encoding)"
)


def read_files(request: FileRequest) -> Iterator[Decoded]:
    """Blocks are scanned ahead by the latest plan, and again if it has changed by their turn."""
    plan = request.plan()

    def scan(block: Messages) -> tuple[Any, ...]:
        selection = plan
        return block, selection, scanned(block.values, selection)

    encoding, advance = request.formats.encoding, request.advance
    blocks = (block for path in request.paths for block in read_blocks(path, encoding, advance))
    with closing(blocks), closing(in_order(scan, blocks, request.paths)) as scans:
        for messages, selection, ahead in scans:
            plan = request.plan()
            found = ahead if plan is selection else scanned(messages.values, plan)
            batch = json_batch(messages, plan, request.formats, found)
            if batch.bad.get(0, "").startswith("not ") and messages.offsets[0] == 1:
                batch.bad[0] += _ADVICE
            yield batch


@contextmanager
def open_writer(name: str, formats: Formats, *, is_live: bool) -> Iterator[BatchWriter]:
    is_pipe = name == "-" or (os.path.exists(name) and not os.path.isfile(name))
    with creating(name) as stream, closing(Background[None](in_turn=True)) as background:
        yield LineWriter(stream, None if is_pipe else background)
        background.finish()


class LineWriter:
    """A file's batch is written in the `background`. A pipe gets each at once."""

    def __init__(self, stream: BinaryIO, background: Background[None] | None) -> None:
        self._stream, self._background = stream, background

    def encode(self, batch: Decoded) -> Spans:
        records = batch.as_json().take(batch.outgoing())
        if batch.partition != NO_PARTITION:
            # A message may span lines. In JSON, a line break is only ever a space.
            one_line = records.data.tobytes().translate(bytes.maketrans(b"\r\n", b"  "))
            records = Spans(one_line, records.starts, records.sizes)
        return records

    def write(self, encoded: Spans) -> None:
        if self._background is None:
            self._write(encoded)
            self._stream.flush()
        else:
            self._background.add(self._write, encoded)

    def _write(self, records: Spans) -> None:
        self._stream.write(records.joined(b"\n", null=b"null"))
