"""What the mail that is trained on tells of the user's correspondents."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from operator import attrgetter

from spamnb.batch.copies import Copy, Reading, read_copies
from spamnb.mailboxes import Mail, Standing
from spamnb.message import parse
from spamnb.message.correspondence import Role
from spamnb.scoring.trust import Trust
from spamnb.settings import SPAM, Credence, Settings
from spamnb.store.correspondents import Fact
from spamnb.store.model_file import ModelFile
from spamnb.store.summary import Summary
from spamnb.training.evidence import Ruling, settle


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


def facts_of_sent(mail: Mail, settings: Settings) -> list[Fact]:
    copies = [it.copy for it in read_copies([mail], [parse(mail.read())], Reading(settings, formers=False))]
    return facts_from(copies, settle(copies))


def record_facts(file: ModelFile, summary: Summary, facts: Sequence[Fact]) -> None:
    """Within a transaction."""
    if facts and summary.filters_spam:
        file.correspondents.add({fact[:3]: fact for fact in sorted(facts, key=attrgetter("moment"))}.values())
        file.save_summary(summary)  # so that open filters notice


class Acquaintance:
    """In memory, what a model would know of correspondents after the messages that it has met so far."""

    def __init__(self) -> None:
        self._facts: defaultdict[tuple[bytes, int], dict[bytes, Fact]] = defaultdict(dict)
        # Here no message changes its label, so whatever was met as spam still is.
        self.trust = Trust(lambda *key: list(self._facts.get(key, {}).values()), is_spam=bool)

    def meet(self, copies: Sequence[Copy], ruling: Ruling) -> None:
        self.add(facts_from(copies, ruling))

    def add(self, facts: Iterable[Fact]) -> None:
        for fact in facts:
            self._facts[fact.digest, fact.role][fact.detail] = fact
