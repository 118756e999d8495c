"""Turns the sources that a user named into one stream of messages."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING

from spamnb.errors import MissingError
from spamnb.mailboxes.formats.index import scan_index
from spamnb.mailboxes.local import LocalScan
from spamnb.mailboxes.mail import Mail
from spamnb.mailboxes.standing import Known
from spamnb.mailboxes.tree import Inode, inode_of
from spamnb.mailboxes.types import STDIN, Source, Survey, is_url

if TYPE_CHECKING:
    from spamnb.mailboxes.imap import Login


def scan(
    sources: Sequence[Source],
    survey: Survey,
    *,
    labelled: bool = True,
    known: Known | None = None,
    login: "Login | None" = None,
) -> Iterator[Mail]:
    """The messages of the sources, lazily and in a fixed order. The survey fills as they are taken.

    A missing source, or a lone message without a label, is refused at once. A message whose
    place is `known` is counted but not yielded.
    """
    named = _inodes(sources)
    is_known = known or (lambda place, standing: False)

    def account(source: Source) -> Iterator[Mail]:
        from spamnb.mailboxes.imap import scan_account

        return scan_account(source, survey, labelled=labelled, known=known, login=login, beside=sources)

    def messages_of(source: Source) -> Iterable[Mail]:
        if is_url(source.location):
            return account(source)
        if source.kind == "index":
            return scan_index(source.location, survey, labelled, is_known)
        return LocalScan(source, survey, labelled, is_known, named)

    return chain.from_iterable([messages_of(source) for source in sources])


def _inodes(sources: Sequence[Source]) -> set[Inode]:
    inodes = set()
    for location, _, kind in sources:
        if is_url(location) or (location == STDIN and kind != "index"):
            continue
        try:
            inodes.add(inode_of(os.stat(location)))
        except (FileNotFoundError, NotADirectoryError, ValueError):
            raise MissingError(f"no such file or folder: {location}") from None
        except OSError:
            continue  # reported with its cause when its turn comes
    return inodes
