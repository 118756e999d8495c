"""Finds the messages that an IMAP URL names, and fetches the most useful first.

All folders are listed before any message is fetched. If a labelled scan cannot go on, it ends as if it had
finished, so that what it fetched is learned, and the survey says what remains.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from spamnb.errors import AccessError, MissingError, SpamnbError, TemporaryError
from spamnb.mailboxes.formats import DELETED
from spamnb.mailboxes.imap import Login
from spamnb.mailboxes.imap.failures import Forbidden, Refused, Retry, ServerBye
from spamnb.mailboxes.imap.fetch import Extent, fetch_arrivals
from spamnb.mailboxes.imap.folders import ServerFolder, decisions_for
from spamnb.mailboxes.imap.listing import ListedFolder, list_folder
from spamnb.mailboxes.imap.session import SelectedFolder, Session
from spamnb.mailboxes.imap.url import folder_sources, parse_url
from spamnb.mailboxes.labeller import Flags, FolderLabel, Known, LabelSource, was_put_by_sweep
from spamnb.mailboxes.mail import Mail
from spamnb.mailboxes.types import CanOmit, Folder, Remainder, Source, Survey, cause_of
from spamnb.settings import SPAM

FIRST_ROUND_MESSAGES = 25  # of each label; each further round is twice as large
MAX_TRASH_MESSAGES = 1000  # only the latest are fetched

_VIRTUAL_FLAGS = (b"\\all", b"\\flagged", b"\\important")
_UNLABELLED_AT_GMAIL = 'X-GM-RAW "has:nouserlabels -in:inbox -in:sent -in:drafts -in:chats"'


class _PendingMessage(NamedTuple):
    """What is known of a message that is still to be fetched."""

    row: Folder
    label_source: LabelSource
    copy_key: int


@dataclass(eq=False)
class _FolderScan:
    """The progress of a scan in one folder. Its dictionaries are keyed by UID."""

    folder: ServerFolder
    decision: FolderLabel
    rows: list[Folder]  # its row in the survey, then any for messages that $Junk or $NotJunk relabels
    listed: ListedFolder | None = None
    flags: dict[int, Flags] = field(default_factory=dict)
    pending: dict[int, _PendingMessage] = field(default_factory=dict)
    arrivals: dict[int, float] = field(default_factory=dict)
    read_in_trash: set[int] = field(default_factory=set)
    failure: SpamnbError | None = None


class AccountScan:
    """Iterates over the messages that an IMAP URL names, and counts them in the survey.

    `beside` holds every source of the run. A folder that is itself one of them is left to that source's scan.
    """

    def __init__(
        self,
        source: Source,
        survey: Survey,
        labelled: bool,
        known: Known,
        login: Login,
        beside: Sequence[Source] = (),
        can_omit: CanOmit | None = None,
    ) -> None:
        self._url = parse_url(source.location)
        self._survey, self._labelled, self._known = survey, labelled, known
        self._extent: Extent = can_omit or "whole"
        self._retry = Retry()
        with ExitStack() as on_failure:
            self._session = on_failure.enter_context(Session(self._url, login))
            folders = self._retry.call(self._session.folders)
            decisions = decisions_for(source, folders, labelled)
            on_failure.pop_all()
        named = folder_sources(self._url.account, beside).keys() - {self._url.folder}
        self._decisions = {folder: each for folder, each in decisions.items() if folder.name not in named}
        real = [f for f, each in decisions.items() if each.label_source != LabelSource.VIEW and not f.skipped]
        self._virtual_folders = VirtualFolders(self._session, real) if real else None

    def __iter__(self) -> Iterator[Mail]:
        scans = [
            _FolderScan(folder, each, [self._survey.folder(self._url.of_folder(folder.name), *each[:2])])
            for folder, each in self._decisions.items()
        ]
        with self._session:
            self._session.check()  # the sources before this one may have taken hours
            for scan in scans:
                with _recording_failure(scan):
                    self._retry.call(partial(self._list, scan))
            by_user = not any(each.decision.has_keywords_of_a_filter(each.flags.values()) for each in scans)
            for scan in sorted(scans, key=lambda each: b"\\all" not in each.folder.flags):
                with _recording_failure(scan):
                    self._find_pending(scan, by_user)
            for scan, uids in _rounds(scans) if self._labelled else _in_order(scans):
                with _recording_failure(scan):
                    yield from self._retry.iterate(partial(self._fetch, scan, uids))
        self._report_outcome(scans)

    def _list(self, scan: _FolderScan) -> None:
        """Finds a folder's UIDs, and any flags that affect labels. A skipped folder is only counted."""
        label_source = scan.decision.label_source
        if label_source is None:
            scan.rows[0].messages += self._session.count(scan.folder)
            return
        _, selected, uids = listed = list_folder(self._session, scan.folder)
        if label_source in (LabelSource.READ, LabelSource.JUNK):
            scan.flags = listed.flags()
        else:
            scan.flags = dict.fromkeys(uids, Flags.NONE)
        scan.listed = listed
        url, name = self._url, scan.rows[0].name
        if url.uidvalidity not in (None, selected.uidvalidity):
            raise MissingError(f"the server has renumbered {name} since that URL was written")
        if url.uid is not None:
            if url.uid not in uids:
                raise MissingError(f"{name} has no message with UID {url.uid}")
            scan.flags = {url.uid: Flags.NONE}
        elif (deleted := selected.messages - len(uids)) > 0:
            self._survey.folder(f"{name} [{DELETED}]", None, DELETED).messages += deleted

    def _find_pending(self, scan: _FolderScan, users_keywords: bool) -> None:
        """Counts a folder's messages in the survey, and notes as pending those not yet known."""
        if not (listed := scan.listed):
            return
        usual, url = scan.decision, self._url
        rows_by_flags: dict[Flags, tuple[Folder, LabelSource]] = {}
        for flags in sorted(set(scan.flags.values())):
            label, skipped, label_source = usual.for_copy(flags, users_keywords=users_keywords)
            assert label_source is not None
            row = scan.rows[0]
            if label != usual.label:
                scan.rows.append(row := self._survey.folder(f"{row.name} [marked]", label, skipped))
            rows_by_flags[flags] = row, label_source
        for uid, flags in scan.flags.items():
            row, label_source = rows_by_flags[flags]
            row.messages += 1
            copy_key = listed.copy_key(uid, row.label, url)
            if url.uid is not None or not self._known(copy_key, label_source):
                scan.pending[uid] = _PendingMessage(row, label_source, copy_key)
        if scan.pending and self._labelled:
            self._retry.call(partial(self._filter_pending, scan, listed.selected))

    def _filter_pending(self, scan: _FolderScan, selected: SelectedFolder) -> None:
        """Drops old trash and the copies in views, and finds when the rest came and which trash was read."""
        uids = list(scan.pending)
        if scan.decision.label_source == LabelSource.TRASH:
            oldest = list(scan.flags)[-MAX_TRASH_MESSAGES:][0]
            uids = [uid for uid in uids if uid >= oldest]
            scan.read_in_trash = set(self._session.search(selected, "SEEN") if uids else ())
        elif scan.decision.label_source == LabelSource.VIEW and self._virtual_folders:
            uids = self._virtual_folders.only_in(selected, uids)
            scan.rows[0].messages -= len(scan.pending) - len(uids)
        scan.pending = {uid: scan.pending[uid] for uid in uids}
        with suppress(Refused, ServerBye):  # without dates, the order of UIDs serves
            scan.arrivals = {uid: when for uid, when, _ in fetch_arrivals(self._session, selected, uids)}

    def _fetch(self, scan: _FolderScan, uids: list[int]) -> Iterator[Mail]:
        """Yields those of these messages that are still pending, so that a retry fetches none twice."""
        assert scan.listed
        extent: Extent = "header" if scan.decision.label_source == LabelSource.SENT else self._extent
        requested = [uid for uid in uids if uid in scan.pending]
        alone = self._url.uid is not None
        for uid, mail in scan.listed.read(requested, extent):
            row, label_source, key = scan.pending.pop(uid)
            if isinstance(mail, SpamnbError):
                row.messages -= 1
                self._survey.report(scan.listed.source(uid), cause_of(mail))
                if isinstance(mail, Refused) and not row.messages and not alone:
                    scan.failure = mail
            else:
                self._retry.succeeded()
                yield mail._replace(
                    label=row.label,
                    folder=row.name,
                    copy_key=key,
                    is_correction=alone,
                    label_source=label_source,
                    is_read=uid in scan.read_in_trash,
                    is_swept=was_put_by_sweep(scan.flags[uid], in_junk=row.label == SPAM),
                )
        for uid in requested:
            scan.pending.pop(uid, None)  # another client has removed it

    def _report_outcome(self, scans: list[_FolderScan]) -> None:
        """Records in the survey which folders failed, what remains, and whether all was listed."""
        remainders = []
        for scan in scans:
            if not (failure := scan.failure):
                continue
            name, label = scan.rows[0].name, scan.decision.label
            is_permanent = isinstance(failure, Forbidden) or (isinstance(failure, Refused) and not label)
            if (is_permanent and label != SPAM) or scan.decision.label_source is None:
                self._survey.report(name, f"unreadable: {failure}")
            elif scan.pending or not (scan.listed and scan.rows[0].messages):
                remainders.append(Remainder(name, len(scan.pending) or None, str(failure)))
        self._survey.remaining += remainders
        if not self._labelled:
            self._survey.require_complete()
        # A copy that has left one folder may be among those that were not fetched from another.
        if not remainders and self._url.uid is None:
            for scan in scans:
                for row in scan.rows if scan.listed else ():
                    row.listed_location = self._url.of_folder(scan.folder.name)


