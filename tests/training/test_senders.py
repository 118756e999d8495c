"""The sender's record, allow and block entries, and the order of the rules. The mail is model-written."""

import io
import random
import sqlite3
from contextlib import closing
from email.utils import formatdate

import pytest

from spamnb import Filter
from spamnb.message import arrival_time, parse
from spamnb.message.senders import Role
from spamnb.store.importing import import_model
from spamnb.store.schema import SenderFact
from tests.store.models import exported
from tests.support import spamnb, spamnb_json
from tests.training.accounts import TODAY, Maildir, Mboxes, identity_of, letter, sent

SHOP, BOSS = "news@mail.shop.example", "boss@corp.example"
SEEDS = range(3)


def signed(domain="shop.example", server="mx.example.net"):
    return f"Authentication-Results: {server}; dkim=pass header.d={domain}\n"


SIGNED = signed()


def offer(sender=SHOP, headers=SIGNED, name="offer", day=0):
    return letter(name, "spam", sender=sender, headers=headers, day=day)


def issues(seed, sender=SHOP, headers=SIGNED):
    """Weeks of good mail, each message with words of its own."""
    chance = random.Random(seed)
    days = [-30, *chance.sample(range(-29, -2), chance.randint(1, 4)), -1]
    words = [" ".join("".join(chance.choices("abcdefgh", k=7)) for _ in range(90)) for _ in days]
    return [
        letter(f"{sender}{day}", sender=sender, headers=headers, day=day) + own.encode()
        for day, own in zip(days, words, strict=True)
    ]


@pytest.fixture
def mail(tmp_path):
    return Maildir(tmp_path).fill()


def keep(mail, messages, folder="INBOX", read=True):
    for raw in messages:
        mail.put(raw, folder, read=read)
    mail.train()


def step(mail, raw):
    return mail.judge(raw, check_sender=True).decided_by


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("habit", ["read", "unread", "trashed", "expunged"])
def test_a_good_record_holds_until_the_user_junks_a_message(mail, habit, seed):
    keep(mail, issues(seed), "Trash" if habit == "trashed" else "INBOX", read=habit != "unread")
    for raw in issues(seed) if habit == "expunged" else ():
        mail.remove(raw)
    keep(mail, [offer(headers=signed() + "X-Spam: Yes\n", name="filtered"), offer(name="moved")], "Junk")
    assert step(mail, offer()) == "record" and mail.judge(offer()).is_trusted
    for headers in ("", signed("evil.example"), signed(server="evil.example")):
        assert step(mail, offer(headers=headers)) == "model"
    mail.correct(offer(name="unwanted"), "spam")
    assert step(mail, offer()) == "model"
    mail.correct(offer(name="unwanted"), None)
    assert step(mail, offer()) == "record"


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("fate", ["deleted unread", "held back", "forgotten"])
def test_mail_that_nobody_vouches_for_gives_no_record(mail, fate, seed):
    keep(mail, issues(seed), "Trash" if fate == "deleted unread" else "INBOX", read=fate == "forgotten")
    with Filter.open(mail.model) as model:
        if fate == "held back":
            with model.file.writing():
                entries = model.file.ledger.find(list(map(identity_of, issues(seed)))).values()
                model.file.ledger.put([entry._replace(weight=-2) for entry in entries])
        for raw in issues(seed)[2:] if fate == "forgotten" else ():
            model.forget(raw)
    assert step(mail, offer()) == "model"


@pytest.mark.parametrize("read", [True, False])
def test_an_mbox_tells_which_deleted_mail_was_read(tmp_path, read):
    keep(mail := Mboxes(tmp_path).fill(), issues(0), "Trash", read=read)
    assert step(mail, offer()) == ("record" if read else "model")


def test_forgetting_a_sent_message_says_that_it_changed_something(mail):
    keep(mail, [question := sent(BOSS)], "Sent")
    assert step(mail, offer(BOSS, "")) == "correspondent"
    assert [mail.correct(question, None) for _ in range(2)] == [True, False]
    assert step(mail, offer(BOSS, "")) == "model"


