"""What the Python API gives back."""

from collections.abc import Sequence
from typing import NamedTuple


class Evidence(NamedTuple):
    token: str
    weight: float  # its part in the score: above zero for spam, or for the chosen class


class Verdict(NamedTuple):
    source: str
    verdict: str  # "spam", "unsure" or "ham"; with other classes, a class or "unsure"
    probability: float  # of spam; with other classes, of the chosen one
    score: float  # the same as log-odds
    probabilities: dict[str, float]  # of every class
    evidence: Sequence[Evidence] = ()  # strongest first, if it was asked for

    @property
    def baseline(self) -> float:
        """The part of the score that is owed to no token."""
        return self.score - sum(item.weight for item in self.evidence)


class Learned(NamedTuple):
    """What a model holds for one message."""

    label: str | None  # None: the user had it forgotten
    corrected: bool


class Word(NamedTuple):
    word: str
    favours: str | None  # the class that it speaks for; None if the model makes nothing of it
    weight: float  # the log-likelihood ratio of that class to the next likeliest
    counts: dict[str, float]  # in each class


class Pruned(NamedTuple):
    """Numbers of tokens."""

    dropped: int
    kept: int
