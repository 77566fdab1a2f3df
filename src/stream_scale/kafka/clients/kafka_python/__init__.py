"""The adapter for kafka-python, which is not exactly-once when used in the obvious way."""

from stream_scale.kafka.clients.kafka_python.client import KafkaPythonClient

__all__ = ["KafkaPythonClient"]
