"""JSON files as a job's source, and JSON Lines as its sink."""

import os
from collections.abc import Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import Any, BinaryIO

from stream_scale.records.batch import NO_PARTITION, Decoded, Messages
from stream_scale.records.files.locations import creating
from stream_scale.records.files.threads import in_order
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

    def scan(block: tuple[Messages, int]) -> tuple[Any, ...]:
        selection = plan
        return *block, selection, scanned(block[0].values, selection)

    encoding = request.formats.encoding
    blocks = (block for path in request.paths for block in read_blocks(path, encoding))
    with closing(blocks), closing(in_order(scan, blocks, request.paths)) as scans:
        for messages, size, selection, ahead in scans:
            plan = request.plan()
            found = ahead if plan is selection else scanned(messages.values, plan)
            batch = json_batch(messages, plan, request.formats, found)
            if batch.bad.get(0, "").startswith("not ") and messages.offsets[0] == 1:
                batch.bad[0] += _ADVICE
            yield batch
            request.advance(size)


@contextmanager
def open_writer(name: str, formats: Formats, *, is_live: bool) -> Iterator[BatchWriter]:
    is_pipe = name == "-" or (os.path.exists(name) and not os.path.isfile(name))
    with creating(name) as stream, ThreadPoolExecutor(1, "stream-scale-write") as pool:
        writer = LineWriter(stream, None if is_pipe else pool)
        yield writer
        writer.wait()


class LineWriter:
    """With a `pool`, a batch is written while the next is scaled. A pipe gets each at once."""

    def __init__(self, stream: BinaryIO, pool: Executor | None) -> None:
        self._stream, self._pool = stream, pool
        self._pending: Future[None] | None = None

    def encode(self, batch: Decoded) -> Spans:
        records = batch.as_json().take(batch.outgoing())
        if batch.partition != NO_PARTITION:
            # A message may span lines. In JSON, a line break is only ever a space.
            one_line = records.data.tobytes().translate(bytes.maketrans(b"\r\n", b"  "))
            records = Spans(one_line, records.starts, records.sizes)
        return records

    def write(self, encoded: Spans) -> None:
        if self._pool is None:
            self._write(encoded)
            self._stream.flush()
        else:
            self.wait()
            self._pending = self._pool.submit(self._write, encoded)

    def wait(self) -> None:
        if self._pending is not None:
            self._pending.result()

    def _write(self, records: Spans) -> None:
        self._stream.write(records.joined(b"\n", null=b"null"))
