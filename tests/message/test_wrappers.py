import base64

import pytest

from spamnb.message import identity, originals_in, parse
from tests.message.reading import multipart, part, words

SPAM = b"From: a@example.org\nSubject: claim\n" + multipart(part("walnut"), boundary="inner")
HEAD = b"From: a@example.org\nSubject: ***SPAM*** claim\n"


def report(kind="message/rfc822"):
    return HEAD + multipart(part("agenda"), part(SPAM, f"{kind}; x-spam-type=original"), boundary="report")


def original_identity(raw, forwarded):
    (original,) = originals_in(parse(raw), forwarded)
    return identity(original)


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
    assert original_identity(raw, False) == identity(parse(raw))
    assert original_identity(raw, True) == identity(parse(SPAM))


def test_other_mail_has_no_original():
    assert original_identity(SPAM, True) == identity(parse(SPAM))


@pytest.mark.parametrize("payload", [[part("<p>buy", "text/html")], [part("agenda"), part("buy")]])
def test_a_report_that_holds_more_than_a_true_one_is_a_message_of_its_own(payload):
    raw = HEAD + multipart(*payload, part(SPAM, "message/rfc822; x-spam-type=original"), boundary="report")
    assert original_identity(raw, False) == identity(parse(raw))
