"""The client interface on confluent-kafka."""

from stream_scale.kafka.clients.confluent.client import ConfluentClient

__all__ = ["ConfluentClient"]
