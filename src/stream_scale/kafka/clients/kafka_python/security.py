"""kafka-python's keyword arguments for TLS and for logins by token."""

import ssl
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kafka.net.sasl.oauth import AbstractTokenProvider

from stream_scale.errors import ConfigError, needing
from stream_scale.kafka.clients.properties import MSK_IAM, ClientProperties
from stream_scale.kafka.clients.tokens import Tokens

TLS_PROPERTIES = (
    "enable.ssl.certificate.verification",
    "ssl.ca.location",
    "ssl.ca.pem",
    "ssl.certificate.location",
    "ssl.cipher.suites",
    "ssl.crl.location",
    "ssl.endpoint.identification.algorithm",
    "ssl.key.location",
    "ssl.key.password",
)


def security_keywords(properties: ClientProperties) -> dict[str, Any]:
    given, chosen = properties.for_role("admin"), dict[str, Any]()
    if given.get("security.protocol", "").upper().endswith("SSL"):
        chosen["ssl_context"] = _tls_context(given)
    if properties.tokens:
        properties.tokens.current()  # Here a failure is named. In a login it would only be logged.
        chosen["sasl_oauth_token_provider"] = _TokenProvider(properties.tokens)
    if properties.mechanism == MSK_IAM:
        _check_aws()
    return chosen


class _TokenProvider(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens

    def token(self) -> str:
        return self._tokens.current().value

    def extensions(self) -> Mapping[str, str]:
        return self._tokens.current().extensions


def _check_aws() -> None:
    with needing("msk", MSK_IAM):
        from botocore.exceptions import BotoCoreError
        from botocore.session import Session
    try:
        session = Session()
        if not session.get_config_variable("region"):
            raise ConfigError(f"{MSK_IAM} needs the cluster's region: set AWS_DEFAULT_REGION")
        if not session.get_credentials():
            raise ConfigError(f"{MSK_IAM} found no AWS credentials")
    except BotoCoreError as error:
        raise ConfigError(f"{MSK_IAM} cannot use the AWS settings: {error}") from None


def _tls_context(given: Mapping[str, str]) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if given.get("ssl.endpoint.identification.algorithm", "").lower() == "none":
        context.check_hostname = False
    if given.get("enable.ssl.certificate.verification", "").lower() == "false":
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    if not given.keys() & {"ssl.ca.location", "ssl.ca.pem"}:
        context.load_default_certs()
    for name in given.keys() & TLS_PROPERTIES:
        try:
            _apply_tls(context, name, given)
        except (OSError, ValueError) as error:
            also = " with its key and ssl.key.password" if "certificate" in name else ""
            raise ConfigError(f"Kafka property {name} cannot be used{also}: {error}") from None
    return context


def _apply_tls(context: ssl.SSLContext, name: str, given: Mapping[str, str]) -> None:
    value = given[name]
    match name:
        case "ssl.ca.location" if Path(value).is_dir():
            context.load_verify_locations(capath=value)
        case "ssl.ca.location":
            context.load_verify_locations(value)
        case "ssl.ca.pem":
            context.load_verify_locations(cadata=value)
        case "ssl.crl.location":
            context.load_verify_locations(value)
            context.verify_flags |= ssl.VERIFY_CRL_CHECK_LEAF
        case "ssl.cipher.suites":
            context.set_ciphers(value)
        case "ssl.certificate.location":
            # With no password at all, OpenSSL would wait for one on the terminal.
            password = given.get("ssl.key.password", "")
            context.load_cert_chain(value, given.get("ssl.key.location"), password)
