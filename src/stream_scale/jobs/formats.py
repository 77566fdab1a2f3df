"""How a job's records are written down."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from stream_scale.errors import ConfigError
from stream_scale.records.codec import Codec
from stream_scale.records.files.options import FileOptions
from stream_scale.records.json.codec import JsonCodec


@dataclass(frozen=True, kw_only=True)
class Formats(FileOptions):
    """What a source leaves open. Each field is the command-line option of the same name.

    `time_field`: the field with a record's time, in place of Kafka's timestamp.
    `registry`: the URL of the Schema Registry that a topic's records use.
    `registry_client`: properties for its client, such as `basic.auth.user.info`.
    `subject`: where the output's schema is registered; by default `<sink>-value`.
    """

    time_field: str | None = None
    registry: str | None = None
    registry_client: Mapping[str, object] = field(default_factory=dict, repr=False)
    subject: str | None = None

    def codec(self, sink_topic: str | None = None) -> Codec:
        """The codec for a topic's records. Unless they go to a topic, they come out as JSON."""
        if self.registry is None:
            return JsonCodec(time_field=self.time_field)
        try:
            from stream_scale.records.registry import Registry, RegistryCodec
        except ModuleNotFoundError as error:
            raise ConfigError(
                f"--registry needs {error.name}: pip install 'stream-scale[registry]'"
            ) from None
        return RegistryCodec(
            Registry(self.registry, self.registry_client),
            subject=sink_topic and (self.subject or f"{sink_topic}-value"),
            time_field=self.time_field,
        )
