"""Settles a message's label when its copies, or the user's corrections, disagree."""

from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple

from spamnb.settings import HAM
from spamnb.store.ledger import Correction

if TYPE_CHECKING:
    from spamnb.batch.corpus import Copy


class Ruling(NamedTuple):
    label: str | None  # None: the user had it forgotten
    correction: Correction | None  # the one that holds from now on
    disputed: bool = False  # it was found under more than one label
    overruled: bool = False  # a correction prevailed over its folder


def settle(copies: "list[Copy]", correction: Correction | None = None, also: Collection[str] = ()) -> Ruling:
    """also holds the labels of further copies, which were passed over unread."""
    if len(copies) == 1 and not (correction or also or copies[0].alone):
        return Ruling(copies[0].label, None)
    named = {copy.label for copy in copies if copy.alone}
    filed = {copy.label for copy in copies if not copy.alone}.union(also)
    if named:
        label = _safest(named)
        return Ruling(label, Correction(label, filed == {label}), disputed=len(named | filed) > 1)
    if correction and filed == {correction.label}:
        return Ruling(correction.label, correction._replace(filed=True))
    if correction and (not correction.filed or correction.label in filed):
        return Ruling(correction.label, correction, overruled=True)
    return Ruling(_safest(filed), None, disputed=len(filed) > 1)


def _safest(labels: set[str]) -> str:
    """Ham, since junking good mail is the worse mistake; among other classes, the first by name."""
    return HAM if HAM in labels else min(labels)
