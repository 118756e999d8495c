import bz2
import gzip
import json
import lzma
import re
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamnb.mailboxes import Source, Survey, scan
from spamnb.mailboxes.formats.mbox import read_mbox
from tests.mailboxes.stores import ENVELOPE, ENVELOPE_TIME, found, mbox, message, write

ONE, TWO, THREE = message("one"), message("two"), message("three")


def split(content, block=1 << 20, limit=1 << 20):
    return list(read_mbox((content[at : at + block] for at in range(0, len(content), block)), limit))


def contents(content, **options):
    return [stored.data for stored in split(content, **options)]


def test_messages_are_numbered_and_labelled_by_the_name_of_the_file(here):
    result = found(write(here, {"Junk": mbox(ONE, TWO)}) / "Junk")
    assert result.labels == {f"{here}/Junk#1": "spam", f"{here}/Junk#2": "spam"}
    assert [(one.data, one.stamp, one.is_correction) for one in result.mail] == [
        (ONE, ENVELOPE_TIME, False),
        (TWO, ENVELOPE_TIME, False),
    ]


def test_one_level_of_from_quoting_is_removed():
    assert contents(mbox(message(body=">From here\n>>From there\n> From afar\n"))) == [
        message(body="From here\n>From there\n> From afar\n")
    ]


@pytest.mark.parametrize(
    "body",
    [
        "\nFrom here on it is uphill\n>From the top it is not\n",
        "\nFrom Lisbon\nDistance: 300 km\n",
        "\nFrom the archive:\nFrom: list@example.org\nSubject: old\n",
        "\nFrom 9:00 to 10:00 on 3 May 2026\nSubject: budget\n",
        "\n" + ENVELOPE.decode() + "is what the log said\n",
    ],
)
def test_an_unquoted_from_in_a_body_does_not_start_a_message(body):
    assert contents(mbox(message(body=body), TWO)) == [message(body=body), TWO]


@pytest.mark.parametrize(
    ("line", "stamp"),
    [
        ("From - Tue Mar 03 09:15:00 2026", ENVELOPE_TIME),
        ("From 1234@xxx Tue Mar 03 10:15:00 +0100 2026", ENVELOPE_TIME),
        ("From list at example.org  Tue Mar  3 05:45:00 2026 -0330", ENVELOPE_TIME),
        ("From MAILER-DAEMON Tue Mar  3 09:15 GMT 2026", ENVELOPE_TIME),
        ("From MAILER-DAEMON Thu Jan  1 00:00:00 1970", None),
        ("From a@example.org Tue Feb 31 09:15:00 2026", None),
        ("From a@example.org Tue, 3 Mar 2026 09:15:00 +0000", None),
        ("From - ", None),
        ("From ", None),
    ],
)
def test_the_envelopes_of_various_writers_separate_messages(line, stamp):
    entries = split(line.encode() + b"\n" + ONE + line.encode() + b"\n" + TWO)
    assert [(entry.data, entry.stamp) for entry in entries] == [(ONE, stamp), (TWO, stamp)]


@pytest.mark.parametrize("block", [7, 1 << 20])
def test_content_length_keeps_a_quoted_mailbox_inside_its_message(block):
    body = "look:\n\n" + mbox(TWO).decode() + "the end\n"
    outer = message(body=body, headers=f"Content-Length: {len(body)}\n")
    assert contents(mbox(outer, THREE, outer), block=block) == [outer, THREE, outer]


PATCH = f"From {'0a' * 20} Mon Sep 17 00:00:00 2001\nFrom: dev@example.org\nSubject: [PATCH] mend\n\n---\n"
OLDER_ENVELOPE = ENVELOPE.replace(b"2026", b"2025")


def multipart(content, end="--b--\n"):
    body = f"--b\n\nsee this\n--b\nContent-Type: message/rfc822\n\n{content}\n{end}"
    return message(body=body, headers='Content-Type: multipart/mixed;\n boundary="b"\n')


@pytest.mark.parametrize("block", [7, 1 << 20])
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
@pytest.mark.parametrize(
    "carrier",
    [
        message(body=f"try these\n\n{PATCH}\n{PATCH}"),
        multipart(PATCH),
        multipart((OLDER_ENVELOPE + TWO).decode()),
        multipart((OLDER_ENVELOPE + TWO + b"\n").decode() * 3, end="--b--\nepilogue\n"),
    ],
    ids=["pasted patches", "attached patch", "attached message", "attached mbox"],
)
def test_an_unquoted_patch_or_attached_message_stays_in_its_carrier(carrier, line_end, block):
    expected = [one.replace(b"\n", line_end) for one in (carrier, THREE, carrier)]
    assert contents(mbox(carrier, THREE, carrier).replace(b"\n", line_end), block=block) == expected


def test_a_series_of_patches_is_an_mbox():
    assert len(contents(f"{PATCH}\n{PATCH}\n".encode() + mbox(ONE))) == 3


