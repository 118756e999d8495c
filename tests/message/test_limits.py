import base64
import random

import pytest

from spamnb.errors import DataError
from spamnb.message import parse
from spamnb.message.condensing import LONGEST_TEXT
from tests.message.reading import html, multipart, part, words

NESTED = b"Content-Type: multipart/mixed; boundary=%d.\n\n--%d.\n"
PAST_A_LIMIT = {
    "levels of nested parts": lambda: b"".join(NESTED % (level, level) for level in range(10_000)),
    "MIME parts": lambda: multipart(*[part("x")] * 6_000),
    "bytes of headers": lambda: b"Subject: " + b"x" * 20_000_000,
    "100,000 HTML tags": lambda: html("<div>" * 100_000),
    "nested HTML tags": lambda: html("<p>" + "".join(f"<b id={n}>" for n in range(2_000)) + "<p>x" * 2_000),
    "bytes of HTML": lambda: html(b"x" * 17_000_000),
    "CSS rules": lambda: html("<style>" + "p{color:red}" * 100_000),
    "damaged base64": lambda: part(b"a=\n" * 200_000, encoding="base64"),
    "not in its charset": lambda: part(b"\xff" * 2_000_000),
}


@pytest.mark.parametrize("limit", PAST_A_LIMIT)
def test_a_message_past_a_limit_is_refused_by_name(limit):
    with pytest.raises(DataError, match=limit):
        parse(PAST_A_LIMIT[limit]())


def test_a_long_and_sloppy_page_is_within_the_limits():
    row = '<tr><td style="color:#333"><font size=2><p><b>walnut</font><td><a href="x"><img src="y"></a>'
    assert words(html(f"<table>{row * 5_000}</table>")).count("walnut") == 5_000


@pytest.mark.parametrize("filler", [" ", "\n", ".", "agenda ", "agenda minutes\n", "повестка ", "\u200b"])
def test_padding_on_both_sides_does_not_push_the_text_out(filler):
    padding = filler * (LONGEST_TEXT // len(filler))
    message = parse(part(f"{padding} claim the walnut {padding}"))
    assert "claim the walnut" in message.text
    assert "condensed" in message.traits
    assert len(message.text) <= LONGEST_TEXT


def test_both_ends_survive_filler_that_never_repeats():
    filler = base64.b32encode(random.Random(1).randbytes(3_000_000)).replace(b"A", b" ")
    message = parse(multipart(part("claim"), part(filler), part("walnut")))
    assert message.text.startswith("claim")
    assert message.text.endswith("walnut")
    assert len(message.text) <= LONGEST_TEXT
