"""The tokenizer, which turns messages into bags of tokens.

The word rule: a word is a run of letters and digits, in lower case. Everything else separates words, so
"Don't WAIT, 50% off!" gives don, t, wait, 50 and off. Stop words and stemming are optional.

The setting `features` chooses the tokens:

- "words": the words of the subject and the body.
- "phrases": also each pair of adjacent words, near the start.
- "all": also the header (headers.py), the hosts of links (links.py), the signs of a real sender (signs.py),
  runs of punctuation, HTML tags, and each four bytes of the opening, which survive misspelling and padding.

Text beyond ASCII is first folded by normalise.py. Last, hashing.py gives each token a number.
"""

import string
from collections.abc import Callable, Sequence
from functools import cache

from spamnb.bayes.bags import Bags
from spamnb.errors import UsageError
from spamnb.features.hashing import MAX_ROWS, OPENING_LENGTH, hash_tokens
from spamnb.features.headers import header_texts
from spamnb.features.links import hosts_of
from spamnb.features.normalise import normalise, undo_lookalikes
from spamnb.features.origins import CONTENT, LINK, META, PUNCTUATION, UNPAIRED_CONTENT, Pieces, TokenText
from spamnb.features.signs import HeaderSigns, header_signs, signs_of
from spamnb.message import Message, View
from spamnb.message.parsing import returned_by
from spamnb.message.views import Ends
from spamnb.settings import Settings

# After normalise(), every byte beyond ASCII belongs to a letter, a digit or a symbol that counts as a word.
LETTERS_AND_DIGITS = (string.ascii_letters + string.digits).encode() + bytes(range(128, 256))
SPACE = ord(" ")
ONLY_WORDS = bytes(byte if byte in LETTERS_AND_DIGITS else SPACE for byte in range(256)).lower()


def keep_words(text: bytes) -> bytes:
    """Applies the word rule: letters go to lower case, and all but letters and digits becomes a space."""
    return text.translate(ONLY_WORDS)


_ONLY_PUNCTUATION = bytes(byte if chr(byte) in string.punctuation else SPACE for byte in range(256))
_PUNCTUATION_BYTES = 2000  # how much of the subject and of the body is searched for it
_MAX_SUBJECT_LENGTH = 4000

_Normalised = tuple[bytes, list[str]]  # a text, and the names of the disguises that were undone in it
_HeaderFeatures = tuple[Pieces, HeaderSigns]  # what all the views of a message share


def texts_of(messages: Sequence[Message], settings: Settings, *, every_view: bool) -> list[list[TokenText]]:
    """Gives each message's text, ready to be hashed: its first view, and with `every_view` the others too.

    All messages take each step together, which keeps the step's code in the processor's cache.
    """
    subjects = [_normalised(message.subject[:_MAX_SUBJECT_LENGTH]) for message in messages]
    headers = [
        _read_header(message, subject) if settings.features == "all" else None
        for message, (subject, _) in zip(messages, subjects, strict=True)
    ]
    views = [
        (number, view)
        for number, message in enumerate(messages)
        for view in (message.view, *(message.further_views() if every_view else ()))
    ]
    bodies = [_normalised(view.text) for _, view in views]
    found: list[list[TokenText]] = [[] for _ in messages]
    for (number, view), body in zip(views, bodies, strict=True):
        text = _text_of_view(subjects[number], body, headers[number], view, settings)
        if found[number]:  # an attached invoice is from the same sender as its letter
            text = text._replace(signs=sorted({*text.signs, *found[number][0].signs}))
        found[number].append(text)
    if settings.keeps_recent:
        for message, texts in zip(messages, found, strict=True):
            if returned := returned_by(message):
                texts[:] = [_text_of_returned(returned, settings), *(texts if every_view else ())]
    return found


def texts_of_ends(ends: Sequence[Ends], settings: Settings) -> list[TokenText]:
    """Gives two texts for each message that has ends, without the header."""
    return [
        _text_alone(_normalised(subject)[0], _normalised(text)[0], settings)
        for subject, *texts in filter(None, ends)
        for text in texts
    ]


def _text_of_returned(message: Message, settings: Settings) -> TokenText:
    """Gives the first view of a bounce: the subject and text that it returns, without any header.

    Bounces of forged spam share all the rest with those of the user's own mail, so the default method does
    not learn it. It is still scored, as a further view, so that posing as a bounce hides nothing.
    """
    header: _HeaderFeatures | None = ([], header_signs(message)) if settings.features == "all" else None
    subject = _normalised(message.subject[:_MAX_SUBJECT_LENGTH])
    return _text_of_view(subject, _normalised(message.text), header, message.view, settings)


