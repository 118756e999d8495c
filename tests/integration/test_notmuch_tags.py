"""The notmuch recipe, in which spam is a tag."""

import os
import shutil
import subprocess

import pytest

from spamnb.classify.filter import Filter
from spamnb.classify.users import learned_as
from tests.delivery.sample import HAM, SPAM
from tests.integration.recipes import snippets
from tests.support import SAMPLE, spamnb, spamnb_json

pytestmark = pytest.mark.skipif(not shutil.which("notmuch"), reason="notmuch is not installed")


@pytest.fixture
def shell(tmp_path):
    def run(script):
        environment = {
            **os.environ,
            "NOTMUCH_CONFIG": str(tmp_path / "notmuch-config"),
            "HOME": str(tmp_path),
        }
        done = subprocess.run(["sh", "-ec", script], env=environment, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done

    return run


@pytest.fixture
def nightly(tmp_path):
    return snippets("notmuch", tmp_path)[1]


@pytest.fixture
def maildir(tmp_path, shell, nightly):
    """The sample mail in one folder, with its spam tagged, after the first training and with the hook."""
    maildir = tmp_path / "Maildir"
    (tmp_path / "notmuch-config").write_text(f"[database]\npath={maildir}\n[search]\nexclude_tags=spam\n")
    shutil.copytree(SAMPLE / "maildir/.Junk/cur", maildir / "cur")
    shell("notmuch new; notmuch tag +spam '*'")
    shutil.copytree(SAMPLE / "maildir/cur", maildir / "cur", dirs_exist_ok=True)
    shell(f"notmuch new; notmuch config set new.tags 'new;inbox;unread'; {nightly}")
    (maildir / "new").mkdir()
    hook = maildir / ".notmuch/hooks/post-new"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(snippets("notmuch", tmp_path)[0])
    hook.chmod(0o700)
    return maildir


def taught(message):
    with Filter.open() as model:
        return learned_as(model, message)


def test_the_hook_tags_spam_and_teaches_corrections(maildir, shell):
    (maildir / "new/spam").write_bytes(SPAM)
    (maildir / "new/ham").write_bytes(HAM)
    shell("notmuch tag -inbox '*'; notmuch new")
    for query, name in {"tag:spam and tag:guess": "spam", "tag:inbox": "ham"}.items():
        assert shell(f"notmuch search --output=files {query}").stdout.decode() == f"{maildir}/new/{name}\n"
    shell("notmuch tag +learn-spam tag:inbox; notmuch new")
    assert (taught(HAM), shell("notmuch count --exclude=false tag:inbox").stdout) == ("spam", b"0\n")


@pytest.mark.parametrize(
    ("change", "label", "corrections", "tags"),
    [
        ("+unread", None, 1, b"guess spam unread"),
        ("-unread", None, 1, b"guess spam"),
        ("+confirm", "spam", 0, b"spam unread"),
        ("-spam", "ham", 1, b"inbox unread"),
        ("+learn-ham", "ham", 1, b"inbox unread"),
    ],
)
def test_the_hooks_own_tag_teaches_nothing_until_the_user_has_a_say(
    maildir, shell, nightly, change, label, corrections, tags
):
    (maildir / "new/spam").write_bytes(SPAM)
    shell(f"notmuch new; notmuch tag +watched tag:guess; {nightly}")
    assert taught(SPAM) is None
    assert shell(f"notmuch tag {change} tag:watched; notmuch new; {nightly}").stderr == b""
    assert (taught(SPAM), spamnb_json("info")[0]["corrections"]) == (label, corrections)
    assert shell("notmuch search --exclude=false --output=tags tag:watched").stdout.split() == [
        *tags.split(),
        b"watched",
    ]


def test_the_nightly_recipe_learns_tagged_spam_as_from_a_junk_folder(tmp_path, maildir, shell, nightly):
    def verdicts(*options):
        return [
            each["verdict"]
            for each in spamnb_json("classify", *options, *SAMPLE.glob("*.eml"), SAMPLE / "maildir")
        ]

    spamnb("train", "--model", tmp_path / "with-junk", SAMPLE / "maildir")
    assert verdicts() == verdicts("--model", tmp_path / "with-junk")

    shell("notmuch tag +unread tag:spam")
    assert list(maildir.glob("cur/*:2,"))  # notmuch has renamed the files
    assert shell(nightly).stderr == b""
    [info], [expected] = spamnb_json("info"), spamnb_json("info", "--model", tmp_path / "with-junk")
    assert (info["messages"], info["corrections"]) == (expected["messages"], 0)
    assert [source["location"] for source in info["sources"]] == [str(maildir)]
