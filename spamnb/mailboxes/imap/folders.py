"""The folders of an account, and what each is for: by its special-use flag first, then by its name."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from spamnb.mailboxes.labels.names import decoded, role_of

INBOX = "INBOX"

# For each flag of RFC 6154 and RFC 8457, a name that means the same.
_USUAL_NAMES = {
    b"\\junk": "Junk",
    b"\\trash": "Trash",
    b"\\sent": "Sent",
    b"\\drafts": "Drafts",
    b"\\archive": "Archive",
    b"\\all": "All Mail",
    b"\\flagged": "All Mail",
    b"\\important": "All Mail",
}
_NOT_FOR_MAIL = {b"\\noselect", b"\\nonexistent"}

ListRow = tuple[Sequence[bytes], bytes | None, bytes | str | None]  # flags, delimiter, name


class ServerFolder(NamedTuple):
    name: str
    wire_name: bytes
    levels: tuple[str, ...]  # its path, with a usual name wherever a flag says more than the name
    flagged_junk: bool = False
    shared: bool = False  # it belongs to another user, or to everyone


def folders_in(rows: Iterable[ListRow], shared_prefixes: Sequence[bytes] = ()) -> list[ServerFolder]:
    """The folders that can hold mail, with the inbox first."""
    paths: dict[bytes, tuple[bytes, ...]] = {}
    flags: dict[tuple[bytes, ...], set[bytes]] = {}
    for listed_flags, delimiter, name in rows:
        # IMAPClient makes text of a name that is a number, and None of the name NIL.
        wire_name = name if isinstance(name, bytes) else (name or "NIL").encode()
        if wire_name.upper() == INBOX.encode():
            wire_name = wire_name.upper()
        path = paths[wire_name] = tuple(wire_name.split(delimiter)) if delimiter else (wire_name,)
        flags.setdefault(path, set()).update(flag.lower() for flag in listed_flags)
    folders = [
        ServerFolder(
            _text(wire_name),
            wire_name,
            tuple(_level(name, flags.get(path[:depth], set())) for depth, name in enumerate(path, 1)),
            b"\\junk" in flags[path],
            wire_name.startswith(tuple(filter(None, shared_prefixes))),
        )
        for wire_name, path in paths.items()
        if not flags[path] & _NOT_FOR_MAIL
    ]
    return sorted(folders, key=lambda folder: (folder.name != INBOX, folder.name))


def _level(wire_name: bytes, flags: set[bytes]) -> str:
    name = _text(wire_name)
    usual = next((usual for flag, usual in _USUAL_NAMES.items() if flag in flags), name)
    return name if role_of(name) == role_of(usual) else usual


def _text(wire_name: bytes) -> str:
    return decoded(wire_name.decode(errors="replace"))
