"""A model that lies among the mail keeps its locks, without which another process would delete its log."""

import os
import shutil

import pytest

from spamnb import Filter, Intake, Source, train
from tests.store.models import MAILDIR, NEW_MAIL, audited, trained
from tests.support import spamnb

PLACES = ["model", "loose.eml", "cur/1.link:2,S", "1.emlx", ".mh_sequences", "dovecot-keywords"]
READERS = {
    "train": lambda model, mail, intake: train(model.path, [Source(str(mail))], intake=intake),
    "classify": lambda model, mail, intake: list(model.classify_all([mail], intake=intake)),
    "forget": lambda model, mail, intake: model.forget_all([mail], intake=intake),
}


@pytest.fixture
def mail(tmp_path):
    return shutil.copytree(MAILDIR, tmp_path / "mail")


def assert_still_locked(model):
    spamnb("info", "--model", model.path)
    assert os.path.exists(f"{model.path}-wal")
    model.learn(NEW_MAIL[0].read_bytes(), "ham")
    spamnb("train", "--model", model.path, "--spam", NEW_MAIL[1])
    assert len(audited(model.path)) >= 2


@pytest.mark.parametrize("reader", READERS)
def test_the_model_in_the_tree_is_passed_over(mail, reader):
    with Filter.open(mail / "model", create=True) as model:
        READERS[reader](model, mail, intake := Intake())
        assert model.path in dict(intake.survey.problems) and not intake.survey.failures
        assert_still_locked(model)


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_so_is_a_link_to_it_under_any_name(mail, tmp_path, link):
    with Filter.open(tmp_path / "model", create=True) as model:
        (mail / "loose").mkdir()
        for place in PLACES:
            link(model.path, mail / place)
            link(model.path, mail / "loose" / os.path.basename(place))
        assert len(list(model.classify_all([mail]))) == 150
        assert_still_locked(model)


@pytest.mark.parametrize("kind", ["mail", "index", "listed"])
def test_so_is_the_model_when_it_is_named_as_mail(tmp_path, kind):
    (index := tmp_path / "index").write_text("ham model\n")
    with Filter.open(path := trained(tmp_path / "model")) as model:
        source = {
            "mail": Source(str(path), "ham"),
            "index": Source(str(path), None, "index"),
            "listed": Source(str(index), None, "index"),
        }[kind]
        train(path, [source, Source(str(NEW_MAIL[0]), "ham")], intake=(intake := Intake()))
        assert intake.survey.problems == [(str(path), "not mail: a database")]
        assert_still_locked(model)
