"""Kafka Connect's own JsonConverter, and short ways to write what it reads."""

import base64
import json
import subprocess
from pathlib import Path

from tests.support.broker import JARS, VERSION, fetch_jars

_JARS = JARS.with_name(f"connect-{VERSION}")


def converted(messages):
    fetch_jars(
        [("org.apache.kafka", name, VERSION) for name in ("connect-json", "connect-api")], _JARS
    )
    program = Path(__file__).with_name("Connect.java")
    command = ["java", "-XX:TieredStopAtLevel=1", "-cp", _JARS / "*", program]
    result = subprocess.run(command, input=b"\n".join(messages), capture_output=True)
    assert result.returncode == 0, result.stderr.decode()
    return list(map(json.loads, result.stdout.splitlines()))


def typed(kind, **more):
    return {"type": kind, "optional": False} | more


def struct(**fields):
    members = [(typed(v) if isinstance(v, str) else v) | {"field": k} for k, v in fields.items()]
    return typed("struct", fields=members)


def decimal(scale):
    name = "org.apache.kafka.connect.data.Decimal"
    return typed("bytes", name=name, version=1, parameters={"scale": str(scale)})


def digits(unscaled):
    size = unscaled.bit_length() // 8 + 1
    return base64.b64encode(unscaled.to_bytes(size, signed=True)).decode()


def envelope(schema, payload):
    return json.dumps({"schema": schema, "payload": payload}).encode()