def test_free_mail_counts_by_address_and_a_list_until_it_carries_spam(mail):
    listed = signed("project.example") + "List-Id: Users <users.project.example>\n"
    keep(mail, issues(1, "ann@gmail.com", signed("gmail.com")) + issues(2, "bob@b.example", listed))
    assert step(mail, offer("ann@gmail.com", signed("gmail.com"))) == "record"
    assert step(mail, offer("eve@gmail.com", signed("gmail.com"))) == "model"
    assert step(mail, offer("new@c.example", listed)) == "record"
    keep(mail, [offer("eve@evil.example", listed)], "Junk")
    assert step(mail, offer("new@c.example", listed)) == "model"


def test_only_the_user_ends_trust_and_a_forger_gets_none(mail):
    question = sent(f"{BOSS}, ivan@list.ru, j@bücher.example, alias@example.net")
    slip = sent("me@example.net", "slip").replace(b"Me <me@example.net>", BOSS.encode())
    keep(mail, [question, slip, sent("x@x.example", "other")], "Sent")
    stranger = letter("stranger", headers=f"List-Post: <mailto:{BOSS}>\n")
    keep(mail, [stranger, b"Delivered-To: alias@example.net\n" + letter("to the alias")])
    for sender in (BOSS, "ivan@list.ru", "j@xn--bcher-kva.example"):
        assert step(mail, offer(sender, f"To: {sender}\n")) == "correspondent"
    failed = "Authentication-Results: mx; spf=fail smtp.mailfrom=corp.example; dkim=fail; dmarc=none\n"
    for raw in (offer(BOSS, failed), offer(f"x@evil.example (a (b) <{BOSS}>)"), offer("alias@example.net")):
        assert step(mail, raw) == "model"
    keep(mail, [letter("verified", sender=BOSS, headers=signed("corp.example"))])
    assert (step(mail, offer(BOSS, "")), step(mail, offer(BOSS, signed("corp.example")))) == (
        "model",
        "correspondent",
    )
    mail.correct(question, None)
    assert step(mail, offer("ivan@list.ru")) == "model"


def test_a_correction_outranks_an_entry_and_an_entry_outranks_trust(mail):
    mail.train()
    model = ["--model", mail.model]
    mail.correct(offer(name="rescued"), "ham")
    assert step(mail, offer()) == "rescued"
    assert spamnb_json("allow", *model) == [{"entries": [], "trusted": 1}]
    assert spamnb_json("allow", "--why", SHOP, *model)[0]["rule"] == "rescued"
    spamnb("block", "@Shop.example", *model)
    mail.train(rebuild=True)
    import_model(io.StringIO(exported(mail.model)), "export", str(mail.model), replace=True)
    good = letter("good", sender=SHOP)
    assert (mail.judge(good).verdict, mail.judge(offer(name="rescued")).verdict) == ("spam", "ham")
    assert b"you blocked @shop.example" in spamnb("classify", "--explain", "-", *model, stdin=good).stdout
    spamnb("allow", SHOP, *model)
    assert (step(mail, offer()), step(mail, offer(headers=""))) == ("allow", "block")
    mail.correct(good, "spam")
    assert (mail.judge(good).verdict, step(mail, good)) == ("spam", "correction")
    spamnb("block", "--remove", "@shop.example", *model)
    assert b"no block entry" in spamnb("block", "--remove", "@shop.example", *model, expect=2).stderr
    assert b"not an address" in spamnb("allow", "shop.example", *model, expect=2).stderr


