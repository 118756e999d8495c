"""Turns bytes into text by their declared charset, as mail clients do. Nothing is guessed."""

import codecs
from collections.abc import Iterator
from functools import lru_cache

_PIECE = 1 << 18
_MARKED_CODECS = {
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
BYTE_ORDER_MARKS = tuple(_MARKED_CODECS)
# The commonest labels spare an import. The rest are where mail clients part from browsers.
_CODECS = {
    **dict.fromkeys(("", "utf-8", "us-ascii", "ascii", "ansi_x3.4-1968"), "utf-8"),
    **dict.fromkeys(("iso-8859-1", "windows-1252"), "cp1252"),
    **dict.fromkeys(("utf-7", "unicode-1-1-utf-7"), "utf-7"),
    **dict.fromkeys(("iso-2022-kr", "csiso2022kr"), "iso2022_kr"),
    "iso-2022-jp": "iso2022_jp_ext",
    "iso-2022-jp-2": "iso2022_jp_2",
    "hz-gb-2312": "hz",
    "cp932": "cp932",
    "cp949": "cp949",
}


def decode(data: bytes, label: str) -> str:
    """The text, with U+FFFD for each byte that the charset does not have."""
    codec = _codec_of(data, label)
    try:
        text = data.decode(codec, "replace")
    except RuntimeError:  # the ISO 2022 codecs raise it on some escape sequences
        return data.decode("utf-8", "replace")
    # UTF-7 alone can spell half of a surrogate pair, which nothing later could encode.
    return text.encode("utf-8", "replace").decode() if codec == "utf-7" else text


def decode_in_pieces(data: bytes, label: str) -> Iterator[str]:
    """Like `decode`. In pieces, one emoji does not make a huge text take four bytes a character."""
    start = 0
    if len(data) > _PIECE:
        is_wide = _codec_of(data, label).startswith("utf-16")
        while not is_wide and len(data) - start > _PIECE:
            near, far = start + _PIECE // 2, start + _PIECE
            end = data.rfind(b"\n", near, far) + 1 or data.rfind(b" ", near, far) + 1 or far
            yield decode(data[start:end], label)
            start = end
    yield decode(data[start:], label)


def _codec_of(data: bytes, label: str) -> str:
    if data.startswith(BYTE_ORDER_MARKS):
        return _MARKED_CODECS.get(data[:2]) or _MARKED_CODECS[data[:3]]
    return _CODECS.get(label) or _look_up(label)


@lru_cache(maxsize=256)
def _look_up(label: str) -> str:
    import webencodings

    encoding = webencodings.lookup(label) or webencodings.lookup(label.replace("_", "-"))
    if encoding is None or encoding.name in ("replacement", "x-user-defined"):
        return "utf-8"
    return str(encoding.codec_info.name)
