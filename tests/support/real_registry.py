"""A real Schema Registry on loopback: Apicurio, in memory, behind Confluent's API.

It judges compatibility, which the stand-in does not. Maven builds it once.
"""

import json
import os
import shutil
import subprocess
import tempfile
import time
import zipfile
from contextlib import suppress
from pathlib import Path
from urllib.request import Request, urlopen

from tests.support.broker import JARS, free_ports, run_maven

VERSION = "2.3.1.Final"
RUNNER = JARS.with_name(f"apicurio-{VERSION}") / "registry-1-runner.jar"


def build():
    if RUNNER.exists():
        return
    JARS.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=JARS.parent) as scratch:
        project = Path(shutil.copytree(Path(__file__).with_name("apicurio"), Path(scratch, "p")))
        artifact = f"io.apicurio:apicurio-registry-app:{VERSION}"
        run_maven(
            project, "dependency:copy", f"-Dartifact={artifact}", f"-DoutputDirectory={scratch}"
        )
        with zipfile.ZipFile(next(Path(scratch).glob("*.jar"))) as jar:
            settings = jar.read("application.properties").decode()
        index = {"group-id": "io.apicurio", "artifact-id": "apicurio-registry-app"}
        settings += "".join(f"\nquarkus.index-dependency.app.{k}={v}" for k, v in index.items())
        (resources := project / "src/main/resources").mkdir()
        (resources / "application.properties").write_text(settings)
        run_maven(project, "package")
        if not RUNNER.exists():
            (project / "target").rename(RUNNER.parent)


class RealRegistry:
    """A context manager. Every subject is under BACKWARD, as in Confluent's own server."""

    def __init__(self, folder):
        [self._port] = free_ports(1)
        self._log = Path(folder, "registry.log")
        self.url = f"http://127.0.0.1:{self._port}/apis/ccompat/v6"

    def __enter__(self):
        build()
        own = f"http://127.0.0.1:{self._port}"  # Logins and tenants are off, and point here.
        settings = dict.fromkeys(
            ["KEYCLOAK_URL", "TENANT_MANAGER_URL", "TENANT_MANAGER_AUTH_URL"], own
        )
        settings |= {
            "HTTP_PORT": str(self._port),
            "AUTH_ENABLED": "false",
            "ENABLE_SENTRY": "false",
        }
        java = ["java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [*java, "-Dquarkus.http.host=127.0.0.1", "-jar", RUNNER],
                env=os.environ | settings,
                stdout=log,
                stderr=log,
            )
        deadline = time.monotonic() + 180
        while self._process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError):
                self.ask("PUT", "config", {"compatibility": "BACKWARD"})
                return self
            time.sleep(0.2)
        self.__exit__()
        raise RuntimeError(f"the registry did not start:\n{self._log.read_text()[-3000:]}")

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def ask(self, method, path, body=None):
        data = None if body is None else json.dumps(body).encode()
        headers = {"Content-Type": "application/vnd.schemaregistry.v1+json"}
        with urlopen(
            Request(f"{self.url}/{path}", data, headers, method=method), timeout=30
        ) as answer:
            return json.load(answer)
