"""Joins the text of a message's parts into views: the texts that its reader might be shown.

What a client shows can't be known for sure. So a message is as bad as its worst view, and text that may
not be seen can count toward spam but never toward ham. A view leaves out pasted ciphertext and files, and is
condensed if it is too long, so that padding can't push the real words out.
"""

import re
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, field
from enum import Enum
from itertools import filterfalse
from typing import NamedTuple

from spamnb.message.decoding import beyond_ascii
from spamnb.message.limits import TEXT_BYTES, Budget

MAX_VIEWS = 200
_END_LENGTH = 900

# These two count visible characters.
_SHORT_TEXT = 200  # a covering note is shorter
_SUBSTANTIAL = 400  # a list's footer is shorter, and says nothing of the message that it is under
_SAMPLED_WORDS, _SHARED = 12, 0.7
_GAP = "\n\n"


class Placement(Enum):
    """Says whether a part is shown, is an alternative to the one shown, or is attached."""

    SHOWN, ALTERNATIVE, ATTACHED = range(3)


@dataclass(slots=True)
class PartText:
    """The text, links and HTML tags of one MIME part."""

    placement: Placement
    pieces: list[str]  # its text, which is in several pieces only if it is huge
    links: Sequence[str] = ()
    tags: frozenset[str] = frozenset()
    variants: list[str] = field(default_factory=list)  # what else a page might show
    stands_alone: bool = True  # whether it may be scored as a view by itself
    _length: int | None = None

    @property
    def length(self) -> int:
        """The number of visible characters in the text."""
        if self._length is None:
            self._length = sum(map(visible_length, self.pieces))
        return self._length


class View(NamedTuple):
    """One text that the reader of a message might be shown."""

    text: str
    links: Sequence[str]  # the URLs in its markup
    tags: Set[str]  # the names of its HTML elements


# A subject, and the start and the end of the long text under it.
Ends = tuple[str, str, str] | None


def visible_length(text: str) -> int:
    """Counts the characters that are neither blank nor invisible. Newsletters pad with the others."""
    length = len(text.encode("ascii", "ignore").translate(None, b" \n\r\t"))
    if others := beyond_ascii(text):
        length += len(others) - sum(map(others.count, "\xa0\xad\u034f\u2007\u200b\u200c\u200d\u2800\ufeff"))
    return length


def shows_little_text(part_texts: list[PartText]) -> bool:
    """Tells whether the message itself, without attachments, may show no more than a short note."""
    shown = [part_text for part_text in part_texts if part_text.placement is Placement.SHOWN]
    return (
        sum(min([part_text.length, *map(visible_length, part_text.variants)]) for part_text in shown)
        < _SHORT_TEXT
    )


def first_view(part_texts: list[PartText], budget: Budget) -> tuple[View, bool]:
    """Gives the view that is learned, and whether it had to be condensed."""
    return _join(part_texts if len(part_texts) == 1 else _learned_parts(part_texts), MAX_TEXT_LENGTH, budget)


