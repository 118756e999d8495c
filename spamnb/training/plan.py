"""What a model remembers of where its mail came from."""

import os
from collections.abc import Iterator, Sequence

from spamnb.batch.intake import Intake
from spamnb.errors import MissingError, UsageError
from spamnb.mailboxes import Source, Standing, is_url
from spamnb.mailboxes.imap.url import folder_sources, parse_url
from spamnb.mailboxes.types import Remembered
from spamnb.store.database import Database
from spamnb.store.ledger import Ledger

# These name something else in each process, even when that is a plain file.
_STREAMS = ("/dev/stdin", "/dev/fd/", "/proc/")


def worth_remembering(sources: Sequence[Source]) -> Iterator[Source]:
    for source in sources:
        path = os.path.abspath(source.location)
        if is_url(source.location):
            yield source
        elif (
            source.location != "-"
            and not path.startswith(_STREAMS)
            and (os.path.isfile(path) or os.path.isdir(path))
        ):
            yield source._replace(location=path)


def labelled_within(sources: Sequence[Source], database: Database) -> list[Source]:
    """The remembered mailboxes inside these folders that the user gave a label, which still holds."""
    named = {os.path.abspath(source.location) for source in sources}
    bare = (source.location for source in sources if source == Source(source.location))
    folders = tuple(os.path.join(os.path.abspath(path), "") for path in bare if os.path.isdir(path))
    urls = [parse_url(source.location) for source in sources if is_url(source.location)]
    remembered = [Remembered(*row) for row in database.read(Ledger(database).sources) if folders or urls]
    on_servers = [
        source
        for account in {url.account for url in urls if not url.folder}
        for folder, source in folder_sources(account, remembered).items()
        if source.label and folder not in folder_sources(account, sources)
    ]
    return on_servers + [
        source
        for source in remembered
        if source.label
        and source.location.startswith(folders)
        and source.location not in named
        and os.path.exists(source.location)
    ]


def remembered_sources(database: Database | None, intake: Intake, *, whole: bool = False) -> list[Source]:
    """The sources that a model was trained from, without those that are gone, which whole forbids."""
    kind = Source if whole else Remembered
    remembered = [kind(*row) for row in database.read(Ledger(database).sources)] if database else []
    there: list[Source] = []
    gone: list[Source] = []
    for source in remembered:
        (there if is_url(source.location) or os.path.exists(source.location) else gone).append(source)
    if whole and gone:
        raise MissingError(f"{gone[0].location} is no longer there; to rebuild without it, name the mail")
    intake.survey.problems += [(source.location, "no longer there") for source in gone]
    if not there:
        cause = "the model remembers no mail that is still there; " if database else ""
        raise UsageError(f"{cause}name some mail: a Maildir, or --ham MAIL and --spam MAIL")
    return there


class KnownPlaces:
    """Tells the scan which copies it need not open, and notes those that it met."""

    def __init__(self, database: Database | None) -> None:
        self._database = database
        self._places: set[int] | None = None if database else set()
        self.met: set[int] = set()
        self.count = 0

    def __call__(self, place: int, standing: Standing) -> bool:
        if self._places is None:  # not before it is needed: a correction never asks
            assert self._database
            self._places = self._database.read(Ledger(self._database).places)
        if known := place in self._places:
            self.met.add(place)
            self.count += 1
        return known
