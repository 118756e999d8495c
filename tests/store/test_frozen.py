"""A stored model opens, whole, in every later release. If these fail, write a migration."""

import json
import shutil

import pytest

from spamnb.filter import Filter
from spamnb.store.schema import FORMAT_VERSION
from tests.store.frozen import FOLDER, LESSONS
from tests.store.models import audited, scores
from tests.support import ROOT


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def frozen(request, tmp_path):
    path = shutil.copyfile(FOLDER / f"{request.param}.model", tmp_path / "model")
    return path, json.loads((FOLDER / f"{request.param}.json").read_text())


def test_a_model_of_every_format_holds_and_scores_what_it_did(frozen):
    path, expected = frozen
    assert len(audited(path)) == len(LESSONS)
    assert scores(path) == pytest.approx(expected["scores"], rel=1e-9)
    with Filter.open(path) as model:
        assert sum(model.summary.vocabulary) == expected["vocabulary"]
        assert {word.word: word.counts for word in model.look_up(*expected["words"])} == expected["words"]
        assert dict(model.notebook("frozen")) == {"note": "kept"}


def test_a_model_of_every_format_recognises_and_forgets_its_messages(frozen):
    with Filter.open(frozen[0]) as model:
        assert all(model.forget(file.read_bytes()) for _, file in LESSONS)
        assert not any(model.summary.vocabulary)


def test_a_frozen_model_names_no_path(frozen):
    assert bytes(ROOT) + b"/" not in frozen[0].read_bytes()
