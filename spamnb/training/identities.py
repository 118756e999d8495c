"""Knows which mail a model may hold under a former identity, so that only such mail is downloaded whole."""

import math
import time

from spamnb.mailboxes.types import CanOmit
from spamnb.store.model_file import ModelFile

_NOTEBOOK, _NOTE = "identities", "current since"


def omitting_for(file: ModelFile | None) -> CanOmit:
    def can_omit(so_far: bytes, rest: int) -> bool:
        from spamnb.message import omitting

        return omitting.can_omit(so_far, rest, since=since)

    since = current_since(file)
    return can_omit


def current_since(file: ModelFile | None) -> float:
    """Zero if no earlier version has taught this model."""
    return float(file.notebook(_NOTEBOOK).get(_NOTE, math.inf)) if file else 0


def note_identities(file: ModelFile, *, is_new: bool) -> None:
    """Mail that arrives from now on cannot have been learned by an earlier version."""
    file.notebook(_NOTEBOOK).setdefault(_NOTE, str(0 if is_new else time.time()))
