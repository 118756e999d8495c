"""Opens the socket that the server listens on."""

import ipaddress
import os
import re
import socket
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from spamnb.delivery.log import log
from spamnb.errors import InputOutputError, UsageError

_BACKLOG = 512
_HOST_AND_PORT = re.compile(r"(?:\[?(.*?)\]?:)?([0-9]{1,5})")


@contextmanager
def unix_listener(path: str, mode: int) -> Iterator[socket.socket]:
    with socket.socket(socket.AF_UNIX) as listener:
        with _explained(path):
            os.makedirs(os.path.dirname(path) or ".", mode=0o700, exist_ok=True)
            _remove_stale_socket(path)
            usual_mask = os.umask(0o777 & ~mode)  # a chmod afterwards would leave it open for a moment
            try:
                listener.bind(path)
            finally:
                os.umask(usual_mask)
            listener.listen(_BACKLOG)
            made = os.stat(path)
        try:
            yield listener
        finally:
            with suppress(OSError):
                if os.path.samestat(made, os.stat(path)):
                    os.unlink(path)


@contextmanager
def tcp_listener(address: str) -> Iterator[socket.socket]:
    found = _HOST_AND_PORT.fullmatch(address)
    if not found or int(found[2]) > 65535:
        raise UsageError(f"--listen needs HOST:PORT, such as 127.0.0.1:783, not {address!r}")
    with _explained(address):
        choices = socket.getaddrinfo(found[1] or "127.0.0.1", found[2], type=socket.SOCK_STREAM)
        family, _, _, _, place = min(choices)  # IPv4 first
        listener = socket.create_server(place, family=family, backlog=_BACKLOG)
    with listener:
        if not ipaddress.ip_address(place[0]).is_loopback:
            log(f"warning: SPAMD has no login, so anyone who can reach {address} can use this server")
        yield listener


def address_of(listener: socket.socket) -> str:
    name = listener.getsockname()
    if listener.family == socket.AF_UNIX:
        return str(name)
    return f"[{name[0]}]:{name[1]}" if listener.family == socket.AF_INET6 else f"{name[0]}:{name[1]}"


def _remove_stale_socket(path: str) -> None:
    if not os.path.lexists(path):
        return
    if not stat.S_ISSOCK(os.lstat(path).st_mode):
        raise InputOutputError(f"{path} exists and is not a socket; name another with --socket")
    with socket.socket(socket.AF_UNIX) as probe, suppress(BlockingIOError):
        probe.setblocking(False)
        try:
            probe.connect(path)
        except ConnectionRefusedError:
            os.unlink(path)
            return
    raise InputOutputError(f"another server is listening on {path}")


@contextmanager
def _explained(address: str) -> Iterator[None]:
    try:
        yield
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputOutputError(f"cannot listen on {address}: {cause}") from None
