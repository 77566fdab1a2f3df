"""Moves requests and responses with few copies and few system calls.

kafka-python reads its socket 4 KB at a time, and copies a response six times before decoding it.
And after each system call, its thread must win the GIL back from the one that scales.
"""

import selectors
import ssl
import sys
from contextlib import suppress
from socket import SO_RCVLOWAT, SOL_SOCKET, socket
from typing import Any

import numpy as np
from kafka import errors

_NOT_READY = (BlockingIOError, InterruptedError, ssl.SSLWantReadError, ssl.SSLWantWriteError)
_LONGEST_WAIT_BYTES = 1 << 20
_SLACK_BYTES = 1 << 16  # More than TLS can have taken from the socket and not yet given us.


class Selector(getattr(selectors, "PollSelector", selectors.SelectSelector)):  # type: ignore[misc]
    """The library registers a socket anew for each wait, which costs epoll two system calls."""

    def get_key(self, connection: socket) -> Any:
        """A miss is usual, and its message would take two more calls to describe the socket."""
        number = connection.fileno()
        return super().get_key(connection if number < 0 else number)


def send_now(connection: socket, data: memoryview) -> memoryview:
    """Return what the socket does not take at once. Any failure shows when that is sent."""
    with suppress(OSError):
        while data:
            data = data[connection.send(data) :]
    return data


class Frame:
    """One response, as the file that the library decodes. Reading the rest of it copies nothing."""

    def __init__(self, size: int) -> None:
        self.view = np.empty(size, np.uint8).data
        self._at = 0

    def read(self, size: int | None = None) -> bytes | memoryview:
        rest = self.view[self._at :]
        self._at += len(rest[:size])
        return rest if size is None else bytes(rest[:size])

    def tell(self) -> int:
        return self._at

    def seek(self, at: int) -> None:
        self._at = at


class FrameReader:
    """Each response has its length in front, in four bytes."""

    def __init__(self, connection: socket, largest: int) -> None:
        self._socket = connection
        self._largest = largest
        self._unfilled = self._length = memoryview(bytearray(4))
        self._frame: Frame | None = None
        self._awaited = 1

    def receive(self) -> tuple[list[Frame], Exception | None]:
        """The responses that are now whole, or else why the connection has failed."""
        frames: list[Frame] = []
        try:
            while count := self._socket.recv_into(self._unfilled):
                self._unfilled = self._unfilled[count:]
                if self._unfilled:
                    continue
                if self._frame:
                    frames.append(self._frame)
                    self._frame, self._unfilled = None, self._length
                elif 0 < (size := int.from_bytes(self._length)) <= self._largest:
                    self._frame = Frame(size)
                    self._unfilled = self._frame.view
                else:
                    return [], errors.InvalidReceiveError(f"Invalid frame length: {size}")
            failure = errors.KafkaConnectionError("socket disconnected")
        except _NOT_READY:
            failure = None
            self._await(min(max(len(self._unfilled) - _SLACK_BYTES, 1), _LONGEST_WAIT_BYTES))
        except OSError as error:
            failure = errors.KafkaConnectionError(error)
        # Last words come first, such as why a login failed. The next read meets the hang-up again.
        return frames, None if frames else failure

    def _await(self, size: int) -> None:
        """Have the system wake us once `size` bytes are there, and not for each packet."""
        if size != self._awaited and sys.platform == "linux":
            self._awaited = size
            with suppress(OSError):
                self._socket.setsockopt(SOL_SOCKET, SO_RCVLOWAT, size)
