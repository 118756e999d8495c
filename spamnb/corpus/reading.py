"""The jobs that workers run, which turn a batch of mail into what a command needs.

A message goes from `Mail` (where it lies) to `Message` (parsed), to `TokenText` (its text, ready to split),
to `Bags` (its tokens). For scoring, the bags of many messages travel in one `Batch`. For training, each bag
goes into a `Copy`. A message that cannot be read is reported, and never stops the rest.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple, TypeVar

import numpy as np

from spamnb.bayes.arrays import Ints
from spamnb.bayes.bags import HASH_BITS, Bags, Packed
from spamnb.corpus.intake import BYTES_PER_BATCH, Problems
from spamnb.errors import SpamnbError
from spamnb.features.origins import TokenText
from spamnb.features.tokenizer import bags_of, texts_of, texts_of_ends
from spamnb.mailboxes import LabelSource, Mail
from spamnb.mailboxes.types import cause_of
from spamnb.message import (
    Message,
    arrival_time,
    decode_header,
    identities_of,
    identity,
    originals_in,
    parse,
    parse_all,
)
from spamnb.message.own_verdict import own_verdict, proven_verdict
from spamnb.message.senders import SenderInfo, read_sender_info
from spamnb.message.views import Ends, ends_of
from spamnb.settings import SPAM, Settings

Item = TypeVar("Item")

MAX_SHOWN_LENGTH = 300  # of a subject or a sender
_NO_TEXT = [TokenText([(0, b""), (0, b"")])]


class Batch(NamedTuple):
    """Some messages that are ready to be scored. Each list has one item for each message."""

    sources: list[str]
    senders: list[str]  # the From field, decoded
    subjects: list[str]
    cut_short: list[tuple[str, ...]]  # the limits that kept it from being read in full
    sender_infos: list[SenderInfo]
    identities: list[bytes]  # each is empty unless they were asked for
    ends: list[Ends]  # each is None unless every view was asked for
    views: Ints  # how many rows of the bags each message has, its first view first
    bags: Bags
    token_texts: dict[int, str]  # by key, if they were asked for


class Copy(NamedTuple):
    """What training keeps of one copy of a message. The same message may lie in several folders."""

    identity: bytes
    former_identities: list[bytes]  # the identities under which an earlier release may have learned it
    label: str | None  # None in Trash and Sent, where it has no text or bag either
    label_source: int
    arrival: float
    sort_key: float  # its arrival, unless its source has an order of its own
    is_stamped: bool  # a mail server gave that time, so moving the message cannot change it
    is_wrapped: bool  # it came inside another message, whose sender may have forged it
    folder: str
    is_correction: bool  # named by itself, as a correction is
    copy_key: int | None
    source: str
    subject: str
    sender: bytes  # the From field, not decoded
    own_verdict: str | None  # what `filter` or `serve` wrote into it; outside Junk, only if proven
    is_swept: bool  # a sweep, with any model, put it in this folder
    further_views: tuple[bytes, ...]  # their bags, if it will be scored or is a correction
    ends: Ends  # likewise
    # These three come last, since a Corpus stores them in ways of their own.
    sender_info: SenderInfo
    text: bytes | memoryview  # the words of its subject and body, for the vocabulary
    bag: Packed


def make_batch(
    sources: list[str],
    messages: list[Message],
    settings: Settings,
    *,
    counted: bool,
    with_text: bool = False,
    every_view: bool = False,
    senders: bool = False,
    identities: bool = False,
) -> Batch:
    """Tokenises parsed messages for scoring.

    `counted` keeps how often each token occurs, `with_text` gives the tokens as text too, `every_view` adds a
    bag for each further view, `senders` reads what is needed to tell whether a sender is trusted, and
    `identities` what is needed to find a correction.
    """
    views = texts_of(messages, settings, every_view=every_view)
    ends = [_ends_of(message) if every_view else None for message in messages]
    bags, token_texts = bags_of(list(chain(*views)), counted=counted, with_text=with_text)
    if with_text and any(ends):
        token_texts |= bags_of(texts_of_ends(ends, settings), counted=counted, with_text=True)[1]
    return Batch(
        sources,
        [decode_header(_from_field(message)) for message in messages],
        [message.subject[:MAX_SHOWN_LENGTH] for message in messages],
        [message.cut_short for message in messages],
        [read_sender_info(message, will_score=True) if senders else SenderInfo() for message in messages],
        [identity(message) if identities else b"" for message in messages],
        ends,
        np.array(list(map(len, views)), np.int64),
        bags,
        token_texts,
    )


def read_bags(mails: list[Mail], settings: Settings, **options: bool) -> tuple[Batch, Problems]:
    """Reads, parses and tokenises mail for scoring. The options are those of `make_batch`."""

    def convert(some: list[Mail], messages: list[Message]) -> list[Batch]:
        return [make_batch([mail.source for mail in some], messages, settings, **options)]

    parts, problems = read_together(mails, convert)
    *lists, views, bags, token_texts = zip(*(parts or convert([], [])), strict=True)
    texts = {key: text for some in token_texts for key, text in some.items()}
    joined = [list(chain(*each)) for each in lists]
    return Batch._make((*joined, np.concatenate(views), Bags.joined(bags), texts)), problems


def read_tokens(mails: list[Mail], settings: Settings) -> tuple[list[tuple[str, dict[str, int]]], Problems]:
    """Gives each message's source and the count of each of its tokens, sorted by group and then by text."""
    batch, problems = read_bags(mails, settings, counted=True, with_text=True)
    found = []
    for row, source in enumerate(batch.sources):
        bag = batch.bags.between(row, row + 1)
        assert bag.counts is not None
        counted = zip(bag.tokens.tolist(), bag.counts.tolist(), strict=True)
        in_order = sorted((key >> HASH_BITS, batch.token_texts[key], count) for key, count in counted)
        found.append((source, {token: count for _, token, count in in_order}))
    return found, problems


