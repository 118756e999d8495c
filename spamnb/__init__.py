"""A Naive Bayes spam filter. docs/api.md describes the names offered here."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spamnb.engine.intake import Intake
    from spamnb.engine.training import train
    from spamnb.engine.workers import Workers
    from spamnb.errors import SpamnbError
    from spamnb.filter import Filter
    from spamnb.mailboxes import Source
    from spamnb.results import Verdict

__all__ = ["Filter", "Intake", "Source", "SpamnbError", "Verdict", "Workers", "train"]

_HOMES = {
    "Filter": "filter",
    "Intake": "engine.intake",
    "Source": "mailboxes",
    "SpamnbError": "errors",
    "Verdict": "results",
    "Workers": "engine.workers",
    "train": "engine.training",
}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that a command pays only for what it needs."""
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(importlib.import_module(f"spamnb.{_HOMES[name]}"), name)
