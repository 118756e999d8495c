"""What the mail that is trained on tells of the user's correspondents."""

from collections import defaultdict
from collections.abc import Sequence

from spamnb.batch.copies import Copy
from spamnb.mailboxes import Standing
from spamnb.message.correspondence import Role
from spamnb.scoring.trust import Trust
from spamnb.settings import SPAM, Credence
from spamnb.store.correspondents import Fact
from spamnb.training.evidence import Ruling


def facts_from(copies: Sequence[Copy], ruling: Ruling) -> list[Fact]:
    if ruling.label != SPAM:
        return [Fact(*told, copy.arrival) for copy in copies for told in copy.told]
    is_marked = ruling.credence >= Credence.MOVED or any(copy.standing >= Standing.NAMED for copy in copies)
    role = Role.MARKED if is_marked else Role.JUNKED
    return [
        Fact(digest, role.value, copy.identity, copy.arrival)
        for copy in copies
        if is_marked or not copy.was_filtered
        for digest in copy.claims
    ]


class Acquaintance:
    """In memory, what a model would know of correspondents after the messages that it has met so far."""

    def __init__(self) -> None:
        self._facts: defaultdict[tuple[bytes, int], dict[bytes, Fact]] = defaultdict(dict)
        # Here no message changes its label, so whatever was met as spam still is.
        self.trust = Trust(lambda *key: list(self._facts.get(key, {}).values()), is_spam=bool)

    def meet(self, copies: Sequence[Copy], ruling: Ruling) -> None:
        for fact in facts_from(copies, ruling):
            self._facts[fact.digest, fact.role][fact.detail] = fact
