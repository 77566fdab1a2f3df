"""Serve a model's predictions over HTTP, with its inputs scaled exactly as they were in training.

python model_server.py scaler.json model.onnx --port 8000
curl localhost:8000/predict -d '{"dep_delay": 12, "distance": 1400}'

model.onnx takes the scaled inputs. It needs onnxruntime.
"""

import argparse
import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import onnxruntime

import stream_scale as ss

MAX_BODY_BYTES = 1 << 20


class Predictor:
    """Safe to share among threads, as the frozen scaler and the session both are."""

    def __init__(self, snapshot: str, model: str) -> None:
        self.scaler = ss.Snapshot.load(snapshot).freeze()
        self.session = onnxruntime.InferenceSession(model)
        [self.input] = self.session.get_inputs()
        self.dtype = np.float64 if self.input.type == "tensor(double)" else np.float32

    def predict(self, record: dict) -> dict:
        # vector() orders, fills and scales the inputs, and refuses a record that lacks one.
        row = self.scaler.vector(record).astype(self.dtype)
        outputs = self.session.run(None, {self.input.name: row[None]})
        return {"prediction": outputs[0].item(0), "snapshot": self.scaler.id}


class Handler(BaseHTTPRequestHandler):
    predictor: Predictor
    timeout = 10

    def do_POST(self) -> None:
        if self.path != "/predict":
            return self.answer(404, {"error": "post a record to /predict"})
        try:
            size = int(self.headers.get("Content-Length", 0))
            if not 0 < size <= MAX_BODY_BYTES:
                raise ValueError("the body must be a JSON record of at most 1 MiB")
            record = json.loads(self.rfile.read(size))
            if not isinstance(record, dict):
                raise ValueError("the body must be a JSON object")
            return self.answer(200, self.predictor.predict(record))
        except (ValueError, RecursionError) as error:  # ss.DataError is a ValueError.
            return self.answer(400, {"error": str(error)})

    def answer(self, status: int, body: dict) -> None:
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("snapshot")
    parser.add_argument("model")
    parser.add_argument("--port", type=int, default=8000, help="0 takes any free port")
    options = parser.parse_args()

    Handler.predictor = Predictor(options.snapshot, options.model)
    with ThreadingHTTPServer(("127.0.0.1", options.port), Handler) as server:
        print(f"Serving on http://127.0.0.1:{server.server_port}/predict", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
