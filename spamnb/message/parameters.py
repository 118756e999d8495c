"""Reads the value and parameters of Content-Type and its kin."""

import re

_PARAMETER = re.compile(rb"""[;\s]([\w-]++)(\*\d{0,3}\*?)?\s*+=\s*+(?:"([^"]*+)"?|([^;\s]*+))""")
_TOKEN = re.compile(rb"""[\s"']*+(?:\([^)]*\)\s*)?([\w.+-]{1,60})(?:\s*+(/)\s*+([\w.+-]{1,80}))?""")


def main_value(field: bytes) -> str:
    """The lower-case word or media type that a field opens with, or ""."""
    token = _TOKEN.match(field)
    return b"".join(token.groups(b"")).lower().decode() if token else ""


def parameters(field: bytes) -> dict[bytes, bytes]:
    """Values by lower-case name. The first of a name wins, and RFC 2231 sections are joined."""
    values: dict[bytes, bytes] = {}
    sections: dict[bytes, dict[int, bytes]] = {}
    for name, star, quoted, bare in _PARAMETER.findall(field):
        value = quoted.replace(b"\n", b"") or bare
        if not star:
            values.setdefault(name.lower(), value)
            continue
        number = int(star.strip(b"*") or 0)
        if star.endswith(b"*"):
            value = _unescaped(value if number else value.split(b"'", 2)[-1])
        sections.setdefault(name.lower(), {}).setdefault(number, value)
    for name, numbered in sections.items():
        values.setdefault(name, b"".join(numbered[number] for number in sorted(numbered)))
    return values


def _unescaped(value: bytes) -> bytes:
    return re.sub(rb"%([0-9A-Fa-f]{2})", lambda escape: bytes([int(escape[1], 16)]), value)
