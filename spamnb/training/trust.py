"""Decides what a message's sender means for its verdict. The first step that applies decides:

1. An allow or block entry, the most specific first.
2. The user wrote to this address, or rescued its mail, or wrote the message that this one answers.
3. The sender has a good record: the user's server has verified its mail for weeks, and the user junked none.

A sender that may be forged gets nothing but a block. Only the user's own junking ends trust, and never a
filter's verdict, or one mistake would cause the next.

Training records facts, each with the message that gave it. What a fact counts for is decided here, from how
that message stands now, so that moving or forgetting it takes effect with nothing to undo.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import Enum, auto
from functools import lru_cache, partial
from typing import TYPE_CHECKING, NamedTuple

from spamnb.corpus.reading import Copy
from spamnb.mailboxes import LabelSource
from spamnb.message.senders import DIGEST_BYTES, FAILED, UNVERIFIED, VERIFIED, Role, SenderInfo, digest_of
from spamnb.settings import HAM, SPAM, LabelConfidence, LeftOut
from spamnb.store.model_file import ModelFile
from spamnb.store.schema import LedgerEntry, SenderFact, Summary, unpack_copy_records
from spamnb.training.sender_entries import ALLOW, NOTEBOOK, entries_for

if TYPE_CHECKING:  # classifying does not need it
    from spamnb.training.labels import LabelDecision

# A good record takes this many good messages in a row, over at least this long.
MIN_GOOD_MESSAGES, MIN_GOOD_SECONDS = 3, 14 * 86_400
_WEEK = 7 * 86_400
_MAX_CACHED = 2048


class VerdictRule(NamedTuple):
    """A step that gives a message its verdict, whatever its score."""

    name: str
    label: str
    reason: str  # in plain words


CORRESPONDENT = VerdictRule("correspondent", HAM, "you have written to this sender")
ANSWER = VerdictRule("answer", HAM, "it answers a message of yours")
RESCUED = VerdictRule("rescued", HAM, "you have marked mail from this sender as good")
RECORD = VerdictRule("record", HAM, "this verified sender has written for weeks, and you never junked it")


class Outcome(Enum):
    """What has become of a message."""

    NOTHING = auto()  # it is held back, deleted unread, forgotten, or in Junk by our own guess
    UNREAD = auto()  # it lies unread, and does not look like spam
    KEPT = auto()  # the user read or filed it
    RESCUED = auto()  # the user said that it is good
    FILTERED = auto()  # it is in Junk, and a filter may have put it there
    JUNKED = auto()  # the user said that it is spam


_GOOD = (Outcome.UNREAD, Outcome.KEPT, Outcome.RESCUED)


class SenderHistory(NamedTuple):
    """What the stored mail tells of one address, origin, record or Message-ID. Times are of the latest."""

    good: int
    spam: int
    written_at: float
    rescued_at: float
    junked_at: float
    is_always_verified: bool
    has_good_run: bool
    is_list: bool
    deliveries: int  # the weeks in which mail was delivered for it
    sent: list[SenderFact]  # the mail in Sent that came from it
    questions: list[SenderFact]  # the user's messages that have it as their Message-ID


_Facts = list[tuple[SenderFact, Outcome]]


class Trust:
    """The policy above, over the facts of one state of a model."""

    def __init__(
        self,
        find: Callable[[bytes], _Facts],
        may_be_favoured: Callable[[bytes], bool],
        entries: Sequence[Mapping[str, str]] = (),
    ) -> None:
        """find(digest) gives a digest's facts. `entries` are allow and block lists, a user's first.

        may_be_favoured(digest) is quick, and is false only if the user neither wrote to it nor rescued it.
        """
        self._find, self._may_be_favoured = find, may_be_favoured
        self._entries = [each for each in entries if each]
        self.history: Callable[[bytes], SenderHistory] = lru_cache(_MAX_CACHED)(
            lambda digest: _HistoryTally(find(digest)).history()
        )

    @classmethod
    def stored_in(cls, file: ModelFile) -> "Trust":
        """Gives the trust that a model file records. Use it within a transaction."""
        return cls(
            partial(_stored_facts, file),
            lambda digest: file.correspondents.has_more_than_spam(digest, Role.WRITTEN_TO),
            [file.read(lambda: file.ledger.notes_in(NOTEBOOK))],
        )

    @classmethod
    def of_all(cls, trusts: Sequence["Trust"]) -> "Trust":
        """Pools the facts of several, such as a user's model and the shared one."""
        return cls(
            lambda digest: [fact for trust in trusts for fact in trust._find(digest)],
            lru_cache(_MAX_CACHED)(lambda digest: any(trust._may_be_favoured(digest) for trust in trusts)),
            [each for trust in trusts for each in trust._entries],
        )

    def rule_for(self, sender: SenderInfo) -> VerdictRule | None:
        """Gives the first step that applies to a message from this sender, if any does."""
        return self.entry_for(sender) or self.trust_for(sender)

    def trust_for(self, sender: SenderInfo) -> VerdictRule | None:
        """Steps 2 and 3: gives the rule by which a sender is trusted, whatever the entries say."""
        return self._by_the_user(sender) or self._by_record(sender)

    def entry_for(self, sender: SenderInfo) -> VerdictRule | None:
        """Step 1: gives the rule of the allow or block entry that a sender matches."""
        for entries in self._entries:
            for entry in filter(entries.__contains__, entries_for(sender)):
                if entries[entry] != ALLOW:
                    return VerdictRule("block", SPAM, f"you blocked {entry}")
                if self._may_allow(sender, entry):
                    return VerdictRule("allow", HAM, f"you allowed {entry}")
        return None

    def is_trusted_address(self, digest: bytes) -> bool:
        """Tells whether the user wrote to or rescued an address, and has not junked its mail since."""
        history = self.history(digest)
        return self._is_still_trusted(digest, max(history.written_at, history.rescued_at))

    def has_good_record(self, record: bytes) -> bool:
        """Tells whether a verified sender has written for weeks, and the user has junked none of it."""
        history = self.history(record)
        return history.has_good_run and history.junked_at == -math.inf

    def _may_allow(self, sender: SenderInfo, entry: str) -> bool:
        """Tells whether a message can be believed to come from what an allow entry names."""
        if entry.startswith("list:") and sender.record:
            return True
        if not self._is_believable(sender):
            return False
        # A forger can make up an address at the domain, which has no history of its own.
        is_unknown = entry != sender.address and not self.history(digest_of(sender.address)).good
        return bool(sender.record) or not (
            is_unknown and self.history(digest_of(sender.origin)).is_always_verified
        )

    def _is_believable(self, sender: SenderInfo) -> bool:
        """Tells whether the From address is verified, or unverified as its mail has been before."""
        if sender.proof == UNVERIFIED:
            return not self.history(digest_of(sender.address)).is_always_verified
        return sender.proof == VERIFIED

    def _by_the_user(self, sender: SenderInfo) -> VerdictRule | None:
        """Step 2: gives the rule for a sender whom the user wrote to or rescued, or who answers the user."""
        digest = digest_of(sender.address)
        if not ((sender.answers or self._may_be_favoured(digest)) and self._is_believable(sender)):
            return None
        asked = [
            question.moment
            for thread in map(self.history, sender.answers)
            for question in thread.questions
            if thread.junked_at == -math.inf
            and not any(self.history(each).is_list for each in _recipients(question))
        ]
        if self._is_still_trusted(digest, max(asked, default=-math.inf)):
            return ANSWER
        if not self.is_trusted_address(digest):
            return None
        history = self.history(digest)
        return CORRESPONDENT if history.written_at > history.junked_at else RESCUED

    def _by_record(self, sender: SenderInfo) -> VerdictRule | None:
        """Step 3: gives the rule for a sender with a good record. An open list loses it by any spam."""
        if not (sender.record and self.has_good_record(sender.record)):
            return None
        return None if sender.is_open_list and self.history(sender.record).spam else RECORD

    def _is_still_trusted(self, digest: bytes, since: float) -> bool:
        """Tells whether an address that earned trust at some time still has it."""
        history = self.history(digest)
        # Forgers can guess the addresses of lists and of the user.
        return since > history.junked_at and not history.is_list and not self._is_own(digest)

    def _is_own(self, digest: bytes) -> bool:
        """Tells whether an address is the user's. Mail in Sent to a busier address of theirs is a slip."""
        history = self.history(digest)

        def is_slip(fact: SenderFact) -> bool:
            others = (self.history(each) for each in _recipients(fact) if each != digest)
            return any(len(each.sent) + each.deliveries >= len(history.sent) for each in others)

        return bool(history.deliveries) or not all(map(is_slip, history.sent))


