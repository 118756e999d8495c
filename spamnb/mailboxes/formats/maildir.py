"""The layout of a Maildir, and the names of its files."""

import os
import re
import time
from collections.abc import Callable, Container
from functools import lru_cache
from typing import TypeVar

PARTS = ("cur", "new")
TRASHED_FLAG = "T"

_Result = TypeVar("_Result")
_DELIVERY_TIME = re.compile(r"[0-9]{9,10}(?=[._])")
_CLOCK_TICK_NS = 50_000_000


def is_maildir(subfolders: Container[str]) -> bool:
    return "cur" in subfolders or ("new" in subfolders and "tmp" in subfolders)


def owner_of(directory: str) -> str | None:
    """The absolute path of the Maildir whose cur/ or new/ this is."""
    parent, name = os.path.split(os.path.abspath(directory))
    if name not in PARTS:
        return None
    siblings = [sibling for sibling in (*PARTS, "tmp") if os.path.isdir(os.path.join(parent, sibling))]
    return parent if is_maildir(siblings) else None


def split_flags(name: str) -> tuple[str, str]:
    """The part of a file name that never changes, and its flags."""
    unique, _, flags = name.rpartition("2,")
    return (unique[:-1], flags) if unique.endswith((":", ";", "!")) else (name, "")


def delivery_time(name: str) -> float | None:
    digits = _DELIVERY_TIME.match(name)
    return float(digits[0]) if digits else None


def following_renames(action: Callable[[str], _Result], path: str) -> _Result:
    """Acts on a file, under its new name if a mail client has just changed its flags."""
    try:
        return action(path)
    except FileNotFoundError:
        directory, name = os.path.split(path)
        if owner := owner_of(directory):
            for part in PARTS:
                if moved := _paths_in(os.path.join(owner, part)).get(split_flags(name)[0]):
                    return action(moved)
        raise


def _paths_in(directory: str) -> dict[str, str]:
    """Listed once for as long as the directory is unchanged: a client may rename thousands at once."""
    changed = os.stat(directory).st_mtime_ns
    if time.time_ns() - changed < _CLOCK_TICK_NS:  # a further change might not move the mtime
        _listing.cache_clear()
    return _listing(directory, changed)


@lru_cache(maxsize=len(PARTS))
def _listing(directory: str, changed: int) -> dict[str, str]:
    return {split_flags(name)[0]: os.path.join(directory, name) for name in os.listdir(directory)}
