import json
from dataclasses import dataclass

import pytest
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.serialization import SerializationContext

from tests.support.codecs import Coder
from tests.support.registry import StandInRegistry


@pytest.fixture
def registry():
    with StandInRegistry() as running:
        yield running


@dataclass
class Serdes:
    """Confluent's own serializers, as the programs before and after us use them."""

    client: SchemaRegistryClient

    def writer(self, document, kind="AVRO", references=(), headers=None, **conf):
        schema = Schema(json.dumps(document), kind, list(references))
        conf |= {"subject.name.strategy.type": "TOPIC"}
        if kind == "AVRO":
            serializer = AvroSerializer(self.client, schema, conf=conf)
        else:
            serializer = JSONSerializer(schema, self.client, conf=conf)
        return lambda record: serializer(record, SerializationContext("raw", "value", headers))

    def reader(self, kind="AVRO"):
        conf = {"subject.name.strategy.type": "TOPIC"}
        if kind == "AVRO":
            deserializer = AvroDeserializer(self.client, conf=conf)
        else:  # This one also validates each record against its schema.
            deserializer = JSONDeserializer(None, schema_registry_client=self.client, conf=conf)
        return lambda value: deserializer(value, SerializationContext("scaled", "value"))


@pytest.fixture
def serdes(registry):
    return Serdes(SchemaRegistryClient({"url": registry.url}))


@pytest.fixture
def codec(registry):
    return Coder("scaled", registry=registry.url)
