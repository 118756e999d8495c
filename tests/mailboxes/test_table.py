import csv
import io
import re
import time
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamnb.errors import SpamnbError
from spamnb.mailboxes import Source
from spamnb.mailboxes.formats.table import table_to_classify
from spamnb.mailboxes.formats.table_cells import is_table
from spamnb.mailboxes.types import TableOptions
from spamnb.message import parse
from tests.mailboxes.stores import found

ROWS = [("ham", "lunch, at one"), ("spam", "win cash"), ("ham", "café"), ("spam", "free; really")]
PLAIN = 'ham,"lunch, at one"\nspam,win cash\nham,café\nspam,free; really\n'


def tabled(folder, text, label=None, *texts, **options):
    (folder / "t").write_bytes(text if isinstance(text, bytes) else text.encode())
    return found(Source(str(folder / "t"), kind="table", table=TableOptions(label, texts, **options)))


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
        ("label,text\n" + PLAIN, ("kind",), "the column kind"),
        (PLAIN.encode("latin-1"), (), "not UTF-8 text, from line 3"),
        (PLAIN.encode("utf-16"), (), "not UTF-8 text"),
        ('{"label": "ham", "text": "lunch"}\n', (), "is JSON"),
        (b"PAR1" + bytes(range(256)), (), "is a binary"),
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


TEXTS = [f"Win a prize, call {n} now" if n % 3 == 0 else f"See you at the lab at {n}" for n in range(30)]
LABELS = ["ham" if n % 3 else "spam" for n in range(30)]


def data_set(header, form, ham="ham", spam="spam"):
    """`form` has a cell for each column, and may use {n}, {text}, {label} and {flag}."""
    rows = [
        [cell.format(n=n, text=text, label=ham if n % 3 else spam, flag=int(n % 3 == 0)) for cell in form]
        for n, text in enumerate(TEXTS)
    ]
    csv.writer(file := io.StringIO()).writerows([header.split(","), *rows] if header else rows)
    return file.getvalue()


