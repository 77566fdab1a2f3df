"""The brokers of a cluster hear of a new topic at different moments."""

import pytest
from kafka import KafkaAdminClient

from stream_scale.kafka.clients.connection import Connection
from stream_scale.kafka.clients.kafka_python import client as adapter
from stream_scale.kafka.errors import KafkaError
from stream_scale.kafka.topics import Blueprint, ensure


def settings_after(blanks, topics, monkeypatch):
    """kafka-python gives no settings and no error if the broker does not know the topic."""
    topic = topics.name()
    real, answers = KafkaAdminClient.describe_configs, [{"topic": {topic: {}}}] * blanks

    def describe_configs(*given, **options):
        return answers.pop() if answers else real(*given, **options)

    with Connection("kafka-python", {}).open(topics.servers) as client:
        ensure(client, topic, Blueprint(needs={"retention.ms": "12345678"}))
        monkeypatch.setattr(KafkaAdminClient, "describe_configs", describe_configs)
        return client.config(topic, own=True)


def test_a_broker_that_lags_is_asked_for_the_settings_again(topics, monkeypatch):
    assert settings_after(2, topics, monkeypatch)["retention.ms"] == "12345678"


def test_settings_that_never_come_name_the_permission(topics, monkeypatch):
    monkeypatch.setattr(adapter, "_SETTLING_PAUSES", (0, 0))
    with pytest.raises(KafkaError, match="allow DescribeConfigs"):
        settings_after(2, topics, monkeypatch)
