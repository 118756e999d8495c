import json
import re

import pytest
from sklearn.metrics import roc_auc_score

from spamnb.corpus.intake import Intake
from spamnb.evaluation import evaluate
from spamnb.evaluation.figures import figures_as_json
from spamnb.evaluation.setup import Setup
from spamnb.evaluation.splits import SplitPlan
from spamnb.mailboxes import Source
from spamnb.settings import Settings
from tests.evaluation.made_up import made_up, message, write
from tests.support import SAMPLE, spamnb, spamnb_json

MAIL = made_up(200)


@pytest.fixture(scope="module")
def mailbox(tmp_path_factory):
    return write(tmp_path_factory.mktemp("mail"), MAIL)


def test_the_figures_are_those_of_train_and_classify(mailbox, tmp_path):
    (result,) = spamnb_json("evaluate", mailbox, "--split", "time", "--cost", 3)
    assert not (tmp_path / "default.model").exists()
    spamnb("train", write(tmp_path / "early", MAIL[:160]))
    verdicts = spamnb_json("classify", write(tmp_path / "late", MAIL[160:]), "--cost", 3)
    pairs = [(row["source"].split("/")[-2], row["verdict"]) for row in verdicts]
    assert (result["train"], result["test"], result["test_dates"]) == (160, 40, ["2020-06-09", "2020-07-18"])
    for label, row in result["confusion"].items():
        assert row == {verdict: pairs.count((label, verdict)) for verdict in ("ham", "spam", "unsure")}
    assert result["accuracy"] == sum((label == "spam") == (said == "spam") for label, said in pairs) / 40
    spam = [label == "spam" for label, _ in pairs]
    assert result["auc"] == pytest.approx(roc_auc_score(spam, [row["score"] for row in verdicts]))
    assert [row["cost"] for row in result["costs"]] == [1, 3, 9, 99, 999, 9999]
    for row in result["costs"]:
        junked = [verdict["probability"] >= row["cost"] / (1 + row["cost"]) for verdict in verdicts]
        outcomes = list(zip(spam, junked, strict=True))
        assert row["ham_junked"] == outcomes.count((False, True))
        assert row["spam_missed"] == outcomes.count((True, False))


def test_verdicts_follow_allow_and_block_entries_as_classify_does_and_scores_do_not(tmp_path):
    senders = [b"friend@example.org", b"pest@offers.example", b"someone@example.org"]
    mail = [(label, raw.replace(senders[2], senders[n % 3])) for n, (label, raw) in enumerate(MAIL)]
    early = "--model", tmp_path / "early.model"
    spamnb("train", write(tmp_path / "all", mail))
    spamnb("train", write(tmp_path / "early", mail[:160]), *early)

    def classified():
        rows = spamnb_json("classify", write(tmp_path / "late", mail[160:]), "--cost", 3, *early)
        return [(row["source"].split("/")[-2], row["verdict"]) for row in rows]

    (before,), without = spamnb_json("evaluate", "--cost", 3), classified()
    for model in ((), early):
        spamnb("allow", "friend@example.org", *model)
        spamnb("block", "@offers.example", *model)
    (after,), pairs = spamnb_json("evaluate", "--cost", 3), classified()
    for label, row in after["confusion"].items():
        assert row == {verdict: pairs.count((label, verdict)) for verdict in ("ham", "spam", "unsure")}
    was, now = ([(label == "spam") == (said == "spam") for label, said in each] for each in (without, pairs))
    changes = list(zip(was, now, strict=True))
    assert after["entries"] == {
        "put_right": changes.count((False, True)),
        "made_wrong": changes.count((True, False)),
    }
    assert after["entries"]["made_wrong"] > 0 == before["entries"]["made_wrong"]
    assert (after["auc"], after["limits"]) == (before["auc"], before["limits"])
    for options in (["--split", "replay", "--report", tmp_path / "report.html"], ["--folds", 2]):
        assert b"Your allow and block entries put" in spamnb("evaluate", *options).stdout


def test_the_text_gives_dates_plain_words_and_intervals():
    text = spamnb("evaluate", SAMPLE / "maildir").stdout.decode()
    assert re.search(r"Trained on 120 messages, 2025-\d\d-\d\d to 2025-", text)
    assert "junked 0 of 18 good messages: the true rate could still be up to 17.6%" in text
    assert all(word in text for word in ("precision", "recall", "F1", "support", "unsure"))
    verbose = spamnb("evaluate", SAMPLE / "maildir", "--verbose").stdout.decode()
    assert all(word in verbose and word not in text for word in ("95% interval", "AUC", "99 (used)", "limit"))


def test_without_mail_the_models_sources_settings_and_corrections_apply(mailbox, tmp_path):
    spamnb("train", mailbox, "--method", "bernoulli", "--cost", 9)
    was_ham = sorted((mailbox / "ham").iterdir())[-2:]
    spamnb("train", "--spam", "-", stdin=was_ham[0].read_bytes())
    spamnb("forget", was_ham[1])
    before = (tmp_path / "default.model").read_bytes()
    (result,) = spamnb_json("evaluate", "--split", "replay", "--features", "words")
    assert (result["settings"]["method"], result["settings"]["features"], result["cost"]) == (
        "bernoulli",
        "words",
        9,
    )
    assert result["classes"]["ham"]["support"] == sum(label == "ham" for label, _ in MAIL[2:]) - 2
    assert (result["train"], result["test"]) == (199, 197)
    assert (tmp_path / "default.model").read_bytes() == before


