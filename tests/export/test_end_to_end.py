"""A trained pipeline predicts the same wherever its snapshot is served."""

import json
import subprocess
import sys
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
from skl2onnx import to_onnx as sklearn_to_onnx

import stream_scale as ss
from stream_scale.export import join_onnx
from stream_scale.sklearn import from_sklearn
from tests.support.commands import run
from tests.support.exports import run_onnx
from tests.support.flights import flights, trained_pipeline

pytestmark = pytest.mark.slow
SERVER = Path(__file__).parents[2] / "consumers" / "model_server.py"


class Trained:
    def __init__(self, folder):
        train, self.test = flights()[:4000], flights()[4000:]
        pipeline = trained_pipeline(train)
        self.model, self.answer = pipeline[-1], pipeline.predict_proba(self.test)
        self.labels = pipeline.predict(self.test)
        from_sklearn(pipeline, train).snapshot().save(folder / "full.json")
        self.path = folder / "scaler.json"
        run("export", folder / "full.json", "--format", "serving", "-o", self.path)
        self.frozen = ss.Snapshot.load(self.path).freeze()
        self.records = json.loads(self.test.to_json(orient="records"))
        example = np.zeros((1, len(self.frozen.order)))
        self.onnx = sklearn_to_onnx(self.model, example, options={"zipmap": False})

    def check(self, probabilities):
        assert self.test.dep_delay.isna().any()
        np.testing.assert_allclose(probabilities, self.answer, 0, 1e-9)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return Trained(tmp_path_factory.mktemp("model"))


def test_from_vector_and_matrix(trained):
    rows = [trained.frozen.vector(record) for record in trained.records]
    trained.check(trained.model.predict_proba(rows))
    trained.check(trained.model.predict_proba(trained.frozen.matrix(trained.test)))


def test_from_one_onnx_file(trained):
    joined = join_onnx(trained.frozen, trained.onnx)
    trained.check(run_onnx(joined, trained.test[trained.frozen.order])[1])


def test_from_a_kafka_workers_output(trained, topics):
    source, sink = topics.create(), topics.name()
    topics.write(source, trained.records)
    ss.transform(topics.url(source), topics.url(sink), trained.frozen, until_end=True)
    rows = [[record[name] for name in trained.frozen.order] for record in topics.records(sink)]
    trained.check(trained.model.predict_proba(rows))


def post(address, body, path="/predict"):
    connection = HTTPConnection(address, timeout=30)
    try:
        connection.request("POST", path, body if isinstance(body, str) else json.dumps(body))
        response = connection.getresponse()
        return response.status, json.load(response)
    finally:
        connection.close()


def test_from_the_model_server(trained, tmp_path):
    (tmp_path / "model.onnx").write_bytes(trained.onnx.SerializeToString())
    command = [sys.executable, SERVER, trained.path, tmp_path / "model.onnx", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            address = urlsplit(server.stdout.readline().decode().split()[-1]).netloc
            answers = [post(address, record)[1] for record in trained.records[::20]]
            assert [answer["prediction"] for answer in answers] == trained.labels[::20].tolist()
            assert {answer["snapshot"] for answer in answers} == {trained.frozen.id}
            status, body = post(address, trained.records[0] | {"hour": None})
            assert (status, "'hour'" in body["error"]) == (400, True)
            assert [post(address, text)[0] for text in ("", "{", "[1]")] == [400] * 3
        finally:
            server.terminate()
