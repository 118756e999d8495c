"""One client's connection: reads its request within limits, and sends the reply."""

import asyncio
import socket
import zlib
from contextlib import suppress

from spamnb.delivery.spamd import protocol
from spamnb.delivery.spamd.protocol import MAX_HEAD_BYTES, ProtocolError, Request
from spamnb.errors import DataError, TemporaryError

SMALL_MESSAGE_BYTES = 256_000
_CHUNK_BYTES = 64_000


class Budget:
    """The memory that large messages share. Small ones always fit, as connections are limited."""

    def __init__(self, size: int) -> None:
        self.free = size


class Client:
    def __init__(self, connection: socket.socket, max_size: int, timeout: float, budget: Budget) -> None:
        connection.setblocking(False)
        self.linger_seconds = 2
        self._socket = connection
        self._max_size = max_size
        self._timeout = timeout
        self._budget = budget
        self._loop = asyncio.get_running_loop()
        self._message = bytearray()
        self._borrowed = 0

    async def read(self, data: bytes) -> tuple[Request, bytes] | None:
        """The request and its message, or None if the client left without a word. `data` came already."""
        data = data or await self._receive()
        if not data:
            return None
        while not (end := protocol.HEAD_END.search(data, 0, MAX_HEAD_BYTES)):
            if len(data) >= MAX_HEAD_BYTES:
                raise ProtocolError(f"the request's headers are longer than {MAX_HEAD_BYTES} bytes")
            first_line, newline, _ = data.partition(b"\n")
            if newline:
                verb, minor_version = protocol.parse_first_line(first_line.decode(errors="replace"))
                # Before version 1.5, no empty line follows these.
                if verb in protocol.VERBS_WITHOUT_MESSAGE and minor_version < 5:
                    return protocol.parse_head(first_line), b""
            if not (more := await self._receive()):
                raise ProtocolError("the request ends within its headers")
            data += more
        request = protocol.parse_head(data[: end.start()])
        if request.verb not in protocol.VERBS_WITHOUT_MESSAGE:
            await self._read_message(request, data[end.end() :])
        message = bytes(self._message)
        self._message.clear()
        return request, message

    async def send(self, reply: bytes) -> None:
        sent = 0
        with suppress(BlockingIOError):
            sent = self._socket.send(reply)  # most replies fit at once, and need no timer
        if sent < len(reply):
            async with asyncio.timeout(self._timeout):
                await self._loop.sock_sendall(self._socket, memoryview(reply)[sent:])

    async def refuse(self, reply: bytes) -> None:
        """Reply, then discard input for a moment: closing with input unread would destroy the reply."""
        self._release()
        await self.send(reply)
        self._socket.shutdown(socket.SHUT_WR)
        with suppress(TimeoutError):
            async with asyncio.timeout(self.linger_seconds):
                while await self._receive():
                    pass

    def close(self) -> None:
        self._release()
        self._socket.close()

    async def _read_message(self, request: Request, data: bytes) -> None:
        self._check_size(request.length or 0)
        inflater = zlib.decompressobj() if request.compressed else None
        received = 0
        while True:
            received += len(data)
            if request.length is not None and (excess := received - request.length) > 0:
                # Some clients follow the message with a line end that they do not count.
                if data[-excess:] not in (b"\n", b"\r\n"):
                    raise ProtocolError(f"the message is longer than its Content-length, {request.length}")
                data, received = data[:-excess], request.length
            if inflater:
                self._check_size(received)
                await self._inflate(inflater, data)
            else:
                self._keep(data)
            if received == request.length or not (data := await self._receive()):
                break
        if request.length not in (None, received):
            raise ProtocolError(f"Content-length is {request.length}, but {received} bytes came")
        if inflater and not inflater.eof:
            raise DataError("the compressed message is cut short")

    async def _inflate(self, inflater: "zlib._Decompress", data: bytes) -> None:
        """In steps, so that a bomb meets the size limit before it fills memory."""
        try:
            while piece := inflater.decompress(data, _CHUNK_BYTES):
                self._keep(piece)
                data = inflater.unconsumed_tail
                await asyncio.sleep(0)
        except zlib.error as error:
            raise DataError(f"the message is not zlib data: {error}") from None
        if inflater.unused_data:
            raise DataError("more data follows the compressed message")

    async def _receive(self) -> bytes:
        data = await self._loop.sock_recv(self._socket, _CHUNK_BYTES)
        if len(data) == _CHUNK_BYTES:
            await asyncio.sleep(0)  # sock_recv gives others no turn while data keeps coming
        return data

    def _keep(self, piece: bytes) -> None:
        size = len(self._message) + len(piece)
        self._check_size(size)
        if size > SMALL_MESSAGE_BYTES:
            if len(piece) > self._budget.free:
                raise TemporaryError("too many large messages at once; try again")
            self._budget.free -= len(piece)
            self._borrowed += len(piece)
        self._message += piece

    def _check_size(self, size: int) -> None:
        if size > self._max_size:
            raise DataError(f"the message is larger than {self._max_size} bytes, the server's --max-size")

    def _release(self) -> None:
        self._budget.free += self._borrowed
        self._borrowed = 0
        self._message.clear()