class _OutcomeTally:
    """Sums up what has become of some messages, which are added in order of time."""

    def __init__(self) -> None:
        self.good, self.spam = set[bytes](), set[bytes]()  # identities
        self.latest: defaultdict[Outcome, float] = defaultdict(lambda: -math.inf)
        self.has_good_run = False  # whether there were ever weeks of good messages with no spam among them
        self._run: list[float] = []

    def add(self, fact: SenderFact, outcome: Outcome) -> None:
        self.latest[outcome] = fact.moment
        if outcome in _GOOD:
            self.good.add(fact.identity)
            self._run.append(fact.moment)
            if len(self._run) >= MIN_GOOD_MESSAGES and fact.moment - self._run[0] >= MIN_GOOD_SECONDS:
                self.has_good_run = True
        elif outcome != Outcome.NOTHING:
            self.spam.add(fact.identity)
            self._run.clear()


class _HistoryTally:
    """Sums up the facts about one digest. Later facts can be added without going over these again."""

    def __init__(self, facts: Iterable[tuple[SenderFact, Outcome]]) -> None:
        self.last_moment = -math.inf
        self._by_role: defaultdict[int, list[SenderFact]] = defaultdict(list)
        self._claims, self._proved_claims, self._as_list = _OutcomeTally(), _OutcomeTally(), _OutcomeTally()
        self._proofs, self._is_verified_list = set[bytes](), False
        for fact, outcome in sorted(facts, key=lambda each: each[0].moment):
            self.add(fact, outcome)

    def add(self, fact: SenderFact, outcome: Outcome) -> None:
        """Adds a fact that is no earlier than `last_moment`."""
        self.last_moment = fact.moment
        self._by_role[fact.role].append(fact)
        if fact.role in (Role.CLAIMED, Role.MARKED, Role.ORIGIN):
            if fact.role == Role.MARKED and outcome == Outcome.FILTERED:
                outcome = Outcome.JUNKED
            self._claims.add(fact, outcome)
            if fact.detail != UNVERIFIED:
                self._proved_claims.add(fact, outcome)
            # A forgery may lie unread, so only mail that the user has seen shows how a sender writes.
            if outcome in (Outcome.KEPT, Outcome.RESCUED):
                self._proofs.add(fact.detail)
        elif fact.role == Role.LIST and outcome in _GOOD:
            self._as_list.add(fact, outcome)
            self._is_verified_list |= fact.detail == VERIFIED

    def history(self) -> SenderHistory:
        is_always_verified, written = self._proofs == {VERIFIED}, self._by_role[Role.WRITTEN_TO]
        claims = self._proved_claims if is_always_verified else self._claims
        return SenderHistory(
            good=len(claims.good),
            spam=len(claims.spam),
            written_at=written[-1].moment if written else -math.inf,
            rescued_at=claims.latest[Outcome.RESCUED],
            junked_at=claims.latest[Outcome.JUNKED],
            is_always_verified=is_always_verified,
            has_good_run=claims.has_good_run,
            # Anybody can name an address in List-Post, so that takes proof, or weeks of good mail.
            is_list=self._is_verified_list or self._as_list.has_good_run,
            deliveries=len(self._by_role[Role.DELIVERED_TO]),
            sent=self._by_role[Role.OWN],
            questions=self._by_role[Role.ASKED],
        )


