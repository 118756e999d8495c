"""Reads --test-size: a fraction, a count or a date, as people type them."""

import re
from contextlib import suppress
from datetime import UTC, datetime

from spamnb.errors import UsageError

# A share of the messages, a number of them, or the moment from which they are tested.
TestSize = float | int | datetime

_DATE_FORMS = ("%Y %m %d", "%Y %m", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%b %Y", "%B %Y")


def parse_test_size(text: str) -> TestSize:
    text = text.strip()
    if re.fullmatch(r"\d{1,12}|[1-9]\d{0,2}([,_ ]\d{3}){1,3}", text) and (
        count := int(re.sub(r"\D", "", text))
    ):
        return count
    with suppress(ValueError):
        share = float(text.removesuffix("%").replace(",", ".")) / (100 if text.endswith("%") else 1)
        if 0 < share < 1:
            return share
    if moment := _date(text):
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    raise UsageError(
        f"--test-size {text} is not a fraction between 0 and 1 (0.2, 20%), a count above 0 (500) "
        "or a date (2024-03-01, 1 March 2024)"
    )


def _date(text: str) -> datetime | None:
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    spaced = " ".join(re.sub(r"[-/.,]|(?<=\d)(st|nd|rd|th)\b", " ", text).split())
    found = set()
    # With dots the day always comes first. With slashes it depends on the country.
    for form in (*_DATE_FORMS, "%d %m %Y", *(() if "." in text else ("%m %d %Y",))):
        with suppress(ValueError):
            found.add(datetime.strptime(spaced, form))
    if len(found) > 1:
        readings = " or ".join(f"{moment:%Y-%m-%d}" for moment in sorted(found))
        raise UsageError(f"--test-size {text} could be two dates; write {readings}")
    return found.pop() if found else None
