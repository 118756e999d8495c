"""The one place that settles a message's label, and how far it is believed, from all that speaks of it.

Strongest first: a correction, a move, and then the standing of each copy.
"""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from spamnb.mailboxes import Standing
from spamnb.settings import HAM, SPAM, Credence
from spamnb.store.entries import OUTVOTED, Correction, Entry

if TYPE_CHECKING:
    from spamnb.batch.copies import Copy

_CREDENCE: dict[int, Credence] = {
    Standing.VIEW: Credence.READ,
    Standing.UNREAD: Credence.UNREAD,
    Standing.READ: Credence.READ,
    Standing.MARKED: Credence.MOVED,
}
_IN_INBOX = (Standing.UNREAD, Standing.READ)
_WITHOUT_LABEL = (Standing.TRASH, Standing.SENT)
# A copy that a server stamped so much later is another delivery, and not the same one moved.
_SECONDS_TO_RESEND = 600


class Past(NamedTuple):
    """What the ledger knows of a message."""

    entry: Entry
    standings: Sequence[int] = ()  # of its known copies that this run met
    is_elsewhere: bool = False  # it has copies in folders that this run did not list
    is_young: bool = False  # it had only just come when it was last seen
    has_stayed: bool = False  # what was read only replaces copies in the same folders, so nobody moved it


class Ruling(NamedTuple):
    label: str | None  # None: it teaches nothing
    credence: int
    correction: Correction | None = None  # the one that holds from now on
    disputed: bool = False  # it was filed under more than one label
    overruled: bool = False  # a correction prevailed over its folder
    rescued: bool = False  # it came out of Junk, where a copy may linger


def settle(
    copies: "Sequence[Copy]",
    correction: Correction | None = None,
    past: Past | None = None,
    *,
    singled_out: bool = False,
) -> Ruling:
    """copies are those just read. singled_out: the user named only a few messages, as for mistakes."""
    if len(copies) == 1 and not (correction or past or copies[0].alone):
        return Ruling(copies[0].label, _CREDENCE.get(copies[0].standing, Credence.FILED))
    copies = _without_forgeries(copies, past)
    votes = [(copy.standing, copy.label) for copy in copies if not copy.alone]
    if past:
        label = past.entry.label
        votes += [(at, None if at in _WITHOUT_LABEL else label) for at in past.standings if at != OUTVOTED]
    filed = _by_folders(votes, copies, past)
    if named := {copy.label for copy in copies if copy.alone and copy.label}:
        label = _safest(named)
        agreed = filed.label == label and bool(votes or (past and past.is_elsewhere))
        disputed = len(named) > 1 or bool(votes and filed.label and not agreed)
        credence = _insisted(label, past, singled_out=singled_out)
        return Ruling(label, credence, Correction(label, agreed), disputed)
    if not correction:
        return filed
    labels = {label for _, label in votes if label}
    if labels and filed.label == correction.label:
        credence = min(_insisted(correction.label, past, singled_out=True), Credence.MOVED)
        return filed._replace(credence=credence, correction=correction._replace(filed=True))
    if correction.filed and labels and (correction.label not in labels or filed.rescued):
        return filed
    credence = _insisted(correction.label, past, singled_out=True)
    return Ruling(correction.label, credence, correction, overruled=any(copy.label for copy in copies))


def _without_forgeries(copies: "Sequence[Copy]", past: Past | None) -> "Sequence[Copy]":
    """Anybody can wrap a message that the user keeps in a report, and send it to be junked, or not."""
    if past and past.entry.label and (past.standings or past.is_elsewhere):
        arrival = past.entry.arrival
    else:
        arrival = min(
            (copy.arrival for copy in copies if copy.label and not copy.is_wrapped), default=math.inf
        )
    return [copy for copy in copies if copy.alone or not (copy.is_wrapped and _is_sent_again(copy, arrival))]


def _by_folders(votes: list[tuple[int, str | None]], copies: "Sequence[Copy]", past: Past | None) -> Ruling:
    strongest = max((standing for standing, _ in votes), default=OUTVOTED)
    labels = {label for standing, label in votes if standing == strongest and label}
    label, credence = _safest(labels) if labels else None, _CREDENCE.get(strongest, Credence.FILED)
    disputed = len({label for standing, label in votes if standing >= Standing.JUNK and label}) > 1
    if not past or not (before := past.entry).label:
        return Ruling(label, credence, disputed=disputed)
    unchanged = Ruling(before.label, before.credence)
    if not label:
        # People trash good mail too, so this is no sign of spam. But nobody vouches for it any more.
        has_gone = strongest == Standing.TRASH or not (votes or past.is_elsewhere)
        return (
            Ruling(None, credence)
            if has_gone and past.is_young and before.credence <= Credence.READ
            else unchanged
        )
    if before.label == SPAM and strongest <= Standing.JUNK:
        moved = [
            copy for copy in copies if copy.standing in _IN_INBOX and not _is_sent_again(copy, before.arrival)
        ]
        if moved and not past.has_stayed and all(copy.standing != Standing.JUNK for copy in copies):
            return Ruling(HAM, Credence.MOVED, rescued=True)
        if label != SPAM and (strongest != Standing.VIEW or not copies):
            return unchanged
    if label != before.label:
        return Ruling(label, credence if past.has_stayed else Credence.MOVED, disputed=disputed)
    return Ruling(
        label, before.credence if before.credence >= Credence.MOVED else credence, disputed=disputed
    )


def _insisted(label: str | None, past: Past | None, *, singled_out: bool) -> int:
    """The credence of a label that the user gave to this very message."""
    if not past or not past.entry.label:
        return Credence.CORRECTED if singled_out else Credence.FILED
    if past.entry.label == label and past.entry.credence >= Credence.FILED:
        return past.entry.credence
    return Credence.MOVED


def _is_sent_again(copy: "Copy", arrival: float) -> bool:
    return copy.is_stamped and copy.arrival > arrival + _SECONDS_TO_RESEND


def _safest(labels: set[str]) -> str:
    """Ham, since junking good mail is the worse mistake; among other classes, the first by name."""
    return HAM if HAM in labels else min(labels)