@contextmanager
def _recording_failure(scan: _FolderScan) -> Iterator[None]:
    """Stores a server's error in the folder's scan instead of raising it, so that other folders go on."""
    try:
        yield
    except (Refused, TemporaryError, AccessError) as error:
        scan.failure = error


def _in_order(scans: list[_FolderScan]) -> Iterator[tuple[_FolderScan, list[int]]]:
    """Yields each folder with all its pending UIDs."""
    return ((scan, list(scan.pending)) for scan in scans if scan.pending)


def _rounds(scans: list[_FolderScan]) -> Iterator[tuple[_FolderScan, list[int]]]:
    """Yields folders with UIDs to fetch, so that even a run that is cut short leaves a usable model.

    The labels take turns in rounds of growing size, spam first, and each label's newest messages come first.
    """
    queues: defaultdict[str | None, list[tuple[_FolderScan, int]]] = defaultdict(list)
    for scan in sorted(scans, key=lambda each: (each.decision.label != SPAM, not each.decision.label)):
        queues[scan.decision.label] += ((scan, uid) for uid in scan.pending)
    for queue in queues.values():
        queue.sort(key=lambda each: (each[0].arrivals.get(each[1], 0), each[1]), reverse=True)
    start, size = 0, FIRST_ROUND_MESSAGES
    while any(len(queue) > start for queue in queues.values()):
        for queue in queues.values():
            uids_by_folder: defaultdict[_FolderScan, list[int]] = defaultdict(list)
            for scan, uid in queue[start : start + size]:
                uids_by_folder[scan].append(uid)
            yield from (pair for pair in uids_by_folder.items() if not isinstance(pair[0].failure, Refused))
        start, size = start + size, 2 * size


