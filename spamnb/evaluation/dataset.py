"""Labelled mail: each distinct message once, in arrival order. Its bags stay in a temporary file."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from spamnb.bayes.arrays import Floats, Ints
from spamnb.bayes.bags import GROUPS_OF, Bags, Packed
from spamnb.classify.verdicts import uses_mail_rules
from spamnb.corpus.corpus import Corpus
from spamnb.corpus.intake import Intake
from spamnb.corpus.reading import Copy
from spamnb.errors import DataError, MissingError
from spamnb.evaluation.setup import Setup
from spamnb.mailboxes import Mail
from spamnb.mailboxes.formats.table import as_repeat
from spamnb.message.views import Ends
from spamnb.settings import SPAM, SPAM_CLASSES, Settings, classes_for
from spamnb.training.labels import LabelDecision, is_guess, resolve_label, without_guesses
from spamnb.training.suspects import skip_spam_like_folders
from spamnb.training.trust import InMemoryTrust

MESSAGES_PER_BLOCK = 500
# The folder of every copy in a separate test set. No real folder has this name.
_TEST_SET = "\0test"


@dataclass(frozen=True)
class Dataset:
    """The labelled messages of a corpus, as rows in order of arrival."""

    settings: Settings
    classes: tuple[str, ...]
    labels: Ints
    confidences: Ints
    arrivals: Floats
    corpus: Corpus
    numbers: Ints  # of each message in the corpus, which also holds mail without a label
    duplicates: int = 0  # further copies, which are left out
    undated: int = 0  # messages that only their file's time puts in order
    guessed: int = 0  # messages in Junk that spamnb put there and nobody confirmed, which are left out
    test_rows: Ints | None = None  # those of a separate test set
    is_table: bool = False  # every message is a row of a table
    has_dates: bool = True  # false if most have only their place in a table or an index
    sender_entries: Mapping[str, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def filters_spam(self) -> bool:
        return self.classes == SPAM_CLASSES

    def class_sizes(self, rows: Ints) -> Ints:
        """Counts the messages of each class among these rows."""
        return np.bincount(self.labels[rows], minlength=len(self.classes))

    def message(self, row: int) -> Copy:
        """Gives one copy of a message: if possible, one that has its label, and is in the test set."""
        label = self.classes[self.labels[row]]
        (copies,) = self.corpus.load(self.numbers[row : row + 1])
        labelled = (copy for copy in copies if copy.label)
        best = max(labelled, key=lambda copy: (copy.label == label, copy.folder == _TEST_SET))
        return best._replace(label=label)

    def chunks(self, rows: Ints) -> Iterator[tuple[Ints, dict[str, int]]]:
        """Yields the chunks in which `train` would learn these rising rows.

        Each comes with how many messages of each class follow it.
        """
        unlabelled = np.setdiff1d(np.arange(self.numbers[rows[-1]]), self.numbers, assume_unique=True)
        for numbers, to_come in self.corpus.stratified_split(
            np.union1d(self.numbers[rows], unlabelled), self.settings
        ):
            yield rows[np.isin(self.numbers[rows], numbers)], to_come

    def bags(self, rows: Ints) -> tuple[Ints, Bags]:
        """Gives the vocabulary of these messages, and the bags to learn, as indexes into it."""
        return self._indexed([copy.bag for copy in self._copies(rows)])

    def views(self, rows: Ints) -> tuple[Ints, Bags, Ints, list[Ends]]:
        """Does what bags() does for every view that is scored. Also gives each message's views and ends.

        A message's first view is the one that is learned.
        """
        every_view, copies = uses_mail_rules(self.settings, self.classes), list(self._copies(rows))
        views = [[copy.bag, *(copy.further_views if every_view else ())] for copy in copies]
        ends = [copy.ends if every_view else None for copy in copies]
        keys, bags = self._indexed([bag for own in views for bag in own])
        return keys, bags, np.array(list(map(len, views))), ends

    def sender_rules(self, learned: Ints, weights: Ints) -> NDArray[np.object_]:
        """Gives each message's rule by trust, and by an allow or block entry, or None, as (2, messages).

        Both go by the unlabelled mail and learned rows that precede it.
        `weights` has each learned row's weight, which tells whether unread mail was held back.
        """
        rules, senders = np.full((2, len(self)), None), InMemoryTrust([self.sender_entries])
        if not uses_mail_rules(self.settings, self.classes):
            return rules
        row_of = {number: row for row, number in enumerate(self.numbers.tolist())}
        is_learned = set(learned.tolist())
        first_tested = 0 if len(is_learned) == len(self) else min(set(range(len(self))) - is_learned)
        for number, copies in enumerate(_messages_of(self.corpus)):
            if (row := row_of.get(number)) is None:
                senders.learn(copies, LabelDecision(None, 0))
                continue
            if row >= first_tested:
                sender = _labelled_copy(copies).sender_info
                rules[0, row] = senders.trust.trust_for(sender)
                rules[1, row] = senders.trust.entry_for(sender)
            if row in is_learned:
                decision = LabelDecision(self.classes[self.labels[row]], self.confidences[row])
                senders.learn(copies, decision, int(weights[row]))
        return rules

    def from_new_senders(self, learned: Ints) -> NDArray[np.bool_]:
        """Tells of each message whether its domain, list or free-mail address sent no earlier learned ham."""
        is_new, known, teaches = np.zeros(len(self), np.bool_), {""}, set(learned.tolist())
        for row, copy in enumerate(self._copies(np.arange(len(self)))):
            is_new[row] = copy.sender_info.origin not in known
            if row in teaches and not self.labels[row]:
                known.add(copy.sender_info.origin)
        return is_new

    def narrowed(self, settings: Settings) -> "Dataset":
        """Gives the dataset as if it was read with these settings, which may ask for fewer features."""
        return replace(self, settings=settings)

    def _copies(self, rows: Ints) -> Iterator[Copy]:
        return (
            _labelled_copy(copies)
            for block in in_blocks(self.numbers[rows])
            for copies in self.corpus.load(block)
        )

    def _indexed(self, packed: list[Packed]) -> tuple[Ints, Bags]:
        """Unpacks and empties a list of bags, and gives their vocabulary and what the settings use."""
        read_with = self.corpus.settings
        keys, bags = Bags.unpack_indexed(packed, counted=read_with.counts_repeats)
        packed.clear()
        if not self.settings.counts_repeats:
            bags = Bags(bags.tokens, None, bags.sizes)
        if self.settings.features != read_with.features:
            bags = bags.only_groups(0, GROUPS_OF[self.settings.features])
        return keys, bags


def in_blocks(rows: Ints) -> Iterator[Ints]:
    """Cuts rows into blocks that are small enough to hold in memory."""
    return (rows[start : start + MESSAGES_PER_BLOCK] for start in range(0, len(rows), MESSAGES_PER_BLOCK))


def read_dataset(setup: Setup, intake: Intake) -> Dataset:
    """Reads the mail of a setup, and resolves each message's label as `train` does."""
    corrections = setup.corrections or {}
    file_times: set[float] = set()
    row_times: set[float] = set()
    corpus = Corpus(
        _mails(setup, intake, file_times, row_times),
        setup.settings,
        intake,
        every_view=True,
        find_former=bool(corrections),
    )
    skip_spam_like_folders(corpus, intake.survey)
    numbers, labels, confidences, arrivals, duplicates = [], [], [], [], 0
    guessed, is_test = 0, []
    for number, found in enumerate(_messages_of(corpus)):
        copies = without_guesses(found, setup.junk_statuses or {})
        identities = [each for copy in copies for each in (copy.identity, *copy.former_identities)]
        decision = resolve_label(copies, next(filter(None, map(corrections.get, identities)), None))
        guessed += not decision.label and any(map(is_guess, copies))
        labelled = [copy for copy in (found if decision.correction else copies) if copy.label]
        if decision.disputed:
            cause = f"also found as {decision.label}, and taken as that"
            intake.survey.problems += [
                (copy.source, cause) for copy in labelled if copy.label != decision.label
            ]
        if decision.label and labelled:
            numbers.append(number)
            labels.append(decision.label)
            confidences.append(decision.confidence)
            arrivals.append(copies[0].arrival)
            duplicates += len(labelled) - 1
            is_test.append(any(copy.folder == _TEST_SET for copy in labelled))
    if guessed and SPAM not in labels:
        raise DataError(
            f"spamnb itself junked all the spam here ({guessed:,}), so there is nothing to test it on; "
            "check that mail with `spamnb review`, and then add --confirm"
        )
    classes = _classes(set(labels), intake)
    number_of = {name: number for number, name in enumerate(classes)}
    return Dataset(
        setup.settings,
        classes,
        np.array([number_of[label] for label in labels], np.int64),
        np.array(confidences, np.int64),
        np.array(arrivals),
        corpus,
        np.array(numbers),
        duplicates,
        sum(arrival in file_times for arrival in arrivals),
        guessed,
        test_rows=np.flatnonzero(is_test) if setup.test_sources else None,
        is_table=all(source.kind == "table" for source in (*setup.sources, *setup.test_sources)),
        has_dates=sum(arrival in row_times for arrival in arrivals) <= len(arrivals) / 2,
        sender_entries=setup.sender_entries,
    )


