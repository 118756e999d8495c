import csv
import io
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamnb.errors import SpamnbError
from spamnb.mailboxes import Source
from spamnb.message import parse
from tests.mailboxes.stores import found

ROWS = [("ham", "lunch, at one"), ("spam", "win cash"), ("ham", "café"), ("spam", "free; really")]
PLAIN = 'ham,"lunch, at one"\nspam,win cash\nham,café\nspam,free; really\n'


def tabled(folder, text, *columns):
    (folder / "t").write_bytes(text if isinstance(text, bytes) else text.encode())
    return found(Source(str(folder / "t"), kind="table", columns=columns or (None, None)))


def rows_of(result):
    return [(one.label, one.read().partition(b"\n\n")[2].decode()) for one in result.mail]


def written(form):
    return "".join(form.format(label, text, int(label == "spam")) for label, text in ROWS)


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        "label,text\n" + PLAIN,
        written("{0},{1}\n"),
        written("{0}\t{1}\n"),
        written('"{1}",{0}\r'),
        "\ufeffMy messages;\r\n;\r\nCategory;Message\r\n"
        + written('{0};"{1}"\r\n;\r\n').replace("ham", "Ham", 1),
        "v1,v2,,,\n" + written("{0},{1},,,\n"),
        "Text,Spam,year\n" + written('"{1}",{2},2024\n'),
    ],
)
def test_a_table_gives_the_same_rows_in_order_however_it_was_saved(tmp_path, text):
    result = tabled(tmp_path, text)
    assert (rows_of(result), result.problems) == (ROWS, {})
    assert [one.order for one in result.mail] == [1, 2, 3, 4]


def test_a_stray_quotation_mark_in_tsv_swallows_no_row(tmp_path):
    rows = [("ham", '"well'), ("spam", "win"), ("ham", 'he said"')]
    assert rows_of(tabled(tmp_path, "".join("\t".join(row) + "\n" for row in rows))) == rows


@pytest.mark.parametrize("columns", [("Art", "inhalt"), ("2", "3"), ("Art", "3")])
def test_columns_can_be_named_or_numbered(tmp_path, columns):
    assert rows_of(tabled(tmp_path, "Nr,Art,Inhalt\n" + written('{2},{0},"{1}"\n'), *columns)) == ROWS


def test_rows_that_cannot_be_used_are_reported_by_line(tmp_path):
    result = tabled(tmp_path, "Art,Inhalt\n" + PLAIN + "ham,\n,words\nspma,cash\n")
    assert rows_of(result) == ROWS
    assert sorted(name.rpartition(":")[2] for name in result.problems) == ["1", "6", "7", "8"]


@pytest.mark.parametrize(
    ("text", "columns", "cause"),
    [
        ("", (), "a label and a text on each line"),
        ("ham see you\nspam win cash\n", (), "a label and a text on each line"),
        ("class,label,text\na,b,c\n", (), "--label-column and --text-column, among: class, label, text"),
        ("label,text\n" + PLAIN, ("kind", None), "the column kind"),
        (PLAIN.encode("latin-1"), (), "not UTF-8 text, from line 3"),
        (PLAIN.encode("utf-16"), (), "not UTF-8 text"),
        (PLAIN + 'ham,"open\nspam,cash\n', (), "t:5: a quotation mark"),
        ("".join(f"{n},text {n}\n" for n in range(30)), (), "a label of their own"),
    ],
)
def test_a_table_that_is_ambiguous_or_broken_is_refused_with_its_cause(tmp_path, text, columns, cause):
    with pytest.raises(SpamnbError, match=cause):
        tabled(tmp_path, text, *columns)


@pytest.mark.parametrize(
    "cell", ["Subject: win\nTo: you", "<html><body hidden>win", "From me Tue Mar  3 09:15:00 2026", "a=20b"]
)
def test_a_cell_is_plain_text_whatever_it_looks_like(tmp_path, cell):
    (one,) = tabled(tmp_path, f'label,text\nspam,"{cell}"\n').mail
    assert parse(one.read()).text.strip() == cell


@given(
    st.lists(
        st.text('ab ,;"#\n', min_size=1).map(lambda text: re.sub(" +\n", "\n", f"x{text}x")), min_size=1
    ),
    st.sampled_from(",;\t"),
)
def test_what_a_spreadsheet_writes_is_read_back(tmp_path_factory, texts, delimiter):
    rows = [(("ham", "spam")[number % 2], text) for number, text in enumerate(texts)]
    csv.writer(file := io.StringIO(), delimiter=delimiter).writerows([("label", "text"), *rows])
    assert rows_of(tabled(tmp_path_factory.getbasetemp(), file.getvalue())) == rows


@pytest.mark.parametrize("row", ["spam.,cash", "news,message"])
def test_a_row_that_resembles_a_header_does_not_make_a_title_of_those_above(tmp_path, row):
    assert rows_of(tabled(tmp_path, f"{PLAIN}{row}\n{PLAIN}")) == ROWS * 2