def _recipients(fact: SenderFact) -> list[bytes]:
    """Gives the digests of the addresses that a sent message went to."""
    return [fact.detail[start : start + DIGEST_BYTES] for start in range(0, len(fact.detail), DIGEST_BYTES)]


def _outcome_of(label: str | None, confidence: int, weight: int, *, is_corrected: bool) -> Outcome:
    """Gives what has become of a message, from how the ledger holds it."""
    is_by_user = is_corrected or confidence >= LabelConfidence.MOVED
    if label == SPAM:
        return Outcome.JUNKED if is_by_user else Outcome.FILTERED
    if label and is_by_user:
        return Outcome.RESCUED
    if not label or weight == LeftOut.HELD_BACK:
        return Outcome.NOTHING
    if confidence > LabelConfidence.UNREAD:
        return Outcome.KEPT
    # The message that a near copy repeats may be held back.
    return Outcome.NOTHING if weight == LeftOut.NEAR_COPY else Outcome.UNREAD


def _stored_facts(file: ModelFile, digest: bytes) -> _Facts:
    """Gives a model's facts about a digest, each with what has become of its message."""
    if not (facts := file.correspondents.about([digest])):
        return []
    identities = list({fact.identity for fact in facts if fact.role > Role.OWN})
    entries, corrections = file.ledger.find(identities), file.ledger.corrections(identities)
    notes = {fact[:2] for fact in file.correspondents.about(identities)}

    def outcome_of(identity: bytes) -> Outcome:
        if correction := corrections.get(identity):
            return _outcome_of(correction.label, 0, 0, is_corrected=True)
        if not (entry := entries.get(identity)) or not entry.label:
            return Outcome.KEPT if (identity, Role.DELETED_READ) in notes else Outcome.NOTHING
        outcome = _outcome_of(entry.label, entry.confidence, entry.weight, is_corrected=False)
        if outcome == Outcome.JUNKED and (identity, Role.SWEPT) in notes:
            return Outcome.FILTERED
        if outcome == Outcome.UNREAD and _is_deleted(entry):
            return Outcome.KEPT if (identity, Role.DELETED_READ) in notes else Outcome.NOTHING
        return outcome

    return [(fact, outcome_of(fact.identity)) for fact in facts]


