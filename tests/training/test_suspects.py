import re

import pytest

from spamnb import Source
from tests.store.models import HAM_FILES, SPAM_FILES, audited
from tests.support import spamnb, spamnb_json
from tests.training.accounts import Maildir, Mboxes, letter


def fill(account, folder, senders=30, count=30):
    for number in range(count):
        account.put(
            letter(f"{folder}{number}", "spam", sender=f"s{number % senders}@example.org", day=number), folder
        )


@pytest.mark.parametrize("store", [Maildir, Mboxes])
@pytest.mark.parametrize("trained_before", [False, True])
def test_a_folder_of_spam_is_held_back_until_the_user_says_what_it_is(store, trained_before, tmp_path):
    account = store(tmp_path).fill()
    if trained_before:
        account.train()
    fill(account, "Rubbish")
    rubbish = str(account.path("Rubbish"))
    for options in ({"dry_run": True}, {}, {}):
        survey = account.train(**options).survey
        assert survey.folders[rubbish].skipped == "looks like spam"
        assert f"`spamnb train --spam {rubbish}`" in dict(survey.problems)[rubbish]
    assert len(audited(account.model)) == 150
    assert account.train(Source(rubbish, "spam")).learned == {"spam": 30}
    assert not account.train().survey.failures


def test_every_command_makes_the_same_decision_and_obeys_the_user(account):
    fill(account, "Rubbish")
    for command in (["train", "--dry-run"], ["evaluate"], ["audit"], ["train"]):
        assert b"looks like spam throughout" in spamnb(*command, account.location).stderr
    [figures] = spamnb_json("evaluate")
    assert figures["train"] + figures["test"] == 150
    assert spamnb_json("train", "--ham", account.path("Rubbish"))[0]["learned"] == {"ham": 30}
    assert b"looks like spam" not in spamnb("audit").stderr


def test_newsletters_good_mail_and_rescues_are_not_held_back(account):
    fill(account, "Shops", senders=6)
    fill(account, "Not spam")
    fill(account, "Few", count=10)
    for file in HAM_FILES[:40]:
        account.move(file.read_bytes(), "INBOX", "Archive")
    assert account.train().held == {"ham": 160, "spam": 60}
    for file in SPAM_FILES[:25]:
        account.move(file.read_bytes(), "Junk", "Archive")
    assert account.train().relabelled == 25


def test_real_spam_is_held_back_and_real_newsletters_are_not(corpus, tmp_path):
    def is_newsletter(raw):
        in_a_thread = re.search(rb"(?im)^(x-beenthere|in-reply-to|list-id|mailing-list):", raw)
        return b"<table" in raw.lower() and not in_a_thread

    account, root = Maildir(tmp_path), corpus("spamassassin")
    ham, spam = (
        [file.read_bytes() for file in sorted(root.glob(f"{part}/*"))] for part in ("cur", ".Junk/cur")
    )
    newsletters = list(filter(is_newsletter, ham))
    inbox = [raw for raw in ham[::15] if raw not in newsletters]
    for folder, mail in {
        "INBOX": inbox,
        "Junk": spam[-60:],
        "Shops": newsletters,
        "Rubbish": spam[-260:-60],
    }.items():
        for raw in mail:
            account.put(raw, folder)
    assert len(newsletters) > 100
    assert list(dict(account.train().survey.problems)) == [str(account.path("Rubbish"))]
