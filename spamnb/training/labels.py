"""Decides what a folder, a flag or a move teaches, for `train`, `sweep`, `moved`, `evaluate` and `audit`.

The idea: the more surely the user meant a label, the more it counts. Where the evidence is tied, ham wins,
since junking good mail is the worse mistake. mailboxes/labeller.py describes each copy's folder and flags as
a LabelSource; everything that follows from those is decided here.

resolve_label() labels a message from all of its copies. The first step that applies decides:

1. The user names this very message now. That is a correction, which is stored.
2. A stored correction holds, until the folders have agreed with it and the user then moves the message again.
3. The message was learned, and now has no copy with a label. If it was recently in the inbox and has been
   deleted, it is unlearned, as it may have been spam. So is one in Sent. Otherwise it keeps its label.
4. It was in Junk, and is now in the inbox. That is a rescue, unless it was merely sent again.
5. The copy with the strongest LabelSource gives the label. If that changes the label, the user has moved it.
   So too if it is ham that we called spam on delivery, and is_dragged_back() finds that it was in Junk first.

Before these, a message inside a filter's report is ignored if it could be a forgery. And without_guesses()
takes the label off each copy that spamnb itself put in Junk, or one mistake would teach the next.

resolve_move() is for `sweep` and `moved`, which see one message turn up in a folder. It says whether that is
a correction (step 1), only a copy in Junk (step 5), or nothing:

a. A move by any sweep, or by spamnb's verdict on delivery, is our own guess, and teaches nothing. Nor does
   one into Trash, Sent or Drafts.
b. A message that is first met in Junk may have been put there by a filter, and many filters leave no mark.
   It is spam, as anything in Junk is, but no correction, so it ends no trust in its sender.
c. A move into Junk by the user, or of a message that was met in another folder, is a correction to spam.
d. A move out of Junk is a correction to ham. So is the user's filing of a message that was learned as spam.
"""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

from spamnb.mailboxes.labeller import Flags, FolderRole, LabelSource
from spamnb.results import Learned
from spamnb.settings import HAM, SPAM, LabelConfidence
from spamnb.store.schema import OVERRULED, CorrectionRecord, LedgerEntry, unpack_copy_records
from spamnb.training.junk_records import SWEPT_STATUSES, JunkStatus
from spamnb.training.spam_verdicts import Neighbours

if TYPE_CHECKING:
    from spamnb.corpus.reading import Copy

# Fewer messages than this, each named by itself, are corrections of mistakes. More are a folder's worth.
FEW_NAMED = 10
# Inbox mail that is deleted within this time of the newest learned message is unlearned.
RECENT_SECONDS = 7 * 86_400
# A copy that a server stamped this much later is another delivery, and not the same one moved.
_RESEND_SECONDS = 600
# Unread mail counts as dragged back only if Junk got this many of our verdicts for each that it did not.
_MIN_FILING_ODDS = 4

# Any other label source gives LabelConfidence.FILED.
_CONFIDENCE: dict[int, LabelConfidence] = {
    LabelSource.VIEW: LabelConfidence.READ,
    LabelSource.UNREAD: LabelConfidence.UNREAD,
    LabelSource.READ: LabelConfidence.READ,
    LabelSource.MARKED: LabelConfidence.MOVED,
}
_IN_INBOX = (LabelSource.UNREAD, LabelSource.READ)
_IN_SPAM_FOLDER = (LabelSource.JUNK, LabelSource.NAMED)
WITHOUT_LABEL = (LabelSource.TRASH, LabelSource.SENT)

_Vote = tuple[int, str | None]  # the label source and the label of one copy


class MessageHistory(NamedTuple):
    """What the model knows of a message from earlier training."""

    entry: LedgerEntry
    label_sources: Sequence[int] = ()  # of its known copies that this run listed, and did not read again
    is_elsewhere: bool = False  # it has copies in folders that this run did not list
    is_recent: bool = False  # see RECENT_SECONDS
    has_stayed: bool = False  # the copies just read replace others in the same folders, so nobody moved it
    is_undone: bool = False  # `sweep --undo` took it out of Junk, which says nothing about it


class LabelDecision(NamedTuple):
    """The label under which a message is to be learned, and how sure that label is."""

    label: str | None  # None: it teaches nothing
    confidence: int
    correction: CorrectionRecord | None = None  # the one that holds from now on
    disputed: bool = False  # it was filed under more than one label
    overruled: bool = False  # a correction prevailed over its folder
    rescued: bool = False  # it came out of Junk, where a copy may linger


