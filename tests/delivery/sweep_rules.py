"""What a sweep does to any account. A subclass supplies the `account` fixture."""

import pytest

from tests.delivery.sweep_support import ham, sent_again, spam
from tests.support import spamnb, spamnb_json
from tests.training.accounts import letter, sent

BROKER = "offers@broker.example"


def offer(name, sender=BROKER, day=0):
    """By its text, this is spam."""
    return letter(f"{name}=", "spam", sender=sender, day=day)


def called_spam(name, day=0):
    """As `filter` passes it on, from a sender of that name."""
    return b"X-Spamnb-Verdict: spam\n" + offer(name, f"{name}@{name}.example", day)


def run(account, commands):
    """Runs commands such as "train+sweep". A sweep moves whatever it may."""
    for command in commands.split("+"):
        account.train() if command == "train" else account.sweep(cost=1e-300)


in_each_order = pytest.mark.parametrize("commands", ["sweep", "train", "train+sweep", "sweep+train"])


class SweepRules:
    def test_spam_moves_to_junk_and_ham_stays(self, account):
        account.deliver(spam("prize"))
        account.deliver(ham("lunch"))
        assert account.sweep() == ["moved"]
        assert (account.names("INBOX"), account.names("Junk")) == (["lunch"], ["prize"])

    def test_an_answer_to_mail_sent_since_the_last_pass_is_not_junked(self, account):
        account.sweep()
        account.deliver(sent(BROKER), "Sent", read=True)
        account.deliver(offer("answer"))
        account.deliver(offer("prize", "desk@elsewhere.example"))
        before = account.model.read_bytes()
        assert account.sweep(dry_run=True) == ["moved"]
        assert account.model.read_bytes() == before
        assert account.sweep() == ["moved"]
        assert (account.names("INBOX"), account.names("Junk")) == (["answer"], ["prize"])
        assert account.label_of(sent(BROKER)) is None

    def test_sent_mail_is_read_once_and_without_its_body(self, account):
        account.deliver(ham("lunch"), read=True)
        account.deliver(sent("ann@a.example", "trained"), "Sent", read=True)
        account.train()
        account.deliver(sent(BROKER), "Sent", read=True)
        assert account.sweep() == []
        [header] = [mail.data for folder, mail in account.was_read if folder == "Sent"]
        assert (account.sweep(), account.was_read) == ([], [])
        assert BROKER.encode() in header and b"cost" not in header

    @pytest.mark.parametrize("learned_as_ham_first", [False, True])
    def test_the_users_move_ends_the_trust_and_a_sweeps_does_not(self, account, learned_as_ham_first):
        account.deliver(ham("lunch"), read=True)
        account.deliver(offer("early"))
        if learned_as_ham_first:
            account.train()
        assert account.sweep() == ["moved"]
        account.deliver(sent(BROKER), "Sent", read=True)  # the mail program uploads it late
        account.train()
        account.deliver(offer("later"))
        assert account.sweep() == []
        account.drag("later", "INBOX", "Junk")
        account.deliver(offer("last"))
        assert account.sweep() == ["spam", "moved"]

    def test_only_the_first_sweep_passes_over_read_mail(self, account):
        account.deliver(spam("old"), read=True)
        assert account.sweep() == []
        account.deliver(spam("new"), read=True)
        assert account.sweep() == ["moved"]
        assert account.names("INBOX") == ["old"]

    def test_a_sweep_learns_nothing_from_its_own_moves(self, account):
        account.deliver(spam("prize"))
        assert (account.sweep(), account.sweep()) == (["moved"], [])
        assert account.label_of(spam("prize")) is None

    def test_unsure_mail_stays_and_is_reported_once(self, account):
        account.deliver(spam("prize"))
        assert (account.sweep(cost=1e300), account.sweep(cost=1e300)) == (["unsure"], [])
        assert account.names("INBOX") == ["prize"]

    def test_a_message_dragged_into_junk_is_spam(self, account):
        account.deliver(ham("sly"))
        account.sweep()
        account.drag("sly", "INBOX", "Junk")
        assert (account.sweep(), account.sweep()) == (["spam"], [])
        assert account.label_of(ham("sly")) == "spam"

    def test_a_message_dragged_back_is_ham_and_is_never_moved_again(self, account):
        account.deliver(spam("wanted"))
        account.sweep()
        account.drag("wanted", "Junk", "INBOX")
        assert account.sweep(cost=1e-300) == ["ham"]
        account.drag("wanted", "INBOX", "Archive")
        account.sweep()
        account.drag("wanted", "Archive", "INBOX")
        assert account.sweep(cost=1e-300) == []
        assert (account.names("INBOX"), account.label_of(spam("wanted"))) == (["wanted"], "ham")

    def test_a_drag_to_any_ordinary_folder_teaches_ham_and_a_drag_back_spam(self, account):
        account.deliver(spam("doubt"))
        account.sweep()
        account.drag("doubt", "Junk", "Archive")
        assert account.sweep() == ["ham"]
        account.drag("doubt", "Archive", "Junk")
        assert account.sweep() == ["spam"]
        assert account.label_of(spam("doubt")) == "spam"

    def test_junk_to_trash_teaches_nothing(self, account):
        account.deliver(spam("prize"))
        account.sweep()
        account.drag("prize", "Junk", "Trash")
        assert account.sweep() == []
        assert account.label_of(spam("prize")) is None

    def test_a_drag_that_is_caught_between_its_copy_and_its_delete_is_not_undone(self, account):
        account.deliver(spam("wanted"))
        account.sweep()
        account.copy("wanted", "Junk", "INBOX")
        assert (account.sweep(), account.sweep()) == (["note"], [])
        account.mark_deleted("wanted", "Junk")
        assert account.sweep() == ["ham"]
        assert account.names("INBOX") == ["wanted"]

    def test_a_second_delivery_of_junked_spam_is_no_rescue(self, account):
        account.deliver(spam("prize"))
        account.sweep()
        account.expunge("prize", "Junk")
        account.deliver(spam("prize", delivery="2"))
        assert account.sweep() == ["moved"]

    def test_identical_twins_both_move(self, account):
        account.deliver(spam("twin"))
        account.deliver(spam("twin"))
        assert account.sweep() == ["moved", "moved"]
        assert (account.names("INBOX"), account.names("Junk")) == ([], ["twin", "twin"])

    def test_a_copy_filed_on_delivery_is_no_rescue(self, account):
        account.sweep()
        account.deliver(spam("prize"))
        account.deliver(spam("prize"), "Archive")
        assert account.sweep() == ["moved"]
        account.expunge("prize", "Junk")
        assert account.sweep() == []

    def test_drags_between_training_and_the_first_sweep_are_learned(self, account):
        account.deliver(spam("wanted"), "Junk")
        account.deliver(spam("filed"), "Junk", read=True)
        account.deliver(ham("sly"))
        account.train()
        account.drag("wanted", "Junk", "INBOX")
        account.drag("filed", "Junk", "Archive")
        account.drag("sly", "INBOX", "Junk")
        assert account.sweep(cost=1e-300) == ["spam", "ham", "ham"]
        assert account.names("INBOX") == ["wanted"]

    def test_a_folder_given_as_spam_is_junk_to_a_sweep(self, account):
        account.create("Rubbish")
        account.deliver(spam("old"), "Rubbish")
        account.deliver(ham("sly"))
        account.train(spam="Rubbish")
        assert account.sweep() == []
        account.drag("sly", "INBOX", "Rubbish")
        account.drag("old", "Rubbish", "Archive")
        assert account.sweep() == ["spam", "ham"]

    def test_a_folder_given_as_ham_is_neither_learned_as_spam_nor_filled_with_it(self, account):
        account.deliver(ham("news"), "Junk")
        account.create("Phishing")
        account.train(ham="Junk")
        account.deliver(spam("prize"))
        assert account.sweep() == ["moved"]
        assert (account.names("Junk"), account.names("Phishing")) == (["news"], ["prize"])
        assert account.label_of(ham("news")) == "ham"

    def test_spam_is_not_moved_to_trash_even_if_that_was_given_as_spam(self, account):
        account.deliver(spam("old"), "Trash")
        account.train(spam="Trash")
        account.deliver(spam("prize"))
        assert (account.sweep(), account.names("Junk")) == (["moved"], ["prize"])

    @pytest.mark.parametrize(
        "folders", [["Junk"], ["INBOX"], ["Junk", "INBOX"], ["Junk", "Archive"]], ids="+".join
    )
    def test_a_first_sweep_after_training_changes_no_label(self, account, folders):
        for folder in folders:
            account.deliver(spam("prize"), folder, read=True)
        account.train()
        before = account.label_of(spam("prize"))
        assert (account.sweep(), account.sweep(), account.label_of(spam("prize"))) == ([], [], before)

    def test_spam_that_is_sent_again_after_junk_was_emptied_is_no_rescue(self, account):
        account.deliver(spam("prize"), "Junk")
        account.train()
        account.expunge("prize", "Junk")
        account.deliver(sent_again(spam("prize")))
        assert account.sweep() == ["moved"]

    @pytest.mark.parametrize("read", [False, True])
    def test_a_message_that_comes_back_by_way_of_trash_is_rescued(self, account, read):
        account.sweep()
        account.deliver(offer("wanted"), read=read)
        run(account, "sweep")
        account.drag("wanted", "Junk", "Trash")
        account.sweep()
        account.drag("wanted", "Trash", "INBOX")
        assert account.sweep(cost=1e-300) == ["ham"]
        assert account.names("INBOX") == ["wanted"] and account.trusts(BROKER)

    def test_an_unread_message_that_no_server_stamped_may_have_been_sent_again_and_is_left(self, account):
        unstamped = offer("prize").partition(b"\n")[2]
        account.deliver(unstamped)
        run(account, "sweep")
        account.expunge("prize", "Junk")
        account.sweep()
        account.deliver(unstamped)
        assert account.sweep(cost=1e-300) == ["note"]
        assert (account.names("INBOX"), account.label_of(unstamped)) == (["prize"], None)

    @in_each_order
    def test_another_models_move_is_only_a_guess(self, account, commands):
        other = account.with_another_model()
        account.deliver(ham("lunch"), read=True)
        account.deliver(offer("prize"))
        other.sweep(cost=1e300)
        other.train()
        run(account, "sweep")
        account.deliver(sent(BROKER), "Sent", read=True)
        run(other, commands)
        assert other.label_of(offer("prize")) != "spam" and other.trusts(BROKER)
        assert spamnb_json("sweep", *other.arguments, "--undo", "--since", "1d") == []

    @in_each_order
    def test_another_models_undo_is_no_rescue(self, account, commands):
        other = account.with_another_model()
        account.deliver(ham("lunch"), read=True)
        account.deliver(offer("prize"))
        run(account, "sweep")
        run(other, "sweep+train")
        assert len(spamnb_json("review", *other.arguments)) == 1
        spamnb("sweep", *account.arguments, "--undo")
        run(other, commands)
        assert not other.trusts(BROKER)
        assert account.names("Junk") == (["prize"] if "sweep" in commands else [])

    def test_a_rescue_holds_for_a_model_that_never_saw_the_message_in_junk(self, account):
        other = account.with_another_model()
        other.sweep()
        account.deliver(offer("wanted"))
        run(account, "sweep")
        [row] = spamnb_json("review", *account.arguments)
        spamnb("review", *account.arguments, "--rescue", row["id"])
        assert other.sweep(cost=1e-300) == ["ham"] and other.trusts(BROKER)

    @in_each_order
    @pytest.mark.parametrize(("folder", "read"), [("INBOX", True), ("INBOX", False), ("Archive", True)])
    def test_what_is_dragged_back_before_spamnb_saw_it_in_junk_is_rescued(
        self, account, commands, folder, read
    ):
        account.deliver(ham("lunch"), read=True)
        for day, name in enumerate(["before", "wanted", "after"]):
            account.deliver(called_spam(name, day), "Junk", read=read)
        account.drag("wanted", "Junk", folder)
        run(account, commands)
        assert account.names("Junk") == ["after", "before"]
        assert account.trusts("wanted@wanted.example") and not account.trusts("after@after.example")

    @pytest.mark.parametrize("commands", ["sweep", "sweep+train"])
    def test_the_latest_to_be_dragged_back_unread_stays_and_is_trusted_once_more_is_junked(
        self, account, commands
    ):
        account.deliver(called_spam("before"), "Junk")
        account.deliver(called_spam("wanted", 1))
        run(account, commands)
        assert account.names("INBOX") == ["wanted"] and not account.trusts("wanted@wanted.example")
        account.deliver(called_spam("after", 2), "Junk")
        account.train()
        assert account.trusts("wanted@wanted.example")

    @in_each_order
    def test_without_a_filing_rule_our_verdict_in_the_inbox_is_no_rescue(self, account, commands):
        account.deliver(called_spam("dragged", -1), "Junk")
        for day, name in enumerate(["one", "two", "three"]):
            account.deliver(called_spam(name, day))
        account.deliver(called_spam("opened", 3), read=True)
        run(account, commands)
        assert not any(account.trusts(f"{name}@{name}.example") for name in ("one", "three", "opened"))
        assert len(account.names("INBOX")) == (1 if "sweep" in commands else 4)

    @pytest.mark.parametrize(
        "forged",
        [
            b"Received: from forger ([203.0.113.9]) by mx\nX-Spamnb-Verdict: spam\n",
            b"X-Spam-Status: Yes, score=9.0 required=5.0 tests=SPAMNB_SPAM\n",
        ],
    )
    def test_a_forged_verdict_earns_neither_trust_nor_a_stay(self, account, forged):
        for day in (-1, 1):
            account.deliver(called_spam(f"day{day + 1}", day), "Junk")
        account.deliver(forged + offer("opened"), read=True)
        account.deliver(forged + offer("unread"))
        run(account, "train+sweep")
        assert account.names("INBOX") == ["opened"] and not account.trusts(BROKER)

    @pytest.mark.parametrize("commands", ["sweep", "train+sweep"])
    @pytest.mark.parametrize("known_by", ["sweep", "train", "our verdict", "train, in Trash"])
    def test_one_junking_that_is_surely_the_users_ends_trust(self, account, known_by, commands):
        account.deliver(ham("lunch"), read=True)
        account.deliver(sent(BROKER), "Sent", read=True)
        run(account, "train+sweep")
        folder = "Trash" if "Trash" in known_by else "INBOX"
        verdict = b"X-Spamnb-Verdict: ham\n" if known_by == "our verdict" else b""
        account.deliver(verdict + offer("unwanted"), folder)
        if not verdict:
            run(account, known_by[:5])
        assert account.trusts(BROKER)
        account.drag("unwanted", folder, "Junk")
        run(account, commands)
        assert not account.trusts(BROKER)
        spamnb("train", *account.arguments, "--rebuild")
        assert not account.trusts(BROKER)

    def test_our_verdict_does_not_hide_a_drag_of_mail_that_a_sweep_left_in_the_inbox(self, account):
        account.deliver(called_spam("opened"), read=True)
        account.sweep()
        account.drag("opened", "INBOX", "Junk")
        assert account.sweep() == ["spam"]

    @pytest.mark.parametrize("commands", ["sweep", "train"])
    def test_junking_an_older_message_ends_the_trust_of_a_rescue(self, account, commands):
        account.deliver(ham("lunch"), read=True)
        account.deliver(offer("older"))
        account.deliver(offer("newer", day=3), "Junk")
        account.correct(offer("newer", day=3), "ham")
        run(account, "train+sweep")
        assert account.trusts(BROKER)
        account.drag("older", "INBOX", "Junk")
        run(account, commands)
        assert not account.trusts(BROKER)

    def test_a_second_copy_through_an_alias_is_no_rescue(self, account):
        for address in (b"me", b"alias"):
            account.deliver(b"Delivered-To: %b@example.org\n%b" % (address, spam("prize")))
            assert account.sweep() == ["moved"]

    def test_two_copies_that_were_delivered_together_are_no_rescue(self, account):
        account.sweep()
        for folder in ("Junk", "Archive"):
            account.deliver(spam("prize"), folder)
        assert account.sweep() == ["spam"]
        account.expunge("prize", "Junk")
        assert account.sweep() == []

    def test_a_message_that_a_client_takes_first_is_neither_doubled_nor_reported_nor_rescued(self, account):
        account.deliver(spam("prize"))
        assert account.sweep(before_move=lambda: account.drag("prize", "INBOX", "Archive")) == []
        assert (account.sweep(), account.names("Junk"), account.names("Archive")) == ([], [], ["prize"])

    def test_old_mail_that_is_put_back_in_the_inbox_stays(self, account):
        account.deliver(spam("kept"), "Archive", read=True)
        account.train()
        account.sweep()
        account.drag("kept", "Archive", "INBOX")
        assert account.sweep(cost=1e-300) == []

    def test_spam_that_training_took_for_ham_still_moves(self, account):
        account.deliver(spam("prize"))
        account.train()
        assert account.label_of(spam("prize")) == "ham"
        assert account.sweep(cost=1e-300) == ["moved"]

    def test_a_correction_to_ham_stops_a_move_and_one_to_spam_does_not(self, account):
        for name, label in (("wanted", "ham"), ("prize", "spam")):
            account.deliver(spam(name))
            account.correct(spam(name), label)
        assert account.sweep(cost=1e-300) == ["moved"]
        assert account.names("INBOX") == ["wanted"]

    def test_a_first_sweep_does_not_overrule_a_correction(self, account):
        account.deliver(ham("wanted"), "Junk")
        account.correct(ham("wanted"), "ham")
        assert account.sweep() == []

    def test_a_dry_run_reports_the_same_and_changes_nothing(self, account):
        account.deliver(ham("sly"), "Junk")
        account.deliver(spam("prize"))
        before = account.model.read_bytes()
        assert account.sweep(dry_run=True, cost=1) == ["spam", "moved"]
        assert (account.names("INBOX"), account.model.read_bytes()) == (["prize"], before)
        assert account.sweep(cost=1) == ["spam", "moved"]

    def test_filler_past_a_limit_does_not_keep_spam_in_the_inbox(self, account):
        account.deliver(b"X-Filler: x\n" * 100_000 + spam("prize"))
        assert (account.sweep(), account.sweep()) == (["moved"], [])

    def test_mail_that_another_program_marked_as_deleted_is_left_alone(self, account):
        account.deliver(spam("doomed"))
        account.mark_deleted("doomed", "INBOX")
        assert account.sweep() == []
