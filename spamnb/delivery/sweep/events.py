"""What a sweep has to tell."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from spamnb.results import Verdict


class Heading(NamedTuple):
    """Enough to recognise a message."""

    source: str
    folder: str
    sender: str
    subject: str


class Judged(NamedTuple):
    heading: Heading
    action: Literal["moved", "unsure"]
    verdict: Verdict


class Taught(NamedTuple):
    heading: Heading
    label: str


class Note(NamedTuple):
    text: str
    unfinished: bool = False  # the next sweep will try again


Event = Judged | Taught | Note
Report = Callable[[Event], None]
