"""One process of the server: an event loop for all clients, and threads for work that would stall it."""

import asyncio
import os
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

from spamnb.delivery.log import cause_of, log
from spamnb.delivery.spamd import protocol
from spamnb.delivery.spamd.batching import Batcher
from spamnb.delivery.spamd.client import SMALL_MESSAGE_BYTES, Budget, Client
from spamnb.delivery.spamd.protocol import Request
from spamnb.delivery.spamd.service import Service
from spamnb.errors import SpamnbError, TemporaryError

MOST_CONNECTIONS = 512
MOST_WAITING_CORRECTIONS = 64
_LARGEST_MESSAGES_AT_ONCE = 4
_MOST_ACCEPTED_AT_ONCE = 16
_LEARNING_THREADS = 4
_HUNG_SECONDS = 120


class Worker:
    def __init__(self, listener: socket.socket, service: Service) -> None:
        self._listener = listener
        self._service = service
        self._batcher = Batcher(service)
        self._budget = Budget(_LARGEST_MESSAGES_AT_ONCE * service.max_size)
        self._large_messages = ThreadPoolExecutor(1)
        self._corrections = ThreadPoolExecutor(_LEARNING_THREADS)
        self._waiting_corrections = 0
        self._conversations: set[asyncio.Task[None]] = set()
        self._deadlines: dict[Client, asyncio.Timeout] = {}  # of requests still arriving, oldest first
        self._accepting = True

    async def run(self, lifeline: int) -> None:
        """Serve until SIGTERM or the end of the pipe `lifeline`, then finish the open requests."""
        sys.setswitchinterval(0.0005)  # how long a busy thread delays the loop, at each system call
        self._loop = asyncio.get_running_loop()
        stop = asyncio.Event()
        self._loop.add_signal_handler(signal.SIGTERM, stop.set)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
        self._loop.add_reader(lifeline, stop.set)
        self._listener.setblocking(False)
        self._listen()
        self._postpone_alarm()
        await stop.wait()

        self._accepting = False
        self._loop.remove_reader(lifeline)
        self._loop.remove_reader(self._listener)
        while len(self._conversations) < MOST_CONNECTIONS and self._accept():
            pass  # clients in the kernel's queue have open requests too
        self._listener.close()
        await asyncio.gather(*self._conversations)
        self._service.models.close()

    def _postpone_alarm(self) -> None:
        """If the loop ever hangs, SIGALRM ends this process, and the supervisor starts another."""
        signal.alarm(_HUNG_SECONDS)
        self._loop.call_later(_HUNG_SECONDS / 10, self._postpone_alarm)

    def _listen(self) -> None:
        if self._accepting:
            self._loop.add_reader(self._listener, self._accept_waiting)

    def _accept_waiting(self) -> None:
        for _ in range(_MOST_ACCEPTED_AT_ONCE):
            if not self._accept():
                break

    def _accept(self) -> bool:
        if len(self._conversations) >= MOST_CONNECTIONS:
            self._make_room()
            return False
        try:
            connection, _ = self._listener.accept()
        except (BlockingIOError, ConnectionError):
            return False
        except OSError:  # out of file descriptors or memory
            self._make_room()
            return False
        conversation = self._loop.create_task(self._converse(connection))
        self._conversations.add(conversation)
        conversation.add_done_callback(self._conversations.discard)
        return True

    def _make_room(self) -> None:
        """Cut off the slowest sender, so that stalled clients cannot lock out the rest."""
        if slowest := next(iter(self._deadlines), None):
            slowest.linger_seconds = 0
            if not (deadline := self._deadlines.pop(slowest)).expired():
                deadline.reschedule(0)
        self._loop.remove_reader(self._listener)
        self._loop.call_later(0.001, self._listen)

    async def _converse(self, connection: socket.socket) -> None:
        client = Client(connection, self._service.max_size, self._budget)
        with suppress(OSError), closing(client):  # the client left, or took too long over the reply
            try:
                received = await self._read(client)
                reply = await self._answer(*received) if received else b""
            except ConnectionError:
                raise
            except Exception as error:
                log(f"refused a request: {cause_of(error)}")
                code = error.exit_code if isinstance(error, SpamnbError) else os.EX_SOFTWARE
                await client.refuse(protocol.failure(code, cause_of(error)))
            else:
                async with asyncio.timeout(self._service.timeout):
                    await client.send(reply)

    async def _read(self, client: Client) -> tuple[Request, bytes] | None:
        try:
            async with asyncio.timeout(self._service.timeout) as self._deadlines[client]:
                return await client.read()
        except TimeoutError:
            raise TemporaryError("the request took too long to arrive") from None
        finally:
            self._deadlines.pop(client, None)

    async def _answer(self, request: Request, message: bytes) -> bytes:
        service = self._service
        if request.verb in protocol.VERBS_WITHOUT_MESSAGE:
            return protocol.PONG if request.verb == "PING" else b""
        if request.verb == "TELL":
            return await self._correct(request, message)
        if len(message) <= SMALL_MESSAGE_BYTES:
            return await self._batcher.judge(request, message)
        return await self._loop.run_in_executor(
            self._large_messages, service.judge, request, message, service.models.open
        )

    async def _correct(self, request: Request, message: bytes) -> bytes:
        # While another process trains, corrections pile up, and must not use up the connections.
        if self._waiting_corrections >= MOST_WAITING_CORRECTIONS:
            raise TemporaryError("too many corrections are waiting; try again")
        self._waiting_corrections += 1
        try:
            return await self._loop.run_in_executor(self._corrections, self._service.tell, request, message)
        finally:
            self._waiting_corrections -= 1
