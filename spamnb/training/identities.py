"""Knows which mail a model may hold under a former identity, so that only such mail is downloaded whole."""

import math
import time

from spamnb.mailboxes.types import CanOmit
from spamnb.store.database import Database
from spamnb.store.notebook import Notebook

_NOTEBOOK, _NOTE = "identities", "current since"


def omitting_for(database: Database | None) -> CanOmit:
    def can_omit(so_far: bytes, rest: int) -> bool:
        from spamnb.message import omitting

        return omitting.can_omit(so_far, rest, since=since)

    since = current_since(database)
    return can_omit


def current_since(database: Database | None) -> float:
    """Zero if no earlier version has taught this model."""
    return float(Notebook(database, _NOTEBOOK).get(_NOTE, math.inf)) if database else 0


def note_identities(database: Database, *, is_new: bool) -> None:
    """Mail that arrives from now on cannot have been learned by an earlier version."""
    Notebook(database, _NOTEBOOK).setdefault(_NOTE, str(0 if is_new else time.time()))