class Move(NamedTuple):
    """What is known of a message that has turned up in a folder."""

    destination: FolderRole | None
    mover: Literal["user", "spamnb", "unknown"]
    learned: Learned | None = None  # what the model holds for it
    from_junk: bool = False
    was_outside_junk: bool = False  # a sweep has read it in the inbox or in one of the user's folders


class MoveLabel(NamedTuple):
    """What a move teaches."""

    label: str
    is_correction: bool = True  # otherwise it counts as any other copy in Junk does


def without_guesses(
    copies: "Sequence[Copy]", statuses: Mapping[bytes, JunkStatus], entry: LedgerEntry | None = None
) -> "list[Copy]":
    """Takes the label off the copies of a message that spamnb put in Junk, unless the user has agreed.

    `statuses` is what sweeps recorded, and `entry` is what the model knows of the message.
    """

    def is_ours(copy: "Copy") -> bool:
        if copy.label != SPAM or copy.is_correction or copy.label_source not in _IN_SPAM_FOLDER:
            return False
        if status := next(filter(None, map(statuses.get, (copy.identity, *copy.former_identities))), None):
            return status in SWEPT_STATUSES
        known = entry if entry and entry.label and not _is_sent_again(copy, entry.arrival) else None
        return is_junked_by_spamnb(
            copy.own_verdict,
            is_swept=copy.is_swept,
            was_outside_junk=bool(known),
            was_rescued=bool(known and known.confidence >= LabelConfidence.MOVED),
        )

    return [copy._replace(label=None) if is_ours(copy) else copy for copy in copies]


def is_junked_by_spamnb(
    own_verdict: str | None, *, is_swept: bool, was_outside_junk: bool, was_rescued: bool
) -> bool:
    """Tells from what a message in Junk carries whether a sweep or our verdict on delivery put it there.

    A verdict files mail at once, or never. A sweep's keyword may be left over from before a rescue.
    """
    return (is_swept and not was_rescued) or (own_verdict == SPAM and not was_outside_junk)


def shows_filing(copy_is_filed: bool, is_open_list: bool) -> bool:
    """Tells whether the place of mail that we called spam says anything of the rule that files our verdicts.

    People sort a mailing list into its folder before that rule runs, spam and all.
    """
    return not (copy_is_filed and is_open_list)


def may_be_dragged_back(neighbours: Neighbours | None) -> bool:
    """Tells whether a message that we called spam, but that lies outside Junk, may have been there first."""
    return bool(neighbours and neighbours.in_junk >= neighbours.elsewhere)


def is_dragged_back(neighbours: Neighbours | None, *, is_kept: bool) -> bool:
    """Tells whether the user has overruled our verdict of spam on a message that lies outside Junk.

    Somebody without a filing rule may drag such mail to Junk by hand. So one that has not been read or filed
    counts only if it was passed over: mail from both before and after it is in Junk.
    """
    if not neighbours:
        return False
    if is_kept:
        return neighbours.in_junk > neighbours.elsewhere
    is_passed_over = bool(neighbours.in_junk_before and neighbours.in_junk_after)
    return is_passed_over and neighbours.in_junk >= _MIN_FILING_ODDS * neighbours.elsewhere


def is_guess(copy: "Copy") -> bool:
    """Tells whether without_guesses() took the label off a copy."""
    return not copy.label and copy.label_source in _IN_SPAM_FOLDER


def was_guess(entry: LedgerEntry) -> bool:
    """Tells whether training last found a message in Junk as our own guess."""
    sources = (record.label_source for record in unpack_copy_records(entry.copy_records))
    return not entry.label and any(source in _IN_SPAM_FOLDER for source in sources)


def resolve_label(
    copies: "Sequence[Copy]",
    correction: CorrectionRecord | None = None,
    history: MessageHistory | None = None,
    *,
    few_named: bool = False,
    neighbours: Neighbours | None = None,
) -> LabelDecision:
    """Labels a message from the copies just read, its stored correction and its history, by steps 1 to 5.

    `few_named` says that the user named only a few single messages, as people do to correct mistakes.
    `neighbours` is given for a message that spamnb called spam on delivery.
    """
    votes: list[_Vote] = []
    named: set[str] = set()
    genuine = []
    for copy in copies:
        if copy.is_correction and copy.label:
            named.add(copy.label)
        elif copy.is_correction or (copy.is_wrapped and _may_be_forged(copy, copies, history)):
            continue
        elif not is_guess(copy):
            votes.append((copy.label_source, copy.label))
        genuine.append(copy)
    if history:
        votes += [
            (source, None if source in WITHOUT_LABEL else history.entry.label)
            for source in history.label_sources
            if source != OVERRULED and (history.entry.label or source in WITHOUT_LABEL)
        ]
    by_folders = _resolve_folders(votes, genuine, history)
    if named:
        return _new_correction(named, votes, by_folders, history, few_named)
    if correction:
        return _stored_correction(correction, genuine, votes, by_folders, history)
    if neighbours and by_folders.label == HAM and _is_outside_junk(copies, votes, history):
        is_kept = by_folders.confidence > LabelConfidence.UNREAD
        if is_dragged_back(neighbours, is_kept=is_kept):
            return by_folders._replace(confidence=max(by_folders.confidence, LabelConfidence.MOVED))
    return by_folders


