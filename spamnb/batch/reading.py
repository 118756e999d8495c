"""The work of a worker: from a batch of mail to bags of words. One bad message never stops the rest."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

from spamnb.bayes.arrays import Ints
from spamnb.bayes.bags import HASH_BITS, Bags
from spamnb.errors import SpamnbError
from spamnb.features.tokens import Texts, Tokens, texts_of
from spamnb.mailboxes import Mail
from spamnb.mailboxes.types import cause_of
from spamnb.message import Message, identity, parse
from spamnb.settings import Settings

Item = TypeVar("Item")
Problems = list[tuple[str, str]]


class BatchBags(NamedTuple):
    sources: list[str]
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


def read_identities(mails: list[Mail]) -> tuple[list[tuple[bytes, bool]], Problems]:
    """Each message's identity, and whether it was named by itself."""
    return read_each(mails, lambda mail, message: (identity(message), mail.alone))


def read_bags(
    mails: list[Mail], settings: Settings, counted: bool, spelled: bool
) -> tuple[BatchBags, Problems]:
    read, problems = read_each(mails, lambda mail, message: (mail.source, texts_of(message, settings)))
    return bags_of(read, settings, counted, spelled), problems


def bags_of(read: list[tuple[str, Texts]], settings: Settings, counted: bool, spelled: bool) -> BatchBags:
    tokens = Tokens([texts for _, texts in read])
    keys, bags = tokens.bags(counted=counted).indexed()
    return BatchBags([source for source, _ in read], keys, bags, tokens.spellings() if spelled else {})


def read_tokens(mails: list[Mail], settings: Settings) -> tuple[list[tuple[str, dict[str, int]]], Problems]:
    """Each message's source, and its tokens as text, sorted within each group, with their counts."""
    (sources, keys, bags, spellings), problems = read_bags(mails, settings, counted=True, spelled=True)
    found = []
    for row, source in enumerate(sources):
        bag = bags.between(row, row + 1)
        assert bag.counts is not None
        counted = zip(keys[bag.tokens].tolist(), bag.counts.tolist(), strict=True)
        in_order = sorted((key >> HASH_BITS, spellings[key], count) for key, count in counted)
        found.append((source, {token: count for _, token, count in in_order}))
    return found, problems
