"""Runs the real program, and writes small mailboxes for it."""

import json
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
SAMPLE = ROOT / "data"
SPAMNB = Path(sys.executable).with_name("spamnb")


def spamnb(*arguments, stdin=b"", expect=0, **options):
    """Runs a command and checks its exit status. Output is bytes."""
    done = subprocess.run([SPAMNB, *map(str, arguments)], input=stdin, capture_output=True, **options)
    assert done.returncode == expect, done.stderr.decode()
    assert b"Traceback" not in done.stderr
    return done


def spamnb_json(*arguments, **options):
    """The JSON lines that a command writes."""
    return [json.loads(line) for line in spamnb(*arguments, "--json", **options).stdout.splitlines()]
