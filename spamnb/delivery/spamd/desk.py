"""What a worker and its express process share, so that neither need wake the other."""

import mmap
import socket
import struct
import time

_MOMENT = struct.Struct("d")
_LENGTH = struct.Struct("I")


class Desk:
    def __init__(self, most_bytes: int) -> None:
        self._memory = mmap.mmap(-1, _MOMENT.size + most_bytes)
        self._slot, self._tray = socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._tray.setblocking(False)
        self.files = self._slot.fileno(), self._tray.fileno()

    @property
    def is_crowded(self) -> bool:
        """Whether so many clients wait that all are better judged in batches."""
        return bool(time.monotonic() < _MOMENT.unpack_from(self._memory)[0])

    def note_crowd(self, seconds: float) -> None:
        _MOMENT.pack_into(self._memory, 0, time.monotonic() + seconds)

    def deposit(self, client: socket.socket, request: bytes) -> None:
        """Leave a copy of the client's socket, which outlasts this process."""
        self._memory[_MOMENT.size : _MOMENT.size + len(request)] = request
        socket.send_fds(self._slot, [_LENGTH.pack(len(request))], [client.fileno()])

    def withdraw(self) -> None:
        self._tray.recv(_LENGTH.size)  # which closes the copy

    def left_behind(self) -> tuple[socket.socket, bytes] | None:
        """The client whom a process that has ended did not answer, and its request."""
        try:
            length, files, *_ = socket.recv_fds(self._tray, _LENGTH.size, 1)
        except OSError:
            return None
        request = self._memory[_MOMENT.size : _MOMENT.size + _LENGTH.unpack(length)[0]]
        return (socket.socket(fileno=files[0]), request) if files else None