class VirtualFolders:
    """Finds the messages of a virtual folder, such as All Mail or Starred, that no real folder holds."""

    def __init__(self, session: Session, folders: list[ServerFolder]) -> None:
        self._session, self._unlisted = session, list(folders)
        self._elsewhere: set[tuple[float, int]] = set()
        self._has_seen_all_mail = False

    def only_in(self, virtual: SelectedFolder, uids: list[int]) -> list[int]:
        """Returns those of the UIDs whose messages are in no other folder.

        Ask about All Mail first: it holds every message, so the other virtual folders then add none.
        """
        if self._session.has_capability("X-GM-EXT-1") and virtual.folder.flags.isdisjoint(_VIRTUAL_FLAGS):
            return uids  # one of the user's labels, which is only named like a virtual folder
        if self._has_seen_all_mail:
            return []
        found = self._in_no_folder(virtual, uids) if uids else []
        self._has_seen_all_mail = b"\\all" in virtual.folder.flags
        return found

    def _in_no_folder(self, virtual: SelectedFolder, uids: list[int]) -> list[int]:
        """Returns the UIDs that no real folder holds, by Gmail's search or by comparing fingerprints."""
        if self._session.has_capability("X-GM-EXT-1"):
            with suppress(Refused):
                return sorted(set(uids).intersection(self._session.search(virtual, _UNLABELLED_AT_GMAIL)))
        # A message has the same arrival time and size in a virtual folder as in its real one.
        while self._unlisted:
            with suppress(Refused):
                folder = self._session.select(self._unlisted[-1])
                self._elsewhere.update(
                    self._fingerprints(folder, self._session.search(folder, "UNDELETED")).values()
                )
            self._unlisted.pop()
        fingerprints = self._fingerprints(virtual, uids)
        return [uid for uid in uids if fingerprints.get(uid) not in self._elsewhere]

    def _fingerprints(self, selected: SelectedFolder, uids: list[int]) -> dict[int, tuple[float, int]]:
        """Returns each message's arrival time and size, which identify it across folders."""
        return {
            uid: (time, size) for uid, time, size in fetch_arrivals(self._session, selected, uids, sized=True)
        }
