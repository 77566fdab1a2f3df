"""Reads a broker's responses straight into buffers of their size.

kafka-python reads its socket 4 KB at a time, and copies a response six times before decoding it.
"""

import ssl
from socket import socket

import numpy as np
from kafka import errors

_NOT_READY = (BlockingIOError, InterruptedError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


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
        except OSError as error:
            failure = errors.KafkaConnectionError(error)
        # Last words come first, such as why a login failed. The next read meets the hang-up again.
        return frames, None if frames else failure
