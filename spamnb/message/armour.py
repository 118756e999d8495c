"""Removes encoded blocks that were pasted into text: ciphertext, signatures, keys and files.

Only lines that look encoded go, so words put between armour lines are still read.
"""

import re

_LINE = r"\n[> \t]{0,8}+"
_END = r"[ \t\r]{0,8}+(?![^\n])"
_FULL = rf"{_LINE}[A-Za-z0-9+/]{{56,}}+={{0,2}}{_END}"
_LAST = rf"{_LINE}(?:(?:[A-Za-z0-9+/]{{4}}){{0,18}}[A-Za-z0-9+/]{{2}}[A-Za-z0-9+/=]=|(?=[a-z]*+[A-Z0-9+/]\w*?[A-Z0-9+/])(?:[A-Za-z0-9+/]{{4}}){{1,19}}){_END}"
_BASE64 = re.compile(rf"{_FULL}(?:(?:{_FULL})+(?:{_LAST})?|{_LAST}|(?<==))")
_ARMOUR = (
    rf"{_LINE}(?:-----BEGIN [A-Z0-9 ]{{1,40}}-----{_END}(?:{_LINE}(?:Version|Hash|Charset): .{{0,50}}{_END})?"
    rf"|(?:[A-Za-z0-9+/=]{{1,76}}{_END}{_LINE})?(?:=[A-Za-z0-9+/]{{4}}{_END}{_LINE})?-----END [A-Z0-9 ]{{1,40}}-----{_END})"
)
_UUENCODED = (
    r"\nbegin [0-7]{3,4} .{1,200}(?:\r?\nM(?!.*(?: [A-Z]{2,}+){3})[ -`]{60,61}(?=\r?\n))+"
    r"(?:(?:\r?\n[ -`]{0,61}){1,2}\r?\nend\b)?"
)
_MOST_SIGNS = 0.12  # "+" and "/" are 3% of base64, and far more of words that are joined by them


def without_armour(text: str) -> str:
    text = "\n" + text
    if "-----BEGIN " in text:
        text = re.sub(_ARMOUR, "", text)
    if "\nbegin " in text:
        text = re.sub(_UUENCODED, "", text)
    return _BASE64.sub(_unless_words, text)[1:]


def _unless_words(block: re.Match[str]) -> str:
    lines = block[0]
    has_signs = lines.count("/") + lines.count("+") > _MOST_SIGNS * len(lines)
    return lines if has_signs and re.search(r"[/+][A-Za-z]{3,12}[/+][A-Za-z]{3,12}[/+]", lines[:200]) else ""
