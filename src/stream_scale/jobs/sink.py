"""Where records go when no worker writes them: scaled ones, and dead letters."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

from stream_scale.errors import ConfigError
from stream_scale.jobs.source import Source
from stream_scale.kafka.address import Address, is_address
from stream_scale.records.bad_records import letters_as_lines, letters_as_messages
from stream_scale.records.batch import Decoded
from stream_scale.records.files.locations import creating, format_of, total_size
from stream_scale.records.formats import FILE_FORMATS, BatchWriter

if TYPE_CHECKING:
    from stream_scale.kafka.writer import TopicWriter


def open_sink(name: str, source: Source, *, follows: bool) -> AbstractContextManager[BatchWriter]:
    """A file appears only if the block ends without an error. `-` is like a CSV or TSV source."""
    formats, kinds = source.formats, source.file_formats
    if is_address(name):
        if formats.registry:
            raise ConfigError("a file has no schema to derive one from: leave out --registry")
        return _topic_writer(name, source)
    if kinds and all(kind.is_spreadsheet for kind in kinds.values()):
        like_source = next(iter(kinds)) if name == "-" else None
        formats = replace(formats, keep_formulas=True, format=formats.format or like_source)
    is_live = name == "-" and (follows or total_size(source.paths) is None)
    module = FILE_FORMATS[format_of(name, formats.format)].load()
    return module.open_writer(name, formats, is_live=is_live)


@contextmanager
def open_dead_letters(source: Source) -> Iterator[Callable[[Decoded], object]]:
    """Yield a function that writes a batch's bad records to the source's place for them, if any."""
    place = source.dead_letters
    if place:
        source.protect_from(place)
    with ExitStack() as stack:
        if not place:
            yield lambda batch: None
        elif is_address(place):
            # The topic is made only when it is needed.
            writer = _topic_writer(place, source, for_letters=True)
            topic = cache(lambda: stack.enter_context(writer))
            yield lambda batch: topic().write(letters_as_messages(batch, topic().limit))
        else:
            stream = stack.enter_context(creating(place))
            yield lambda batch: stream.write(letters_as_lines(batch))


def _topic_writer(url: str, source: Source, *, for_letters: bool = False) -> "TopicWriter":
    """Files are sure to end, and go in one transaction. A pipe's records cannot wait for that."""
    from stream_scale.kafka.writer import TopicWriter

    is_finite = source.address is None and total_size(source.paths) is not None
    whole = os.path.abspath(source.name) if is_finite else None
    return TopicWriter(Address.parse(url), source.connection, whole, for_letters=for_letters)
