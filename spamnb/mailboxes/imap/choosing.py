"""Chooses the folders that an IMAP URL names, and decides what each is taken as."""

from spamnb.errors import MissingError
from spamnb.mailboxes.imap.folders import INBOX, ServerFolder
from spamnb.mailboxes.imap.url import ImapUrl, parse_url
from spamnb.mailboxes.labels.labeller import Decision, Labeller
from spamnb.mailboxes.types import Source


def decisions_for(
    source: Source, folders: list[ServerFolder], labelled: bool
) -> dict[ServerFolder, Decision]:
    url = parse_url(source.location)
    if not url.folder:
        labeller = Labeller(source, (), labelled)
        return {
            folder: Decision(skipped=folder.skipped)
            if folder.skipped
            else labeller.decide(_below_inbox(folder))
            for folder in folders
        }
    named = _named_among(folders, url)
    labeller = Labeller(source, named.levels, labelled)
    if source.kind != "by-folder":
        return {named: labeller.decide(())}
    depth = len(named.levels)
    inside = [folder for folder in folders if folder.levels[:depth] == named.levels]
    return {folder: labeller.decide(folder.levels[depth:]) for folder in inside}


def _named_among(folders: list[ServerFolder], url: ImapUrl) -> ServerFolder:
    for folder in folders:
        if folder.name == url.folder:
            return folder
    names = ", ".join(folder.name for folder in folders[:20])
    raise MissingError(f"{url.account} has no folder {url.folder}; it has {names}")


def _below_inbox(folder: ServerFolder) -> tuple[str, ...]:
    """Some servers keep every folder inside the inbox, which says nothing about any of them."""
    return folder.levels[1:] if folder.levels[0] == INBOX and len(folder.levels) > 1 else folder.levels
