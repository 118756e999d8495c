"""Tables through the command line and the Python API, as a student meets them."""

import csv
import gc
import io
import random
import statistics
from pathlib import Path

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import accuracy_score, precision_recall_fscore_support
from sklearn.naive_bayes import BernoulliNB, MultinomialNB

from spamnb import SpamnbError, evaluate_texts, train_texts
from spamnb.store.model_file import ModelFile
from tests.evaluation.made_up import made_up, write
from tests.support import spamnb, spamnb_json

METHODS = [("multinomial", MultinomialNB), ("bernoulli", BernoulliNB)]
AS_THE_BOOK = ("--features", "words", "--prior", "counted")


def short_texts(count, seed):
    """(label, text), short enough to repeat and to be misjudged."""
    chance, words = random.Random(seed), ["ok", "later", "home", "u", "call", "free", "win", "prize"]
    labels = chance.choices(["ham", "spam"], [2, 1], k=count)
    weights = {"ham": range(8, 0, -1), "spam": range(1, 9)}
    return [(it, " ".join(chance.choices(words, weights[it], k=chance.randint(1, 5)))) for it in labels]


ROWS, TEST = short_texts(200, 1), short_texts(80, 2)
TEXTS, LABELS = [text for _, text in ROWS], [label for label, _ in ROWS]


def table(path, rows, encoding="utf-8", **dialect):
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, **dialect).writerows(rows)
    return path


def held():
    return spamnb_json("info")[0]["messages"]


def sklearn_predictions(reference, training, texts):
    counter = CountVectorizer(token_pattern="[a-z0-9]+")
    counts = counter.fit_transform([text for _, text in training])
    return reference().fit(counts, [label for label, _ in training]).predict(counter.transform(texts))


@pytest.mark.parametrize("name", ["train.tsv", "collection"])
def test_a_table_is_never_taken_for_a_message(tmp_path, name):
    path = table(tmp_path / name, ROWS, delimiter="\t")
    for command in (["train", path], ["train", "--spam", path]):
        assert b"--table" in spamnb(*command, expect=65).stderr
    assert b"--table" in spamnb("evaluate", path, expect=66).stderr
    spamnb("train", "--table", path)
    assert b"--table" in spamnb("classify", path, expect=65).stderr
    assert b"--table" in spamnb("classify", "-", stdin=path.read_bytes(), expect=65).stderr


def test_the_options_of_a_table_are_suggested_and_remembered(tmp_path):
    rows = [("email", "label"), *((f"{text} £5", int(label == "spam")) for label, text in ROWS)]
    given = "train", "--table", table(tmp_path / "t.csv", rows, "latin-1")
    assert b"--encoding latin-1" in spamnb(*given, expect=65).stderr
    assert b"--spam-label 1, and --rebuild" in spamnb(*given, "--encoding", "latin-1").stderr
    assert b"--spam-label" not in spamnb(*given, "--spam-label", 1, "--rebuild").stderr
    expected = {"ham": LABELS.count("ham"), "spam": LABELS.count("spam")}
    assert held() == expected
    assert spamnb_json("train")[0]["known"] == len(ROWS) and held() == expected


def test_the_columns_that_an_earlier_release_stored_still_apply(tmp_path):
    path = table(tmp_path / "t.csv", [("a", "b", "c"), *((label, "x", text) for label, text in ROWS)])
    spamnb("train", "--table", path, "--label-column", "a", "--text-column", "c")
    with ModelFile(str(tmp_path / "default.model")) as file, file.writing():
        file.ledger.remove_sources([str(path)])
        file.ledger.add_sources([(str(path), None, 'table ["a", "c"]')])
    assert spamnb_json("train")[0]["known"] == len(ROWS)


def test_each_row_gets_a_verdict_beside_its_columns(tmp_path):
    spamnb("train", "--table", table(tmp_path / "t.csv", ROWS), "--method", "multinomial", "--cost", 1)
    rows = [["id", "text"], ["7", "win free prize"], ["8", ""], ["9", "=ok, later\nok"]]
    given = "classify", "--table", table(tmp_path / "test.csv", rows)
    found = spamnb_json(*given)
    assert [list(row["columns"].values()) for row in found] == rows[1:]
    assert (found[0]["verdict"], found[2]["verdict"]) == ("spam", "ham")
    assert list(csv.reader(io.StringIO(spamnb(*given, "--csv").stdout.decode()))) == [
        ["id", "text", "verdict", "probability"],
        *(
            [*cells, row["verdict"], str(row["probability"])]
            for cells, row in zip([*rows[1:3], ["9", "'=ok, later\\nok"]], found, strict=True)
        ),
    ]
    lines = spamnb(*given).stdout.decode().splitlines()
    assert (
        len(lines) == 3 and lines[0].startswith("spam") and lines[0].endswith("test.csv:2  7  win free prize")
    )


