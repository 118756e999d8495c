"""What a folder's name says about the mail in it."""

import binascii
import re
import unicodedata
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Literal

from spamnb.mailboxes.labels import known_names

Role = Literal["spam", "ham", "trash", "sent", "drafts", "virtual"]

_CLASS_NAMES: dict[Role, str] = {"spam": known_names.SPAM, "ham": known_names.HAM}
_SKIPPED_NAMES: dict[Role, str] = {
    "trash": known_names.TRASH,
    "sent": known_names.SENT,
    "drafts": known_names.DRAFTS,
    "virtual": known_names.VIRTUAL,
}
SKIPPED_ROLES = frozenset(_SKIPPED_NAMES)

_SHIFTED = re.compile(r"&([A-Za-z0-9+,]*)-")
_ACCENTS = re.compile("[\u0300-\u036f]")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z][a-z])")
_WORD = re.compile(r"[^\W\d_]+")


@lru_cache(maxsize=1024)
def role_of(name: str) -> Role | None:
    """The role of one folder name. The whole name must say it: "spam_2" does, "spam-research" does not."""
    words = _words(decoded(name))
    if not words:
        return None
    if role := _look_up(_without(known_names.DATES, words), _CLASS_NAMES | _SKIPPED_NAMES):
        return role
    words = _without(known_names.QUALIFIERS, _without(known_names.DATES, words))
    affirmed = _without(known_names.NEGATIONS, words)
    if affirmed != words and _look_up(affirmed, _CLASS_NAMES) == "spam":
        return "ham"
    return _look_up(words, _CLASS_NAMES)


def role_of_path(components: Sequence[str]) -> Role | None:
    """The role of a nested folder. All inside a skipped folder is skipped; else the innermost role wins."""
    role, parent = None, ""
    for name in components:
        if _is_among(known_names.GMAIL, parent) and _is_among(known_names.GMAIL_VIEWS, name):
            return "virtual"
        role, parent = role_of(name) or role, name
        if role in SKIPPED_ROLES:
            break
    return role


def is_chat_label(label: str) -> bool:
    return _is_among(known_names.CHATS, label)


def decoded(name: str) -> str:
    """The name with IMAP's modified UTF-7 decoded. An ampersand that starts no such run stays."""
    return _SHIFTED.sub(_unshifted, name)


def _unshifted(run: re.Match[str]) -> str:
    try:
        return binascii.a2b_base64(run[1].replace(",", "/") + "==").decode("utf-16-be") or "&"
    except ValueError:
        return run[0]


def _words(name: str) -> list[str]:
    folded = unicodedata.normalize("NFKD", _CAMEL_HUMP.sub(" ", name)).casefold()
    return _WORD.findall(_ACCENTS.sub("", folded))


@cache
def _spellings(names: str) -> frozenset[str]:
    return frozenset("".join(_words(name)) for name in names.split(","))


def _is_among(names: str, name: str) -> bool:
    return bool(name) and "".join(_words(decoded(name))) in _spellings(names)


def _without(names: str, words: list[str]) -> list[str]:
    return [word for word in words if word not in _spellings(names)]


def _look_up(words: list[str], roles: dict[Role, str]) -> Role | None:
    return next((role for role, names in roles.items() if "".join(words) in _spellings(names)), None)
