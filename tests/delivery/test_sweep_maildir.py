import errno
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spamnb.errors import UsageError
from spamnb.mailboxes.maildir_mailbox import MaildirMailbox
from tests.delivery.review_rules import junk_mail
from tests.delivery.sweep_rules import SweepRules
from tests.delivery.sweep_support import MaildirAccount, spam
from tests.support import SAMPLE, spamnb


@pytest.fixture
def account(tmp_path):
    return MaildirAccount(tmp_path)


@pytest.fixture
def make_account(tmp_path):
    return lambda **layout: MaildirAccount(tmp_path, **layout)


class TestMaildir(SweepRules):
    pass


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("new/1700000000.1_2.host,U=17:2,", "new/1700000000.1_2.host,spamnb-moved:2,"),
        (f"cur/1700000000_0.9.host,U=17,FMD5={'7e' * 16}:2,F", "cur/1700000000_0.9.host,spamnb-moved:2,F"),
        ("cur/1700000000.M1P2.host,S=500,W=520:2,", "cur/1700000000.M1P2.host,S=500,W=520,spamnb-moved:2,"),
        ("new/1700000000.host,spamnb-undone", "new/1700000000.host,spamnb-moved"),
    ],
)
def test_a_moved_file_keeps_its_content_and_flags_and_loses_its_uid(make_account, before, after):
    account = make_account(prefix="")
    (account.path("INBOX") / before).write_bytes(spam("prize"))
    account.sweep()
    assert account.files("Junk") == [account.path("Junk") / after]
    assert account.files("Junk")[0].read_bytes() == spam("prize")


@pytest.mark.parametrize("taken", ["new/1700000000.host", "cur/1700000000.host,U=4:2,S"])
def test_a_name_that_junk_already_uses_is_not_used_again(account, taken):
    (account.path("Junk") / taken).write_bytes(spam("earlier"))
    (account.path("INBOX") / "new/1700000000.host,U=9").write_bytes(spam("later"))
    account.sweep()
    assert account.names("Junk") == ["earlier", "later"]
    assert account.path("Junk").joinpath("new/1700000000.host_,spamnb-moved").exists()


def test_a_file_that_is_moved_back_under_its_own_name_is_a_rescue(account):
    account.deliver(spam("wanted"))
    account.sweep()
    shutil.move(account.files("Junk")[0], account.path("INBOX") / "new")
    assert account.sweep() == ["ham"]


def test_reading_or_synchronising_a_message_does_not_make_it_new(account):
    account.deliver(spam("doubt"))
    account.sweep(cost=1e300)
    [file] = account.files("INBOX")
    file.rename(account.path("INBOX") / "cur" / f"{file.name},U=3:2,S")
    assert account.sweep() == []


@pytest.mark.parametrize("prefix", [".", ""])
def test_a_missing_junk_folder_is_created_in_the_style_of_the_account(make_account, prefix):
    account = make_account(prefix=prefix, folders=["INBOX"])
    account.deliver(spam("prize"))
    assert account.sweep(dry_run=True) == ["moved"]
    assert not account.path("Junk").exists()
    assert account.sweep() == ["note", "moved"]
    assert account.names("Junk") == ["prize"]


@pytest.mark.parametrize(
    "junk", ["Spam", "[Gmail]/Spam", "[Gmail].Spam", "INBOX.Junk", "Courrier indésirable"]
)
def test_spam_goes_to_the_folder_that_the_account_already_has(make_account, junk):
    account = make_account(prefix="", folders=["INBOX", "Trash/Junk", junk])
    account.deliver(spam("prize"))
    account.sweep()
    assert account.names(junk) == ["prize"]


def test_naming_the_inbox_of_an_mbsync_account_names_the_account(make_account):
    account = make_account(prefix="")
    assert MaildirMailbox(str(account.path("INBOX"))).name == str(account.root)


def test_a_lone_maildir_named_inbox_does_not_borrow_a_neighbours_junk(make_account):
    account = make_account(prefix="", folders=["INBOX", "work/INBOX", "work/Junk"])
    account.deliver(spam("prize"))
    account.sweep(str(account.path("INBOX")))
    assert (account.names("work/Junk"), account.names("INBOX/.Junk")) == ([], ["prize"])


@pytest.mark.parametrize("prefix", [".", ""])
def test_junk_itself_is_not_swept(make_account, prefix):
    with pytest.raises(UsageError, match="name the account"):
        MaildirMailbox(str(make_account(prefix=prefix).path("Junk")))


def test_spam_that_was_learned_from_other_mail_is_no_rescue(account):
    account.deliver(max((SAMPLE / "maildir/.Junk/cur").iterdir()).read_bytes())
    assert account.sweep(cost=1) == ["moved"]


def test_a_rebuilt_model_remembers_moves_and_rescues(account):
    for name in ("prize", "wanted"):
        account.deliver(spam(name))
    account.sweep()
    account.drag("wanted", "Junk", "Archive")
    account.sweep()
    spamnb("train", "--rebuild", "--model", account.model)
    account.drag("wanted", "Archive", "INBOX")
    assert account.sweep(cost=1e-300) == []


