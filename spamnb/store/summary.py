"""The small record that describes a whole model. Reading it needs no numpy."""

import json
import os
from itertools import chain
from typing import Any, NamedTuple

from spamnb.errors import DataError
from spamnb.features import FEATURE_VERSION
from spamnb.settings import SPAM_CLASSES, Settings
from spamnb.store.correspondents import Correspondents
from spamnb.store.database import Database
from spamnb.store.ledger import Ledger
from spamnb.store.migration import USABLE_FEATURE_VERSIONS, summary_from_1

Losses = dict[str, dict[str, float]]


class Summary(NamedTuple):
    settings: Settings
    classes: tuple[str, ...]
    messages: list[int]  # of each class
    vocabulary: list[int]  # the tokens of each group
    sums: dict[str, Any]  # the totals of each group, and the method's own state
    losses: Losses | None = None  # [true class][choice], if the user set any
    feature_version: int = FEATURE_VERSION
    revision: str = ""  # differs after every change
    learned_at: float | None = None  # when a message was last added or taken out, which no export tells

    @property
    def filters_spam(self) -> bool:
        return self.classes == SPAM_CLASSES

    @property
    def is_unsettled(self) -> bool:
        """Whether single messages have changed the model since all was last weighed together."""
        return any(self.sums.get("drift", ()))

    @property
    def held_back(self) -> int:
        """The unread messages that look too much like spam to be taught as ham."""
        return int(self.sums.get("held_back", 0))

    @property
    def width(self) -> int:
        """The counts stored for a token: one a class, and with TF-IDF or BM25 the messages that hold it."""
        return len(self.classes) + self.settings.weighs_by_rarity

    def as_json(self) -> dict[str, Any]:
        return self._asdict() | {"settings": self.settings._asdict()}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Summary":
        return cls(**fields)._replace(
            settings=Settings(**fields["settings"]), classes=tuple(fields["classes"])
        )


def read_summary(database: Database) -> Summary:
    try:
        fields = json.loads(database.get("summary"))
        summary = Summary.from_json(summary_from_1(fields) if database.format() == 1 else fields)
    except (ValueError, KeyError, TypeError) as error:
        raise database.damaged(f"its summary is not valid: {error}") from None
    if summary.feature_version > FEATURE_VERSION:
        raise DataError(f"the model {database.path} holds the features of a newer spamnb; upgrade this one")
    if summary.feature_version not in USABLE_FEATURE_VERSIONS:
        raise database.damaged(f"no spamnb has written feature version {summary.feature_version}")
    return summary


def verify(database: Database) -> None:
    """Look for damage in the whole file. Everyday use notices only what lies in its path."""
    with database.reading():
        read_summary(database)
        database.check_structure()
        for table, column in (("properties", "value"), ("tokens", "records")):
            for row in database.sql.execute(f"SELECT checksum, {column} FROM {table}"):
                database.verified([row])
        (ledger := Ledger(database)).check(bags=False)
        for _ in chain(ledger.bag_batches(), ledger.sources(), ledger.notes(), Correspondents(database)):
            pass


def write_summary(database: Database, summary: Summary) -> None:
    database.put("summary", json.dumps(summary._replace(revision=os.urandom(8).hex()).as_json()).encode())
