"""Compares messages with the ledger, and learns, relabels or forgets just those that need it."""

import math
from collections.abc import Callable, Mapping, Sequence

from spamnb.batch.copies import Copy
from spamnb.errors import TemporaryError, UsageError
from spamnb.mailboxes import Standing
from spamnb.settings import SPAM_CLASSES, Settings, check_label
from spamnb.store.correspondents import Fact
from spamnb.store.entries import FILING, OUTVOTED, Correction, Entry, Filing, pack_filings
from spamnb.store.model_file import ModelFile
from spamnb.store.summary import Summary
from spamnb.training import TrainingReport
from spamnb.training.acquaintance import facts_from, record_facts
from spamnb.training.corrections import described
from spamnb.training.evidence import Past, Ruling, settle
from spamnb.training.sightings import Sightings
from spamnb.training.updating import Changes, Lesson, take_out, update

# Fewer messages than this, each named by itself, are corrections of mistakes. More are a folder's worth.
FEW_NAMED = 10
_SECONDS_YOUNG = 7 * 86_400


class Reconciler:
    """Serves one run of training, or one correction."""

    def __init__(
        self,
        file: ModelFile,
        settings: Settings,
        report: TrainingReport,
        sightings: Sightings | None = None,
    ) -> None:
        self._file, self._settings, self._report = file, settings, report
        self._ledger, self._sightings = file.ledger, sightings or Sightings()
        self._unvisited = set(self._sightings.changed)
        self._young_since: float | None = None

    def learn(
        self,
        messages: Sequence[list[Copy]],
        to_come: Mapping[str, int] | None = None,
        amend: Callable[[Changes], None] | None = None,
    ) -> None:
        """One transaction. to_come is how many of each label follow. The last also does what is left.

        amend lets a rebuild add what the old model knew.
        """
        is_last = not to_come
        found = {copies[0].identity: copies for copies in messages}
        self._unvisited -= found.keys()
        singled_out = 0 < len(found) < FEW_NAMED and all(copies[0].alone for copies in messages)
        if is_last:
            found |= {identity: [] for identity in sorted(self._unvisited)}
            self._unvisited.clear()
        with self._file.writing():
            summary = self._file.summary()
            if summary.settings != self._settings:
                raise TemporaryError(f"the model {self._file.path} got other settings meanwhile; try again")
            changes, has_news = self._compare(summary, found, singled_out)
            if amend:
                amend(changes)
            check_labels(summary, {lesson.entry.label for lesson in changes.lessons if lesson.entry.label})
            settling = is_last and bool(amend or not singled_out)
            is_stale = settling and self._settings.keeps_recent and (has_news or summary.is_unsettled)
            if changes.removed or changes.lessons or is_stale:
                update(self._file, summary, changes, settling=settling, to_come=to_come)
            elif changes.noted:
                self._ledger.put(changes.noted)

    def _compare(
        self, summary: Summary, found: dict[bytes, list[Copy]], singled_out: bool
    ) -> tuple[Changes, bool]:
        """What must change, and whether that includes how far some label is believed."""
        ledger, sightings, changes = self._ledger, self._sightings, Changes()
        if self._young_since is None:
            # Ages count from the newest message that the model had seen, and not from the clock.
            _, newest = ledger.arrival_range(summary.classes) or (0, math.inf)
            self._young_since = math.inf if self._settings.needs_all_mail else newest - _SECONDS_YOUNG
        entries, corrections = ledger.find(list(found)), ledger.corrections(list(found))
        self._adopt(found, entries, corrections, changes)
        facts: list[Fact] = []
        new_corrections, has_news = {}, False
        for identity, copies in found.items():
            old, correction = entries.get(identity), corrections.get(identity)
            if len(copies) == 1 and not (old or correction or copies[0].alone) and copies[0].label:
                changes.lessons.append(self._first_sight(copies[0], facts))
                continue
            if not (old or copies):
                continue  # another process has had it forgotten
            met, elsewhere, left = sightings.filings_of(old) if old else ([], [], set())
            past = old and Past(
                old,
                [at.standing for at in met],
                is_elsewhere=bool(elsewhere),
                is_young=old.arrival > self._young_since,
                has_stayed=bool(left) and left == {sightings.home(copy.folder) for copy in copies},
            )
            ruling = settle(copies, correction, past, singled_out=singled_out)
            if (holding := ruling.correction) and copies and holding.arrival is None:
                holding = described(holding, copies[0].arrival, copies[0].sender, copies[0].subject)
            if holding != correction:
                new_corrections[identity] = holding
            self._count(copies, old, ruling)
            facts += facts_from(copies, ruling)
            filings = [self._filing(copy, ruling) for copy in copies if copy.place is not None]
            if old and old.label == ruling.label:
                filings += met + elsewhere
                has_news |= bool(old.label) and old.credence != ruling.credence
            else:
                filings += [_outvoted(filing, ruling) for filing in met]
            arrival, serial = (old.arrival, old.serial) if old else (copies[0].arrival, 0)
            new = Entry(identity, ruling.label, arrival, ruling.credence, 0, _packed(filings), serial)
            self._enter(changes, old, new, next((copy for copy in copies if copy.label), None))
        if new_corrections:
            ledger.set_corrections(new_corrections)
        record_facts(self._file, summary, facts)
        return changes, has_news

    def _first_sight(self, copy: Copy, facts: list[Fact]) -> Lesson:
        """The short way for nearly every message: one new copy, of which nothing else speaks."""
        ruling = settle([copy])
        facts += facts_from([copy], ruling)
        self._report.learned[copy.label or ""] += 1
        home = self._sightings.home(copy.folder)
        filings = b"" if copy.place is None else FILING.pack(copy.place, home, copy.standing)
        return Lesson(
            Entry(copy.identity, copy.label, copy.arrival, ruling.credence, 0, filings), copy.bag, copy.text
        )

    def _adopt(
        self,
        found: dict[bytes, list[Copy]],
        entries: dict[bytes, Entry],
        corrections: dict[bytes, Correction],
        changes: Changes,
    ) -> None:
        """Gives messages what is recorded under their former identities, so that none counts twice."""
        formers = {
            former: copy.identity
            for copies in found.values()
            for copy in copies
            for former in copy.formers
            if not found.get(former)
        }
        for former, entry in self._ledger.find(list(formers)).items():
            if entry.label:
                entries.pop(former, None)
                if formers[former] in entries:
                    changes.removed.append(entry)
                else:
                    entries[formers[former]] = entry
        for former, correction in self._ledger.corrections(list(formers)).items():
            held = corrections.setdefault(formers[former], correction)
            self._ledger.set_corrections({former: None, formers[former]: held})

    def _enter(self, changes: Changes, old: Entry | None, new: Entry, read: Copy | None) -> None:
        """read is a copy whose bag is at hand."""
        if old and old.label and old.label == new.label:
            is_stale = old.credence != new.credence or old.identity in self._sightings.wanted
            if not (read and (old.identity != new.identity or (is_stale and self._settings.keeps_recent))):
                changes.noted += {new._replace(weight=old.weight)} - {old}
                return
        if old and old.label:
            changes.removed.append(old)
        if new.label and read:
            changes.lessons.append(Lesson(new, read.bag, read.text))
        elif new.filings and not new.label:
            changes.noted.append(new)
        elif old and not old.label:
            self._ledger.remove([old])

    def _filing(self, copy: Copy, ruling: Ruling) -> Filing | None:
        assert copy.place is not None
        filing = Filing(copy.place, self._sightings.home(copy.folder), copy.standing)
        return filing if copy.label == ruling.label else _outvoted(filing, ruling)

    def _count(self, copies: list[Copy], old: Entry | None, ruling: Ruling) -> None:
        report, labelled = self._report, len([copy for copy in copies if copy.label])
        report.overruled += ruling.overruled
        if ruling.disputed and ruling.label:
            report.disputed.append(([copy.source for copy in copies], ruling.label))
        before = old.label if old else None
        if not ruling.label:
            report.withdrawn += bool(before)
        elif before == ruling.label:
            report.known += labelled - ruling.overruled
        elif labelled:
            report.known += labelled - 1
            if before:
                report.relabelled += 1
            else:
                report.learned[ruling.label] += 1


