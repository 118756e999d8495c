"""Odd surroundings get the exit statuses of docs/scripting.md."""

import os
import subprocess

import pytest

from tests.support import SAMPLE, SPAMNB, spamnb


def in_shell(line):
    return subprocess.run(["sh", "-c", f'"$0" {line}', SPAMNB], cwd=SAMPLE, capture_output=True)


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("classify - <&-", 65),
        ("train --spam - <&-", 65),
        ("import --replace - <&-", 74),
        ("classify new-ham.eml >&-", 74),
        ("info >&-", 74),
        ("export >&-", 74),
        ("classify new-ham.eml <&-", 0),
        ("train --spam new-spam.eml 2>&-", 0),
    ],
)
def test_a_closed_stream_fails_only_when_it_is_used_and_is_no_fault_of_ours(trained, line, status):
    done = in_shell(line)
    assert done.returncode == status, done.stderr
    assert (b"bad file descriptor" in done.stderr.lower()) == bool(status)


@pytest.mark.parametrize("value", ["bash", "bash_sauce", "cmd_source"])
def test_a_wrong_request_for_completion_is_wrong_usage(value):
    assert b"bash_source" in spamnb(env=os.environ | {"_SPAMNB_COMPLETE": value}, expect=2).stderr


def test_a_right_request_for_completion_is_served():
    assert b"compdef" in spamnb(env=os.environ | {"_SPAMNB_COMPLETE": "zsh_source"}).stdout
