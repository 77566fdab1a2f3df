"""The formats of a topic's messages."""

from abc import ABC, abstractmethod

from stream_scale.errors import ConfigError, Error
from stream_scale.records.batch import Decoded, Messages
from stream_scale.records.formats import Formats
from stream_scale.records.times import Period, TimeReader
from stream_scale.scalers.selection import Selection


class TryAgain(Error):
    """A service that the codec needs is down. Offer the batch again."""


class OutputRefusedError(ConfigError):
    """The sink's readers could not read what this scaler would write."""


class Codec(ABC):
    """No result depends on how a stream is cut into batches.

    Scaled records go out without the `stale_headers`.
    """

    stale_headers: frozenset[str] = frozenset()

    def __init__(self, formats: Formats | None = None, period: Period | None = None) -> None:
        self.formats = formats = formats or Formats()
        self._clock = TimeReader(
            formats.time_field or "", formats.time_format, infers=False, period=period
        )

    def read(self, messages: Messages, selection: Selection) -> Decoded:
        """Decode, and read the time field if the selection has one."""
        batch = self.decode(messages, selection)
        if selection.time_field:
            batch.read_times(self._clock)
        return batch

    @abstractmethod
    def decode(self, messages: Messages, selection: Selection) -> Decoded:
        """Find the selected cells. A record that cannot be read is bad, and raises nothing.

        `TryAgain` asks for a pause. Any other error means that the stream cannot be read at all.
        """
