"""Reads the verdict that `filter` or `serve` wrote into a message when it was delivered."""

import re

from spamnb.message.parsing import Message
from spamnb.settings import HAM, SPAM, UNSURE

_VERDICT = b"x-spamnb-verdict"
# In a Received field, the address of a machine that is neither this one nor on a private network.
# Most servers put it in square brackets, but Exchange and qmail in round ones.
_OUTSIDE_HOST = (
    rb"(?i)[\[(](?:ipv6:)?+(?!127\.|10\.|192\.168\.|172\.(?:1[6-9]|2\d|3[01])\.|::1[\])]|f[cd])"
    rb"(?:(?:\d++\.){3}\d++|(?:[\da-f]*+:){2}[\da-f.:]++)[\])]"
)


def own_verdict(message: Message) -> str | None:
    """Gives spamnb's verdict from a message's header, or None if it has none or the sender wrote it.

    spamass-milter and rspamd name it among their tests, in a field whose place proves nothing.
    """
    if _VERDICT not in message.first:
        tests = message.first.get(b"x-spam-status", b"") + message.first.get(b"x-spamd-result", b"")
        return SPAM if b"SPAMNB_SPAM" in tests else None
    return proven_verdict(message)


def proven_verdict(message: Message) -> str | None:
    """Gives spamnb's verdict from a message's header only if the sender cannot have written it.

    The verdict is put at the top, so one that lies below a hop from outside came with the message.
    """
    for name, value in message.fields if _VERDICT in message.first else ():
        if name == _VERDICT:
            verdict = value.strip().decode("latin-1")
            return verdict if verdict in (HAM, SPAM, UNSURE) else None
        if name == b"received" and re.search(_OUTSIDE_HOST, value):
            break
    return None
