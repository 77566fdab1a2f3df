"""A small stand-in for Schema Registry on loopback, written from its API reference.

It stores and serves schemas. It judges no compatibility: `refusal` stands in for that.
"""

import base64
import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


class StandInRegistry(ThreadingHTTPServer):
    """`outage` is an HTTP status for every request, or "hang up". `login` is USER:PASSWORD."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.schemas = []
        self.subjects = {}
        self.outage = self.login = self.refusal = None
        self.refused = 0
        self.requests = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def documents(self, subject):
        return [json.loads(self.schemas[i - 1]["schema"]) for i in self.subjects.get(subject, ())]

    def answer(self, method, path, body):
        match method, path:
            case "GET", ["schemas", "ids" | "guids" as kind, text]:
                number = int(text) if kind == "ids" else uuid.UUID(text).int
                if not 1 <= number <= len(self.schemas):
                    return _error(40403, "Schema not found")
                return 200, self._entry(number)
            case "GET", ["subjects", subject, "versions"] if subject in self.subjects:
                return 200, list(range(1, len(self.subjects[subject]) + 1))
            case "GET", ["subjects", subject, "versions", version] if subject in self.subjects:
                ids = self.subjects[subject]
                return 200, self._entry(
                    ids[-1 if version == "latest" else int(version) - 1], subject
                )
            case "POST", ["subjects", subject] if subject in self.subjects:
                number = self.schemas.index(body) + 1 if body in self.schemas else None
                if number not in self.subjects[subject]:
                    return _error(40403, "Schema not found")
                return 200, self._entry(number, subject)
            case "POST", ["subjects", subject, "versions"]:
                return self.refusal or self._register(subject, body)
            case _, ["subjects", *_]:
                return _error(40401, "Subject not found")
        return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}

    def _register(self, subject, body):
        if body not in self.schemas:
            self.schemas.append(body)
        number = self.schemas.index(body) + 1
        if number not in self.subjects.setdefault(subject, []):
            self.subjects[subject].append(number)
        return 200, self._entry(number, subject)

    def _entry(self, number, subject=None):
        entry = {**self.schemas[number - 1], "id": number, "guid": str(uuid.UUID(int=number))}
        if subject:
            entry |= {"subject": subject, "version": self.subjects[subject].index(number) + 1}
        return entry


def _error(code, message):
    return code // 100, {"error_code": code, "message": message}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        registry = self.server
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = json.loads(data) if data.startswith(b"{") else None
        login = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic "))
        registry.requests.append(self.path)
        if outage := registry.outage:
            registry.refused += 1
            if outage == "hang up":
                return
            status, answer = _error(outage * 100 + 1, "Error in the backend datastore")
        elif registry.login and login.decode() != registry.login:
            status, answer = _error(40101, "Unauthorized")
        else:
            path = [unquote(part) for part in urlsplit(self.path).path.split("/")[1:]]
            status, answer = registry.answer(self.command, path, body)
        data = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_GET

    def log_message(self, *_):
        pass
