"""Makes a model afresh, and gives it what the user told the old one."""

from collections.abc import Iterator
from contextlib import contextmanager

from spamnb.settings import Settings
from spamnb.store.correspondents import Correspondents
from spamnb.store.database import Database
from spamnb.store.entries import Correction
from spamnb.store.files import draft_of
from spamnb.store.ledger import Ledger
from spamnb.store.models import create_model
from spamnb.store.summary import read_summary, write_summary


@contextmanager
def successor_of(old: Database, settings: Settings, classes: tuple[str, ...]) -> Iterator[Database]:
    """An empty model, which replaces the old one if the block succeeds."""
    summary = old.read(lambda: read_summary(old))
    same_classes = summary.classes == classes

    def read_corrections() -> dict[bytes, Correction]:
        return Ledger(old).corrections() if same_classes else {}

    with draft_of(old.path, replace=True) as new:
        create_model(new, settings, classes)
        ledger, corrections = Ledger(new), old.read(read_corrections)
        with new.writing():
            losses = summary.losses if same_classes else None
            write_summary(new, read_summary(new)._replace(losses=losses))
            ledger.set_corrections(corrections)
        yield new
        with new.writing():
            # Corrections that were made meanwhile take effect when their mail is next trained.
            late = dict(old.read(read_corrections).items() - corrections.items())
            ledger.set_corrections(late)
            ledger.put([entry._replace(filings=b"") for entry in ledger.find(list(late)).values()])
            Correspondents(new).add(old.read(lambda: list(Correspondents(old))))
            ledger.put_notes(old.read(Ledger(old).notes))
