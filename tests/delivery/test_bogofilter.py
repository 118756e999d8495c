"""spamnb-bogofilter where it differs from bogofilter. tests/integration runs the two side by side."""

import tempfile
from email import message_from_bytes
from pathlib import Path
from subprocess import CompletedProcess

import pytest

from spamnb import Filter
from tests.delivery.forked import ForkedProgram
from tests.delivery.sample import HAM, SPAM, sample_model
from tests.support import SAMPLE, spamnb_json


@pytest.fixture
def model(tmp_path):
    return sample_model(tmp_path, "default.model")


def bogofilter(*arguments, stdin=b"", expect=0):
    """Runs spamnb-bogofilter, and checks its exit status."""
    with tempfile.TemporaryDirectory() as folder:
        files = {name: Path(folder, name) for name in ("stdin", "stdout", "stderr")}
        files["stdin"].write_bytes(stdin)
        exit_code = ForkedProgram("spamnb.cli.bogofilter:main", arguments, **files).wait()
        done = CompletedProcess(
            arguments, exit_code, files["stdout"].read_bytes(), files["stderr"].read_bytes()
        )
    assert done.returncode == expect, done.stderr.decode()
    assert b"Traceback" not in done.stderr and b"internal error" not in done.stderr
    return done


def counts():
    """Returns how many hams and spams the default model has learned."""
    with Filter.open() as model:
        assert model.classes == ("ham", "spam")
        return tuple(model.summary.messages)


def test_it_starts_from_no_model():
    assert bogofilter("--unicode=yes", stdin=SPAM, expect=2).stderr == b""
    assert bogofilter("-p", "-e", stdin=SPAM).stdout.startswith(b"X-Bogosity: Unsure, ")
    bogofilter("--register-spam", "--unicode=yes", stdin=SPAM)
    bogofilter(stdin=HAM, expect=2)
    assert counts() == (0, 1)


def test_a_message_has_one_label_and_is_forgotten_only_under_it():
    steps = {"-s": (0, 1), "-N": (0, 1), "-Sn": (1, 0), "-n": (1, 0), "-Ns": (0, 1), "-S": (0, 0)}
    for flags, expected in steps.items():
        bogofilter(flags, "-I", SAMPLE / "new-spam.eml")
        assert counts() == expected, flags


def test_its_own_verdicts_teach_nothing(model):
    before = counts()
    marked = bogofilter("-u", "-e", "-p", stdin=SPAM).stdout
    assert counts() == before
    assert spamnb_json("tokens", "-", stdin=marked) == spamnb_json("tokens", "-", stdin=SPAM)


def test_what_its_header_files_in_junk_is_a_guess_to_the_nightly_training(model, tmp_path):
    before, junk = counts(), tmp_path / "Maildir/.Junk/cur"
    junk.mkdir(parents=True)
    (junk / "1:2,").write_bytes(bogofilter("-e", "-p", stdin=SPAM).stdout)
    assert (spamnb_json("train", tmp_path / "Maildir")[0]["guessed"], counts()) == (1, before)


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["-o", "0.9"], b"-o"),
        (["-eR", "-dpath"], b"-R"),
        (["--spam-cutoff=0.9"], b"--spam-cutoff"),
        (["-n", "-s"], b"-s"),
        (["-I", "absent.eml"], b"absent.eml"),
    ],
)
def test_what_it_lacks_is_refused_by_name(arguments, named):
    done = bogofilter(*arguments, stdin=SPAM, expect=3)
    assert named in done.stderr and done.stdout == b""


@pytest.mark.parametrize(
    ("arguments", "named"),
    [(["-peR"], b"-R"), (["-o", "0.9", "--passthrough"], b"-o"), (["-p", "-s"], b"-s"), (["-p", "x"], b"-I")],
)
def test_passthrough_with_a_wrong_flag_still_prints_the_message(arguments, named):
    done = bogofilter(*arguments, stdin=SPAM, expect=3)
    assert named in done.stderr
    assert done.stdout.startswith(b"X-Bogosity: Unsure, ") and done.stdout.endswith(SPAM)


@pytest.mark.parametrize(("flag", "expect"), [("-T", 0), ("-MT", 0), ("-s", 3), ("-S", 3)])
def test_a_nul_in_a_name_is_reported(model, flag, expect):
    done = bogofilter(flag, "-b", stdin=b"a\0b\n" + bytes(SAMPLE / "new-spam.eml"), expect=expect)
    assert b"spamnb: " in done.stderr
    assert expect or b"new-spam.eml S " in done.stdout


def test_a_damaged_model_is_an_error_that_loses_no_mail(model):
    model.write_bytes(b"rubbish" * 1000)
    bogofilter(stdin=SPAM, expect=3)
    bogofilter("-T", "-b", stdin=bytes(SAMPLE / "new-spam.eml"), expect=3)
    assert bogofilter("-p", "-e", stdin=SPAM).stdout.endswith(SPAM)
    assert bogofilter("-p", stdin=SPAM, expect=3).stdout.startswith(b"X-Bogosity: Unsure, ")


def test_a_forged_verdict_is_renamed(model):
    headers = message_from_bytes(bogofilter("-p", "-e", stdin=b"x-bogosity: Ham\n" + SPAM).stdout)
    assert [value.split(",")[0] for value in headers.get_all("X-Bogosity")] == ["Spam"]
    assert headers["X-Incoming-Bogosity"] == "Ham"


def test_every_name_gets_one_answer_and_a_bad_file_stops_nothing(model, tmp_path):
    (tmp_path / "empty").touch()
    (tmp_path / "caf\udce9 1").write_bytes(b"From a Sat Jan  2 07:59:01 2021\n" + SPAM + b"\nFrom b\n")
    names = [bytes(tmp_path / name) for name in ("absent", "empty", "caf\udce9 1")]
    done = bogofilter("-T", "-b", stdin=b"\r\n\n".join(names))
    assert [line.rsplit(b" ", 2)[:2] for line in done.stdout.splitlines()] == [
        [name, letter] for name, letter in zip(names, [b"U", b"U", b"S"], strict=True)
    ]
    assert b"absent: No such file" in done.stderr


def test_in_bulk_each_message_gets_its_own_answer_in_turn(model, tmp_path):
    (inbox := tmp_path / "mail" / "cur").mkdir(parents=True)
    contents = [SPAM, b"%PDF-1.4", HAM, HAM, b"\x89PNG"] * 220  # enough for worker processes
    for number, content in enumerate(contents):
        (inbox / f"{number:04}:2,S").write_bytes(content)
    done = bogofilter("-T", "-B", inbox.parent, SAMPLE / "new-spam.eml")
    answers = [line.rsplit(b" ", 2)[:2] for line in done.stdout.splitlines()]
    assert [name for name, _ in answers] == list(
        map(bytes, [*sorted(inbox.iterdir()), SAMPLE / "new-spam.eml"])
    )
    assert b"".join(letter for _, letter in answers) == b"SUHHU" * 220 + b"S"
    assert done.stderr.count(b"not mail") == 440


def test_a_missing_file_is_reported_and_the_rest_are_learned():
    assert b"absent" in bogofilter("-n", "-B", "absent", SAMPLE / "new-ham.eml", expect=3).stderr
    assert counts() == (1, 0)
