"""Fetches messages in batches of bounded size, without marking them as read."""

import re
from collections.abc import Iterator, Sequence
from email.utils import mktime_tz, parsedate_tz
from itertools import groupby
from typing import NamedTuple

from spamnb.errors import DataError, SpamnbError
from spamnb.mailboxes.imap.session import Dismissed, Refused, Selected, Session
from spamnb.mailboxes.mail import MAX_MESSAGE_BYTES
from spamnb.mailboxes.types import too_large

BATCH_BYTES = 8_000_000
BATCH_MESSAGES = 600  # even scattered ten-digit UIDs then fit the 8 kB command line that RFC 7162 advises
MOST_DISMISSALS = 3  # in a row; more than that is the server's trouble and not one message's

_UID = re.compile(rb"(?i)[( ]UID (\d+)")
_SIZE = re.compile(rb"(?i)RFC822\.SIZE (\d+)")
_DATE = re.compile(rb'(?i)INTERNALDATE "([ -~]{1,40}?)"')
_STARTS_RESPONSE = re.compile(rb"\d+ \(")

Response = tuple[bytes, bytes | None]  # the text of a FETCH response, and its literal


class Fetched(NamedTuple):
    uid: int
    data: bytes = b""
    arrival: float | None = None
    fault: SpamnbError | None = None  # why there is no data


def fetch(session: Session, selected: Selected, uids: Sequence[int]) -> Iterator[Fetched]:
    """The messages in the order given. One that another client has removed meanwhile is left out."""
    for start in range(0, len(uids), BATCH_MESSAGES):
        group = uids[start : start + BATCH_MESSAGES]
        done: set[int] = set()
        try:
            for message in _together(session, selected, group):
                done.add(message.uid)
                yield message
        except (Refused, Dismissed):
            yield from _one_by_one(session, selected, [uid for uid in group if uid not in done])


def _together(session: Session, selected: Selected, uids: Sequence[int]) -> Iterator[Fetched]:
    sizes = {
        uid: int(size[1])
        for uid, (text, _) in _ask(session, selected, uids, "RFC822.SIZE")
        if (size := _SIZE.search(text))
    }
    for batch in batches([(uid, sizes[uid]) for uid in uids if uid in sizes]):
        if sizes[batch[0]] > MAX_MESSAGE_BYTES:
            yield Fetched(batch[0], fault=too_large(MAX_MESSAGE_BYTES))
            continue
        # Another client's change of flags comes as a response of its own, with no date.
        responses = _ask(session, selected, batch, "INTERNALDATE BODY.PEEK[]")
        found = {uid: (text, data) for uid, (text, data) in responses if data or _DATE.search(text)}
        yield from (_message(uid, *found[uid]) for uid in batch if uid in found)


def _one_by_one(session: Session, selected: Selected, uids: Sequence[int]) -> Iterator[Fetched]:
    """Finds the message that the server cannot read. Dovecot hangs up on meeting one."""
    dismissals = 0
    for uid in uids:
        try:
            yield from _together(session, selected, [uid])
            dismissals = 0
        except Refused as error:
            yield Fetched(uid, fault=Refused(f"unreadable: {error}"))
        except Dismissed:
            dismissals += 1
            if dismissals > MOST_DISMISSALS:
                raise
            yield Fetched(uid, fault=Refused("unreadable: the server hangs up when asked for it"))


def batches(sizes: Sequence[tuple[int, int]]) -> Iterator[list[int]]:
    """Splits (UID, size) pairs into batches within BATCH_BYTES. A larger message goes alone."""
    batch: list[int] = []
    total = 0
    for uid, size in sizes:
        if batch and total + size > BATCH_BYTES:
            yield batch
            batch, total = [], 0
        batch.append(uid)
        total += size
    if batch:
        yield batch


def uid_set(uids: Sequence[int]) -> str:
    """The UIDs as IMAP writes them, such as "1:3,7"."""
    runs = ([uid for _, uid in run] for _, run in groupby(enumerate(uids), lambda pair: pair[1] - pair[0]))
    return ",".join(f"{run[0]}:{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def _ask(
    session: Session, selected: Selected, uids: Sequence[int], items: str
) -> Iterator[tuple[int, Response]]:
    session.resume(selected)
    with session.talking() as client:
        # IMAPClient's own parser goes byte by byte, and would take longer than learning the message.
        status, pieces = client._imap.uid("FETCH", uid_set(uids), f"(UID {items})")
        client._imap.untagged_responses.pop("FETCH", None)  # left behind by a refusal
    if status != "OK":
        raise Refused(pieces[-1].decode(errors="replace"))
    return responses_in(pieces)


def responses_in(pieces: Sequence[bytes | tuple[bytes, bytes] | None]) -> Iterator[tuple[int, Response]]:
    """Joins what imaplib splits at each literal, since the UID may come before or after it."""
    responses: list[Response] = []
    for piece in filter(None, pieces):
        text, literal = piece if isinstance(piece, tuple) else (piece, None)
        if responses and not _STARTS_RESPONSE.match(text):
            before, earlier_literal = responses.pop()
            text, literal = before + text, earlier_literal or literal
        responses.append((text, literal))
    return ((int(uid[1]), response) for response in responses if (uid := _UID.search(response[0])))


def _message(uid: int, text: bytes, data: bytes | None) -> Fetched:
    if not data:
        return Fetched(uid, fault=DataError("not mail: the server sent nothing for it"))
    written = _DATE.search(text)
    try:
        date = parsedate_tz(written[1].decode()) if written else None
        arrival = float(mktime_tz(date)) if date else 0
    except (ValueError, OverflowError):
        arrival = 0
    return Fetched(uid, data, arrival if arrival > 0 else None)