def test_junked_mail_that_lies_unread_in_the_inbox_is_called_that(tmp_path):
    mail = made_up(400, telling=0.9)
    spam_rows = [row for row, (label, _) in enumerate(mail) if label == "spam"]
    in_the_inbox = dict(zip(spam_rows[-4:], ("", "", "", "S"), strict=True))
    for row, (label, content) in enumerate(mail):
        folder = tmp_path / "Maildir" / ("" if label == "ham" or row in in_the_inbox else ".Junk")
        for part in ("cur", "new", "tmp"):
            (folder / part).mkdir(parents=True, exist_ok=True)
        (folder / "cur" / f"m{row}:2,{in_the_inbox.get(row, 'S')}").write_bytes(content)
    arguments = "evaluate", tmp_path / "Maildir", "--cost", 9
    (result,) = spamnb_json(*arguments)
    assert (result["confusion"]["ham"]["spam"], result["unread_junked"]) == (4, 3)
    caught, junked, caveat = spamnb(*arguments).stdout.decode().splitlines()[:3]
    assert caught.startswith("It caught") and junked.startswith("It junked 4 of")
    assert "3 messages lying unread in the inbox, which may well be spam" in caveat
    listed = spamnb("audit", tmp_path / "Maildir", "--top", 4).stdout.decode()
    assert (listed.count("unread in the inbox, looks like spam"), listed.count("filed as ham, looks")) == (
        3,
        1,
    )


def test_a_later_copy_of_a_training_message_is_counted_and_not_tested(tmp_path):
    delivered_again = b"Received: by example.org; 1 Jan 2021 12:00 +0000\n" + MAIL[0][1]
    (result,) = spamnb_json("evaluate", write(tmp_path / "mail", [*MAIL[:50], ("ham", delivered_again)]))
    assert (result["train"], result["test"], result["duplicates"]) == (40, 10, 1)
    assert result["test_dates"][1] == "2020-02-19"


def test_a_test_side_without_spam_says_so_and_invents_nothing(tmp_path):
    late_ham = [("ham", message(day, "ham1 ham2 ham3 ham4")) for day in range(60, 65)]
    arguments = ("evaluate", write(tmp_path / "mail", MAIL[:60] + late_ham), "--test-size", 5)
    done = spamnb(*arguments, "--json")
    result = json.loads(done.stdout)
    assert [result["classes"]["spam"][name] for name in ("precision", "recall", "f1")] == [None] * 3
    assert (result["auc"], result["limits"]) == (None, [])
    assert b"test side has no spam" in done.stderr
    text = spamnb(*arguments).stdout
    assert b"change --test-size" in text and b"caught" not in text and b"AUC" not in text


def test_each_row_of_a_comparison_equals_an_evaluation_by_itself(mailbox):
    (result,) = spamnb_json("evaluate", mailbox, "--compare")
    assert len({(row["settings"]["method"], row["settings"]["features"]) for row in result["compare"]}) == 9
    for row in [*result.pop("compare"), result]:
        alone = evaluate(Setup([Source(str(mailbox))], Settings(**row["settings"])), SplitPlan(), Intake())
        assert row == json.loads(json.dumps(figures_as_json(alone.figures)))


def test_a_given_method_narrows_the_comparison(mailbox):
    text = spamnb("evaluate", mailbox, "--compare", "--method", "bernoulli").stdout.decode()
    assert re.findall(r"^(\w+) +(words|phrases|all) ", text, re.M) == [
        ("bernoulli", features) for features in ("words", "phrases", "all")
    ]


def test_three_classes_follow_their_loss_matrix(tmp_path):
    folder = write(tmp_path / "mail", made_up(150, ("art", "law", "sport"), telling=0.6))
    (tmp_path / "loss.csv").write_text(",art,law,sport\nart,0,1e9,1e9\nlaw,1,0,1\nsport,1,1,0\n")
    (plain,) = spamnb_json("evaluate", folder, "--by-folder")
    (wary,) = spamnb_json("evaluate", folder, "--by-folder", "--loss", tmp_path / "loss.csv")
    assert plain["accuracy"] > 0.9 and "auc" not in plain
    assert wary["classes"]["art"]["recall"] == 1
    assert wary["classes"]["art"]["precision"] < plain["classes"]["art"]["precision"]


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ([], 66, b"name some mail"),
        (["--ham", SAMPLE / "maildir/cur"], 65, b"needs two classes"),
        (["unread", "--split", "replay", "--top-features", 9], 2, b"depend on all the others"),
        (["unread", "--split", "random", "--test-size", "2024-03-01"], 2, b"needs --split time"),
    ],
)
def test_what_cannot_be_evaluated_is_refused_with_its_cause(arguments, status, cause):
    assert cause in spamnb("evaluate", *arguments, expect=status).stderr


def test_a_plain_evaluation_imports_no_plotting_and_no_scipy(mailbox, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    imports = spamnb("evaluate", mailbox).stderr
    assert b"numpy" in imports and b"matplotlib" not in imports and b"scipy" not in imports
