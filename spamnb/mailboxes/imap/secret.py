"""Gets the password or token. No error here quotes it, nor the command, which may hold it."""

import getpass
import os
import subprocess
import sys

from spamnb.errors import AccessError, UsageError
from spamnb.mailboxes.imap.login import PASSWORD_VARIABLE, Login
from spamnb.text import printable

COMMAND_TIMEOUT = 300  # seconds; the command may be waiting for a passphrase


class Secret:
    def __init__(self, login: Login, account: str) -> None:
        self._login, self._account = login, account
        self._typed = ""

    def get(self) -> str:
        """A command is run each time, since tokens expire. The user is asked only once."""
        if self._login.password_command is not None:
            secret = _first_line_from(self._login.password_command)
        else:
            secret = os.environ.get(PASSWORD_VARIABLE, "").rstrip("\r\n") or self._ask()
        if any(char in "\0\r\n" or "\ud800" <= char <= "\udfff" for char in secret):
            raise UsageError("the password must be one line of UTF-8 text")
        return secret

    def _ask(self) -> str:
        if not self._typed and sys.stdin and sys.stdin.isatty():
            kind = "Access token" if self._login.oauth2 else "Password"
            try:
                self._typed = getpass.getpass(f"{kind} for {printable(self._account)}: ")
            except (EOFError, UnicodeError):
                self._typed = ""
        if not self._typed:
            raise UsageError(
                f"no password for {self._account}; give --password-command or set ${PASSWORD_VARIABLE}"
            )
        return self._typed


def _first_line_from(command: str) -> str:
    try:
        done = subprocess.run(
            command, shell=True, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, timeout=COMMAND_TIMEOUT
        )
    except subprocess.TimeoutExpired:
        raise AccessError(f"--password-command did not finish in {COMMAND_TIMEOUT} seconds") from None
    if done.returncode:
        raise AccessError(f"--password-command failed with exit status {done.returncode}")
    # Password stores keep notes on the later lines.
    line = done.stdout.decode("utf-8-sig", "surrogateescape").partition("\n")[0].removesuffix("\r")
    if not line:
        raise AccessError("--password-command printed no password")
    return line
