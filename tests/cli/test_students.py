"""The textbook methods through the command line, against the book and against scikit-learn."""

import math
import os
import random
import re
import subprocess

import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import BernoulliNB, MultinomialNB

from spamnb import Filter, Source, train
from tests.support import ROOT, SPAMNB, spamnb, spamnb_json

DOCUMENTS = [
    ("china", "Chinese Beijing Chinese"),
    ("china", "Chinese Chinese Shanghai"),
    ("china", "Chinese Macao"),
    ("other", "Tokyo Japan Chinese"),
]
TEST = b"Chinese Chinese Chinese Tokyo Japan\n"
AS_THE_BOOK = ("--features", "words", "--prior", "counted")


def table_of(folder, rows):
    (table := folder / "table.csv").write_text("".join(f"{label},{text}\n" for label, text in rows))
    return table


def folders_of(folder, rows):
    for number, (label, text) in enumerate(rows):
        (folder / "classes" / label).mkdir(parents=True, exist_ok=True)
        (folder / "classes" / label / f"{number}.txt").write_text(text + "\n")
    return folder / "classes"


@pytest.mark.parametrize(("option", "write"), [("--table", table_of), ("--by-folder", folders_of)])
@pytest.mark.parametrize(("method", "china"), [("multinomial", 0.6898), ("bernoulli", 0.1911)])
def test_the_china_example(tmp_path, option, write, method, china):
    spamnb("train", option, write(tmp_path, DOCUMENTS), "--method", method, *AS_THE_BOOK)
    [verdict] = spamnb_json("classify", "--explain", "-", stdin=TEST)
    assert verdict["probabilities"]["china"] == pytest.approx(china, abs=5e-5)
    evidence = sum(item["weight"] for item in verdict["evidence"])
    assert verdict["baseline"] + evidence == pytest.approx(verdict["score"])
    if method == "bernoulli":
        present = {item["token"]: math.exp(item["weight"]) for item in verdict["present"]}
        assert present == pytest.approx({"tokyo": 10 / 3, "japan": 10 / 3, "chinese": 5 / 6})
        assert verdict["prior"] == pytest.approx(math.log(1 / 3))
        assert verdict["absent"] == pytest.approx(3 * math.log((2 / 3) / (3 / 5)))


def test_the_page_for_students_shows_what_its_commands_print(tmp_path):
    blocks = re.findall(r"```(\w*)\n(.*?)```", (ROOT / "docs/students.md").read_text(), re.DOTALL)
    script = "".join(text for language, text in blocks if language == "sh")
    env = os.environ | {"PATH": f"{SPAMNB.parent}:{os.environ['PATH']}"}
    printed = subprocess.check_output(["sh", "-ec", script], cwd=tmp_path, env=env, text=True)
    shown = [text for language, text in blocks if not language]
    assert [text in printed for text in shown] == [True, True], printed


@pytest.mark.parametrize(
    ("method", "reference"), [("multinomial", MultinomialNB), ("bernoulli", BernoulliNB)]
)
@pytest.mark.parametrize("classes", [("ham", "spam"), ("cats", "dogs", "newts")])
def test_a_table_with_repeated_rows_gives_the_defaults_of_scikit_learn(tmp_path, method, reference, classes):
    chance, words = random.Random(1), ["ok", "OK", "win", "u", "2nite", "call", "later", ">"]
    texts = [" ".join(chance.choices(words, k=chance.randint(1, 4))) for _ in range(300)]
    labels = chance.choices(classes, range(1, len(classes) + 1), k=len(texts))
    assert len(set(texts)) < 250
    source = Source(str(table_of(tmp_path, zip(labels, texts, strict=True))), kind="table")
    settings = {"method": method, "features": "words", "prior": "counted"}
    assert train(None, [source], **settings).learned.total() == len(texts)
    assert not train(None, [source]).changed

    counter = CountVectorizer(token_pattern="[a-z0-9]+").fit(texts)
    expected = reference().fit(counter.transform(texts), labels).predict_proba(counter.transform(texts))
    with Filter.open() as model:
        verdicts = model.classify_many([text.encode() for text in texts])
    ours = [[verdict.probabilities[name] for name in classes] for verdict in verdicts]
    assert abs(ours - expected).max() < 1e-9
