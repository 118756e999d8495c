"""Finds the messages that an IMAP URL names, and counts each in its folder."""

import time
from collections.abc import Iterator
from contextlib import ExitStack

from spamnb.errors import MissingError
from spamnb.mailboxes.formats import DELETED
from spamnb.mailboxes.imap.failures import Refused
from spamnb.mailboxes.imap.fetching import fetch
from spamnb.mailboxes.imap.folders import INBOX, ServerFolder
from spamnb.mailboxes.imap.login import Login
from spamnb.mailboxes.imap.session import Selected, Session
from spamnb.mailboxes.imap.url import parse_url
from spamnb.mailboxes.labels.labeller import Decision, Labeller
from spamnb.mailboxes.mail import Mail, place_of
from spamnb.mailboxes.standing import Known, Standing
from spamnb.mailboxes.types import Folder, Source, Survey


class AccountScan:
    def __init__(self, source: Source, survey: Survey, labelled: bool, known: Known, login: Login) -> None:
        self._url = parse_url(source.location)
        self._survey, self._known = survey, known
        with ExitStack() as on_failure:
            self._session = on_failure.enter_context(Session(self._url, login))
            self._decisions = self._decide(self._session.folders(), source, labelled)
            on_failure.pop_all()

    def __iter__(self) -> Iterator[Mail]:
        with self._session:
            self._session.check()  # the sources before this one may have taken hours
            for folder, decision in self._decisions.items():
                row = self._survey.folder(self._url.of_folder(folder.name), decision.label, decision.skipped)
                try:
                    if row.skipped:
                        row.messages += self._session.count(folder)
                    else:
                        yield from self._messages(self._session.select(folder), row)
                except Refused as error:
                    self._survey.problems.append((row.name, f"unreadable: {error}"))

    def _decide(
        self, folders: list[ServerFolder], source: Source, labelled: bool
    ) -> dict[ServerFolder, Decision]:
        if not self._url.folder:
            labeller = Labeller(source, (), labelled)
            return {
                folder: Decision(skipped=folder.skipped)
                if folder.skipped
                else labeller.decide(_below_inbox(folder))
                for folder in folders
            }
        named = self._named_among(folders)
        labeller = Labeller(source, named.levels, labelled)
        if source.kind != "by-folder":
            return {named: labeller.decide(())}
        depth = len(named.levels)
        inside = [folder for folder in folders if folder.levels[:depth] == named.levels]
        return {folder: labeller.decide(folder.levels[depth:]) for folder in inside}

    def _named_among(self, folders: list[ServerFolder]) -> ServerFolder:
        wanted = INBOX if self._url.folder.upper() == INBOX else self._url.folder
        for folder in folders:
            if folder.name == wanted:
                return folder
        names = ", ".join(folder.name for folder in folders[:20])
        raise MissingError(f"{self._url.account} has no folder {wanted}; it has {names}")

    def _messages(self, selected: Selected, row: Folder) -> Iterator[Mail]:
        url, folder = self._url, selected.folder
        folder_url = url.of_folder(folder.name)
        uids = self._uids(selected, folder_url)
        row.messages += len(uids)
        home = (url.account, url.port, folder.wire_name, selected.uid_validity)
        places = {uid: place_of(row.label, *home, uid) for uid in uids}
        alone = url.uid is not None
        wanted = [uid for uid in uids if alone or not self._known(places[uid], Standing.NAMED)]
        now = time.time()
        for uid, data, arrival, fault in fetch(self._session, selected, wanted):
            name = url.of_message(folder.name, selected.uid_validity, uid)
            if fault:
                row.messages -= 1
                self._survey.problems.append((name, str(fault)))
            else:
                yield Mail(name, row.label, row.name, len(data), arrival, now, data, places[uid], alone)

    def _uids(self, selected: Selected, folder_url: str) -> list[int]:
        url = self._url
        if url.uid_validity not in (None, selected.uid_validity):
            raise MissingError(f"the server has renumbered {folder_url} since that URL was written")
        uids = self._session.search(selected, "UNDELETED")
        if url.uid is not None:
            if url.uid not in uids:
                raise MissingError(f"{folder_url} has no message with UID {url.uid}")
            return [url.uid]
        if (deleted := selected.messages - len(uids)) > 0:
            self._survey.folder(f"{folder_url} [{DELETED}]", None, DELETED).messages += deleted
        return uids


def _below_inbox(folder: ServerFolder) -> tuple[str, ...]:
    """Some servers keep every folder inside the inbox, which says nothing about any of them."""
    return folder.levels[1:] if folder.levels[0] == INBOX and len(folder.levels) > 1 else folder.levels