def _is_deleted(entry: LedgerEntry) -> bool:
    """Tells whether a message has no known copy outside Trash."""
    return all(each.label_source == LabelSource.TRASH for each in unpack_copy_records(entry.copy_records))


def _was_seen_as_ham(entry: LedgerEntry) -> bool:
    """Tells whether the ledger holds a message as good mail that the user has read or filed."""
    is_seen = entry.confidence > LabelConfidence.UNREAD
    return entry.label == HAM and is_seen and entry.weight != LeftOut.HELD_BACK


def facts_from(
    copies: Sequence[Copy], decision: "LabelDecision", old: LedgerEntry | None = None
) -> list[SenderFact]:
    """Gives what a message with this label tells of senders. `old` is how the ledger held it before."""
    if decision.correction and not decision.correction.label:
        return []  # it is to stay forgotten
    facts, is_trashed = [], all(copy.label_source == LabelSource.TRASH for copy in copies)
    if old and is_trashed and not decision.label and _was_seen_as_ham(old):
        facts.append(SenderFact(old.identity, Role.DELETED_READ.value, b"", old.arrival, old.identity))
    # Emptying Junk into Trash says nothing good of its mail.
    was_in_junk = bool(old and old.label != HAM and not _is_deleted(old))
    for copy in copies:
        sender, contacts = copy.sender_info, list(copy.sender_info.contacts)
        is_filed = (
            decision.label == SPAM and copy.label_source >= LabelSource.NAMED and not sender.was_filtered
        )
        is_moved = decision.label == SPAM and decision.confidence >= LabelConfidence.MOVED
        role = (Role.MARKED if is_filed or is_moved else Role.CLAIMED).value
        if sender.proof != FAILED:
            contacts.append((digest_of(sender.address), role, sender.proof))
            contacts += [(each, role, b"") for each in sender.answers if decision.label == SPAM]
        if sender.record:
            contacts.append((sender.record, role, VERIFIED))
        is_seen = decision.label == HAM and decision.confidence > LabelConfidence.UNREAD
        if is_seen and sender.origin != sender.address and (sender.record or sender.proof != FAILED):
            proof = VERIFIED if sender.record else UNVERIFIED
            contacts.append((digest_of(sender.origin), Role.ORIGIN.value, proof))
        if sender.was_read and is_trashed and not (sender.was_filtered or was_in_junk):
            contacts.append((copy.identity, Role.DELETED_READ.value, b""))
        facts += [SenderFact(*contact, copy.arrival, copy.identity) for contact in contacts]
    return facts


