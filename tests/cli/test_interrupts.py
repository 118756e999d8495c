"""Ctrl-C ends the program in one way, whenever it comes."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize("step", ["parse_args", "invoke"])
def test_ctrl_c_is_no_internal_error(step):
    program = (
        "import click, signal; from spamnb.cli import main; "
        f"click.Group.{step} = lambda *_: signal.raise_signal(signal.SIGINT); main()"
    )
    done = subprocess.run([sys.executable, "-c", program, "info"], capture_output=True, text=True)
    assert (done.returncode, done.stderr.strip()) == (130, "spamnb: interrupted")
