import random
import selectors
import socket
import threading

import pytest

from stream_scale.kafka.clients.kafka_python.sockets import FrameReader, Selector, send_now


@pytest.fixture
def ends():
    """Our end of a TCP connection, which never blocks, and the broker's."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        ours, (theirs, _) = socket.create_connection(server.getsockname()), server.accept()
    with ours, theirs:
        ours.setblocking(False)
        yield ours, theirs


@pytest.mark.parametrize("buffer", [None, 1 << 16])
def test_a_small_response_after_a_large_one_still_wakes_its_reader(ends, buffer):
    (ours, theirs), rng = ends, random.Random(0)
    if buffer:
        ours.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, buffer)
    reader, selector = FrameReader(ours, 1 << 22), Selector()
    selector.register(ours, selectors.EVENT_READ)
    for size in (3_000_000, 1, 70_000, 65_537, 12):
        response, frames = rng.randbytes(size), []
        broker = threading.Thread(target=theirs.sendall, args=[size.to_bytes(4) + response])
        broker.start()
        while not frames:
            assert selector.select(20), "the reader was not woken"
            frames, failure = reader.receive()
            assert failure is None
        broker.join()
        assert [frame.read() for frame in frames] == [response]


def test_a_hang_up_inside_a_large_response_wakes_its_reader(ends):
    (ours, theirs), selector = ends, Selector()
    reader = FrameReader(ours, 1 << 22)
    selector.register(ours, selectors.EVENT_READ)
    theirs.sendall((3_000_000).to_bytes(4) + b"start")
    assert selector.select(20)
    assert reader.receive() == ([], None)
    theirs.close()
    assert selector.select(20)
    assert "disconnected" in str(reader.receive()[1])


def test_what_a_full_socket_does_not_take_is_left_for_later(ends):
    (ours, theirs), request = ends, random.Random(0).randbytes(1 << 25)
    rest = send_now(ours, memoryview(request))
    ours.shutdown(socket.SHUT_WR)
    assert rest
    assert theirs.makefile("rb").read() + rest == request
