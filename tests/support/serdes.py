import base64
import json
from dataclasses import dataclass
from functools import cache

import pytest
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import SerializationContext
from google.protobuf import timestamp_pb2, wrappers_pb2
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass

from tests.support.codecs import Coder
from tests.support.real_registry import RealRegistry
from tests.support.registry import StandInRegistry


@pytest.fixture
def registry(monkeypatch, tmp_path):
    # The stand-in speaks plain HTTP, but each client would spend 30 ms loading certificates.
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
    with StandInRegistry() as running:
        yield running


@pytest.fixture(scope="session")
def real_registry(new_broker, tmp_path_factory):
    """It needs Java and Maven, as a broker does."""
    with RealRegistry(tmp_path_factory.mktemp("registry")) as running:
        yield running


@dataclass
class Serdes:
    """Confluent's own serializers, as the programs before and after us use them."""

    client: SchemaRegistryClient
    source: str = "raw"
    sink: str = "scaled"

    def writer(self, document, kind="AVRO", references=(), headers=None, **conf):
        schema = Schema(json.dumps(document), kind, list(references))
        conf |= {"subject.name.strategy.type": "TOPIC"}
        if kind == "AVRO":
            serializer = AvroSerializer(self.client, schema, conf=conf)
        else:
            serializer = JSONSerializer(schema, self.client, conf=conf)
        return lambda record: serializer(
            record, SerializationContext(self.source, "value", headers)
        )

    def reader(self, kind="AVRO"):
        conf = {"subject.name.strategy.type": "TOPIC"}
        if kind == "AVRO":
            deserializer = AvroDeserializer(self.client, conf=conf)
        else:  # This one also validates each record against its schema.
            deserializer = JSONDeserializer(None, schema_registry_client=self.client, conf=conf)
        return lambda value: deserializer(value, SerializationContext(self.sink, "value"))

    def protobuf_writer(self, kind):
        serializer = ProtobufSerializer(kind, self.client, {"subject.name.strategy.type": "TOPIC"})
        return lambda message: serializer(message, SerializationContext(self.source, "value"))

    def protobuf_reader(self):
        """Confluent's deserializer needs a class, which a reader generates from the registry."""
        conf = {"subject.name.strategy.type": "TOPIC"}

        @cache
        def deserializer(frame):
            pool = DescriptorPool()
            for module in (timestamp_pb2, wrappers_pb2):
                pool.AddSerializedFile(module.DESCRIPTOR.serialized_pb)
            schema = self.client.get_schema(int.from_bytes(frame[:5]))
            for each in schema.references or ():
                text = self.client.get_version(each.subject, each.version).schema.schema_str
                pool.AddSerializedFile(base64.b64decode(text))
            file = pool.AddSerializedFile(base64.b64decode(schema.schema_str))
            kind = list(file.message_types_by_name.values())[frame[6] // 2 if frame[5] else 0]
            return ProtobufDeserializer(GetMessageClass(kind), conf, self.client)

        context = SerializationContext(self.sink, "value")
        return lambda value: deserializer(value[: 7 if value[5] else 6].ljust(7))(value, context)


@pytest.fixture
def serdes(registry):
    return Serdes(SchemaRegistryClient({"url": registry.url}))


@pytest.fixture
def codec(registry):
    return Coder("scaled", registry=registry.url)
