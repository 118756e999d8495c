"""Moves spam to Junk so that an interruption at any point loses nothing, and the next sweep finishes the job.

1. `begin` notes each message's originals in the journal.
2. `transfer` moves or copies those of which Junk has no copy yet.
3. The sweep reads Junk again.
4. `finish` removes from the inbox only as many originals as Junk was seen to hold copies.
"""

from collections import Counter

from spamnb.delivery.sweep.events import Judged, Note, Report
from spamnb.delivery.sweep.mailbox import Folder, Mailbox
from spamnb.delivery.sweep.memory import History, Memory
from spamnb.delivery.sweep.visit import Visit
from spamnb.errors import InputOutputError

Suspects = dict[str, dict[str, Judged]]  # by fingerprint, then by key: an inbox may hold identical twins


class Moves:
    def __init__(self, mailbox: Mailbox, memory: Memory, inbox: Visit, report: Report) -> None:
        self._mailbox, self._memory, self._inbox, self._report = mailbox, memory, inbox, report
        self._suspects: Suspects = {}
        self._moved: set[str] = set()
        self._copied: set[str] = set()
        self._gone: set[str] = set()
        self._failed: set[str] = set()

    def is_original(self, fingerprint: str, key: str) -> bool:
        """Whether an earlier sweep set out to move this message of the inbox."""
        history = self._memory.history(fingerprint)
        if not history or history.state != "moving":
            return False
        return key in history.keys or history.epoch != self._inbox.epoch

    def begin(self, suspects: Suspects) -> None:
        self._suspects = suspects
        for fingerprint, twins in suspects.items():
            if not self._originals(fingerprint):
                self._memory.set_history(fingerprint, History("moving", self._inbox.epoch, tuple(twins)))
        self._memory.save()

    def transfer(self, junk: Folder, copies: Counter[str]) -> None:
        for fingerprint, twins in self._suspects.items():
            for key in self._originals(fingerprint)[copies[fingerprint] :]:
                if key in twins and not self._transfer(key, twins[key], junk):
                    break  # the copies in Junk must stand for the first of the originals

    def finish(self, copies: Counter[str]) -> None:
        journal = [fingerprint for fingerprint, past in self._memory.histories() if past.state == "moving"]
        confirmed = {key for each in journal for key in self._originals(each)[: copies[each]]} - self._moved
        try:
            if confirmed:
                self._mailbox.remove(sorted(confirmed))
        except InputOutputError as error:
            self._report(Note(f"cannot remove spam from the inbox: {error}", unfinished=True))
            return
        for twins in self._suspects.values():
            for key, judged in twins.items():
                if key in confirmed:
                    self._report(judged)
                elif key in self._copied:
                    self._inbox.seen[key] = ""  # or each sweep would make one more copy
                    self._report(Note(f"left {judged.heading.source}: its copy did not show up in Junk"))
        still_in_inbox = set(self._inbox.keys) - confirmed - self._moved - self._gone
        for fingerprint in journal:
            originals = set(self._originals(fingerprint))
            if (
                not copies[fingerprint]
                and originals & (self._gone | self._failed)
                and not originals & self._moved
            ):
                self._memory.drop_history(fingerprint)  # wherever it turns up, it has not come from Junk
            else:
                self._close(fingerprint, still_in_inbox & originals)

    def _close(self, fingerprint: str, remaining: set[str]) -> None:
        if not remaining or remaining <= self._copied:
            self._memory.set_history(fingerprint, History("moved"))
        elif remaining <= self._inbox.seen.keys():  # judged again, and no longer spam
            self._memory.drop_history(fingerprint)

    def _originals(self, fingerprint: str) -> tuple[str, ...]:
        history = self._memory.history(fingerprint)
        return history.keys if history and history.epoch == self._inbox.epoch else ()

    def _transfer(self, key: str, judged: Judged, junk: Folder) -> bool:
        try:
            outcome = self._mailbox.transfer(key, junk)
        except InputOutputError as error:
            self._report(
                Note(f"cannot move {judged.heading.source} to {junk.name}: {error}", unfinished=True)
            )
            self._failed.add(key)
            return False
        {"moved": self._moved, "copied": self._copied, "gone": self._gone}[outcome].add(key)
        if outcome == "moved":
            self._report(judged)
        return outcome != "gone"
