"""The wire format: the head of a request, and replies."""

import os
import re
from typing import NamedTuple

from spamnb.delivery.log import cause_of
from spamnb.delivery.stamp import REQUIRED_POINTS, Stamp
from spamnb.errors import SpamnbError

MAX_HEAD_BYTES = 8192
PONG = b"SPAMD/1.5 0 PONG\r\n"
HEAD_END = re.compile(rb"\n\r?\n")
# Our own header for TELL: change nothing unless the model holds the message under this label.
ONLY_IF_LEARNED_AS = "Only-if-learned-as"

VERBS_WITHOUT_MESSAGE = ("PING", "SKIP")
VERBS_THAT_MARK = ("PROCESS", "HEADERS")
VERBS_THAT_JUDGE = ("CHECK", "SYMBOLS", "REPORT", "REPORT_IFSPAM", *VERBS_THAT_MARK)
_VERBS = ("TELL", *VERBS_THAT_JUDGE, *VERBS_WITHOUT_MESSAGE)
_FIRST_LINE = re.compile(rf"({'|'.join(_VERBS)}) SPAMC/1\.([0-9]{{1,2}})\s*")
_STATUS_LINE = re.compile(r"SPAMD/1\.[0-9]+ ([0-9]{1,3}) \w+ ?(.*)")
_LENGTH = re.compile(r"[0-9]{1,18}")
_STATUS_NAMES = {getattr(os, name): name for name in dir(os) if name.startswith("EX_")}


class ProtocolError(SpamnbError):
    """The client does not speak SPAMD, or broke off."""

    exit_code = os.EX_PROTOCOL


class Request(NamedTuple):
    verb: str
    minor_version: int
    headers: dict[str, str]  # by lower-case name
    length: int | None  # None: the message ends with the stream
    compressed: bool

    @property
    def user(self) -> str:
        return self.headers.get("user", "")


def parse_first_line(line: str) -> tuple[str, int]:
    """The verb, and the x of version 1.x."""
    if not (found := _FIRST_LINE.fullmatch(line)):
        raise ProtocolError(f"not a SPAMD request: {line[:40].strip()}")
    return found[1], int(found[2])


def parse_head(head: bytes) -> Request:
    first_line, *lines = head.decode(errors="replace").rstrip("\r\n").split("\n")
    verb, minor_version = parse_first_line(first_line)
    headers: dict[str, str] = {}
    for line in lines:
        name, colon, value = line.partition(":")
        if not colon or name.lower() in headers:
            raise ProtocolError(f"malformed or repeated header: {line[:40].strip()}")
        headers[name.lower()] = value.strip()
    length, compression = headers.get("content-length"), headers.get("compress")
    if length is not None and not _LENGTH.fullmatch(length):
        raise ProtocolError(f"Content-length is not a number of bytes: {length[:40]}")
    if compression is not None and compression.lower() != "zlib":
        raise ProtocolError(f"the only compression is zlib, not {compression[:40]}")
    return Request(verb, minor_version, headers, int(length) if length else None, bool(compression))


def success(*headers: str) -> bytes:
    return "\r\n".join(["SPAMD/1.1 0 EX_OK", *headers, "\r\n"]).encode()


def verdict_reply(request: Request, stamp: Stamp, body: bytes = b"") -> bytes:
    verdict = f"Spam: {stamp.is_spam} ; {stamp.points:z.1f} / {REQUIRED_POINTS}"
    # Exim asks in version 1.2, and fails on anything between the status line and the verdict.
    if request.verb == "CHECK" or (request.minor_version < 3 and request.verb not in VERBS_THAT_MARK):
        return success(verdict) + body
    return success(f"Content-length: {len(body)}", verdict) + body


def refusal(error: Exception) -> bytes:
    return failure(error.exit_code if isinstance(error, SpamnbError) else os.EX_SOFTWARE, cause_of(error))


def failure(code: int, cause: str) -> bytes:
    code = code if code in _STATUS_NAMES else os.EX_USAGE
    return f"SPAMD/1.1 {code} {_STATUS_NAMES[code]} ".encode() + ascii_line(cause[:400])


def require_success(status_line: bytes) -> None:
    """For a client: raises the server's refusal, with its exit status."""
    if not (found := _STATUS_LINE.fullmatch(status_line.decode(errors="replace").rstrip())):
        raise ProtocolError("the server sent no SPAMD reply")
    if code := int(found[1]):
        error = SpamnbError(f"the server refused: {found[2]}")
        error.exit_code = code if code in _STATUS_NAMES else os.EX_PROTOCOL
        raise error


def ascii_line(text: str) -> bytes:
    """One line of printable ASCII, whatever the text holds. Clients copy replies into headers and logs."""
    return text.encode("unicode_escape") + b"\r\n"
