"""What can go wrong between us and a Kafka cluster."""

from stream_scale.errors import Error

# Goes with any advice to change groups.
ANEW = "A new group writes the source's records again, so give it a new sink, or --since"


class KafkaError(Error):
    """A failure that trying again will not mend. The message names the cause."""


class TransientError(KafkaError):
    """A failure that may pass: a timeout, a moved leader, a rebalance, a fenced producer."""


class StalledError(TransientError):
    """The brokers answer, and yet a consumer brings nothing of what they hold."""


class TooLargeError(KafkaError):
    """The client or the broker refused a message for its size."""


class OutOfRangeError(KafkaError):
    """A consumer's position lies outside what the partition holds."""


class StateError(KafkaError):
    """A group's stored state does not fit its topic or its settings. Names the way out."""