def test_a_full_disk_leaves_the_message_for_the_next_sweep(account):
    account.deliver(spam("prize"))
    with mock.patch("os.rename", side_effect=OSError(errno.ENOSPC, "No space left on device")):
        assert account.sweep() == ["note"]
    assert "no space left" in account.events[0].text
    assert account.sweep() == ["moved"]


def test_a_move_that_is_given_up_is_not_mistaken_for_a_stay_in_junk(account):
    account.deliver(spam("doubt"))
    with mock.patch("os.rename", side_effect=OSError(errno.ENOSPC, "full")):
        account.sweep()
    assert account.sweep(cost=1e300) == ["unsure"]
    account.drag("doubt", "INBOX", "Junk")
    assert account.sweep() == ["spam"]


def test_a_move_that_failed_is_not_mistaken_for_a_stay_in_junk(account):
    account.deliver(spam("prize"))
    with mock.patch("os.rename", side_effect=OSError(errno.ENOSPC, "full")):
        account.sweep()
    account.drag("prize", "INBOX", "Archive")
    assert account.sweep() == []


def test_a_moved_file_gets_junks_letters_for_its_keywords(account):
    (account.path("INBOX") / "dovecot-keywords").write_text("0 $Forwarded\n1 work\n")
    (account.path("Junk") / "dovecot-keywords").write_text("0 $NotJunk\n1 other\n2 $Forwarded\n")
    (account.path("INBOX") / "cur/1700000000.host:2,Pabz").write_bytes(spam("prize"))
    account.sweep()
    assert [file.name for file in account.files("Junk")] == ["1700000000.host,spamnb-moved:2,Pc"]


def test_mail_that_is_marked_as_not_junk_stays(account):
    (account.path("INBOX") / "dovecot-keywords").write_text("0 $NotJunk\n")
    (account.path("INBOX") / "cur/1700000000.host:2,a").write_bytes(spam("wanted"))
    assert account.sweep() == []


def test_a_label_extends_to_the_directories_inside_and_holds_through_a_link(make_account, tmp_path):
    account = make_account(prefix="", folders=["INBOX", "Rubbish", "Rubbish/2025"])
    account.deliver(spam("old"), "Rubbish/2025")
    (tmp_path / "link").symlink_to(account.root)
    spamnb("train", tmp_path / "link", "--spam", tmp_path / "link/Rubbish", "--model", account.model)
    account.deliver(spam("prize"))
    assert (account.sweep(), account.names("Rubbish")) == (["moved"], ["prize"])


def test_odd_files_stop_nothing(account):
    inbox = account.path("INBOX") / "new"
    (inbox / "empty").touch()
    (inbox / "folder").mkdir()
    os.mkfifo(inbox / "pipe")
    (inbox / os.fsdecode(b"1700000000.\xff")).write_bytes(spam("prize"))
    spamnb("sweep", *account.arguments)
    assert account.names("Junk") == ["prize"]


class Killed(BaseException):
    pass


def sweep_until(account, steps):
    """Sweeps, and dies just before the file operation after so many."""
    budget = iter(range(steps))

    def counted(operation):
        def call(*arguments):
            if next(budget, None) is None:
                raise Killed
            return operation(*arguments)

        return call

    with mock.patch.multiple(os, rename=counted(os.rename), unlink=counted(os.unlink)), suppress(Killed):
        account.sweep(cost=1e-300)


STEPS = st.one_of(
    st.tuples(st.just("deliver"), st.integers(1, 2)),
    st.tuples(st.just("sweep"), st.integers(0, 5)),
    st.tuples(st.sampled_from(["Archive", "INBOX", "Trash"]), st.integers(0, 9)),
)


@settings(max_examples=30)
@given(st.lists(STEPS, max_size=10))
def test_whatever_the_drags_and_kills_no_message_is_lost_doubled_or_junked_twice(steps):
    with tempfile.TemporaryDirectory() as folder:
        account = MaildirAccount(Path(folder))
        expected = {"INBOX": [], "Junk": [], "Archive": [], "Trash": []}
        for serial, (step, number) in enumerate(steps):
            if step == "deliver":
                for _ in range(number):
                    account.deliver(junk_mail(f"m{serial}"))  # a rescue would save others from its sender
                    expected["Junk"].append(f"m{serial}")
            elif step == "sweep":
                sweep_until(account, number)
            elif junked := sorted(set(account.names("Junk")) - set(account.names("INBOX"))):
                name = junked[number % len(junked)]
                while name in account.names("Junk"):
                    account.drag(name, "Junk", step)
                    expected["Junk"].remove(name)
                    expected[step].append(name)
        account.sweep(cost=1e-300)
        assert {name: account.names(name) for name in expected} == {k: sorted(v) for k, v in expected.items()}
        rescued = expected["INBOX"] + expected["Archive"]
        for name in rescued + expected["Junk"] + expected["Trash"]:
            assert account.label_of(junk_mail(name)) == ("ham" if name in rescued else None)
