"""The options of every command that can read an IMAP account."""

import functools
from collections.abc import Callable
from typing import Any

import click

from spamnb.mailboxes.imap.login import PASSWORD_VARIABLE, Login


def login_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the options, and passes them to the command as one argument, `login`."""

    @click.option(
        "--password-command",
        metavar="COMMAND",
        help=f"IMAP: a shell command that prints the password. Default: ${PASSWORD_VARIABLE}, else a prompt.",
    )
    @click.option("--oauth2", is_flag=True, help="IMAP: the password is an OAuth2 access token.")
    @click.option("--ca-file", metavar="FILE", help="IMAP: trust only the certificate authorities in FILE.")
    @functools.wraps(command)
    def with_login(*arguments: Any, **options: Any) -> Any:
        login = Login(**{name: options.pop(name) for name in Login._fields})
        return command(*arguments, login=login, **options)

    return with_login