def further_views(part_texts: list[PartText], budget: Budget) -> list[View]:
    """Gives the views that are scored but not learned. Most mail has none."""
    if len(part_texts) == 1 and not part_texts[0].variants:
        return []
    learned = _learned_parts(part_texts)
    shown = [part_text for part_text in part_texts if part_text.placement is Placement.SHOWN]
    groups = [shown] if shown and len(shown) < len(learned) else []
    alone = [part_text for part_text in part_texts if part_text.stands_alone]
    shown_length = _total_length(shown) if len(shown) > 1 else 0
    groups += [[part_text] for part_text in alone if _needs_own_view(part_text, shown, shown_length)]
    groups += [
        [PartText(one.placement, [text], one.links, one.tags)] for one in alone for text in one.variants
    ]
    if len(groups) > MAX_VIEWS:
        budget.note("parts")
        groups = _most_likely(groups)
    views = [_join(group, MAX_TEXT_LENGTH // (len(groups) + 1), budget)[0] for group in groups]
    return list({view.text: view for view in views}.values())


def ends_of(subject: str, view: View) -> Ends:
    """Gives the two ends of a long text, in whole words, or None if it is short."""
    if len(text := view.text.strip()) < 2 * _END_LENGTH:
        return None
    return subject, text[:_END_LENGTH].rpartition(" ")[0], text[-_END_LENGTH:].partition(" ")[2]


def _learned_parts(part_texts: list[PartText]) -> list[PartText]:
    """Picks the parts for the first view: those shown or attached, and alternatives if little is shown."""
    shown = [part_text for part_text in part_texts if part_text.placement is Placement.SHOWN]
    others = [part_text for part_text in part_texts if part_text.placement is not Placement.SHOWN]
    if others and not _is_little(shown):
        return shown + [part_text for part_text in others if part_text.placement is Placement.ATTACHED]
    return shown + [part_text for part_text in others if not _repeats_shown(part_text, shown)]


def _needs_own_view(part_text: PartText, shown: list[PartText], shown_length: int) -> bool:
    """Tells whether a part by itself could say something that the first view does not."""
    if part_text.placement is Placement.ATTACHED:
        return bool(part_text.links) or part_text.length >= (1 if part_text.tags else _SHORT_TEXT)
    if part_text.placement is Placement.ALTERNATIVE:
        # A short text beside a page only says that the page exists, in words that much spam has too.
        is_beside_page = not part_text.tags and any(each.tags for each in shown)
        is_stub = part_text.length < (_SHORT_TEXT if is_beside_page else 1) and not part_text.links
        return not is_stub and not _repeats_shown(part_text, shown)
    if len(shown) == 1:
        return False
    length = part_text.length
    is_body = length >= _SUBSTANTIAL or bool(part_text.tags) or (length > 0 and part_text is shown[0])
    return is_body and shown_length - length >= min(length / 2, _SUBSTANTIAL)


def _repeats_shown(part_text: PartText, shown: list[PartText]) -> bool:
    """Tells whether a part is a plain-text alternative with the same words as the parts shown."""
    if part_text.placement is not Placement.ALTERNATIVE or part_text.tags or len(shown) > 10:
        return False
    other = "".join([piece[:20_000] for one in shown for piece in one.pieces[:1]])
    own = part_text.pieces[0][:20_000]
    return _is_among(own, other) and _is_among(other, own)


def _is_among(text: str, other: str) -> bool:
    """Tells whether most of a sample of the words of `text` occur in `other`."""
    step = len(text) // _SAMPLED_WORDS + 1
    samples = [text[start : start + 60].split()[1:-1] for start in range(0, len(text), step)]
    words = [word for sample in samples if (word := max(filter(str.isalpha, sample), key=len, default=""))]
    return sum(map(other.__contains__, words)) >= _SHARED * len(words) > 0 or text.split() == other.split()


def _most_likely(groups: list[list[PartText]]) -> list[list[PartText]]:
    """Picks MAX_VIEWS groups: those at both ends, and then the longest, which cost most as filler."""
    end = MAX_VIEWS // 4
    middle = sorted(groups[end:-end], key=lambda group: -sum(map(len, group[0].pieces)))
    return groups[:end] + middle[: MAX_VIEWS - 2 * end] + groups[-end:]


def _is_little(part_texts: list[PartText]) -> bool:
    """Tells whether the parts together have no more text than a short note."""
    opens_well = any(
        visible_length(part_text.pieces[0][: 5 * _SHORT_TEXT]) >= _SHORT_TEXT for part_text in part_texts[:1]
    )
    return not opens_well and _total_length(part_texts) < _SHORT_TEXT


def _total_length(part_texts: list[PartText]) -> int:
    return sum([part_text.length for part_text in part_texts])


def _join(part_texts: list[PartText], room: int, budget: Budget) -> tuple[View, bool]:
    """Joins parts into one view that fits in `room`, and tells whether it had to be condensed."""
    if len(part_texts) == 1:
        text, is_condensed = _fit_text(part_texts[0].pieces, room, budget)
        return View(text, part_texts[0].links, part_texts[0].tags), is_condensed
    pieces: list[str] = []
    links: list[str] = []
    tags: set[str] = set()
    for part_text in part_texts:
        pieces += *part_text.pieces, _GAP
        links += part_text.links
        tags |= part_text.tags
    text, is_condensed = _fit_text(pieces, room, budget)
    return View(text, links, tags), is_condensed


MAX_TEXT_LENGTH = 3_000_000

_CHUNK = 1 << 16
_MAX_WORD_LENGTH = 400


def _cost(text: str) -> int:
    """Weighs a text by its length. Text beyond ASCII takes up to four times the bytes and the work."""
    return len(text) if text.isascii() else 4 * len(text)


def _fit_text(pieces: list[str], room: int, budget: Budget) -> tuple[str, bool]:
    """Joins pieces into one text that fits in `room`, and tells whether it had to be condensed."""
    if sum(map(_cost, pieces)) <= room:
        return without_encoded_blocks("".join(pieces)), False
    return _condensed(pieces, room, budget), True


def _condensed(pieces: list[str], room: int, budget: Budget) -> str:
    """Keeps each distinct word once, working inwards from both ends until `room` is used up."""
    chunks = list(_chunks(pieces, min(_CHUNK, room // 10)))
    kept = [""] * len(chunks)
    seen: set[str] = set()
    steps = room  # lines and words to look at
    for index in sorted(range(len(chunks)), key=lambda index: min(index, len(chunks) - 1 - index)):
        chunk = chunks[index]
        if chunk in seen or chunk.isspace():
            continue
        lines = chunk.split("\n")
        words = without_encoded_blocks("\n".join(dict.fromkeys(lines))).split()
        distinct = list(dict.fromkeys(words))
        if max(map(len, distinct), default=0) > _MAX_WORD_LENGTH:
            words += (broken := re.findall(r"\w+", " ".join(distinct)))
            distinct = list(dict.fromkeys(broken))
        fresh = list(filterfalse(seen.__contains__, distinct))
        seen.update(fresh, (chunk,))
        text = " ".join(fresh)
        room -= _cost(text) + 1
        steps -= len(lines) + len(words)
        if room < 0 or steps < 0:
            budget.note(TEXT_BYTES.name)
            break
        kept[index] = text
    return "\n".join(filter(None, kept))


def _chunks(pieces: list[str], size: int) -> Iterator[str]:
    """Cuts the text into chunks of about one size, between lines or words."""
    rest = ""
    for piece in pieces:
        text, start = rest + piece, 0
        while len(text) - start > size:
            near, far = start + size // 2, start + size
            end = text.rfind("\n", near, far) + 1 or text.rfind(" ", near, far) + 1 or far
            yield text[start:end]
            start = end
        rest = text[start:]
    yield rest


_NEW_LINE = r"\n[> \t]{0,8}+"
_EOL = r"[ \t\r]{0,8}+(?![^\n])"
_FULL_LINE = rf"{_NEW_LINE}[A-Za-z0-9+/]{{56,}}+={{0,2}}{_EOL}"
_PADDED = r"(?:[A-Za-z0-9+/]{4}){0,18}[A-Za-z0-9+/]{2}[A-Za-z0-9+/=]="
_NO_WORD = r"(?=[a-z]*+[A-Z0-9+/][a-z]*+[A-Z0-9+/])(?:[A-Za-z0-9+/]{4}){1,19}"
_LAST_LINE = rf"{_NEW_LINE}(?:{_PADDED}|{_NO_WORD}){_EOL}"
_BASE64 = rf"{_FULL_LINE}(?:(?:{_FULL_LINE})+(?:{_LAST_LINE})?|{_LAST_LINE}|(?<==))"
_MAY_BE_ENCODED = re.compile(r"\n[> \t]{0,8}+(?:[A-Za-z0-9+/]{56}|begin [0-7]|-----BEGIN )")
_BEGINNING = (
    rf"-----BEGIN [A-Z0-9 ]{{1,40}}-----{_EOL}(?:{_NEW_LINE}(?:Version|Hash|Charset): .{{0,50}}{_EOL})?"
)
_REMAINDER = rf"(?:(?:{_PADDED}|{_NO_WORD}){_EOL}{_NEW_LINE})?(?:=[A-Za-z0-9+/]{{4}}{_EOL}{_NEW_LINE})?"
_MARKER_LINES = rf"{_NEW_LINE}(?:{_BEGINNING}|{_REMAINDER}-----END [A-Z0-9 ]{{1,40}}-----{_EOL})"
_UUENCODED = (
    r"\nbegin [0-7]{3,4} .{1,200}(?:\r?\nM(?!.*(?: [A-Z]{2,}+){3})[ -`]{60,61}(?=\r?\n))+"
    r"(?:(?:\r?\n[ -`]{0,61}){1,2}\r?\nend\b)?"
)
_MAX_SIGNS = 0.12  # "+" and "/" are 3% of base64, and far more of words that are joined by them


def without_encoded_blocks(text: str) -> str:
    """Removes ciphertext, signatures, keys and files that were pasted into a text.

    Only lines that look encoded go, so words that are put between BEGIN and END lines are still read.
    """
    text = "\n" + text
    if not _MAY_BE_ENCODED.search(text):
        return text[1:]
    if "\nbegin " in text:
        text = re.sub(_UUENCODED, "", text)
    text = re.sub(_BASE64, _unless_words, text)
    if "-----BEGIN " in text:
        text = re.sub(_MARKER_LINES, "", text)
    return text[1:]


def _unless_words(block: re.Match[str]) -> str:
    """Drops a block that looks like base64, unless it is words joined by "+" or "/"."""
    lines = block[0]
    has_signs = lines.count("/") + lines.count("+") > _MAX_SIGNS * len(lines)
    return lines if has_signs and re.search(r"[/+][A-Za-z]{3,12}[/+][A-Za-z]{3,12}[/+]", lines[:200]) else ""