def bags_of(
    texts: Sequence[TokenText], *, counted: bool, with_text: bool = False
) -> tuple[Bags, dict[int, str]]:
    """Gives a bag of tokens for each text, and with `with_text`, the readable token for each key.

    With `counted`, a bag says how often each token occurs, and without it only that it does.
    """
    parts, token_texts = [], {}
    for start in range(0, len(texts) or 1, MAX_ROWS):
        bags, readable = hash_tokens(texts[start : start + MAX_ROWS], counted=counted, with_text=with_text)
        parts.append(bags)
        token_texts.update(readable)
    return Bags.joined(parts), token_texts


def _normalised(text: str) -> _Normalised:
    text, disguises = undo_lookalikes(text)
    return normalise(text), disguises


def _read_header(message: Message, subject: bytes) -> _HeaderFeatures:
    """Gives the words, the whole tokens and the signs of a message's header."""
    texts, whole_tokens = header_texts(message, subject)
    return [(origin, text.translate(ONLY_WORDS)) for origin, text in texts] + whole_tokens, header_signs(
        message
    )


def _text_of_view(
    normal_subject: _Normalised,
    normal_body: _Normalised,
    header: _HeaderFeatures | None,
    view: View,
    settings: Settings,
) -> TokenText:
    """Gives the words of the subject and of one view of the body, and the other features that are set."""
    (subject, subject_disguises), (body, body_disguises) = normal_subject, normal_body
    pieces, opening, _ = text = _text_alone(subject, body, settings)
    if not header:
        return text

    header_pieces, of_header = header
    pieces += header_pieces
    hosts = hosts_of(body, view.links)
    pieces += [(LINK, keep_words(host)) for host in hosts]
    if view.tags or subject_disguises or body_disguises:
        meta = " tag:".join(["", *view.tags]) + " is:".join(["", *subject_disguises, *body_disguises])
        pieces.append((META, meta.encode(errors="replace")))
    return TokenText(pieces, opening, signs_of(of_header, view, b"%b %b" % (subject, body), hosts))


def _text_alone(subject: bytes, body: bytes, settings: Settings) -> TokenText:
    """Gives what a normalised subject and body give by themselves: words, punctuation and the opening."""
    origin = UNPAIRED_CONTENT if settings.features == "words" else CONTENT
    pieces = [(origin, keep_words(subject)), (origin, keep_words(body))]
    if settings.reduces_words:
        reduce = word_reducer(settings.stopwords, settings.stem)
        pieces = [(origin, reduce(words)) for _, words in pieces]
    if settings.features != "all":
        return TokenText(pieces)
    start = b"%b %b" % (subject[:_PUNCTUATION_BYTES], body.strip()[:_PUNCTUATION_BYTES])
    return TokenText([*pieces, (PUNCTUATION, start.translate(_ONLY_PUNCTUATION))], _opening(start))


def _opening(text: bytes) -> bytes:
    """Gives the first bytes of a text, with each run of white space as one space."""
    opening = b" ".join(text[: OPENING_LENGTH + 40].split())
    if len(opening) < OPENING_LENGTH:
        opening = b" ".join(text[: 4 * OPENING_LENGTH].split())
    return opening[:OPENING_LENGTH]


# Snowball's names for languages, and the codes of their stop word lists.
_NAMES_AND_CODES = (
    "none:en porter:en english:en arabic:ar armenian:hy basque:eu catalan:ca czech:cs danish:da dutch:nl "
    "esperanto:eo estonian:et finnish:fi french:fr german:de greek:el hindi:hi hungarian:hu indonesian:id "
    "irish:ga italian:it lithuanian:lt norwegian:no persian:fa polish:pl portuguese:pt romanian:ro "
    "russian:ru spanish:es swedish:sv turkish:tr"
)
_CODES = dict(pair.split(":") for pair in _NAMES_AND_CODES.split())


def check_language(settings: Settings) -> None:
    """Raises UsageError if there is no stemmer or stop word list for the settings' language."""
    if settings.reduces_words:
        word_reducer(settings.stopwords, settings.stem)


@cache
def word_reducer(stopwords: bool, stem: str) -> Callable[[bytes], bytes]:
    """Gives a function that drops the stop words from a text of words, and stems the rest."""
    import Stemmer

    if stem != "none" and stem not in Stemmer.algorithms():
        raise UsageError(f"--stem {stem} is not one of: {', '.join(Stemmer.algorithms())}")
    stems = list if stem == "none" else Stemmer.Stemmer(stem, 100_000).stemWords
    stops = _stop_words(stem) if stopwords else frozenset()

    def reduce(text: bytes) -> bytes:
        return b" ".join(stems([word for word in text.split() if word not in stops]))

    return reduce


def _stop_words(language: str) -> frozenset[bytes]:
    """Gives the stop words of a language, as the word rule would cut them."""
    import stopwordsiso

    if language not in _CODES:
        raise UsageError(f"--stopwords has no list for {language}")
    words = " ".join(stopwordsiso.stopwords(_CODES[language]))
    return frozenset(keep_words(normalise(words)).split())
