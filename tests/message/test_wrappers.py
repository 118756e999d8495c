import base64

import pytest

from spamnb.message import identity, original_of, parse
from tests.message.reading import multipart, part, words

SPAM = b"From: a@example.org\nSubject: claim\n" + multipart(part("walnut"), boundary="inner")
HEAD = b"From: a@example.org\nSubject: ***SPAM*** claim\n"


def report(kind="message/rfc822"):
    return HEAD + multipart(part("agenda"), part(SPAM, f"{kind}; x-spam-type=original"), boundary="report")


def original_identity(raw, forwarded):
    return identity(parse(original_of(parse(raw), forwarded)))


@pytest.mark.parametrize("kind", ["message/rfc822", "text/plain"])
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_a_report_gives_its_original(kind, line_end):
    assert original_identity(report(kind).replace(b"\n", line_end), False) == identity(parse(SPAM))


def test_a_report_is_still_read_from_outside():
    assert "agenda" in words(report())


@pytest.mark.parametrize(
    "attached",
    [
        part(SPAM, "message/rfc822"),
        part(base64.encodebytes(SPAM), "application/octet-stream; name=A.EML", "base64"),
        part(report(), "message/rfc822"),
    ],
)
def test_a_forward_gives_its_original_only_on_request(attached):
    raw = HEAD + multipart(part("see this"), attached)
    assert original_of(parse(raw), False) is None
    assert original_identity(raw, True) == identity(parse(SPAM))


def test_other_mail_has_no_original():
    assert original_of(parse(SPAM), True) is None
