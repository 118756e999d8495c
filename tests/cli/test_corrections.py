from contextlib import contextmanager

import pytest

from spamnb import Filter, Intake, train
from tests.cli.test_train import NEW, a_message, held, move, scores
from tests.support import spamnb, spamnb_json


def test_a_correction_takes_effect_at_once(trained):
    before = scores()[0]
    spamnb("train", "--ham", "-", stdin=NEW[0].read_bytes())
    (after,) = spamnb_json("classify", NEW[0])
    assert after["score"] < before
    assert after["verdict"] != "spam"


def test_a_message_that_passed_through_the_filter_is_recognised(trained):
    marked = spamnb("filter", stdin=a_message(trained).read_bytes()).stdout
    delivered = b"Return-Path: <a@example.org>\nDelivered-To: b@example.org\n" + marked
    spamnb("train", "--spam", "-", stdin=delivered.replace(b"\n", b"\r\n"))
    assert held() == {"ham": 89, "spam": 61}


@pytest.mark.parametrize("method", ["weighted", "multinomial", "bernoulli"])
def test_learning_and_then_forgetting_restores_the_model(maildir, method):
    spamnb("train", maildir, "--method", method)
    before = scores(), spamnb_json("info"), spamnb_json("vocab", "--top", "5000")
    spamnb("train", "--ham", NEW[0])
    spamnb("forget", "-", stdin=b"Received: by a later hop\n" + NEW[0].read_bytes())
    after = scores(), spamnb_json("info"), spamnb_json("vocab", "--top", "5000")
    assert after[0] == before[0]
    assert after[1][0]["vocabulary"] == before[1][0]["vocabulary"]
    assert after[2] == before[2]


def test_training_the_folder_again_does_not_undo_a_correction_nor_does_a_rebuild(trained):
    spamnb("train", "--spam", "-", stdin=a_message(trained).read_bytes())
    for arguments in ([trained], ["--ham", trained / "cur"], ["--rebuild"]):
        assert b"1 message left as you corrected" in spamnb("train", *arguments).stdout
        assert held() == {"ham": 89, "spam": 61}


def test_a_remembered_file_does_not_undo_a_later_correction(trained):
    spamnb("train", trained, "--ham", NEW[0])
    spamnb("train", "--spam", "-", stdin=NEW[0].read_bytes())
    spamnb("train")
    assert held() == {"ham": 90, "spam": 61}


def test_a_reused_temporary_file_is_not_learned_again(trained, tmp_path):
    temporary = tmp_path / "message.eml"
    temporary.write_bytes(NEW[0].read_bytes())
    spamnb("train", "--spam", temporary)
    temporary.write_bytes(NEW[1].read_bytes())
    assert spamnb_json("train")[0]["learned"] == {}


def test_correcting_only_missed_spam_leaves_good_mail_as_it_was(trained):
    with Filter.open() as model:
        for number in range(20):
            model.learn(b"Subject: offer %d\n\nthanks, see you at the sale %d" % (number, number), "spam")
        assert {verdict.verdict for verdict in model.classify_all([trained / "cur"])} == {"ham"}


def test_once_a_corrected_message_is_filed_a_later_move_counts_again(trained):
    spamnb("train", "--spam", a_message(trained))
    junked = move(a_message(trained), trained / ".Junk")
    spamnb("train", trained)
    move(junked, trained)
    spamnb("train", trained)
    assert held() == {"ham": 90, "spam": 60}


def test_a_forgotten_message_stays_out_but_a_forgotten_folder_can_be_learned_again(trained):
    spamnb("forget", a_message(trained))
    assert spamnb_json("forget", trained / ".Junk") == [{"forgotten": 60, "unknown": 0}]
    assert held() == {"ham": 89, "spam": 0}
    spamnb("train", trained)
    assert held() == {"ham": 89, "spam": 60}


def test_forgetting_everything_leaves_no_token(trained):
    spamnb("forget", trained)
    assert spamnb_json("info")[0]["vocabulary"] == 0
    assert spamnb_json("classify", NEW[0])[0]["verdict"] == "unsure"


def test_a_correction_made_during_a_rebuild_holds(trained):
    @contextmanager
    def correcting_meanwhile(stage, total):
        if stage == "learning":
            spamnb("train", "--spam", "-", stdin=a_message(trained).read_bytes())
        yield lambda done: None

    train(None, rebuild=True, intake=Intake(progress=correcting_meanwhile))
    assert held() == {"ham": 89, "spam": 61}
