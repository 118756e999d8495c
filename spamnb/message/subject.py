"""Reads a subject without the tag that a spam filter may have given it."""

import re

from spamnb.message.charsets import decode_for_identity
from spamnb.message.encoded_words import decode_header

_TAG_REACH = 2000
_VERDICT = (
    r"(?:(?:possible|possibly|probable|probably|suspected|suspect|likely|maybe)[ _-])?"
    r"(?:spam|junk)(?:[ _-](?:suspected|detected|mail|low|medium|high))?"
    r"(?:[ :=(]{0,3}(?:score[ :=]{0,2})?[-+]?\d[\d./%]{0,12}\)?)?[?!]{0,3}"
)
_TAG = rf"(?i)(?:[*+#]{{1,10}}|[\[{{(<]{{1,2}}) ?{_VERDICT} ?(?:[*+#]{{1,10}}|[\]}})>]{{1,2}}):?"
# A bare word is a tag only in capitals: "Spam: a history" is a real subject.
_BARE_TAG = rf"^(?: ?(?=[A-Z _-]{{0,10}}(?:SPAM|JUNK))(?i:{_VERDICT}):){{1,8}}"
# Providers word their tags in their own languages, but most fence them in stars and keep the word "spam".
_FENCED_TAG = r"(?i)\*{2,10} ?(?=[^*]{0,30}(?:spam|junk|спам))[^*]{4,40}\*{2,10}:? ?"


def read_subject(value: bytes) -> str:
    """The decoded subject with single spaces, the same whether or not it was tagged."""
    subject = _untagged(decode_header(value))
    if "**" not in subject:
        return subject
    return (re.sub(_FENCED_TAG, "", subject[:_TAG_REACH]) + subject[_TAG_REACH:]).strip()


def subject_for_identity(value: bytes) -> str:
    """Stored identities rest on this, so a new kind of tag belongs in `read_subject` alone."""
    return _untagged(decode_header(value, decode_for_identity))


def _untagged(subject: str) -> str:
    subject = " ".join(subject.split())
    lowered = subject.lower()
    if "spam" not in lowered and "junk" not in lowered:
        return subject
    opening = re.sub(_BARE_TAG, "", re.sub(_TAG, " ", subject[:_TAG_REACH]).lstrip())
    return " ".join((opening + subject[_TAG_REACH:]).split())
