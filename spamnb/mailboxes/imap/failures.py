"""The ways in which a server says no, sorted by what to do about them."""

import re
from typing import TYPE_CHECKING

from spamnb.errors import InputOutputError, TemporaryError

if TYPE_CHECKING:
    from spamnb.mailboxes.imap.client import Complaint

# Response codes, of RFC 5530 but for Google's THROTTLED and WEBALERT.
_BUSY_CODES = ("UNAVAILABLE", "INUSE", "LIMIT", "THROTTLED", "OVERQUOTA")
_FORBIDDING_CODES = ("NOPERM", "NONEXISTENT", "CANNOT")
CREDENTIAL_CODES = (
    "AUTHENTICATIONFAILED",
    "AUTHORIZATIONFAILED",
    "EXPIRED",
    "CONTACTADMIN",
    "PRIVACYREQUIRED",
    "WEBALERT",
)
# Gmail and Exchange give these causes no code, so their words are all that there is to go by.
_BUSY_WORDS = re.compile(
    r"(?i)too many (?:\w+ )?(?:connections|sessions)|maximum number of connections|bandwidth|throttl"
    r"|unavailable|temporar|not connected"
)


class Refused(InputOutputError):
    """The server said no to one command. The connection is still good."""


class Forbidden(Refused):
    """The folder is not there or not ours to read, which trying again will not change."""


class Dismissed(TemporaryError):
    """The server said goodbye in the middle of a command, and gave no known cause."""


class Unreachable(TemporaryError):
    """No connection could be made."""


class Busy(TemporaryError):
    """The server wants to be left alone for a while."""


class OverQuota(Busy):
    """The account has downloaded all that it may, usually for the day."""


def busy_kind(complaint: "Complaint") -> type[Busy] | None:
    if complaint.code == "OVERQUOTA":
        return OverQuota
    if complaint.code in _BUSY_CODES or (
        complaint.code in ("", "ALERT") and _BUSY_WORDS.search(complaint.text)
    ):
        return Busy
    return None


def refusal_kind(complaint: "Complaint") -> type[Refused]:
    return Forbidden if complaint.code in _FORBIDDING_CODES else Refused


def text_of(error: Exception) -> str:
    return (getattr(error, "strerror", None) or str(error))[:300]