@pytest.mark.parametrize(
    ("text", "spam_label"),
    [
        (data_set(",label,text,label_num", ["{n}", "{label}", "{text}", "{flag}"]), None),
        (data_set("text,label,label_text", ["{text}", "{flag}", "{label}"]), None),
        (data_set("text,spam", ["{text}", "{flag}.0"]), None),
        (data_set("LABEL,TEXT,URL,EMAIL", ["{label}", "{text}", "No", "No"]), None),
        (data_set("id,email,message,class", ["{n}", "u{n}@example.org", "{text}", "{label}"]), None),
        (data_set("nr,Art,Inhalt", ["{n}", "{label}", "{text}"], "kein Spam", "Spam"), None),
        (data_set("", ["{n}", "{text}", "{label}"]), None),
        (data_set("subject,label", ["{text}", "{label}"]), None),
        *(
            (data_set("text,type", ["{text}", "{label}"], ham), None)
            for ham in ("Not Spam", "non-spam", "legit")
        ),
        (data_set("COMMENT_ID,AUTHOR,CONTENT,CLASS", ["z{n}", "A B", "{text}", "{flag}"]), "1"),
        (data_set("Unnamed: 0,Body,Label", ["{n}", "{text}", "{flag}.0"]), "1"),
        (data_set("label,text", ["{label}", "{text}"], "1", "-1"), "-1"),
        (data_set(",Email Text,Email Type", ["{n}", "{text}", "{label}"], "Safe", "Phishing"), "phishing"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_the_shapes_of_course_data_give_their_ham_and_spam(tmp_path, text, spam_label):
    result = tabled(tmp_path, text, spam_label=spam_label)
    assert rows_of(result) == list(zip(LABELS, TEXTS, strict=True))
    assert all("header" in cause for cause in result.problems.values())


def test_a_word_for_ham_is_a_class_of_its_own_without_spam_beside_it(tmp_path):
    result = tabled(tmp_path, data_set("text,label", ["{text}", "{label}"], "good", "bad"))
    assert {label for label, _ in rows_of(result)} == {"good", "bad"}


@pytest.mark.parametrize(("spam_label", "classes"), [(None, {"0", "1"}), ("1", {"ham", "spam"})])
def test_a_stray_label_beside_0_and_1_is_reported_and_makes_no_class(tmp_path, spam_label, classes):
    text = data_set("text,label", ["{text}", "{flag}"]) + "see you,\uff10\nsee me,n/a\nTotal,10\n"
    result = tabled(tmp_path, text, spam_label=spam_label)
    assert ({label for label, _ in rows_of(result)}, len(result.mail), len(result.problems)) == (
        classes,
        31,
        2,
    )


def test_a_spam_label_that_the_table_lacks_is_refused(tmp_path):
    with pytest.raises(SpamnbError, match="one of two labels, but they are: 0, 1"):
        tabled(tmp_path, data_set("text,label", ["{text}", "{flag}"]), spam_label="spam")


def test_a_subject_is_read_with_the_text_unless_the_columns_are_named(tmp_path):
    text = "Subject,Message,Spam/Ham\nnotes,see you,ham\nprize,,spam\n"
    both = [("ham", "notes\nsee you"), ("spam", "prize")]
    assert rows_of(tabled(tmp_path, text)) == rows_of(tabled(tmp_path, text, None, "1", "message")) == both
    assert rows_of(tabled(tmp_path, text, None, "subject")) == [("ham", "notes"), ("spam", "prize")]


@pytest.mark.parametrize(
    "text",
    [
        data_set("", ["0.{n}", "0", "1.5", "{n}", "{flag}"]),
        data_set("Email No.,the,message,spam,Prediction", ["Email {n}", "{n}", "2", "{flag}", "{flag}"]),
        data_set("word_freq_make,word_freq_all,class", ["0.{n}", "0", "{flag}"]),
    ],
)
def test_a_table_of_counts_is_called_that(tmp_path, text):
    with pytest.raises(SpamnbError, match="not a table of counts"):
        tabled(tmp_path, text)


@pytest.mark.parametrize("encoding", ["latin-1", "cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_must_be_named(tmp_path, encoding):
    with pytest.raises(SpamnbError, match="--encoding"):
        tabled(tmp_path, PLAIN.encode(encoding))
    assert rows_of(tabled(tmp_path, PLAIN.encode(encoding), encoding=encoding)) == ROWS


@pytest.mark.parametrize("encoding", [None, "latin-1"])
def test_an_archive_is_called_an_archive(tmp_path, encoding):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("spam.csv", PLAIN)
    with pytest.raises(SpamnbError, match="is an archive"):
        tabled(tmp_path, packed.getvalue(), encoding=encoding)


@pytest.mark.parametrize(
    ("dates", "days"),
    [
        (["2020-01-25", "2020-01-02T10:00:00", "", "2020/01/03"], [25, 2, 2, 3]),
        (["25 Jan 2020", "Thu, 02 Jan 2020 10:00:00 -0700", "3 Jan 2020", "3 Jan 2100"], [25, 2, 3, 3]),
        (["1/25/2020", "1/2/2020 1:30 PM", "1/3/2020", "1/3/2020"], [25, 2, 3, 3]),
        (["43855", "43832.5", "1578009600", "43833"], [25, 2, 3, 3]),
        (["4.1.2020", "2.1.2020", "3.1.2020", "3.1.2020"], [4, 2, 3, 3]),
        (["4/1/2020", "2/1/2020", "3/1/2020", "3/1/2020"], [None] * 4),
        (["2020-01-25", "", "soon", ""], [None] * 4),
    ],
)
def test_rows_have_dates_only_where_a_column_gives_them_beyond_doubt(tmp_path, dates, days):
    rows = (f'"{date}",{label},"{text}"\n' for date, (label, text) in zip(dates, ROWS, strict=True))
    result = tabled(tmp_path, "date,label,text\n" + "".join(rows))
    assert [one.stamp and time.gmtime(one.stamp).tm_mday for one in result.mail] == days
    assert result.mail[2].order < result.mail[3].order
    assert len(result.survey.advice) == (None in days)


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(TEXTS),
        "text\n" + "\n".join(TEXTS),
        *(data_set(header, ["{text}"]) for header in ("", "Message")),
        *(data_set(header, ["{n}", "{text}"]) for header in ("", "id,text", "Nr,Inhalt", ",sms")),
        *(data_set(header, ["{label}", "{text}"]) for header in ("", "v1,v2", "Art,Inhalt")),
        data_set("", ["{text}", "{flag}"]),
        data_set("label,text", ["", "{text}"]),
        data_set("id,author,content", ["{n}", "A B", "{text}"]),
    ],
    ids=lambda text: text[:30],
)
def test_a_table_to_classify_gives_each_text_with_or_without_labels(tmp_path, text):
    (tmp_path / "t").write_text(text)
    assert [
        parse(one.read()).text for one in table_to_classify(str(tmp_path / "t"), TableOptions()).mails
    ] == TEXTS


def test_lines_that_all_have_commas_are_whole_texts(tmp_path):
    texts = ["Well, see you", "Win cash, call now", "#blessed", "Yes, at one, as usual"]
    (tmp_path / "t").write_text("\n".join(texts))
    assert list(table_to_classify(str(tmp_path / "t"), TableOptions()).cells.values()) == [
        [it] for it in texts
    ]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.CSV", "Subject: win,1\n", True),
        ("collection", written("{0}\t{1}\n"), True),
        ("-", data_set("id,text", ["{n}", "{text}"]), True),
        ("a.txt", data_set("", ["{text}", "{flag}"]), True),
        ("a.txt", "Subject: figures\n\n" + PLAIN * 9, False),
        ("a.txt", "Dear all,\nwell, it rained\nso, we left\nand then, at last\nwe ate, and slept\n", False),
    ],
)
def test_a_table_is_told_from_mail_and_from_prose(name, text, expected):
    assert is_table(name, text.encode()) is expected
