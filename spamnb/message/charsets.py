"""Turns bytes into text by their declared charset, as mail clients do. Nothing is guessed."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from encodings import normalize_encoding, search_function
from encodings.aliases import aliases
from functools import lru_cache

STRAY_BYTES = 0xF700

_ASCII = bytes(range(128))
_PIECE = 1 << 18
_CHARSET_CODECS = r"cp(?:437|[789]\d\d|125\d)|(?:latin|iso8859|koi8|mac|euc|gb|big5|shift|tis|johab)\w*"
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
    """The text. A byte that the charset does not have becomes the character STRAY_BYTES + its value."""
    return decode_and_count(data, label)[0]


def decode_and_count(data: bytes, label: str) -> tuple[str, int]:
    """The text, and how many of its bytes the charset does not have."""
    codec = _codec_of(data, label)
    try:
        if codec != "utf-7":
            return data.decode(codec), 0
    except (UnicodeError, RuntimeError):
        with suppress(UnicodeError, RuntimeError):  # only bytes beyond ASCII can be kept
            text = _with_stray_bytes(data.decode(codec, "surrogateescape"))
            return text, count_undecoded(text)
    text = _with_replacements(data, codec)
    return text, count_undecoded(text)


def decode_for_identity(data: bytes, label: str) -> str:
    """Stored identities rest on this decoding, so it must never improve."""
    return _with_replacements(data, _marked_codec(data) or _CODECS.get(label) or _web_codec(label) or "utf-8")


def _with_stray_bytes(escaped: str) -> str:
    """Moves U+DC80..DCFF, which no library would take, to the private characters that browsers use."""
    encoded = escaped.encode(errors="surrogatepass")
    return encoded.replace(b"\xed\xb2", b"\xef\x9e").replace(b"\xed\xb3", b"\xef\x9f").decode()


def _with_replacements(data: bytes, codec: str) -> str:
    try:
        text = data.decode(codec, "replace")
    except RuntimeError:  # the ISO 2022 codecs raise it on some escape sequences
        return data.decode("utf-8", "replace")
    # UTF-7 alone can spell half of a surrogate pair, which nothing later could encode.
    return text.encode("utf-8", "replace").decode() if codec == "utf-7" else text


def beyond_ascii(text: str) -> str:
    """The other characters alone. They are usually few, and so quick to search."""
    return "" if text.isascii() else text.encode().translate(None, _ASCII).decode()


def count_undecoded(text: str) -> int:
    if text.isascii():
        return 0
    encoded = text.encode().translate(None, _ASCII)
    return sum(map(encoded.count, (b"\xef\x9e", b"\xef\x9f", "\ufffd".encode())))


def in_pieces(data: bytes, label: str) -> Iterator[bytes]:
    """Pieces to decode one by one, so that one emoji does not widen all of a huge text."""
    start = 0
    if len(data) > _PIECE:
        is_wide = _codec_of(data, label).startswith("utf-16")
        while not is_wide and len(data) - start > _PIECE:
            near, far = start + _PIECE // 2, start + _PIECE
            end = data.rfind(b"\n", near, far) + 1 or data.rfind(b" ", near, far) + 1 or far
            yield data[start:end]
            start = end
    yield data[start:]


def _codec_of(data: bytes, label: str) -> str:
    return _marked_codec(data) or _CODECS.get(label) or _look_up(label)


def _marked_codec(data: bytes) -> str | None:
    if not data.startswith(BYTE_ORDER_MARKS):
        return None
    return _MARKED_CODECS.get(data[:2]) or _MARKED_CODECS[data[:3]]


@lru_cache(maxsize=256)
def _look_up(label: str) -> str:
    """Mail has labels that the web lacks: Python's names for the web's charsets, and DOS code pages."""
    codec = _web_codec(label)
    if codec is None:
        bare = re.sub(r"[^a-z0-9]", "", label.removeprefix("x-"))
        codec = aliases.get(bare) or aliases.get(normalize_encoding(label)) or bare
        # Not whatever Python has: rot13 and zlib are codecs too.
        if not re.fullmatch(_CHARSET_CODECS, codec) or not search_function(codec):
            return "utf-8"
        codec = _web_codec(codecs.lookup(codec).name) or codec
    return "gb18030" if codec == "gbk" else codec


@lru_cache(maxsize=256)
def _web_codec(label: str) -> str | None:
    import webencodings

    encoding = webencodings.lookup(label) or webencodings.lookup(label.replace("_", "-"))
    if encoding is None or encoding.name in ("replacement", "x-user-defined"):
        return None
    return str(encoding.codec_info.name)