def record_facts(
    file: ModelFile, summary: Summary, facts: Sequence[SenderFact], read: Iterable[bytes] = ()
) -> None:
    """Stores facts about senders in a spam model, within a transaction. `read` is the mail just read."""
    stored = file.correspondents
    if stored.has_pending():
        stored.remove(SenderFact(b"", Role.PENDING.value, b"", 0.0, identity) for identity in read)
        # What format 2 recorded of sent mail names no message, so it gives way to the same fact that does.
        again = {fact[:2] + fact[3:4] for fact in facts if fact.role <= Role.OWN}
        former = stored.about(list({key[0] for key in again}))
        stored.remove([fact for fact in former if not fact.identity and fact[:2] + fact[3:4] in again])
    if facts and summary.filters_spam:
        history = Trust.stored_in(file).history
        stored.add({_key_of(fact): _dated(file, fact, history) for fact in facts}.values())
        file.save_summary(summary)  # so that open filters notice


def withdraw_facts(file: ModelFile, identities: Sequence[bytes]) -> set[bytes]:
    """Deletes what some messages told of senders, within a transaction. Gives those that had told any."""
    if facts := file.correspondents.given_by(identities):
        file.correspondents.remove(facts)
        # Without its entry, sent mail is read again if its folder is ever trained from again.
        file.ledger.remove([entry for entry in file.ledger.find(identities).values() if not entry.label])
        file.save_summary(file.summary())
    return {fact.identity for fact in facts}


def _dated(file: ModelFile, fact: SenderFact, history: Callable[[bytes], SenderHistory]) -> SenderFact:
    """Dates a new junking after all that has earned the sender trust, however old the message is."""
    if fact.role != Role.MARKED:
        return fact
    earned_at = max(history(fact.digest).written_at, history(fact.digest).rescued_at)
    if earned_at == -math.inf:
        return fact
    known = [it for it in file.correspondents.find(fact.digest, fact.role) if it.identity == fact.identity]
    return fact._replace(moment=max(fact.moment, known[0].moment if known else earned_at))


def _key_of(fact: SenderFact) -> tuple[object, ...]:
    """Gives what makes a fact worth keeping. Of those that most messages repeat, one a week is enough."""
    is_repeated = fact.role in (Role.LIST, Role.DELIVERED_TO, Role.ORIGIN)
    return *fact[:3], fact.moment // _WEEK if is_repeated else fact.identity


class InMemoryTrust:
    """Holds in memory the facts about senders that a model file would record."""

    def __init__(self, entries: Sequence[Mapping[str, str]] = ()) -> None:
        self._facts: defaultdict[bytes, dict[object, tuple[SenderFact, Outcome]]] = defaultdict(dict)
        self._favoured: set[bytes] = set()  # the addresses that were written to or rescued
        # Kept up to date, or a sender's thousandth message would cost a thousand times their first.
        self._tallies: dict[bytes, _HistoryTally] = {}
        self.trust = Trust(
            lambda digest: list(self._facts.get(digest, {}).values()), self._favoured.__contains__, entries
        )
        self.trust.history = self._history

    def learn(self, copies: Sequence[Copy], decision: "LabelDecision", weight: int = 0) -> None:
        """Records what a message tells of senders. `weight` is what a ledger would hold for it."""
        facts = facts_from(copies, decision)
        outcome = _outcome_of(decision.label, decision.confidence, weight, is_corrected=False)
        self.add(facts, Outcome.KEPT if any(fact.role == Role.DELETED_READ for fact in facts) else outcome)

    def add(self, facts: Iterable[SenderFact], outcome: Outcome = Outcome.NOTHING) -> None:
        """Keeps some facts, with what has become of their message. Of a week's repeats, the first stays."""
        for key, fact in {_key_of(fact): fact for fact in facts}.items():
            if key in self._facts[fact.digest]:
                continue
            self._facts[fact.digest][key] = fact, outcome
            if (tally := self._tallies.get(fact.digest)) and tally.last_moment <= fact.moment:
                tally.add(fact, outcome)
            else:
                self._tallies.pop(fact.digest, None)
            if fact.role == Role.WRITTEN_TO or outcome == Outcome.RESCUED:
                self._favoured.add(fact.digest)

    def _history(self, digest: bytes) -> SenderHistory:
        if digest not in self._tallies:
            self._tallies[digest] = _HistoryTally(self._facts.get(digest, {}).values())
        return self._tallies[digest].history()
