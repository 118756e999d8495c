"""Reduces text in any script to UTF-8 whose words can be found by looking at single bytes."""

import re
import unicodedata
from functools import cache, lru_cache
from operator import add

from spamnb.message.charsets import STRAY_BYTES

_BEYOND_ASCII = re.compile(r"([^\x00-\x7f][^\x00-\x1f!-\x7f]*)")
# Accents that any alphabet may take, as opposed to the vowel signs of one script.
_ACCENT = r"[\u0300-\u036f\u0483-\u0489\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe20-\ufe2f]"
# Thai, Lao, Myanmar, Khmer, kana and Han: the scripts that put no spaces between words.
_UNSPACED = (
    r"([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u31f0-\u31ff"
    r"\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af]+)"
)
_FIRST_UNSPACED = "\u0e00"
_LONGEST_EXPANSION = 4
_LONGEST_CACHED = 40
_STRAY_BYTE = re.compile(f"[{chr(STRAY_BYTES + 128)}-{chr(STRAY_BYTES + 255)}]")
_ESCAPED_BYTES = {STRAY_BYTES + byte: 0xDC00 + byte for byte in range(128, 256)}
_LONGEST_SPACED_WORD = 14
_SPECIAL = {
    **dict.fromkeys("‘’‚‛′ʼ´", "'"),
    **dict.fromkeys("“”„‟″«»", '"'),
    **dict.fromkeys("‐‑‒–—―−", "-"),
    **dict.fromkeys("。｡", "."),
    "、": ",",
    "\u2800": " ",  # blank Braille
    # Letters and marks that draw nothing. Without U+FFFD, a word with an undecodable letter stays one word.
    **dict.fromkeys("\u034f\u0640\u115f\u1160\u17b4\u17b5\u3164\uffa0\ufffc\ufffd", ""),
}
_DECORATED_LETTER = r"(?:NEGATIVE \w+ LATIN CAPITAL LETTER|LATIN LETTER SMALL CAPITAL) ([A-Z])"


def normalise(text: str) -> bytes:
    """UTF-8 with ASCII as it was, and in which every other character is a case-folded part of a word.

    Bytes that could not be decoded come out as they were in the mail.
    """
    if text.isascii():
        return text.encode()
    pieces = _BEYOND_ASCII.split(text)
    for index in range(1, len(pieces), 2):
        run = pieces[index]
        if unicodedata.combining(run[0]) and pieces[index - 1][-1:].isalpha():
            run = pieces[index - 1][-1] + run  # an accent, with the letter that it is on
            pieces[index - 1] = pieces[index - 1][:-1]
        pieces[index] = _short_run(run) if len(run) <= _LONGEST_CACHED else _fold_run(run)
    return "".join(pieces).encode(errors="surrogateescape")


def _fold_run(run: str) -> str:
    if _STRAY_BYTE.search(run):
        return " ".join(
            [_undecoded(word) if _STRAY_BYTE.search(word) else _fold_run(word) for word in run.split(" ")]
        )
    run = run.translate(_FOLDED)
    if run.isascii():
        return run
    if not run.replace(" ", "").isalnum():
        run = _tidy_marks(run)
    run = unicodedata.normalize("NFC", run)
    if max(run, default="") < _FIRST_UNSPACED:
        return run
    pieces = _unspaced().split(run)
    pieces[1::2] = [" ".join(map(add, piece, piece[1:])) or piece for piece in pieces[1::2]]
    return " ".join(pieces)


def _undecoded(word: str) -> str:
    """The word's own bytes. A long run of them has no spaces, and is read in pairs of two-byte characters."""
    data = word.translate(_ESCAPED_BYTES).encode(errors="surrogateescape")
    if len(data) > _LONGEST_SPACED_WORD:
        data = b" ".join([data[start : start + 4] for start in range(0, len(data) - 2, 2)])
    return data.decode("ascii", "surrogateescape")


@cache
def _unspaced() -> re.Pattern[str]:
    return re.compile(_UNSPACED)  # slow to compile, and most mail has no use for it


_short_run = lru_cache(maxsize=32768)(_fold_run)


def _tidy_marks(run: str) -> str:
    """Drops piles of marks, marks on no letter of their script, and accents that make no letter."""
    run = re.sub(r"([^\w\x00-\x7f]{6})[^\w\x00-\x7f]+", r"\1", run)  # sorting a pile is quadratic
    run = re.sub(rf"(?s)(.?)({_ACCENT}+)", lambda found: _accented(found[1], found[2]), run)
    return re.sub(r"(?<![^\x00-\u036f])[^\w\x00-\x7f]+", _unless_marks, run)


def _unless_marks(found: re.Match[str]) -> str:
    return "" if unicodedata.category(found[0][0])[0] == "M" else found[0]


@lru_cache(maxsize=1024)
def _accented(letter: str, accents: str) -> str:
    composed = unicodedata.normalize("NFC", letter.lower() + accents)
    return composed if letter.isalpha() and len(composed) == 1 else letter


class _Folded(dict[int, str]):
    """A table for `str.translate`, filled as characters are met."""

    def __missing__(self, code: int) -> str:
        char = chr(code)
        if unicodedata.category(char) in ("Cn", "Co", "Cs"):
            return "" if 0xE0000 <= code <= 0xE0FFF else " "  # too many to keep
        self[code] = folded = _fold_character(char)
        return folded


def _fold_character(char: str) -> str:
    if char.isascii() or char in _SPECIAL:
        return _SPECIAL.get(char, char)
    category, name = unicodedata.category(char), unicodedata.name(char, "")
    if category == "Cf" or "VARIATION SELECTOR" in name:
        return ""
    if "CAPITAL" in name and (letter := re.fullmatch(_DECORATED_LETTER, name)):
        return letter[1].lower()
    plain = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", char).casefold())
    if plain == char or plain == char.casefold() and len(plain) == 1 and plain.isalpha():
        return plain if category[0] in "LMN" else f" {char} " if category in ("So", "Sc") else " "
    if len(plain) > _LONGEST_EXPANSION or category == "Sk":
        return " "
    folded = "".join(
        part if part.isalnum() and part not in _SPECIAL else _FOLDED[ord(part)] for part in plain
    )
    return f" {folded} " if category[0] == "S" and len(plain) > 1 else folded  # "Brand™" is not "brandtm"


_FOLDED = _Folded()
