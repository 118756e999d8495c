"""What `review` and `sweep --undo` do to any account. A subclass supplies the `account` fixture."""

from tests.delivery.sweep_support import ham, spam
from tests.support import spamnb, spamnb_json

MARK = b"X-Spamnb-Verdict: spam\n"


def junk_mail(name, sender=None):
    """A spam with its name as its subject, from a sender of its own unless one is given."""
    head, _, body = spam(name).partition(b"\n\n")
    kept = [line for line in head.split(b"\n") if not line.startswith((b"From:", b"Subject:"))]
    added = f"\nFrom: {sender or f'{name}@{name}.example'}\nSubject: {name}\n\n"
    return b"\n".join(kept) + added.encode() + body


def listed(account, *options):
    """Gives the id of each message that `review` lists, by its subject."""
    return {row["subject"]: row["id"] for row in spamnb_json("review", *account.arguments, *options)}


def sweep_in(account, *names, **options):
    for name in names:
        account.deliver(junk_mail(name))
    assert account.sweep(cost=1e-9, **options) == ["moved"] * len(names)


class ReviewRules:
    def test_only_spamnbs_own_guesses_are_listed(self, account):
        account.deliver(junk_mail("theirs"), "Junk")
        done = spamnb("review", *account.arguments)
        assert (done.stdout, done.stderr) == (b"", b"")
        account.deliver(MARK + junk_mail("marked"), "Junk")
        assert listed(account).keys() == {"marked"}
        account.sweep()
        sweep_in(account, "swept")
        account.train()
        assert listed(account).keys() == {"marked", "swept"}
        assert listed(account, "--since", "1h").keys() == {"swept"}  # the other came long ago

    def test_a_rescue_moves_and_teaches_and_the_rest_is_confirmed(self, account):
        account.deliver(MARK + junk_mail("marked"), "Junk")
        account.deliver(MARK + junk_mail("bad"), "Junk")
        sweep_in(account, "wanted", "prize")
        ids = listed(account)
        rows = spamnb_json(
            "review", "--rescue", ids["wanted"], ids["marked"], *account.arguments, "--confirm"
        )
        assert sorted((row["action"], row["subject"]) for row in rows) == [
            ("learned", "bad"),
            ("learned", "prize"),
            ("rescued", "marked"),
            ("rescued", "wanted"),
        ]
        for rebuild in ([], ["--rebuild"]):
            assert account.sweep(cost=1e-300) == []
            spamnb("train", *account.arguments, *rebuild)
            labels = [account.label_of(junk_mail(name)) for name in ("bad", "prize", "marked", "wanted")]
            assert labels == ["spam", "spam", "ham", "ham"]
        assert (account.names("INBOX"), account.names("Junk")) == (["marked", "wanted"], ["bad", "prize"])
        assert not listed(account)

    def test_an_undo_teaches_nothing_and_the_mail_is_judged_afresh(self, account):
        account.deliver(ham("lunch"), read=True)
        sweep_in(account, "earlier")
        sweep_in(account, "one", "twin", "twin")
        account.train()
        account.sweep()
        assert len(spamnb_json("sweep", *account.arguments, "--undo", "--dry-run")) == 3
        assert account.names("INBOX") == ["lunch"]
        for moved_back in (3, 0):
            assert len(spamnb_json("sweep", *account.arguments, "--undo")) == moved_back
        assert (account.names("INBOX"), account.names("Junk")) == (
            ["lunch", "one", "twin", "twin"],
            ["earlier"],
        )
        assert account.label_of(junk_mail("one")) is None
        account.train()
        assert spamnb_json("corrections", "--model", account.model) == []
        assert account.sweep(cost=1e-300) == ["moved"] * 3
        spamnb("sweep", *account.arguments, "--undo", "--since", "1d")
        assert account.names("Junk") == []

    def test_undone_mail_that_the_user_drags_to_junk_is_spam(self, account):
        sweep_in(account, "prize")
        spamnb("sweep", *account.arguments, "--undo")
        account.drag("prize", "INBOX", "Junk")
        assert account.sweep() == ["spam"]

    def test_junking_a_rescued_message_before_any_training_ends_the_trust(self, account):
        account.deliver(ham("lunch"), read=True)
        account.deliver(MARK + junk_mail("doubt"), "Junk")
        spamnb("review", *account.arguments, "--rescue", listed(account)["doubt"])
        assert account.trusts("doubt@doubt.example")
        account.drag("doubt", "INBOX", "Junk")
        account.train()
        assert account.label_of(junk_mail("doubt")) == "spam" and not account.trusts("doubt@doubt.example")
