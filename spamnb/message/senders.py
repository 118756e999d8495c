"""Reads what a message's header says about its sender and recipients. training/trust.py weighs it.

Training, evaluating and classifying all call `read_sender_info`, so a new fact about senders is added there.
Models store addresses and Message-IDs only as digests.
"""

import re
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from xxhash import xxh3_64_digest

from spamnb.filter_marks import MARK_FIELDS, has_spam_mark
from spamnb.message.addresses import Address, addresses_in, ascii_host, registrable_domain, sender_of
from spamnb.message.authentication import Authentication, authentication_of, read_results
from spamnb.message.parsing import Message
from spamnb.settings import HAM, SPAM


class Role(IntEnum):
    """What a message showed of an address, a domain, a list or a Message-ID. Models store these numbers."""

    WRITTEN_TO = 0  # the user wrote to this address
    ASKED = 1  # the user wrote this message; the detail is its recipients
    OWN = 2  # mail in Sent came from this address; the detail is its recipients
    LIST = 3  # a message named this address as its mailing list's; the detail is the proof of that
    CLAIMED = 4  # a message had this sender or answered this Message-ID; the detail is the proof of that
    MARKED = 5  # the same, and the user filed it as spam
    SWEPT = 6  # in format 2, a sweep moved the message with this identity to Junk
    PENDING = 7  # an earlier release learned the message, and its sender is yet to be read; it has no digest
    DELETED_READ = 8  # the user read and then deleted the message with this identity
    DELIVERED_TO = 9  # the user's server delivered mail for this address
    ORIGIN = 10  # good mail came from this domain or list; the detail is the proof of that


# How far a claim is proved. A failed sender is one that is ambiguous, or that a server found forged.
VERIFIED, UNVERIFIED, FAILED = b"v", b"u", b"f"

Contact = tuple[bytes, int, bytes]  # a digest, its role, and a detail
DIGEST_BYTES = 8
_RECORD = b"r"  # starts the digest of a record

_MAX_FIELD_LENGTH, _MAX_REFERENCES = 20_000, 20
_BRACKETED = re.compile(rb"<([^<>]*+)>")
_RECIPIENTS = (b"to", b"cc", b"bcc")
_DELIVERED_TO = (b"delivered-to", b"x-original-to", b"envelope-to")
_LIST_ADDRESSES = (b"list-post", b"x-beenthere", b"x-mailing-list")
_LIST_FIELDS = (*_LIST_ADDRESSES, b"list-id", b"mail-followup-to", b"newsgroups")
_LIST_DOMAINS = ("googlegroups.com", "groups.io")


class SenderInfo(NamedTuple):
    """The facts about one message's sender. They are plain values, so that `marshal` can store them."""

    address: str = ""  # the canonical From address; the first, if From is ambiguous
    proof: bytes = FAILED  # of that address
    list_id: str = ""
    origin: str = ""  # "list:ID" for list mail, the address for free mail, and otherwise "@domain"
    record: bytes = b""  # if the origin is verified, a digest of it and of who vouches for it
    is_open_list: bool = False  # it came through a list that others can post to
    answers: tuple[bytes, ...] = ()  # digests of the Message-IDs that it says it answers
    contacts: tuple[Contact, ...] = ()  # whom the user wrote to in it, or whom it was delivered for
    is_reply: bool = False
    was_filtered: bool = False  # another filter had called it spam; read only where it is not labelled ham
    was_read: bool = False  # it lies in Trash, marked as read


def read_sender_info(
    message: Message, label: str | None = None, *, is_sent: bool = False, will_score: bool = False
) -> SenderInfo:
    """Reads the facts about a message's sender, leaving out those that its label or use does not need."""
    if is_sent:
        return SenderInfo(contacts=_contacts_of_sent(message))
    first, sender, checks = message.first, sender_of(message), authentication_of(message)
    named = sender or next(iter(addresses_in(first.get(b"from", b""))), None)
    address, proof = named.canonical if named else "", _proof_of(sender, message, checks)
    list_id = _list_id(first[b"list-id"]) if b"list-id" in first else ""
    voucher = sender.domain if sender and proof == VERIFIED else ""
    is_open_list = b"@" in first.get(b"list-post", b"")
    if list_id:
        origin = f"list:{list_id}"
        if checks.verifies(domain := registrable_domain(list_id)):
            is_open_list, voucher = is_open_list or domain != voucher, domain
    else:
        origin = "" if not sender else address if sender.is_freemail else f"@{sender.domain}"
    return SenderInfo(
        address,
        proof,
        list_id,
        origin,
        # With the server's name in it, results that a forger wrote in another name open no record.
        _RECORD + digest_of(f"{checks.server} {voucher} {origin}") if voucher else b"",
        is_open_list,
        _answers(message) if will_score or label == SPAM else (),
        _contacts_of_ham(message, checks) if label == HAM else (),
        b"in-reply-to" in first,
        label != HAM and was_filtered(message),
    )


def was_filtered(message: Message) -> bool:
    """Tells whether another filter's header calls the message spam."""
    return any(
        has_spam_mark(b"%b: %b" % (name, value))
        for name in filter(message.first.__contains__, MARK_FIELDS)
        for value in message.fields.values_of(name)
    )


def digest_of(text: str) -> bytes:
    """Gives the digest under which a model stores an address, an origin or a record."""
    return xxh3_64_digest(text.encode())


def is_record(digest: bytes) -> bool:
    """Tells whether a stored digest is that of a verified sender's record."""
    return len(digest) == len(_RECORD) + DIGEST_BYTES