def resolve_move(move: Move) -> MoveLabel | None:
    """Gives what a message's move into a folder teaches, by steps a to d, or None if it teaches nothing."""
    if move.mover == "spamnb" or move.destination in (None, "sent"):
        return None
    is_learned_spam = bool(move.learned and move.learned.label == SPAM)
    if move.destination == "junk":
        if move.mover == "user":
            return MoveLabel(SPAM)
        if move.learned and is_learned_spam and (move.learned.corrected or not move.was_outside_junk):
            return None
        # A filter files mail on delivery, so one that is known from another folder was dragged here.
        return MoveLabel(SPAM, is_correction=bool(move.learned) or move.was_outside_junk)
    return MoveLabel(HAM) if move.from_junk or (move.mover == "user" and is_learned_spam) else None


def is_confirmed_ham(flags: Flags, learned: Learned | None) -> bool:
    """Tells whether the user marked or corrected a message as ham, or read it and kept it until training."""
    if flags & (Flags.JUNK | Flags.NOT_JUNK) == Flags.NOT_JUNK:
        return True
    return bool(learned and learned.label == HAM and (learned.corrected or not flags & Flags.UNREAD))


def _new_correction(
    named: set[str],
    votes: list[_Vote],
    by_folders: LabelDecision,
    history: MessageHistory | None,
    few_named: bool,
) -> LabelDecision:
    """Step 1: makes a correction of the label under which the user named the message."""
    label = _safest(named)
    folders_agree = by_folders.label == label and bool(votes or (history and history.is_elsewhere))
    disputed = len(named) > 1 or bool(votes and by_folders.label and not folders_agree)
    confidence = _correction_confidence(label, history, few_named=few_named)
    return LabelDecision(label, confidence, CorrectionRecord(label, folders_agree), disputed)


def _stored_correction(
    correction: CorrectionRecord,
    copies: "Sequence[Copy]",
    votes: list[_Vote],
    by_folders: LabelDecision,
    history: MessageHistory | None,
) -> LabelDecision:
    """Step 2: keeps an earlier correction, unless the message was moved after its folder had agreed."""
    labels = {label for _, label in votes if label}
    confidence = _correction_confidence(correction.label, history, few_named=True)
    if labels and by_folders.label == correction.label:
        confidence = min(confidence, LabelConfidence.MOVED)
        return by_folders._replace(confidence=confidence, correction=correction._replace(filed=True))
    if correction.filed and labels and (correction.label not in labels or by_folders.rescued):
        return by_folders
    overruled = any(copy.label for copy in copies)
    return LabelDecision(correction.label, confidence, correction, overruled=overruled)


