import calendar
import shutil
import time

from spamnb import Filter, train
from tests.delivery.sample import HAM, SPAM
from tests.store.frozen import FOLDER
from tests.store.models import MAILDIR, SPAM_FILES, exported
from tests.support import spamnb, spamnb_json


def health():
    [info] = spamnb_json("info")
    return info["last_learned"], info["corrections"], info["held_back"]


def test_it_tells_when_it_last_learned_and_no_export_does(tmp_path, monkeypatch):
    moments = {"default": "2025-09-06T07:08:09Z", "later": "2026-01-01T00:00:00Z"}
    for name, moment in moments.items():
        with monkeypatch.context() as patch, Filter.open(tmp_path / f"{name}.model", create=True) as model:
            patch.setattr(time, "time", lambda: calendar.timegm(time.strptime(moment, "%Y-%m-%dT%H:%M:%SZ")))  # noqa: B023
            model.learn(HAM, "ham")
    assert exported(tmp_path / "default.model") == exported(tmp_path / "later.model")
    with Filter.open() as model:
        assert not model.learn(HAM, "ham")
    assert health() == (moments["default"], 1, 0)
    assert b"days ago" in spamnb("info").stdout


def test_it_counts_the_unread_spam_that_is_held_back(tmp_path):
    shutil.copytree(MAILDIR, mail := tmp_path / "mail")
    (mail / "new").mkdir(exist_ok=True)
    for number, spam in enumerate([SPAM, SPAM_FILES[-1].read_bytes() + b"\nagain"]):
        (mail / "new" / f"180000000{number}.M1.host").write_bytes(spam)
    held_back = train(None, [mail]).held_back
    assert health()[1:] == (0, held_back)
    assert held_back


def test_a_model_of_the_first_release_has_no_time_to_tell(tmp_path):
    shutil.copyfile(FOLDER / "1.model", tmp_path / "default.model")
    assert health() == (None, 12, 0)
    assert b"not recorded" in spamnb("info").stdout
