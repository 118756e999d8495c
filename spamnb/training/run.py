"""A run of training: find what is new, read it, and learn it a chunk at a time."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from itertools import chain
from typing import TYPE_CHECKING, Any

from spamnb.arguments import check_losses, sources_of
from spamnb.batch.intake import Intake
from spamnb.errors import DataError, MissingError
from spamnb.mailboxes import Mail, Source
from spamnb.mailboxes.local import LONE_MESSAGES
from spamnb.settings import Settings, classes_for
from spamnb.store.database import Database
from spamnb.store.files import draft_of, model_folder, model_path
from spamnb.store.ledger import Ledger
from spamnb.store.summary import Losses, read_summary, write_summary
from spamnb.training.plan import KnownPlaces, labelled_within, remembered_sources, worth_remembering
from spamnb.training.report import TrainingReport

if TYPE_CHECKING:
    from spamnb.batch.corpus import Corpus

_FILES_WORTH_REMEMBERING = 10
_NOTHING_FOUND = "found no message to learn from"


def train(
    model: str | os.PathLike[str] | None,
    sources: Sequence[Source] = (),
    *,
    rebuild: bool = False,
    losses: Losses | None = None,
    intake: Intake | None = None,
    **changes: Any,
) -> TrainingReport:
    """Teach a model, creating it if need be. A rebuilt one replaces it only on success.

    Without sources, it reads those that it remembers. The further keywords are settings.
    """
    check_losses(losses=losses)
    path, sources, intake = model_path(model), sources_of(sources), intake or Intake()
    report = TrainingReport(intake.survey)
    with ExitStack() as stack:
        old = stack.enter_context(closing(Database(path))) if os.path.exists(path) else None
        settings = _settings(old, changes, rebuild)
        extended = None if rebuild else old
        known = KnownPlaces(extended)
        unnamed = not sources and not (extended and losses)
        if unnamed:
            implied = sources = remembered_sources(old, intake, whole=rebuild)
        else:
            implied = labelled_within(sources, old) if old else []
            sources = [*sources, *implied]
        # A file that is only remembered is no correction now.
        unspoken = {source.location for source in implied}
        mails = (
            mail._replace(alone=False) if mail.source in unspoken else mail
            for mail in intake.mails(sources, known=known)
            if mail.label
        )
        first = next(mails, None)
        corpus = stack.enter_context(_read(chain([first], mails), settings, intake, path)) if first else None
        report.known += known.count
        if old and rebuild:
            intake.survey.require_whole("The model was left as it was; rebuild it later")
        elif not (corpus or known.count):
            intake.survey.require_whole()
        if not (corpus or known.count or (extended and _merely_empty(sources, intake))):
            raise (DataError if intake.survey.problems else MissingError)(_NOTHING_FOUND)

        labels = corpus.labels if corpus else set()
        database = extended or _new_model(stack, path, old, settings, classes_for(labels))
        if losses:
            _set_losses(database, losses, labels)
        if corpus:
            _learn(database, settings, corpus, report, known.met, intake)
        with database.writing():
            if not _are_corrections(sources, intake):
                Ledger(database).add_sources(worth_remembering(sources))
            summary = read_summary(database)
        report.held = dict(zip(summary.classes, summary.messages, strict=True))
        if old and rebuild:
            report.dropped = _dropped(old, report.held, by_choice=not unnamed)
    return report


def rehearse(path: str, sources: Sequence[Source], intake: Intake) -> TrainingReport:
    """Read the mail as train() would, to fill the survey, and learn nothing."""
    from spamnb.batch.reading import read_identities

    if not sources and os.path.exists(path):
        with closing(Database(path)) as database:
            sources = remembered_sources(database, intake)
    for _ in intake.read(read_identities, intake.mails(sources or remembered_sources(None, intake))):
        pass
    if not intake.survey.folders and intake.survey.problems:
        raise DataError(_NOTHING_FOUND)
    return TrainingReport(intake.survey)


def _settings(old: Database | None, changes: Mapping[str, Any], rebuild: bool) -> Settings:
    settings = old.read(lambda: read_summary(old)).settings if old else Settings()
    if old and not rebuild:
        settings.refuse_conflicts(changes)
    return settings.changed(changes)


def _read(mails: Iterator[Mail], settings: Settings, intake: Intake, path: str) -> "Corpus":
    # This and the other late imports bring in numpy, which a run with nothing new does without.
    from spamnb.batch.corpus import Corpus

    return Corpus(mails, settings, intake, model_folder(path))


def _new_model(
    stack: ExitStack, path: str, old: Database | None, settings: Settings, classes: tuple[str, ...]
) -> Database:
    from spamnb.store.models import create_model
    from spamnb.training.rebuild import successor_of

    if old:
        return stack.enter_context(successor_of(old, settings, classes))
    with draft_of(path, replace=False) as draft:
        create_model(draft, settings, classes)
    return stack.enter_context(closing(Database(path)))


def _learn(
    database: Database,
    settings: Settings,
    corpus: "Corpus",
    report: TrainingReport,
    met: set[int],
    intake: Intake,
) -> None:
    from spamnb.training.reconcile import learn_messages

    with intake.progress("learning", len(corpus)) as advance:
        for messages in corpus.chunks(whole=bool(settings.needs_all_mail)):
            learn_messages(database, settings, messages, report, met)
            advance(len(messages))
            del messages


def _set_losses(database: Database, losses: Losses, labels: set[str]) -> None:
    from spamnb.scoring.verdicts import loss_matrix

    with database.writing():
        summary = read_summary(database)
        loss_matrix(losses, sorted(labels.union(summary.classes)))
        write_summary(database, summary._replace(losses=losses))


def _are_corrections(sources: Sequence[Source], intake: Intake) -> bool:
    """A few single files are often temporary ones, whose names will hold other mail tomorrow."""
    return len(sources) < _FILES_WORTH_REMEMBERING and intake.survey.folders.keys() == {LONE_MESSAGES}


def _dropped(old: Database, held: dict[str, int], *, by_choice: bool) -> int:
    """How many fewer messages a rebuilt model holds. Only the user's choice may lose a whole class."""
    before = old.read(lambda: read_summary(old))
    for name, count in zip(before.classes, before.messages, strict=True):
        if count and not held.get(name) and not by_choice:
            raise DataError(f"the remembered mail no longer holds any {name}; name the mail to rebuild from")
    return max(sum(before.messages) - sum(held.values()), 0)


def _merely_empty(sources: Sequence[Source], intake: Intake) -> bool:
    """An empty Junk folder is no error, but input that could not be used is."""
    return not intake.failures and {source.location for source in sources}.isdisjoint(
        dict(intake.survey.problems)
    )
