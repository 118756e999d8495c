import io
import math
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from spamnb import Filter, Models, SpamnbError
from spamnb.store.importing import import_model
from tests.delivery.server import serving
from tests.store.frozen import FOLDER
from tests.store.models import exported
from tests.support import SPAMNB, spamnb, spamnb_json
from tests.training.accounts import letter, sent

BROKER, STRANGER = "offers@broker.example", "desk@elsewhere.example"
ANSWERS = "In-Reply-To: <question@example.net>\n"
LIST = "List-Post: <mailto:users@project.example>\n"
FAILS = "Authentication-Results: mx; spf=pass\nAuthentication-Results: mx; dmarc=fail (p=none)\n"
SPAM_AFTER = b"Date: 1 Nov 2025 00:00:00 +0000\nSubject: prize\n\ncash\n"


def offer(sender=BROKER, headers="", name="offer", day=0):
    """By its text, this is spam."""
    return letter(name, "spam", sender=sender, headers=headers, day=day)


@pytest.fixture
def asked(account):
    account.put(sent(f'"Broker, The" <{BROKER}>', headers="Cc: ann@a.example,\n bob@b.example\n"), "Sent")
    account.train()
    return account


def test_whom_the_user_wrote_to_and_whoever_answers_is_not_junked(asked):
    trusted = [
        offer(),
        offer("Sales <Offers+x@BROKER.example>"),
        offer("bob@b.example (Bob)"),
        offer(STRANGER, ANSWERS),
        offer(STRANGER, "References: <a@b>\n <question@example.net> <c@d>\n"),
        offer(headers="Authentication-Results: mx; dmarc=pass\n"),
    ]
    assert [asked.judge(raw).verdict for raw in trusted] == ["ham"] * len(trusted)


def test_what_a_spammer_can_forge_earns_nothing(asked):
    asked.put(sent("me@example.net, me@work.example", "note"), "Sent")
    asked.train()
    forged = [
        offer(STRANGER),
        offer("other@broker.example"),
        offer(f'"{BROKER}" <{STRANGER}>'),
        offer(f"{BROKER} <{STRANGER}>"),
        offer(f"{STRANGER} (<{BROKER}>)"),
        offer(f"<{BROKER}> <{STRANGER}>"),
        offer(headers=f"From: {STRANGER}\n"),
        offer(STRANGER, f"Reply-To: {BROKER}\n"),
        offer(STRANGER, "In-Reply-To: <guess@example.net>\n"),
        offer(headers=FAILS),
        offer(STRANGER, ANSWERS + FAILS),
        offer("me@example.net").replace(b"To: me@", b"To: all@"),
        offer("me@work.example", "Delivered-To: me@work.example\n"),
    ]
    assert [asked.judge(raw).verdict for raw in forged] == ["spam"] * len(forged)


@pytest.mark.parametrize(
    "header",
    ["Auto-Submitted: auto-replied", "Precedence: bulk", "Content-Type: multipart/report; boundary=x"],
)
def test_an_automatic_reply_earns_nothing(account, header):
    account.put(sent(BROKER, headers=f"{header}\n"), "Sent")
    account.put(sent("ann@a.example", "other"), "Sent")
    account.train()
    assert account.judge(offer(headers=ANSWERS)).verdict == "spam"


def test_a_list_and_the_public_ids_of_posts_to_it_earn_nothing(account):
    account.put(sent("users@project.example, ann@a.example"), "Sent")
    account.put(sent("dev@lists.project.example", "post"), "Sent")
    account.train()
    for day in (-20, -10, 0):
        account.put(letter(f"from-the-list{day}", headers=LIST, day=day))
    account.train()
    for raw in (
        offer("users@project.example"),
        offer("dev@lists.project.example"),
        offer(STRANGER, ANSWERS),
        offer(STRANGER, "In-Reply-To: <post@example.net>\n"),
    ):
        assert account.judge(raw).verdict == "spam"
    assert account.judge(offer("ann@a.example", LIST)).verdict == "ham"


@pytest.mark.parametrize("undo", ["ham", None])
def test_a_correction_ends_the_trust_until_it_is_taken_back(asked, undo):
    asked.correct(marked := offer(name="marked", day=-30), "spam")
    assert asked.judge(offer()).verdict == "spam"
    asked.correct(marked, undo)
    assert asked.judge(offer()).verdict == "ham"


def test_a_drag_to_junk_ends_the_trust_in_the_sender_and_in_the_thread(asked):
    def drag(raw):
        asked.put(raw)
        asked.train()
        asked.move(raw, "INBOX", "Junk")
        asked.train()

    drag(offer(STRANGER, ANSWERS, "dragged"))
    assert asked.judge(offer("another@elsewhere.example", ANSWERS)).verdict == "spam"
    assert asked.judge(offer()).verdict == "ham"
    drag(offer(name="dragged too"))
    assert asked.judge(offer()).verdict == "spam"
    asked.put(sent(BROKER, "again", day=1), "Sent")
    asked.train()
    assert asked.judge(offer()).decided_by == "correspondent"


def test_a_filters_mistake_or_a_forgery_in_junk_does_not_end_the_trust(asked):
    asked.put(offer(name="before the question", day=-30), "Junk")
    asked.put(offer(headers="X-Spam-Flag: YES\n", name="junked before the training"), "Junk")
    asked.put(offer(headers=FAILS, name="forged"), "Junk")
    asked.put(offer(name="moved by the provider, with no mark"), "Junk")
    asked.train()
    assert asked.judge(offer()).verdict == "ham"


