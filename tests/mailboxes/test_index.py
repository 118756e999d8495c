import pytest

from spamnb.mailboxes import Source
from tests.mailboxes.stores import found, message, write


def indexed(here, content):
    write(here, ["data/a b", "data/é"])
    write(here, {"full/index": content})
    return found(Source("full/index", kind="index"))


@pytest.mark.parametrize(
    "text",
    [
        "spam ../data/é\nham ../data/a b\n",
        "\ufeffSPAM ../data/é\r\n\r\nHam ../data/a b",
        "# by delivery\r  spam\t../data/é  \rham   ../data/a b\r",
        'spam ..\\data\\é\nham "../data/a b"\n',
    ],
)
def test_an_index_is_read_in_order_however_it_was_saved(here, text):
    result = indexed(here, text.encode())
    assert list(result.labels.items()) == [("full/../data/é", "spam"), ("full/../data/a b", "ham")]
    assert result.contents == [message("data/é"), message("data/a b")]
    assert result.mail[0].order < result.mail[1].order
    assert not result.problems


def test_bad_lines_are_reported_and_the_rest_is_read(here):
    result = indexed(here, b"label path\nspam\nspam ../data\nham ../data/a b\n")
    assert [(one.label, one.order) for one in result.mail] == [("ham", 4)]
    assert result.rows == {"full/index [ham]": ("ham", 1)}
    assert result.problems == {
        "full/path": "vanished: no such file",
        "full/index:2": "expected a label, a space and a path",
        "full/../data": "not mail: not a regular file",
    }


def test_an_index_in_utf16_is_refused_with_the_fix(here):
    result = indexed(here, "ham ../data/a b\n".encode("utf-16"))
    assert result.problems == {"full/index": "not an index: UTF-16 text; save it as UTF-8"}


@pytest.mark.parametrize(
    ("third", "times", "cause"),
    [
        ("spma", 3, "looks like a mistyped spam"),
        ("hma", 1, "looks like a mistyped ham"),
        ("junk", 1, "too rare to be a class"),
        ("Unsure", 30, "is a verdict"),
        ("scam", 30, None),
    ],
)
def test_a_mistyped_label_is_reported_and_does_not_become_a_class(here, third, times, cause):
    labels = ["ham", "spam"] * 30 + [third] * times
    result = indexed(here, "".join(f"{label} ../data/a b\n" for label in labels).encode())
    assert {one.label for one in result.mail} == {"ham", "spam"} | (set() if cause else {third})
    assert cause in result.problems["full/index:61"] if cause else not result.problems
