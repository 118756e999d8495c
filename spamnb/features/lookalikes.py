"""Reads words as they look: with letters of another alphabet put right, and reversed text turned round."""

import json
import os
import re
import unicodedata
from functools import cache, lru_cache

from spamnb.message.charsets import beyond_ascii

# The alphabets that have twins of Latin letters: phonetic, Greek, Cyrillic, Armenian, Georgian, Cherokee,
# Canadian syllabics, Coptic, Tifinagh and Lisu.
_FOREIGN = "\u0250-\u02af\u0370-\u058f\u10a0-\u10ff\u13a0-\u167f\u2c80-\u2d7f\ua4d0-\ua4ff\uab70-\uabbf"
_INVISIBLE = "\xad\u0300-\u036f\u200b-\u200f\u2060-\u2064\ufeff"
_SUSPECT = f"[{_FOREIGN}\u202e]"
_MIXED = rf"[{_FOREIGN}](?:[{_INVISIBLE}]*+[A-Za-z]|(?<=[A-Za-z].)|(?<=[A-Za-z][{_INVISIBLE}].))"
_WORD = rf"[A-Za-z{_FOREIGN}][A-Za-z{_FOREIGN}{_INVISIBLE}]*+"
_OVERRIDDEN = "\u202e([^\u202c\u202e]*+)(\u202c?)"
_RIGHT_TO_LEFT = "[\u0590-\u08ff]"
_LONGEST_WORD = 60
_EVERYDAY = {"GREEK": range(0x391, 0x3CA), "CYRILLIC": range(0x410, 0x450), "ARMENIAN": range(0x531, 0x587)}
_NEAR_TWINS = {"ĸ": "k", "ʍ": "m"}  # where Unicode leaves the Cyrillic к and м


def as_it_looks(text: str) -> tuple[str, list[str]]:
    """The text that a reader takes it for, and a trait for each trick that was undone."""
    tricks: list[str] = []
    if text.isascii() or not re.search(_SUSPECT, beyond_ascii(text)):
        return text, tricks
    if "\u202e" in text and (turned := re.sub(_OVERRIDDEN, _turned, text)) != text:
        text = turned
        tricks.append("reversed-text")
    if re.search(_MIXED, text) and (unmixed := _unmixed(text)) != text:
        text = unmixed
        tricks.append("mixed-alphabets")
    return text, tricks


def _turned(found: re.Match[str]) -> str:
    """An override lasts to the end of its paragraph. Hebrew and Arabic already run its way."""
    if re.search(_RIGHT_TO_LEFT, found[1]):
        return found[0]
    if found[2]:
        return found[1][::-1]
    line, newline, rest = found[1].partition("\n")
    return line[::-1] + newline + rest


def _unmixed(text: str) -> str:
    foreign = re.findall(f"[{_FOREIGN}]", "".join(set(text)))
    twins = _latin_twins()
    if all(ord(letter) in twins for letter in foreign) and len(text.encode("ascii", "ignore").split()) > 2:
        return text.translate(twins)  # no real Russian or Greek is written with those letters alone
    is_latin = len(text.encode()) < 1.5 * len(text)
    return re.sub(_WORD, lambda word: _word(word[0], is_latin) if _is_mixed(word[0]) else word[0], text)


def _is_mixed(word: str) -> bool:
    return not word.isascii() and len(word) <= _LONGEST_WORD and bool(word.encode("ascii", "ignore"))


@lru_cache(maxsize=4096)
def _word(word: str, among_latin: bool) -> str:
    """The word in one alphabet, if it can be written so. If it can in both, that of the text around it."""
    foreign = re.search(f"[{_FOREIGN}]", word)
    if not foreign:
        return word
    latin, other = word.translate(_latin_twins()), word.translate(_twins_in(_alphabet(foreign[0])))
    can_be_latin, can_be_other = not re.search(f"[{_FOREIGN}]", latin), not re.search("[A-Za-z]", other)
    if can_be_latin and (among_latin or not can_be_other):
        return latin
    return other if can_be_other else word


def _alphabet(letter: str) -> str:
    return unicodedata.name(letter, "").partition(" ")[0]


@cache
def _latin_twins() -> dict[int, str]:
    """By Unicode's confusables (UTS #39), which take I for l, and some small letters for small capitals."""
    import confusable_homoglyphs

    # Its own loader imports far more than it needs.
    with open(os.path.join(confusable_homoglyphs.__path__[0], "confusables.json"), "rb") as file:
        confusables_data = json.load(file)
    twins = {}
    for letter in filter(str.isalpha, re.findall(rf"(?m)^[{_FOREIGN}]$", "\n".join(confusables_data))):
        for twin in confusables_data[letter]:
            small_capital = re.fullmatch("LATIN LETTER SMALL CAPITAL ([A-Z])", twin["n"])
            glyph = small_capital[1].lower() if small_capital else _NEAR_TWINS.get(twin["c"], twin["c"])
            if re.fullmatch("[A-Za-z]", glyph):
                twins[ord(letter)] = "I" if glyph == "l" and letter.isupper() else glyph
    return twins


@cache
def _twins_in(alphabet: str) -> dict[int, str]:
    """For each Latin letter, an everyday letter of the alphabet that looks like it."""
    twins = sorted(_latin_twins().items())
    return {ord(latin): chr(code) for code, latin in twins if code in _EVERYDAY.get(alphabet, ())}