def _outvoted(filing: Filing, ruling: Ruling) -> Filing | None:
    """A copy under another label. If it may yet win, it is not recorded, so that each run reads it again."""
    if filing.standing in (Standing.TRASH, Standing.SENT):
        return filing
    return None if ruling.disputed or ruling.correction else filing._replace(standing=OUTVOTED)


def _packed(filings: list[Filing | None]) -> bytes:
    """Of those for one place, the first holds."""
    first: dict[int, Filing] = {}
    for filing in filter(None, filings):
        first.setdefault(filing.place, filing)
    return pack_filings(first.values())


def check_labels(summary: Summary, labels: set[str]) -> None:
    """A spam filter and a sorter into classes do not mix, as one would silently become the other."""
    new = labels - set(summary.classes)
    for label in new:
        check_label(label)
    if new and (summary.filters_spam or new & set(SPAM_CLASSES)):
        raise UsageError(
            f"the model has the classes {', '.join(summary.classes)}, and not {', '.join(sorted(new))}; "
            "name another --model, or add --rebuild"
        )


def forget_messages(file: ModelFile, named: Sequence[tuple[list[bytes], bool]]) -> int:
    """Forget messages, each given by its identities. Those marked True stay out when their folder is read."""
    corrections: dict[bytes, Correction | None] = {
        each: None for identities, _ in named for each in identities
    }
    corrections |= {identities[0]: Correction(None) for identities, alone in named if alone}
    ledger = file.ledger
    with file.writing():
        entries = [entry for entry in ledger.find(list(corrections)).values() if entry.label]
        ledger.set_corrections(corrections)
        if entries:
            take_out(file, entries)
    return len(entries)