@pytest.mark.parametrize(
    ("envelope", "later"),
    [(OLDER_ENVELOPE, THREE), (OLDER_ENVELOPE, multipart("whole")), (ENVELOPE, message(body="--b--\n"))],
)
def test_a_multipart_that_was_cut_short_swallows_no_other_message(envelope, later):
    cut = multipart("half", end="")
    assert contents(mbox(cut) + mbox(TWO, later).replace(ENVELOPE, envelope)) == [cut, TWO, later]


def test_a_carrier_past_the_limit_is_refused_and_the_next_message_is_kept():
    carrier = multipart((OLDER_ENVELOPE + TWO).decode(), end="--b--\n" + "x" * 9000 + "\n")
    assert contents(mbox(carrier, THREE), block=100, limit=3000) == [b"", THREE]


@pytest.mark.parametrize("length", [0, 3, 40, 5000, 10**11])
def test_a_wrong_content_length_is_ignored(length):
    wrong = message(headers=f"Content-Length: {length}\n")
    assert contents(mbox(wrong, TWO, THREE)) == [wrong, TWO, THREE]


def test_crlf_a_byte_order_mark_and_no_final_newline_are_accepted(here):
    write(here, {"box": b"\xef\xbb\xbf" + mbox(ONE, TWO).replace(b"\n", b"\r\n").rstrip()})
    assert [data.replace(b"\r", b"") for data in found("box").contents] == [ONE, TWO.rstrip()]


@pytest.mark.parametrize("module", [gzip, bz2, lzma])
def test_compression_is_recognised_by_content(here, module):
    write(here, {"box": module.compress(mbox(ONE, TWO)) + module.compress(mbox(THREE))})
    assert found("box").contents == [ONE, TWO, THREE]


def test_a_truncated_archive_gives_what_precedes_the_damage(here):
    many = [message(number) for number in range(2000)]
    write(here, {"spam.mbox.gz": gzip.compress(mbox(*many))[:-500]})
    result = found("spam.mbox.gz")
    assert len(result.mail) > 1000
    assert result.contents == many[: len(result.mail)]
    assert [cause.split(":")[0] for cause in result.problems.values()] == ["damaged compressed file"]


def test_an_oversized_message_is_refused_and_its_neighbours_are_kept(here, set_constant):
    set_constant("MAX_MESSAGE_BYTES", 10_000)
    write(here, {"box": mbox(ONE, message(body="x" * 900_000 + "\n"), THREE)})
    result = found("box")
    assert result.contents == [ONE, THREE]
    assert result.problems == {"box#2": "too large: a message may be at most 0.01 MB"}


def test_a_large_mbox_is_streamed_in_little_memory(here):
    write(here, {"box": mbox(message(body="x" * 20_000 + "\n")) * 500})
    tracemalloc.start()
    count = sum(1 for _ in scan([Source("box")], Survey()))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 500
    assert peak < 4_000_000


def test_a_known_message_stays_known_when_the_mbox_is_rewritten(here):
    copy_keys = {one.copy_key for one in found(write(here, {"box": mbox(ONE, TWO)}) / "box").mail}
    write(here, {"box": mbox(TWO, THREE)})
    result = found("box", known=lambda key, _: key in copy_keys)
    assert (result.contents, result.rows) == ([THREE], {"box": ("ham", 2)})


@pytest.mark.parametrize("name", ["content-length", "issue1189"])
def test_messages_start_where_mimekit_expects(corpus, name):
    folder = corpus("mime-tests") / "mimekit/mbox"
    whole = (folder / f"{name}.mbox.txt").read_bytes()
    expected = json.loads((folder / f"{name}.unix-offsets.json").read_text("utf-8-sig"))
    got = found(folder / f"{name}.mbox.txt", Source(str(folder / "unmunged.mbox.txt")), labelled=False)
    assert len(got.mail) == len(expected) + 2
    for data, offsets in zip(got.contents, expected, strict=False):
        wanted = whole[offsets["beginOffset"] : offsets["endOffset"]]
        assert data.replace(b">From ", b"From ").rstrip() == wanted.replace(b">From ", b"From ").rstrip()


LINES = st.sampled_from(
    ["", "text", "From here", ">From there", "From: a@example.org", ENVELOPE.decode()[:-1]]
)


@given(st.lists(st.lists(LINES, max_size=6), min_size=1, max_size=5), st.integers(1, 200), st.booleans())
def test_whatever_is_written_with_quoting_is_read_back_at_any_block_size(bodies, block, crlf):
    end = b"\r\n" if crlf else b"\n"
    originals = [message(body="".join(f"{line}\n" for line in lines)) for lines in bodies]
    written = mbox(*(re.sub(rb"(?m)^(?=>*From )", b">", one) for one in originals)).replace(b"\n", end)
    assert contents(written, block=block) == [one.replace(b"\n", end) for one in originals]
