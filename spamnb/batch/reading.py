"""The work of a worker: from a batch of mail to bags of words. One bad message never stops the rest."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from spamnb.bayes.arrays import Ints
from spamnb.bayes.bags import HASH_BITS, Bags
from spamnb.errors import SpamnbError
from spamnb.features.tokens import MOST_ROWS, Texts, Tokens, texts_of, views_of
from spamnb.mailboxes import Mail
from spamnb.mailboxes.types import cause_of
from spamnb.message import Message, decode_header, identities_of, originals_in, parse
from spamnb.message.correspondence import claims_of
from spamnb.settings import Settings

Item = TypeVar("Item")
Problems = list[tuple[str, str]]

_HEADING_LENGTH = 300


class Heading(NamedTuple):
    """What a verdict tells of its message."""

    source: str
    sender: str
    subject: str
    cut_short: tuple[str, ...]
    claims: Sequence[bytes] = ()  # if they were asked for


class BatchBags(NamedTuple):
    headings: list[Heading]
    views: Ints  # how many rows of the bags each message has, its first view first
    keys: Ints
    bags: Bags  # positions among the keys
    spellings: dict[int, str]  # if they were asked for


def read_each(mails: list[Mail], use: Callable[[Mail, Message], Item]) -> tuple[list[Item], Problems]:
    """What use() makes of each message that can be read, and the source and cause of each that cannot."""
    items, problems = [], []
    for mail in mails:
        try:
            items.append(use(mail, parse(mail.read())))
        except SpamnbError as error:
            problems.append((mail.source, cause_of(error)))
        except Exception as error:
            problems.append((mail.source, f"internal error: {error!r}"))
    return items, problems


def read_identities(mails: list[Mail]) -> tuple[list[tuple[list[bytes], bool]], Problems]:
    """The identities of each message that could have been learned, and whether it was named by itself."""
    read, problems = read_each(
        mails,
        lambda mail, outer: [
            (identities_of(original, outer), mail.alone) for original in originals_in(outer, mail.forwarded)
        ],
    )
    return [pair for pairs in read for pair in pairs], problems


def read_views(
    source: str, message: Message, settings: Settings, every_view: bool, claims: bool = False
) -> tuple[Heading, list[Texts]]:
    views = views_of(message, settings) if every_view else [texts_of(message, settings)]
    sender = decode_header(message.first.get(b"from", b"")[:_HEADING_LENGTH])
    subject = message.subject[:_HEADING_LENGTH]
    return Heading(source, sender, subject, message.cut_short, claims_of(message) if claims else ()), views


def read_bags(
    mails: list[Mail],
    settings: Settings,
    counted: bool,
    spelled: bool,
    every_view: bool = False,
    claims: bool = False,
) -> tuple[BatchBags, Problems]:
    read, problems = read_each(
        mails, lambda mail, message: read_views(mail.source, message, settings, every_view, claims)
    )
    return bags_of(read, counted, spelled), problems


def bags_of(read: list[tuple[Heading, list[Texts]]], counted: bool, spelled: bool) -> BatchBags:
    rows = [texts for _, views in read for texts in views]
    parts, spellings = [], {}
    for start in range(0, len(rows) or 1, MOST_ROWS):
        tokens = Tokens(rows[start : start + MOST_ROWS])
        parts.append(tokens.bags(counted=counted))
        spellings.update(tokens.spellings() if spelled else {})
    whole = (
        parts[0]
        if len(parts) == 1
        else Bags.unpack([bag for part in parts for bag in part.pack()], counted=counted)
    )
    views = np.array([len(views) for _, views in read], np.int64)
    return BatchBags([heading for heading, _ in read], views, *whole.indexed(), spellings)


def read_tokens(mails: list[Mail], settings: Settings) -> tuple[list[tuple[str, dict[str, int]]], Problems]:
    """Each message's source, and its tokens as text, sorted within each group, with their counts."""
    (headings, _, keys, bags, spellings), problems = read_bags(mails, settings, counted=True, spelled=True)
    found = []
    for row, heading in enumerate(headings):
        bag = bags.between(row, row + 1)
        assert bag.counts is not None
        counted = zip(keys[bag.tokens].tolist(), bag.counts.tolist(), strict=True)
        in_order = sorted((key >> HASH_BITS, spellings[key], count) for key, count in counted)
        found.append((heading.source, {token: count for _, token, count in in_order}))
    return found, problems