@pytest.mark.parametrize("cost", [99, 1, 0.01])
def test_the_numbers_agree_with_the_verdict_and_the_explanation_adds_up(asked, cost):
    verdict = asked.judge(offer(STRANGER, ANSWERS), cost=cost, explain=True)
    assert verdict.verdict == "ham" and verdict.score < min(math.log(cost), 0)
    assert (
        verdict.probability
        == verdict.probabilities["spam"]
        == pytest.approx(1 / (1 + math.exp(-verdict.score)))
    )
    for parts in (verdict.evidence, verdict.pools):
        assert verdict.baseline + sum(part.weight for part in parts) == pytest.approx(verdict.score)
    assert verdict.evidence[0].token == "trusted:answer"


def test_every_way_of_classifying_spares_trusted_mail(asked):
    model = ["--model", asked.model]
    assert (
        b"you have written to this sender"
        in spamnb("classify", *model, "--explain", "-", stdin=offer()).stdout
    )
    assert b"X-Spam-Status: No, score=-0.6 " in spamnb("filter", *model, stdin=offer()).stdout
    with serving(asked.model) as server:
        assert server.ask("CHECK", offer()).headers["Spam"] == "False ; -0.6 / 5.0"
        assert server.ask("CHECK", offer(STRANGER)).is_spam
    adapter = [SPAMNB.with_name("spamnb-bogofilter")]
    assert subprocess.run(adapter, input=offer(), env={"SPAMNB_MODEL": str(asked.model)}).returncode == 1
    asked.put(offer(), read=False)
    asked.put(offer(STRANGER), read=False)
    spamnb("sweep", asked.location, *model)
    junk = b"".join(file.read_bytes() for file in asked.path("Junk").glob("*/*"))
    assert STRANGER.encode() in junk and BROKER.encode() not in junk


def test_an_open_filter_notices_the_first_correspondent(account):
    account.train()
    with Filter.open(account.model) as model:
        assert model.classify(offer()).verdict == "spam"
        account.put(sent(BROKER), "Sent")
        account.train()
        assert model.classify(offer()).verdict == "ham"


def test_trust_outlasts_the_sent_mail_a_rebuild_and_an_export(asked):
    shutil.rmtree(asked.path("Sent"))
    asked.train(rebuild=True, alpha=0.4)
    import_model(io.StringIO(text := exported(asked.model)), "export", str(asked.model), replace=True)
    assert asked.judge(offer()).verdict == asked.judge(offer(STRANGER, ANSWERS)).verdict == "ham"
    assert exported(asked.model) == text
    assert b"broker" not in asked.model.read_bytes()


def test_a_model_of_format_1_gains_correspondents(account):
    shutil.copyfile(FOLDER / "1.model", account.model)
    account.put(sent(BROKER), "Sent")
    account.train()
    assert account.judge(offer()).verdict == "ham" != account.judge(offer(STRANGER)).verdict


def test_a_changed_record_is_noticed(asked):
    with closing(sqlite3.connect(asked.model)) as connection, connection:
        connection.execute("UPDATE correspondents SET moment = moment + 1")
    with pytest.raises(SpamnbError, match="damaged"):
        asked.judge(offer())


@pytest.mark.parametrize("split", ["time", "replay"])
def test_an_evaluation_trusts_by_earlier_sent_mail_only(account, split):
    account.put(offer(), "Archive")
    account.put(SPAM_AFTER, "Junk")

    def junked():
        return spamnb_json("evaluate", account.location, "--split", split)[0]["confusion"]["ham"]["spam"]

    account.put(sent(BROKER, "too late", day=1), "Sent")
    assert junked() == 1
    account.put(sent(BROKER), "Sent")
    assert junked() == 0


@pytest.mark.parametrize("split", ["time", "replay"])
def test_at_a_low_cost_an_evaluation_delivers_the_trusted_mail_that_classify_delivers(asked, split):
    (classified,) = spamnb_json("classify", "--model", asked.model, "--cost", 0.3, "-", stdin=offer())
    assert classified["verdict"] == "ham"

    def junked():
        (report,) = spamnb_json("evaluate", asked.location, "--split", split, "--cost", 0.3)
        return report["confusion"]["ham"]["spam"]

    asked.put(SPAM_AFTER, "Junk")
    before = junked()
    asked.put(offer(), "Archive")
    assert junked() == before
    asked.put(offer(STRANGER, name="another"), "Archive")
    assert junked() == before + 1


def test_users_share_the_trust_of_the_shared_model_until_they_end_it_for_themselves(asked, tmp_path):
    (users := tmp_path / "users").mkdir()
    shutil.copyfile(FOLDER / "1.model", users / "old.model")
    with Models(asked.model, users) as models:
        with models.learning("ann") as model:
            model.learn(offer(name="unwanted"), "spam")
        for user, verdict in {"ann": "spam", "old": "ham", "new": "ham"}.items():
            with models.judging(user) as model:
                assert model.classify(offer()).verdict == verdict


def test_a_correction_counts_in_bulk_too_and_rescues_a_sender_known_only_for_spam(account, tmp_path):
    account.put(first := offer(name="first"), "Junk")
    account.train()
    (tmp_path / "1.eml").write_bytes(first)
    (tmp_path / "2.eml").write_bytes(offer(name="second", day=1))
    paths = [tmp_path / "1.eml", tmp_path / "2.eml"]
    with Filter.open(account.model) as model:
        assert [each.decided_by for each in model.classify_all(paths, explain=True)] == ["model", "model"]
        model.learn(first, "ham")
        decided = [each.decided_by for each in model.classify_all(paths, explain=True)]
    assert decided == ["correction", "rescued"]
