"""A verdict as bogofilter gives it: an X-Bogosity field, a terse line, or an exit status."""

import re
from functools import cache

from spamnb.delivery.marking import Style
from spamnb.delivery.stamp import ERROR, Stamp
from spamnb.settings import HAM, SPAM, UNSURE

FAILED = 3
NO_OPINION = Stamp(UNSURE, 0.5, 0.0)
_STATUSES = {SPAM: 0, HAM: 1, UNSURE: 2}


def exit_status(stamp: Stamp) -> int:
    return _STATUSES.get(stamp.verdict, FAILED)


def field(stamp: Stamp) -> str:
    stamp = NO_OPINION if stamp == ERROR else stamp
    # Recipes match as far as "tests=bogofilter".
    verdict = f"{stamp.verdict.title()}, tests=bogofilter, spamicity={stamp.probability:.6f}"
    return f"X-Bogosity: {verdict}, version={version()}"


def terse(stamp: Stamp, digits: str) -> str:
    return f"{stamp.verdict[0].upper()} {stamp.probability:{digits}}"


@cache
def version() -> str:
    from importlib import metadata

    return metadata.version("spamnb")


BOGOSITY = Style(
    lambda stamp: [field(stamp)],
    re.compile(rb"(?<![^\r\n])(?:\xef\xbb\xbf)?X-(?=Bogosity[ \t]*[:\0\r\n])", re.IGNORECASE),
)
