"""How to log in to an IMAP account. Every command imports this, so it stays light."""

from typing import NamedTuple

PASSWORD_VARIABLE = "SPAMNB_IMAP_PASSWORD"


class Login(NamedTuple):
    """Says where the secret comes from, and never holds it."""

    password_command: str | None = None
    ca_file: str | None = None
    oauth2: bool = False  # the secret is an access token