@pytest.mark.parametrize("content", ["label,text\nham,hi you\nspam,win it\n", "text\nhi you\nwin it\n"])
def test_a_code_fence_around_a_table_is_no_row(tmp_path, content):
    spamnb("train", "--table", table(tmp_path / "t.csv", ROWS))
    plain, fenced = (
        spamnb_json("classify", "--table", "-", stdin=text.encode())
        for text in (f"\n{content}", f"```csv\r\n{content}```\r\n\r\n")
    )
    assert fenced == plain and [row["source"] for row in fenced] == ["-:3", "-:4"]


def test_csv_is_written_in_utf8_whatever_the_locale(tmp_path, monkeypatch):
    spamnb("train", "--table", table(tmp_path / "t.csv", ROWS))
    for name, value in {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}.items():
        monkeypatch.setenv(name, value)
    text = "text\ncafé привет".encode()
    assert text[5:] in spamnb("classify", "--csv", "--table", "-", stdin=text, cwd=tmp_path).stdout


def test_a_fifth_of_a_table_is_tested_wherever_its_spam_lies(tmp_path):
    rows = [("spam" if 40 < n < 180 and n % 2 else "ham", f"note {n}") for n in range(200)]
    given = "evaluate", "--table", table(tmp_path / "t.csv", rows), "--test-size"
    (found,) = spamnb_json(*given, 0.2)
    assert (found["test"], found["train_dates"], found["test_dates"]) == (40, None, None)
    assert b"test side has no spam; use --split random" in spamnb(*given, 10, expect=65).stderr
    assert b"no dates" in spamnb(*given, "2020-01-01", expect=2).stderr


def test_a_column_of_dates_orders_the_rows(tmp_path):
    rows = [("date", "label", "text"), *((f"{2020 - n // 10}-06-01", *row) for n, row in enumerate(ROWS))]
    (found,) = spamnb_json("evaluate", "--table", table(tmp_path / "t.csv", rows))
    assert (found["test"], found["test_dates"]) == (40, ["2017-06-01", "2020-06-01"])


@pytest.mark.parametrize("command", ["train", "evaluate"])
@pytest.mark.parametrize(
    ("date", "cause"),
    [("3/4/2020", b"'3/4/2020' could have the day or the month first"), ("3/4/20", b"'3/4/20'")],
)
def test_a_column_of_dates_that_cannot_be_used_is_reported(tmp_path, command, date, cause):
    rows = [("date", "label", "text"), *((date, *row) for row in ROWS)]
    said = spamnb(command, "--table", table(tmp_path / "t.csv", rows)).stderr
    assert said.count(b"its dates are ignored") == 1 and cause in said


@pytest.mark.parametrize("split", ["time", "replay"])
@pytest.mark.parametrize("rows", [sorted(ROWS), sorted(ROWS[:160]) + sorted(ROWS[160:])])
def test_a_table_that_is_sorted_by_label_is_not_split_by_time(tmp_path, rows, split):
    given = "evaluate", "--table", table(tmp_path / "t.csv", rows), "--split"
    assert b"--split random" in spamnb(*given, split, expect=65).stderr
    assert spamnb_json(*given, "random")[0]["warnings"] == []


@pytest.mark.parametrize(("method", "reference"), METHODS)
def test_a_separate_test_set_gives_the_figures_of_scikit_learn(tmp_path, method, reference):
    training, test = table(tmp_path / "a.csv", ROWS), table(tmp_path / "b.csv", TEST)
    given = "--table", training, "--test", test, "--predictions", tmp_path / "p.csv"
    (found,) = spamnb_json("evaluate", *given, "--method", method, *AS_THE_BOOK)
    truth, texts = zip(*TEST, strict=True)
    expected = sklearn_predictions(reference, ROWS, texts)
    assert (found["train"], found["test"]) == (200, 80)
    assert found["accuracy"] == accuracy_score(truth, expected) < 1
    ours = [
        [of[name] for of in found["classes"].values()] for name in ("precision", "recall", "f1", "support")
    ]
    assert np.allclose(ours, precision_recall_fscore_support(truth, expected))
    written = list(csv.DictReader((tmp_path / "p.csv").read_text().splitlines()))
    assert [row["source"] for row in written] == [f"{test}:{line}" for line in range(1, 81)]
    assert [row["verdict"] for row in written] == list(expected)