def _proof_of(sender: Address | None, message: Message, checks: Authentication) -> bytes:
    """Tells how far the From address is proved."""
    if not sender:
        return FAILED
    if checks.verifies(sender.domain) and not any(each[:2] == ("dmarc", "fail") for each in checks.checks):
        return VERIFIED
    first, local = message.first, sender.local.encode()
    if b"authentication-results" in first:
        # A sender gains nothing by forging a failure, so here any server is believed.
        fields = message.fields.values_of(b"authentication-results")
        results = {check[:2] for value in fields[:_MAX_REFERENCES] for check in read_results(value).checks}
        failed = {method for method, result in results if result in ("fail", "softfail")}
        if failed & {"dmarc", "compauth"} or (failed and not any(result == "pass" for _, result in results)):
            return FAILED
    # Forgers like to pose as the recipient, or as the list.
    for name in (*_DELIVERED_TO, *_LIST_ADDRESSES):
        if name in first and local in first[name].lower() and sender.canonical in _addresses(first[name]):
            return FAILED
    return UNVERIFIED


def _contacts_of_sent(message: Message) -> tuple[Contact, ...]:
    """Gives the user's own address, the recipients and the Message-ID of mail that lies in Sent."""
    first = message.first
    authors = _addresses(first.get(b"from", b""))
    if any(name.startswith(b"resent-") for name in first) or set(_delivered_to(message)) - set(authors):
        return ()  # somebody else wrote it
    named = [each for name, value in message.fields if name in _RECIPIENTS for each in addresses_in(value)]
    people = [digest_of(each.canonical) for each in named if not _is_on_a_list_host(each)]
    contacts = [(digest_of(author), Role.OWN, b"".join(people)) for author in authors]
    if not _is_automatic(message):
        contacts += [(person, Role.WRITTEN_TO, b"") for person in people]
        # Anybody can read the Message-ID of a post to a list.
        if 0 < len(people) == len(named) and first.keys().isdisjoint(_LIST_FIELDS):
            ids = _message_ids(first.get(b"message-id", b""))
            contacts += [(each, Role.ASKED, b"".join(people)) for each in ids[:1]]
    return tuple((digest, role.value, detail) for digest, role, detail in contacts)


def _contacts_of_ham(message: Message, checks: Authentication) -> tuple[Contact, ...]:
    """Gives the addresses for which a message was delivered, and that of the list that it came through."""
    contacts = [(digest_of(each), Role.DELIVERED_TO.value, b"") for each in _delivered_to(message)]
    field = next(filter(None, map(message.first.get, _LIST_ADDRESSES)), b"")
    for each in addresses_in(_without_mailto(field)) if field else ():
        proof = VERIFIED if checks.verifies(each.domain) and not each.is_freemail else UNVERIFIED
        contacts.append((digest_of(each.canonical), Role.LIST.value, proof))
    return tuple(contacts)


def _delivered_to(message: Message) -> list[str]:
    """Gives the recipients that the user's server noted above its Received line, where no sender writes."""
    found: list[str] = []
    for name, value in message.fields:
        if name == b"received":
            break
        if name in _DELIVERED_TO:
            found += _addresses(value)
    return found


def _answers(message: Message) -> tuple[bytes, ...]:
    """Gives digests of the Message-IDs that a message answers, unless it came through a list."""
    first = message.first
    answered = first.get(b"in-reply-to", b"") + first.get(b"references", b"")[-_MAX_FIELD_LENGTH // 2 :]
    if not answered or not first.keys().isdisjoint(_LIST_FIELDS):
        return ()
    ids = list(dict.fromkeys(_message_ids(answered)))
    return (*ids[:1], *ids[1:][-_MAX_REFERENCES:])


def _is_automatic(message: Message) -> bool:
    """Tells whether a program wrote the message, as it does a vacation reply."""
    first = message.first
    return (
        first.get(b"auto-submitted", b"no")[:2].lower() != b"no"
        or first.get(b"precedence", b"").strip().lower() in (b"auto_reply", b"bulk", b"junk")
        or not first.keys().isdisjoint((b"x-autoreply", b"x-autorespond"))
        or first.get(b"content-type", b"").lower().startswith(b"multipart/report")  # a read receipt
    )


def _is_on_a_list_host(address: Address) -> bool:
    is_subdomain = address.host != address.domain
    return address.domain in _LIST_DOMAINS or (is_subdomain and address.host.startswith(("lists.", "list.")))


@lru_cache(maxsize=256)
def _list_id(value: bytes) -> str:
    """Gives the identifier in a List-Id field, without its description."""
    *_, name = value[-400:], *_BRACKETED.findall(value[-400:])
    return ascii_host(b"".join(name.split()).decode(errors="replace"))


@lru_cache(maxsize=256)
def _addresses(value: bytes) -> tuple[str, ...]:
    return tuple(each.canonical for each in addresses_in(_without_mailto(value)))


@lru_cache(maxsize=256)
def _without_mailto(value: bytes) -> bytes:
    """Turns the links of a field such as List-Post into plain addresses."""
    return re.sub(rb"(?i)<mailto:([^<>?]*+)[^<>]*+>", rb"<\1>", value[:_MAX_FIELD_LENGTH])


def _message_ids(value: bytes) -> list[bytes]:
    """Gives a digest of each Message-ID in a field."""
    found = _BRACKETED.findall(value[:_MAX_FIELD_LENGTH])
    return [xxh3_64_digest(b"<%b>" % b"".join(each.split())) for each in found if each.strip()]