def _messages_of(corpus: Corpus) -> Iterator[list[Copy]]:
    """Yields the copies of each message, in order of arrival."""
    return (copies for block in in_blocks(np.arange(len(corpus))) for copies in corpus.load(block))


def _labelled_copy(copies: list[Copy]) -> Copy:
    """Gives the copy whose bag stands for the message."""
    return next(copy for copy in copies if copy.label)


def _mails(setup: Setup, intake: Intake, file_times: set[float], row_times: set[float]) -> Iterator[Mail]:
    """Yields the mail of a setup, and notes the arrival that each would have if it had no date.

    That goes into `row_times` where a table or an index gives an order, and else into `file_times`.
    """
    for mail in chain(intake.mails(setup.sources), _test_mails(setup, intake)):
        if mail.is_correction and setup.corrections is not None:
            mail = mail._replace(is_correction=False)  # the user is not naming it now
        if mail.stamp is None:
            # Nudged off the whole second, as some exports set a file's time to the message's date.
            mail = mail._replace(mtime=math.nextafter(mail.mtime, math.inf))
            (file_times if mail.order is None else row_times).add(mail.mtime)
        yield mail


def _test_mails(setup: Setup, intake: Intake) -> Iterator[Mail]:
    """Yields the mail of a separate test set. A row counts even if a training row has the same text."""
    for source_number, source in enumerate(setup.test_sources):
        for number, mail in enumerate(intake.mails([source])):
            data = (
                as_repeat(mail.read(), f"test {source_number} {number}")
                if source.kind == "table"
                else mail.data
            )
            yield mail._replace(folder=_TEST_SET, data=data, is_correction=False)


def _classes(labels: set[str], intake: Intake) -> tuple[str, ...]:
    """Gives the classes for these labels, or raises an error if there are too few to test."""
    if not labels:
        raise (DataError if intake.failures else MissingError)("found no labelled message")
    if len(labels) == 1:
        raise DataError(
            f"all of this mail is {min(labels)}, and a test needs two classes; "
            "name both with --ham and --spam, or others with --class or --by-folder"
        )
    return classes_for(labels)