def _resolve_folders(
    votes: list[_Vote], copies: "Sequence[Copy]", history: MessageHistory | None
) -> LabelDecision:
    """Steps 3 to 5: labels a message by where its copies are now, and by the label that it had before."""
    strongest, label, disputed = _count_votes(votes)
    confidence: int = _CONFIDENCE.get(strongest, LabelConfidence.FILED)
    if label == SPAM and (any(map(_was_delivered_to_inbox, copies)) or _came_from_trash(copies, history)):
        confidence = LabelConfidence.MOVED
    if (
        history
        and label == HAM
        and was_guess(history.entry)
        and not history.is_undone
        and (strongest > LabelSource.JUNK or _is_rescued(copies, history.entry.arrival))
    ):
        return LabelDecision(HAM, LabelConfidence.MOVED, CorrectionRecord(HAM, filed=True), rescued=True)
    if not history or not (before := history.entry).label:
        return LabelDecision(label, confidence, None, disputed)
    unchanged = LabelDecision(before.label, before.confidence)
    if not label and before.label != SPAM and any(map(is_guess, copies)):
        return LabelDecision(None, confidence)  # a sweep has taken it out of the inbox since
    if strongest == LabelSource.SENT:
        return LabelDecision(None, confidence)  # it was learned before its folder was known as Sent
    if not label:
        # People trash good mail too, so this is no sign of spam. But nobody vouches for it any more.
        is_deleted = strongest == LabelSource.TRASH or not (votes or history.is_elsewhere)
        was_new_in_inbox = history.is_recent and before.confidence <= LabelConfidence.READ
        return LabelDecision(None, confidence) if is_deleted and was_new_in_inbox else unchanged
    if before.label == SPAM and strongest <= LabelSource.JUNK:
        if not history.has_stayed and _is_rescued(copies, before.arrival):
            return LabelDecision(HAM, LabelConfidence.MOVED, rescued=True)
        if label != SPAM and (strongest != LabelSource.VIEW or not copies):
            return unchanged
    if label != before.label and not history.has_stayed:
        confidence = LabelConfidence.MOVED
    elif label == before.label and before.confidence >= LabelConfidence.MOVED:
        confidence = before.confidence
    return LabelDecision(label, confidence, disputed=disputed)


def _count_votes(votes: list[_Vote]) -> tuple[int, str | None, bool]:
    """Gives the strongest source, its label or None, and whether the votes of JUNK or stronger disagree.

    Ham wins a tie.
    """
    strongest, winner, filed_as = OVERRULED, None, set()
    for source, label in votes:
        if source > strongest:
            strongest, winner = source, label
        elif source == strongest and label:
            winner = _safest({winner, label}) if winner else label
        if label and source >= LabelSource.JUNK:
            filed_as.add(label)
    return strongest, winner, len(filed_as) > 1


def _was_delivered_to_inbox(copy: "Copy") -> bool:
    """Tells whether every filter let a copy through, so that only the user can have put it in Junk."""
    return copy.own_verdict not in (None, SPAM) and not copy.sender_info.was_filtered


def _came_from_trash(copies: "Sequence[Copy]", history: MessageHistory | None) -> bool:
    """Tells whether a delivery that was last found in Trash has left it, which no filter makes it do."""
    if not history or history.entry.label or history.label_sources:
        return False
    sources = {record.label_source for record in unpack_copy_records(history.entry.copy_records)}
    is_same = any(not _is_sent_again(copy, history.entry.arrival) for copy in copies)
    return sources == {LabelSource.TRASH} and is_same


def _is_outside_junk(copies: "Sequence[Copy]", votes: list[_Vote], history: MessageHistory | None) -> bool:
    """Tells whether a message has a labelled copy and none in Junk, and no undo has brought that about."""
    is_there = any(label for _, label in votes) or bool(history and history.is_elsewhere)
    return is_there and not any(is_guess(copy) or copy.is_swept for copy in copies)


def _is_rescued(copies: "Sequence[Copy]", arrival: float) -> bool:
    """Tells whether the delivery that was in Junk is now in the inbox, with no new copy in Junk."""
    if any(copy.label_source == LabelSource.JUNK for copy in copies):
        return False
    return any(copy.label_source in _IN_INBOX and not _is_sent_again(copy, arrival) for copy in copies)


def _may_be_forged(wrapped: "Copy", copies: "Sequence[Copy]", history: MessageHistory | None) -> bool:
    """Tells whether a report came later than the message inside it, of which the user keeps a copy.

    Anybody can wrap such a message in a report and send it, to have its label changed.
    """
    if history and history.entry.label and (history.label_sources or history.is_elsewhere):
        return _is_sent_again(wrapped, history.entry.arrival)
    unwrapped = (copy.arrival for copy in copies if copy.label and not copy.is_wrapped)
    return _is_sent_again(wrapped, min(unwrapped, default=math.inf))


def _correction_confidence(label: str | None, history: MessageHistory | None, *, few_named: bool) -> int:
    """Gives the confidence of a label that the user gave to this very message."""
    if not history or not history.entry.label:
        return LabelConfidence.CORRECTED if few_named else LabelConfidence.FILED
    if history.entry.label == label and history.entry.confidence >= LabelConfidence.FILED:
        return history.entry.confidence
    return LabelConfidence.MOVED


def _is_sent_again(copy: "Copy", first_arrival: float) -> bool:
    return copy.is_stamped and copy.arrival > first_arrival + _RESEND_SECONDS


def _safest(labels: set[str]) -> str:
    """Breaks a tie in favour of ham or, among other classes, of the first by name."""
    return HAM if HAM in labels else min(labels)