def make_copies(
    mails: list[Mail],
    messages: list[Message],
    settings: Settings,
    *,
    will_score: bool = False,
    find_former: bool = True,
) -> list[Copy]:
    """Tokenises parsed messages for training. Of a filter's report or a forward, it takes what is inside.

    `will_score` adds all that scoring needs. `find_former` is for models that earlier releases trained.
    """
    found = [
        (mail, outer, message)
        for mail, outer in zip(mails, messages, strict=True)
        for message in (
            [outer] if mail.label_source == LabelSource.SENT else originals_in(outer, mail.forwarded)
        )
    ]
    labelled = [message for mail, _, message in found if mail.label]
    every_view = will_score or any(mail.is_correction for mail in mails)
    texts = iter(texts_of(labelled, settings, every_view=every_view))
    views = [next(texts) if mail.label else _NO_TEXT for mail, _, _ in found]
    bags = iter(bags_of(list(chain(*views)), counted=settings.counts_repeats)[0].pack())
    return [
        _copy_of(
            mail,
            outer,
            message,
            b" ".join([view.content for view in own]) if mail.is_correction else own[0].content,
            list(islice(bags, len(own))),
            will_score,
            find_former,
        )
        for (mail, outer, message), own in zip(found, views, strict=True)
    ]


def _copy_of(
    mail: Mail,
    outer: Message,
    message: Message,
    text: bytes,
    bags: Sequence[bytes],
    will_score: bool,
    find_former: bool,
) -> Copy:
    """Builds the record of `message`, which is `outer` or came inside it. There is a bag for each view."""
    # The headers inside were written by the sender. In Junk that is a spammer, so their dates don't count.
    delivered = message if mail.forwarded and mail.label_source != LabelSource.JUNK else outer
    is_wrapped, is_sent = delivered is not message, mail.label_source == LabelSource.SENT
    arrival = arrival_time(delivered, mail.stamp, mail.mtime)
    sender_info = read_sender_info(message, mail.label, is_sent=is_sent, will_score=will_score)
    identities = identities_of(message, outer) if find_former or message is not outer else [identity(message)]
    if is_wrapped and mail.label == SPAM:
        sender_info = sender_info._replace(was_filtered=True)  # a filter wrapped it
    elif mail.label_source == LabelSource.TRASH and not is_wrapped and own_verdict(outer) != SPAM:
        sender_info = sender_info._replace(was_read=mail.is_read)
    return Copy(
        identities[0],
        identities[1:],
        mail.label,
        int(mail.label_source),
        arrival,
        arrival if mail.order is None else mail.order,
        b"received" in delivered.first,
        is_wrapped,
        mail.folder,
        mail.is_correction,
        mail.copy_key,
        mail.source,
        message.subject[:MAX_SHOWN_LENGTH],
        _from_field(message),
        own_verdict(outer) if mail.label == SPAM else proven_verdict(outer),
        mail.is_swept,
        tuple(bags[1:]),
        _ends_of(message) if will_score or mail.is_correction else None,
        sender_info,
        text,
        bags[0],
    )


def _ends_of(message: Message) -> Ends:
    return ends_of(message.subject[:MAX_SHOWN_LENGTH], message.view)


def _from_field(message: Message) -> bytes:
    return message.first.get(b"from", b"")[:MAX_SHOWN_LENGTH]


def read_originals(
    mails: list[Mail], about: Callable[[Mail, Message], Item]
) -> tuple[list[tuple[list[bytes], Item]], Problems]:
    """Gives the identities of each message that training would learn, and `about()` of it."""
    return read_together(
        mails,
        lambda some, messages: [
            (identities_of(original, outer), about(mail, original))
            for mail, outer in zip(some, messages, strict=True)
            for original in originals_in(outer, mail.forwarded)
        ],
    )


def read_identities(mails: list[Mail]) -> tuple[list[tuple[list[bytes], bool]], Problems]:
    """Gives the identities of each message, and whether the user named that message by itself."""
    return read_originals(mails, lambda mail, _: mail.is_correction)


def read_together(
    mails: list[Mail], convert: Callable[[list[Mail], list[Message]], list[Item]]
) -> tuple[list[Item], Problems]:
    """Parses the mail and calls `convert` on it. Gives the results, and the mail that failed."""
    items: list[Item] = []
    problems: Problems = []
    for readable, contents in _contents_of(mails, problems):
        try:
            items += convert(readable, parse_all(contents.popleft() for _ in readable))  # frees the bytes
        except Exception:
            for mail in readable:  # singly, to find the one at fault
                try:
                    items += convert([mail], [parse(mail.read())])
                except Exception as error:
                    problems.append(_problem(mail, error))
    return items, problems


def _contents_of(mails: list[Mail], problems: Problems) -> Iterator[tuple[list[Mail], deque[bytes]]]:
    """Loads the mail's bytes in groups of limited size, since a compressed file may be huge."""
    readable, contents, size = [], deque[bytes](), 0
    for mail in mails:
        try:
            contents.append(mail.read())
        except Exception as error:
            problems.append(_problem(mail, error))
            continue
        readable.append(mail)
        if (size := size + len(contents[-1])) >= BYTES_PER_BATCH:
            yield readable, contents
            readable, contents, size = [], deque(), 0
    if readable:
        yield readable, contents


def _problem(mail: Mail, error: Exception) -> tuple[str, str]:
    """Gives the source of a message that failed, and the cause in words."""
    return mail.source, cause_of(error) if isinstance(error, SpamnbError) else f"internal error: {error!r}"
