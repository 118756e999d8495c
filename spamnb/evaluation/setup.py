"""Decides what to evaluate: the mail and options that the user gave, or else those of the model."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from spamnb.corpus.intake import Intake
from spamnb.errors import DataError, MissingError
from spamnb.mailboxes import Source, is_url
from spamnb.mailboxes.class_names import class_name
from spamnb.mailboxes.formats.mail_file import MailFile
from spamnb.mailboxes.formats.table_cells import TABLE
from spamnb.settings import MAX_MESSAGE_BYTES, Losses, Settings
from spamnb.store.files import model_path
from spamnb.store.model_file import ModelFile
from spamnb.store.schema import CorrectionRecord
from spamnb.training.junk_records import JunkStatus, junk_statuses
from spamnb.training.sender_entries import NOTEBOOK
from spamnb.training.sources import remembered_sources, with_remembered_labels


class Setup(NamedTuple):
    """The mail, settings, losses and corrections that an evaluation or audit uses."""

    sources: Sequence[Source]
    settings: Settings
    losses: Losses | None = None
    corrections: Mapping[bytes, CorrectionRecord] | None = None  # None unless the sources are the model's
    junk_statuses: Mapping[bytes, JunkStatus] | None = None
    test_sources: Sequence[Source] = ()  # a separate test set
    sender_entries: Mapping[str, str] = {}  # the model's allow and block entries

    def with_test_set(self, locations: Sequence[str]) -> "Setup":
        """Adds a test set, which is read as the training set is. A location may start with `LABEL=`."""
        tables = [source for source in self.sources if source.kind == "table"]
        kinds = {source.kind for source in self.sources} - {"forgotten"}

        def source_of(location: str) -> Source:
            label, _, rest = location.partition("=")
            if rest and not is_url(location) and not os.path.exists(location):
                return Source(rest, class_name(label))
            if kinds == {"table"} and not os.path.isdir(location) and not is_url(location):
                return Source(location, None, "table", tables[0].table)
            if os.path.isfile(location) and MailFile(location, MAX_MESSAGE_BYTES).fault == TABLE:
                return Source(location, None, "table")
            return Source(location, None, min(kinds) if kinds in ({"by-folder"}, {"index"}) else "mail")

        return self._replace(test_sources=list(map(source_of, locations)))


def set_up(
    sources: Sequence[Source],
    model: str | None,
    changes: Mapping[str, Any],
    losses: Losses | None,
    intake: Intake,
) -> Setup:
    """Gives the named mail with the folder labels that the model remembers, or else the model's own mail.

    Only in the second case do the model's settings, losses, corrections and entries apply.
    """
    path = model_path(model)
    if sources:
        statuses = None
        if os.path.exists(path):
            try:
                with ModelFile(path) as file:
                    sources, statuses = with_remembered_labels(sources, file), junk_statuses(file)
            except DataError as error:
                intake.survey.report("the labels that the model remembers", str(error))
        return Setup(sources, Settings().changed(changes), losses, None, statuses)
    if not os.path.exists(path):
        raise MissingError(f"no model at {path}; name some mail, or run `spamnb train` first")
    with ModelFile(path) as file:
        summary = file.summary()
        return Setup(
            remembered_sources(file, intake),
            summary.settings.changed(changes),
            losses or summary.losses,
            file.read(file.ledger.corrections),
            junk_statuses(file),
            sender_entries=file.read(lambda: file.ledger.notes_in(NOTEBOOK)),
        )
