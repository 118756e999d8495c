"""Mail that spamnb itself put in Junk teaches nothing."""

import shutil

import pytest

from spamnb import Filter
from spamnb.message import parse
from spamnb.message.own_verdict import own_verdict
from tests.delivery.sweep_rules import BROKER, called_spam, offer, run
from tests.delivery.sweep_support import MaildirAccount, ham, spam
from tests.support import spamnb, spamnb_json
from tests.training.accounts import sent

MARK = b"X-Spamnb-Verdict: spam\n"


@pytest.fixture
def account(tmp_path):
    account = MaildirAccount(tmp_path)
    account.deliver(ham("lunch"), read=True)
    return account


@pytest.fixture(params=["filter", "sweep", "train, then sweep"])
def junked(account, request):
    """An account in which spamnb has junked the message "news", and has been trained since."""
    if request.param == "filter":
        account.deliver(MARK + spam("news"), "Junk")
    else:
        account.deliver(spam("news"))
        if request.param != "sweep":
            account.train()
        assert account.sweep() == ["moved"]
    account.train()
    return account


@pytest.mark.parametrize(
    ("header", "verdict"),
    [
        (MARK, "spam"),
        (b"x-spamnb-verdict:  unsure \r\n", "unsure"),
        (b"X-Spamnb-Verdict: error\n", None),
        (b"X-Spamnb-Verdict: ham\n" + MARK, "ham"),
        (b"Received: from mx ([127.0.0.1]) by store with LMTP\n" + MARK, "spam"),
        (b"Received: from mx ([IPv6:::1]) by store\nReceived: from a ([10.0.0.2]) by mx\n" + MARK, "spam"),
        (b"Received: from forger ([203.0.113.9]) by mx\n" + MARK, None),
        (b"Received: from forger ([IPv6:2001:db8::1]) by mx\n" + MARK, None),
        (b"Received: from forger.example (203.0.113.9) by mx (10.0.0.2)\n" + MARK, None),
        (b"Received: from forger.example (2001:db8::1) by mx\n" + MARK, None),
        (b"Received: from localhost (127.0.0.1) by store (8.15.2) (::1); 10:00:00\n" + MARK, "spam"),
        (b"X-Spam-Status: Yes, score=9.0 required=5.0 tests=SPAMNB_SPAM\n", "spam"),
        (b"X-Spam-Status: Yes, score=9.0 required=5.0 tests=BAYES_99\n", None),
    ],
)
def test_a_verdict_counts_unless_the_sender_wrote_it(header, verdict):
    assert own_verdict(parse(header + b"From: a@b.example\n\ntext")) == verdict


def test_no_command_learns_a_guess(junked):
    junked.train()
    assert junked.sweep() == []
    assert junked.label_of(spam("news")) is None
    spamnb("train", *junked.arguments, "--rebuild")
    assert junked.label_of(spam("news")) is None


@pytest.mark.parametrize("folder", ["INBOX", "Archive"])
def test_a_rescue_outweighs_a_spammy_text_and_a_later_drag_counts(junked, folder):
    junked.drag("news", "Junk", folder)
    junked.train()
    assert junked.label_of(spam("news")) == "ham"
    assert "moved" not in junked.sweep(cost=1e-300)
    junked.drag("news", folder, "Junk")
    junked.sweep()
    junked.train()
    assert junked.label_of(spam("news")) == "spam"


def test_the_user_can_name_a_guess_as_spam(junked):
    junked.correct(spam("news"), "spam")
    junked.train()
    assert junked.label_of(spam("news")) == "spam"


@pytest.mark.parametrize("verdict", [b"ham", b"unsure", b"spam"])
def test_mail_that_was_delivered_to_the_inbox_and_dragged_is_spam(account, verdict):
    account.deliver(b"X-Spamnb-Verdict: %b\n" % verdict + spam("sly"))
    account.train()
    account.drag("sly", "INBOX", "Junk")
    account.train()
    assert account.label_of(spam("sly")) == "spam"


def test_a_first_training_on_nothing_but_guesses_says_what_to_do(account):
    account.model.unlink()
    account.deliver(MARK + spam("news"), "Junk")
    assert "left out 1 that spamnb itself junked" in spamnb("train", *account.arguments).stdout.decode()
    assert "spamnb review" in spamnb("evaluate", *account.arguments, expect=65).stderr.decode()


def test_evaluate_says_how_much_of_junk_is_a_guess(junked):
    for number in range(5):
        junked.deliver(spam(f"filed{number}"), "Junk")
        junked.deliver(ham(f"kept{number}"), read=True)
    arguments = ["evaluate", *junked.arguments, "--split", "random"]
    assert spamnb_json(*arguments)[0]["guessed"] == 1
    assert "Left out 1 of 6 in Junk" in spamnb(*arguments).stdout.decode()


def file_by_verdict(account, days, folder="Junk"):
    for day in days:
        account.deliver(called_spam(f"day{day}", day), folder)


def test_the_latest_rescue_is_trusted_once_it_is_read_and_until_it_is_junked(account):
    file_by_verdict(account, [0])
    account.deliver(called_spam("wanted", 1))
    account.train()
    assert not account.trusts("wanted@wanted.example")
    [file] = account.path("INBOX").glob("new/*")
    file.rename(account.path("INBOX") / "cur" / f"{file.name}:2,S")
    for options in ([], ["--rebuild"], []):
        spamnb("train", *account.arguments, *options)
        assert account.trusts("wanted@wanted.example")
    account.drag("wanted", "INBOX", "Junk")
    account.train()
    assert not account.trusts("wanted@wanted.example")


@pytest.mark.parametrize("backlog", [1, 15])
def test_what_reached_the_inbox_before_there_was_a_filing_rule_is_no_rescue(account, backlog):
    file_by_verdict(account, range(backlog), "INBOX")
    file_by_verdict(account, range(20, 40))
    account.train()
    assert not any(account.trusts(f"day{day}@day{day}.example") for day in range(backlog))


def test_spam_that_a_rule_sorts_into_a_lists_folder_is_no_rescue(account):
    file_by_verdict(account, [0, 2])
    account.deliver(b"List-Post: <mailto:users@project.example>\n" + called_spam("posted", 1), "Archive")
    account.train()
    assert account.sweep() == [] and not account.trusts("posted@posted.example")


def test_only_the_latest_verdicts_are_remembered(account, set_constant):
    set_constant("_MAX_REMEMBERED", 3)
    for days in (range(5), range(5, 7)):
        file_by_verdict(account, days)
        account.sweep()
    with Filter.open(account.model) as model:
        assert len(model.notebook("spam verdicts")) == 3


@pytest.mark.parametrize("commands", ["sweep", "train"])
def test_a_sweeps_mark_does_not_hide_the_junking_of_a_rescued_file_that_kept_its_name(account, commands):
    account.deliver(spam("news"))
    run(account, "sweep+train")
    for source, target, label in (("Junk", "Archive", "ham"), ("Archive", "Junk", "spam")):
        shutil.move(account.files(source)[0], account.path(target) / "new")
        run(account, "sweep+train" if label == "ham" else commands)
        assert account.label_of(spam("news")) == label


def test_the_users_own_junk_keyword_in_junk_ends_trust(account):
    account.deliver(sent(BROKER), "Sent", read=True)
    (account.path("Junk") / "dovecot-keywords").write_text("0 $Junk\n")
    account.deliver(offer("filtered"), "Junk", read=True)
    account.train()
    assert account.trusts(BROKER)
    (account.path("Junk") / "cur/1800000000.test:2,Sa").write_bytes(offer("marked"))
    account.train()
    assert not account.trusts(BROKER)
