"""The calls of Evolution, Claws Mail and procmail recipes, made to bogofilter and to spamnb-bogofilter."""

import os
import re
import subprocess
from email import message_from_bytes

import pytest

from tests.delivery.sample import HAM, SPAM
from tests.integration.recipes import delivered
from tests.support import ROOT, SAMPLE, SPAMNB

HAM_FILE, SPAM_FILE = SAMPLE / "new-ham.eml", SAMPLE / "new-spam.eml"
MBOX = b"".join(b"From a@example.org Sat Jan  2 07:59:01 2021\n%b\n" % message for message in (HAM, SPAM))


def names(paths):
    return b"".join(bytes(path) + b"\n" for path in paths)


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """Gives the commands of both programs, each trained on the sample mail as Claws Mail would train it."""
    both = []
    for program in ("bogofilter", SPAMNB.with_name("spamnb-bogofilter")):
        both.append(command := [program, "-C", "-d", tmp_path_factory.mktemp("words")])
        for flag, folder in (("-n", "maildir/cur"), ("-s", "maildir/.Junk/cur")):
            subprocess.run(
                [*command, flag, "-b"], input=names(sorted((SAMPLE / folder).iterdir())), check=True
            )
    return both


def outcome(command, stdin):
    """Runs a command. Returns its exit status and its output, without the scores, in which the two differ."""
    done = subprocess.run(command, input=stdin, capture_output=True)
    shape = re.sub(rb"version=\S+", b"version=V", done.stdout)
    shape = re.sub(rb"(?<=spamicity=)[01]\.\d{6}\b|^[01]\.\d{16}$", b"P", shape)
    return done.returncode, re.sub(rb"(?m)(?<=\b[SHU] )\d(\.\d+)?(e-\d+)?$", b"P", shape)


@pytest.mark.parametrize(("message", "status"), [(SPAM, 0), (HAM, 1)], ids=["spam", "ham"])
@pytest.mark.parametrize("flags", ["", "--unicode=yes", "-T", "-TT", "-t", "-v", "-e", "-M -T"])
def test_a_message_gets_the_same_status_and_output(programs, flags, message, status):
    theirs, ours = (outcome([*program, *flags.split()], message) for program in programs)
    assert ours == theirs
    assert ours[0] == (0 if flags == "-e" else status)


@pytest.mark.parametrize(
    ("arguments", "stdin"),
    [
        (["-T", "-I", HAM_FILE], b""),
        (["-T", "-b"], names([SPAM_FILE, HAM_FILE])),
        (["-T", "-b"], b""),
        (["-v", "-B", HAM_FILE, SPAM_FILE], b""),
        (["-M", "-T"], MBOX),
        (["-T"], b""),
        (["-s", "-n"], SPAM),
        (["-sS"], SPAM),
        (["-I", "absent"], b""),
        (["stray"], SPAM),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_other_calls_do_too(programs, arguments, stdin):
    theirs, ours = (outcome([*program, *arguments], stdin) for program in programs)
    assert ours == theirs


@pytest.mark.parametrize("flags", ["-p", "-p -e"])
@pytest.mark.parametrize("message", [SPAM, HAM], ids=["spam", "ham"])
def test_passthrough_adds_the_same_line(programs, flags, message):
    theirs, ours = (outcome([*program, *flags.split()], message) for program in programs)
    assert ours[0] == theirs[0]
    assert message_from_bytes(ours[1])["X-Bogosity"] == message_from_bytes(theirs[1])["X-Bogosity"]
    verdict = b"spam" if message == SPAM else b"ham"
    assert ours[1].split(b"\n", 1)[1] == b"X-Spamnb-Verdict: %b\n%b" % (verdict, message)


def test_learning_from_nothing_succeeds_silently(programs, tmp_path):
    calls = [
        (["--register-ham", "--unicode=yes"], HAM),
        (["--register-spam", "--unicode=yes"], SPAM),
        (["-Sn", "-I", SPAM_FILE], b""),
        (["-s", "-I", SPAM_FILE], b""),
        (["-Sn", "-b"], names([SPAM_FILE])),
        (["-n"], MBOX),
    ]
    for program, *_ in programs:
        assert [outcome([program, "-C", "-d", tmp_path, *a], stdin) for a, stdin in calls] == [(0, b"")] * 6


def test_claws_mail_gets_each_answer_in_one_read_before_it_sends_the_next_name(programs):
    for program in programs:
        with subprocess.Popen(
            [*program, "-T", "-b"], 0, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        ) as run:
            for path, letter in ((SPAM_FILE, b"S"), (HAM_FILE, b"H")):
                run.stdin.write(names([path]))
                _, verdict, number = os.read(run.stdout.fileno(), 8192).rsplit(b"/", 1)[1].split(b" ")
                assert verdict == letter and number.endswith(b"\n") and 0 <= float(number) <= 1
        assert run.returncode == 1


def test_one_procmail_recipe_serves_both(programs, tmp_path):
    recipe = re.search(r"```procmail\n(.*?)```", (ROOT / "docs/switching.md").read_text(), re.DOTALL)[1]
    for number, program in enumerate(programs):
        (maildir := tmp_path / f"{number}/Maildir").mkdir(parents=True)
        rules = recipe.replace("/usr/local/bin/spamnb-bogofilter", " ".join(map(str, program)))
        (path := tmp_path / "rules").write_text(
            f"DEFAULT={maildir}/\n" + rules.replace("$HOME", str(maildir.parent))
        )
        for message in (SPAM, b"X-Bogosity: Spam, tests=bogofilter\n" + HAM):
            subprocess.run(["procmail", "-m", path], input=message, check=True)
        assert delivered(maildir / ".Junk")[1]["Subject"] == message_from_bytes(SPAM)["Subject"]
        assert delivered(maildir)[1]["Subject"] == message_from_bytes(HAM)["Subject"]
