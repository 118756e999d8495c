"""Remembers where the latest messages that `filter` or `serve` called spam were first found.

That shows whether a rule files such mail in Junk, and so whether one that lies elsewhere was dragged there.
"""

import json
from bisect import bisect_left, insort
from typing import NamedTuple

from spamnb.errors import DataError
from spamnb.store.model_file import ModelFile

_NOTEBOOK = "spam verdicts"
_MAX_REMEMBERED = 200
_NEIGHBOURS = 10  # on each side: few, so that a rule which is added or removed soon shows


class Neighbours(NamedTuple):
    """Where the other messages that spamnb called spam at about the same time were first found."""

    in_junk_before: int
    in_junk_after: int
    elsewhere: int

    @property
    def in_junk(self) -> int:
        return self.in_junk_before + self.in_junk_after


class SpamVerdicts:
    """The arrival and the first place of each such message, as one run knows them."""

    def __init__(self, file: ModelFile) -> None:
        self._file = file
        self._stored = set[bytes]()
        self._by_identity: dict[bytes, tuple[float, bytes, bool]] = {}
        self._in_order: list[tuple[float, bytes, bool]] = []
        for name, text in file.read(lambda: file.ledger.notes_in(_NOTEBOOK)).items():
            try:
                arrival, in_junk = json.loads(text)
                self.add(identity := bytes.fromhex(name), float(arrival), in_junk=bool(in_junk))
            except (ValueError, TypeError):
                raise DataError("the model's record of its own verdicts is damaged") from None
            self._stored.add(identity)

    def add(self, identity: bytes, arrival: float, *, in_junk: bool) -> None:
        """Records where a message was found, unless it has been found before."""
        if identity not in self._by_identity:
            self._by_identity[identity] = arrival, identity, in_junk
            insort(self._in_order, self._by_identity[identity])

    def found_outside_junk(self) -> list[bytes]:
        """Gives the identities of the messages that were not in Junk when they were first found."""
        return [identity for _, identity, in_junk in self._in_order if not in_junk]

    def neighbours(self, identity: bytes) -> Neighbours | None:
        """Counts the messages around one, or gives None if that one is not recorded."""
        if not (own := self._by_identity.get(identity)):
            return None
        place = bisect_left(self._in_order, own)
        before = [in_junk for *_, in_junk in self._in_order[max(place - _NEIGHBOURS, 0) : place]]
        after = [in_junk for *_, in_junk in self._in_order[place + 1 : place + 1 + _NEIGHBOURS]]
        return Neighbours(sum(before), sum(after), (before + after).count(False))

    @property
    def has_unsaved(self) -> bool:
        return self._latest() != self._stored

    def save(self) -> None:
        """Stores the latest messages and deletes the rest, within a transaction."""
        latest, ledger = self._latest(), self._file.ledger
        for identity in self._stored - latest:
            ledger.remove_note(_NOTEBOOK, identity.hex())
        for arrival, identity, in_junk in map(self._by_identity.__getitem__, latest - self._stored):
            ledger.put_notes([(_NOTEBOOK, identity.hex(), json.dumps([arrival, in_junk]))])
        self._stored = latest

    def _latest(self) -> set[bytes]:
        return {identity for _, identity, _ in self._in_order[-_MAX_REMEMBERED:]}