@pytest.mark.parametrize("post", ["", "List-Post: <mailto:users@project.example>\n"])
def test_why_tells_a_lists_record_from_its_posters_as_classify_does(mail, post):
    def why(sender):
        about = spamnb_json("allow", "--why", sender, "--model", mail.model)[0]
        return about["rule"] or "model", about["through_list"]

    listed = signed("project.example") + f"List-Id: Users <users.project.example>\n{post}"
    poster, direct = "bob@b.example", signed("b.example")
    keep(mail, issues(1) + issues(2, poster, listed))
    assert why(SHOP) == why("@shop.example") == why("list:users.project.example") == ("record", False)
    assert why(poster) == (step(mail, offer(poster, direct)), True) == ("model", True)
    assert why("list:other.example") == ("model", False)
    keep(mail, [offer("eve@evil.example", listed + "X-Spam: Yes\n")], "Junk")
    assert why("list:users.project.example")[0] == step(mail, offer(poster, listed)) == "model"
    for entry in ("allow", "block"):
        spamnb(entry, "list:users.project.example", "--model", mail.model)
        assert why("list:Users.Project.example")[0] == step(mail, offer(poster, listed)) == entry


def test_an_entry_is_for_its_user_alone(mail, tmp_path):
    mail.train()
    (tmp_path / "users").mkdir()
    options = ["--model", mail.model, "--models", tmp_path / "users", "--user"]
    spamnb("allow", SHOP, *options, "ann")
    for user, expected in {"ann": "allow", "bob": "model"}.items():
        assert (
            spamnb_json("classify", "--explain", "-", *options, user, stdin=offer())[0]["decided_by"]
            == expected
        )


def test_the_training_after_an_upgrade_builds_the_record(mail):
    keep(mail, issues(0))
    with closing(sqlite3.connect(mail.model)) as connection, connection:
        connection.execute("DELETE FROM correspondents")
    with Filter.open(mail.model) as model, model.file.writing():
        entries = list(model.file.ledger.entries())
        model.file.correspondents.add(
            SenderFact(b"", Role.PENDING.value, b"", 0.0, it.identity) for it in entries
        )
    assert step(mail, offer()) == "model"
    assert not mail.train().changed and step(mail, offer()) == "record"
    with Filter.open(mail.model) as model:
        assert not model.file.read(model.file.correspondents.has_pending)


def test_an_evaluation_counts_new_senders_and_goes_by_earlier_mail(mail):
    def report():
        return spamnb_json("evaluate", mail.location, "--split", "replay")[0]

    before = report()["new_senders"]["tested"]
    keep(mail, issues(0))
    known = report()
    assert known["new_senders"]["tested"] == before + 1
    keep(mail, [offer()], "Archive")
    assert report()["confusion"]["ham"]["spam"] == known["confusion"]["ham"]["spam"]


def test_a_fetchers_date_and_a_future_date_are_passed_over():
    fetch = f"Received: from imap.example.org by box with IMAP4-SSL getmail6; {formatdate(TODAY + 999)}\n"
    local = f"Received: from localhost ([127.0.0.1]) by box; {formatdate(TODAY + 999)}\n"
    real, date = f"Received: from a.example by mx; {formatdate(TODAY)}\n", f"Date: {formatdate(TODAY)}\n"
    for header in (fetch + real, local + fetch + real, fetch + date, real + fetch + local):
        assert arrival_time(parse(f"{header}\nhello".encode()), TODAY + 999, TODAY + 999) == TODAY
    assert arrival_time(parse(b"Date: 1 Jan 2099 00:00 +0000\n\nhello"), 4.1e9, 4.1e9) == 0


def test_another_filters_mark_does_not_stand_against_an_allowed_sender(mail):
    mail.train()
    flagged = letter("good", sender=BOSS, headers="X-Spam: Yes\n")
    assert b"X-Spam-Flag: YES" in spamnb("filter", "--model", mail.model, stdin=flagged).stdout
    spamnb("allow", BOSS, "--model", mail.model)
    assert b"X-Spam-Flag: YES" not in spamnb("filter", "--model", mail.model, stdin=flagged).stdout
