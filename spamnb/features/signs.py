"""Finds the signs of a real sender in a message. bayes/signs.py says what each is worth."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import filterfalse
from typing import NamedTuple

from spamnb.bayes.signs import Sign
from spamnb.features.normalise import normalise
from spamnb.message import Message, View
from spamnb.message.addresses import Address, addresses_in, sender_of
from spamnb.message.authentication import signing_domains

_MANY_LINKS = 6
# A shorter word turns up inside other words by chance.
_MIN_NAME_LENGTH = 4
# A brand is named in the greeting or the footer, so only this much of each end of a text is searched.
_BRAND_SEARCHED = 1000
_LINK = re.compile(rb"://\S{0,200}")
_WORD = re.compile(rb"[a-z0-9\x80-\xff]+")
_ASCII_SEPARATORS = bytes(byte for byte in range(128) if not chr(byte).isalnum())


class Brand(NamedTuple):
    """What a sender with a domain of their own is called, in normalised text."""

    domain: bytes
    spellings: tuple[bytes, ...]  # that of the domain, and any in their name that have other letters


class HeaderSigns(NamedTuple):
    """The signs in a message's header, and the brand to look for in its text."""

    signs: list[Sign]
    brand: Brand | None


def header_signs(message: Message) -> HeaderSigns:
    """Finds the signs that all views of a message share."""
    header, signers, signs, brand = message.first, signing_domains(message), [], None
    if sender := sender_of(message):
        named, brand = _read_name(sender)
        signs += named
        if b"reply-to" in header and any(
            it.domain != sender.domain for it in addresses_in(header[b"reply-to"])
        ):
            signs.append(Sign.REPLY_ELSEWHERE)
        if brand and sender.domain in signers:
            signs.append(Sign.SIGNED_BY_DOMAIN)
        if brand and "reply" in sender.local:
            signs.append(Sign.NO_REPLY)
    if len(signers) > 1:
        signs.append(Sign.SIGNED_TWICE)
    if b"feedback-id" in header or b"x-feedback-id" in header:
        signs.append(Sign.FEEDBACK_ID)
    if b"in-reply-to" in header or b"references" in header:
        signs.append(Sign.REPLY)
    return HeaderSigns(signs, brand)


def signs_of(header: HeaderSigns, view: View, text: bytes, hosts: Sequence[bytes]) -> list[Sign]:
    """Adds to a header's signs those in one view, given its normalised text and the hosts of its links."""
    signs, brand = [*header.signs], header.brand
    if brand:
        if Sign.NAMES_DOMAIN not in signs and _names_brand(text, brand):
            signs.append(Sign.NAMES_DOMAIN)
        if hosts and b".%b " % brand.domain in b".%b " % b" .".join(hosts).lower():
            signs.append(Sign.LINKS_TO_DOMAIN)
    if Sign.NAMED_AFTER_DOMAIN in signs and (Sign.SIGNED_BY_DOMAIN in signs or Sign.LINKS_TO_DOMAIN in signs):
        signs.append(Sign.NAME_BORNE_OUT)
    if hosts and len(set(view.links)) + len(set(_LINK.findall(text))) >= _MANY_LINKS:
        signs.append(Sign.MANY_LINKS)
    return signs


@lru_cache(maxsize=4096)
def _read_name(sender: Address) -> tuple[list[Sign], Brand | None]:
    """Gives the signs in a sender's name, and their brand. A free-mail user has none."""
    words = [] if "@" in sender.name else _WORD.findall(normalise(sender.name).lower())
    spelled = list(map(_in_ascii, words))
    domain, brand = normalise(sender.domain), None
    if not sender.is_freemail and (label := _joined(domain.partition(b".")[0])):
        foreign = filterfalse(bytes.isascii, [*words, b"".join(words)])
        brand = Brand(domain, (label, *(word for word in foreign if _are_alike(_in_ascii(word), label))))
        if signs := _signs_of_domain(spelled, brand):
            return signs, brand
    local = normalise(sender.local).lower()
    is_personal = len(words) > 1 and any(word in local for word in spelled if len(word) > 2)
    return [Sign.NAMED_AFTER_ADDRESS] * is_personal, brand


def _signs_of_domain(words: list[bytes], brand: Brand) -> list[Sign]:
    """Compares the words of a sender's name, in ASCII, with their domain."""
    label, name = brand.spellings[0], b"".join(words)
    if len(label) >= _MIN_NAME_LENGTH and _without_umlaut_e(label) in _without_umlaut_e(name):
        return [Sign.NAMED_AFTER_DOMAIN, Sign.NAMES_DOMAIN]
    initials = bytes(word[0] for word in words if word)
    forms = [*words, name, initials]
    # A look-alike adds a word to the name that it imitates, as oakelm-billing.com does. So each part must
    # match, except under a country's suffix, where real firms do the same.
    has_country_suffix = len(brand.domain.rpartition(b".")[2]) == 2
    parts = [label] if has_country_suffix else brand.domain.partition(b".")[0].split(b"-")
    return [Sign.NAMED_AFTER_DOMAIN] * all(any(_are_alike(form, part) for form in forms) for part in parts)


def _are_alike(word: bytes, label: bytes) -> bool:
    """Tells whether a word of a name is a domain's label, or a long one is part of it or holds it."""
    word, label = _without_umlaut_e(word), _without_umlaut_e(label)
    return word == label or (len(word) >= _MIN_NAME_LENGTH and (word in label or label in word))


def _without_umlaut_e(word: bytes) -> bytes:
    """Drops the e with which a domain may spell an umlaut, as in buecher."""
    return word.replace(b"ae", b"a").replace(b"oe", b"o").replace(b"ue", b"u")


def _in_ascii(word: bytes) -> bytes:
    """Spells a word in the Latin letters that a domain would have for it."""
    if word.isascii():
        return word
    from anyascii import anyascii

    return _joined(anyascii(word.decode(errors="ignore")).lower().encode())


def _names_brand(text: bytes, brand: Brand) -> bool:
    """Tells whether a text has the brand other than as part of an address or a link."""
    if len(text) > 2 * _BRAND_SEARCHED:
        text = text[:_BRAND_SEARCHED] + text[-_BRAND_SEARCHED:]
    text, (label, *others) = text.lower(), brand.spellings
    if any(map(text.__contains__, others)):
        return True
    if len(label) < _MIN_NAME_LENGTH:
        return b" %b " % label in text
    mentions = _joined(text).count(label)
    return mentions > 0 and mentions > text.count(brand.domain)


def _joined(text: bytes) -> bytes:
    """Drops spaces and punctuation, since a domain writes "Oak & Elm" as oakelm."""
    return text.translate(None, _ASCII_SEPARATORS)