@pytest.mark.parametrize(("method", "reference"), METHODS)
def test_folds_are_stratified_and_each_is_judged_by_the_others(method, reference):
    found = evaluate_texts(TEXTS, LABELS, folds=4, method=method, features="words", prior="counted")
    assert [row["index"] for row in found["predictions"]] == list(range(200))
    accuracies = []
    for fold in range(1, 5):
        own = [row for row in found["predictions"] if row["fold"] == fold]
        others = [ROWS[row["index"]] for row in found["predictions"] if row["fold"] != fold]
        expected = sklearn_predictions(reference, others, [TEXTS[row["index"]] for row in own])
        assert [row["verdict"] for row in own] == list(expected)
        assert abs(sum(row["label"] == "spam" for row in own) - LABELS.count("spam") / 4) < 1
        accuracies.append(accuracy_score([row["label"] for row in own], expected))
    spread = statistics.mean(accuracies), statistics.stdev(accuracies)
    assert found["folds"]["accuracy"] == pytest.approx(dict(zip(("mean", "deviation"), spread, strict=True)))


def test_mail_can_have_a_test_set_which_is_never_learned(tmp_path):
    mail = made_up(100)
    early, late = write(tmp_path / "early", mail[:75]), write(tmp_path / "late", mail[70:])
    (found,) = spamnb_json("evaluate", early, "--test", late)
    assert (found["split"], found["train"], found["test"], found["duplicates"]) == ("separate", 70, 30, 5)
    (found,) = spamnb_json("evaluate", early, "--test", f"ham={late / 'ham'}")
    assert (found["accuracy"], found["classes"]["ham"]["precision"]) == (None, None)
    assert "no spam" in found["warnings"][0]
    assert b"Mean and standard deviation over the 3 folds" in spamnb("evaluate", early, "--folds", 3).stdout


@pytest.mark.parametrize(
    ("options", "status", "cause"),
    [
        (["--folds", 100], 65, b"that many of each class, but spam has"),
        (["--folds", 1], 2, b"at least 2"),
        (["--folds", 5, "--split", "random"], 2, b"in one way"),
        (["--predictions", "TABLE"], 2, b"would overwrite"),
    ],
)
def test_an_evaluation_that_cannot_be_done_names_its_cause(tmp_path, options, status, cause):
    path = table(tmp_path / "t.csv", ROWS)
    options = [path if option == "TABLE" else option for option in options]
    assert cause in spamnb("evaluate", "--table", path, *options, expect=status).stderr


def test_one_comparison_gives_each_class_for_both_textbook_methods(tmp_path):
    text = spamnb("evaluate", "--table", table(tmp_path / "t.csv", ROWS), "--compare", *AS_THE_BOOK).stdout
    rows = [line.split()[:2] for line in text.decode().partition("By class:\n")[2].splitlines()[1:]]
    assert rows == [[method, name] for method, _ in METHODS for name in ("ham", "spam")]


def test_a_notebook_trains_and_classifies_lists_and_leaves_no_file(tmp_path):
    flags = np.array([label == "spam" for label in LABELS], int)
    settings = {"method": "multinomial", "features": "words", "prior": "counted"}
    model = train_texts(np.array(TEXTS), flags, spam_label=1, **settings)
    texts = [text for _, text in TEST] + ["Subject: win"]
    verdicts = [verdict.verdict for verdict in model.classify_texts(texts, cost=1)]
    assert verdicts == list(sklearn_predictions(MultinomialNB, ROWS, texts))
    folder = Path(model.path).parent
    del model
    gc.collect()
    assert not folder.exists() and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("texts", "labels", "cause"),
    [
        (["a", float("nan")], ["ham", "spam"], r"texts\[1\] must be a str"),
        (["a", "b"], ["ham", None], r"labels\[1\] is missing"),
        (["a", "b"], ["ham"], "one label"),
        ("ab", ["ham", "spam"], "must be a list"),
    ],
)
def test_wrong_lists_are_refused(texts, labels, cause):
    for function in (train_texts, evaluate_texts):
        with pytest.raises(SpamnbError, match=cause):
            function(texts, labels)
