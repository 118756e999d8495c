"""Compares messages with the ledger, and learns, relabels or forgets just those that need it."""

from collections.abc import Collection, Sequence

from spamnb.batch.corpus import Copy
from spamnb.errors import TemporaryError, UsageError
from spamnb.settings import SPAM_CLASSES, Settings
from spamnb.store.database import Database
from spamnb.store.ledger import Correction, Entry, Ledger, pack_places, unpack_places
from spamnb.store.summary import Summary, read_summary
from spamnb.training.evidence import settle
from spamnb.training.report import TrainingReport
from spamnb.training.updating import Lesson, update


def learn_messages(
    database: Database,
    settings: Settings,
    messages: Sequence[list[Copy]],
    report: TrainingReport,
    passed_over: Collection[int] = (),
) -> None:
    """One transaction. passed_over holds the places that this run saw and knew, and so did not read."""
    ledger = Ledger(database)
    identities = [copies[0].identity for copies in messages]
    removed, lessons, new_places, new_corrections = [], [], {}, {}
    with database.writing():
        summary = read_summary(database)
        if summary.settings != settings:
            raise TemporaryError(f"the model {database.path} was rebuilt meanwhile; try again")
        entries, corrections = ledger.find(identities), ledger.corrections(identities)
        for identity, copies in zip(identities, messages, strict=True):
            entry, correction = entries.get(identity), corrections.get(identity)
            old_places = unpack_places(entry.places) if entry else ()
            still_filed = [entry.label] if entry and any(place in passed_over for place in old_places) else []
            ruling = settle(copies, correction, still_filed)
            label, settled = ruling.label, ruling.correction
            report.overruled += ruling.overruled
            if ruling.disputed and label:
                report.disputed.append(([copy.source for copy in copies], label))

            places = [copy.place for copy in copies if copy.label == label and copy.place is not None]
            if entry and entry.label == label:
                report.known += len(copies) - ruling.overruled
                if places:
                    new_places[identity] = pack_places([*places, *old_places])
                if settled and old_places:
                    settled = settled._replace(filed=True)
            elif label:
                first = copies[0]
                trusted = bool(entry or ruling.overruled or (first.alone and len(messages) == 1))
                new_entry = Entry(identity, label, first.arrival, trusted, 0, b"", pack_places(places))
                lessons.append(Lesson(new_entry, first.bag, first.text))
                report.known += len(copies) - 1
                if entry:
                    removed.append(entry)
                    report.relabelled += 1
                else:
                    report.learned[label] += 1
            if settled != correction:
                new_corrections[identity] = settled
        ledger.set_places(new_places)
        ledger.set_corrections(new_corrections)
        if lessons:
            check_labels(summary, {lesson.entry.label for lesson in lessons})
            update(database, summary, removed, lessons)


def check_labels(summary: Summary, labels: set[str]) -> None:
    """A spam filter and a sorter into classes do not mix, as one would silently become the other."""
    new = labels - set(summary.classes)
    if new and (summary.filters_spam or new & set(SPAM_CLASSES)):
        raise UsageError(
            f"the model has the classes {', '.join(summary.classes)}, and not {', '.join(sorted(new))}; "
            "name another --model, or add --rebuild"
        )


def forget_messages(database: Database, named: dict[bytes, bool]) -> int:
    """Forget the messages with these identities. Those marked True stay out when their folder is read."""
    ledger = Ledger(database)
    with database.writing():
        entries = list(ledger.find(list(named)).values())
        ledger.set_corrections(
            {identity: Correction(None) if alone else None for identity, alone in named.items()}
        )
        if entries:
            update(database, read_summary(database), entries, [])
    return len(entries)
