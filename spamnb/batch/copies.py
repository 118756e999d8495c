"""What training keeps of each copy of a message that it reads."""

from collections.abc import Sequence
from typing import NamedTuple

from spamnb.features.tokens import Texts, Tokens, texts_of, views_of
from spamnb.mailboxes import Mail, Standing
from spamnb.message import Message, arrival_time, identities_of, identity, originals_in
from spamnb.message.correspondence import Told, claims_of, told_by_ham, told_by_sent, was_filtered
from spamnb.settings import HAM, SPAM, Settings

_HEADING_LENGTH = 300
_NO_TEXTS = Texts([(0, b""), (0, b"")])


class Copy(NamedTuple):
    """One copy of a message, as it was found."""

    identity: bytes
    formers: list[bytes]  # the other identities under which a model may hold it
    label: str | None  # None in Trash and Sent, where it has no text or bag either
    standing: int
    arrival: float
    is_stamped: bool  # a mail server gave that time, so moving the message cannot change it
    is_wrapped: bool  # it came inside another message, whose sender may have forged it
    was_filtered: bool  # a filter has called it spam
    is_reply: bool
    claims: list[bytes]  # of spam, or if asked for: its sender, and what it says it answers
    told: list[Told]  # of other mail: whom the user wrote to, or which list it came through
    folder: str
    alone: bool  # named by itself, as a correction is
    place: int | None
    source: str
    subject: str
    sender: bytes  # the From field, not decoded
    text: bytes  # its subject and body, from which its words can be spelled
    further_views: list[bytes]  # their bags, if they were asked for
    bag: bytes  # as Bags.pack() gives it


class Reading(NamedTuple):
    """What is wanted of each message."""

    settings: Settings
    to_judge: bool = False  # it will be scored too, so all its views and its claims are needed
    formers: bool = True  # false if the model is known to hold nothing from an earlier version


def read_copies(mail: Mail, outer: Message, reading: Reading) -> list[tuple[Copy, Texts]]:
    """What is to be learned of a message: as a rule itself. Bags are quicker to make for many at once."""
    originals = [outer] if mail.standing == Standing.SENT else originals_in(outer, mail.forwarded)
    return [_read_copy(mail, message, outer, reading) for message in originals]


def _read_copy(mail: Mail, message: Message, outer: Message, reading: Reading) -> tuple[Copy, Texts]:
    settings, to_judge, formers = reading
    if not mail.label:
        texts, *further = [_NO_TEXTS]
    else:
        texts, *further = views_of(message, settings) if to_judge else [texts_of(message, settings)]
    identities = identities_of(message, outer) if formers or message is not outer else [identity(message)]
    # What is inside was written by the sender, stamps and all. In Junk, that is a spammer.
    delivered = message if mail.forwarded and mail.standing != Standing.JUNK else outer
    is_spam, is_sent = mail.label == SPAM, mail.standing == Standing.SENT
    copy = Copy(
        identities[0],
        identities[1:],
        mail.label,
        int(mail.standing),
        arrival_time(delivered, mail.stamp, mail.mtime),
        b"received" in delivered.first,
        delivered is not message,
        is_spam and (delivered is not message or was_filtered(message)),
        b"in-reply-to" in message.first,
        claims_of(message) if is_spam or to_judge else [],
        told_by_ham(message) if mail.label == HAM else told_by_sent(message) if is_sent else [],
        mail.folder,
        mail.alone,
        mail.place,
        mail.source,
        message.subject[:_HEADING_LENGTH],
        message.first.get(b"from", b"")[:_HEADING_LENGTH],
        texts.content,
        Tokens(further).bags(counted=settings.counts_repeats).pack() if further else [],
        b"",
    )
    return copy, texts


def with_bags(read: Sequence[tuple[Copy, Texts]], settings: Settings) -> list[Copy]:
    bags = Tokens([texts for _, texts in read]).bags(counted=settings.counts_repeats)
    return [Copy(*copy[:-1], bag) for (copy, _), bag in zip(read, bags.pack(), strict=True)]
