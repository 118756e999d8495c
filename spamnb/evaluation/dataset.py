"""Labelled mail in memory: each distinct message once, in arrival order."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from spamnb.batch.corpus import Copy, Corpus
from spamnb.batch.intake import Intake
from spamnb.bayes import empty_model
from spamnb.bayes.arrays import Floats, Ints
from spamnb.bayes.bags import GROUPS_OF, HASH_BITS, Bags
from spamnb.bayes.model import Lessons, Model
from spamnb.errors import DataError, MissingError
from spamnb.evaluation.setup import Setup
from spamnb.mailboxes import Mail
from spamnb.settings import SPAM_CLASSES, Settings, classes_for
from spamnb.training.evidence import settle


@dataclass(frozen=True)
class Dataset:
    settings: Settings
    classes: tuple[str, ...]
    messages: list[Copy]  # without their bags
    labels: Ints
    credences: Ints
    arrivals: Floats
    keys: Ints  # of all the mail; a model knows only those that it has counted
    bags: Bags
    duplicates: int = 0  # further copies, which are left out
    undated: int = 0  # messages that only their file's time puts in order

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def filters_spam(self) -> bool:
        return self.classes == SPAM_CLASSES

    def class_sizes(self, rows: Ints) -> Ints:
        return np.bincount(self.labels[rows], minlength=len(self.classes))

    def bags_at(self, rows: Ints) -> Bags:
        """Rows must rise. Consecutive ones are not copied."""
        if len(rows) and rows[-1] - rows[0] == len(rows) - 1:
            return self.bags.between(rows[0], rows[-1] + 1)
        return self.bags.take(rows)

    def lessons(self, rows: Ints) -> Lessons:
        return Lessons(self.bags_at(rows), self.labels[rows], self.credences[rows])

    def fit(self, rows: Ints) -> Model:
        """The model that train would make of these messages."""
        model = empty_model(self.settings, self.classes, self.keys)
        model.fit(self.lessons(rows))
        return model

    def narrowed(self, settings: Settings) -> "Dataset":
        """As if it had been read with these settings, which may ask for fewer features or no counts."""
        keys, bags = self.keys, self.bags
        if not settings.counts_repeats:
            bags = Bags(bags.tokens, None, bags.sizes)
        if settings.features != self.settings.features:
            groups = GROUPS_OF[settings.features]
            keys, bags = keys[: np.searchsorted(keys, groups << HASH_BITS)], bags.first_groups(groups)
        return replace(self, settings=settings, keys=keys, bags=bags)


def read_dataset(setup: Setup, intake: Intake) -> Dataset:
    settings, corrections = setup.settings, setup.corrections or {}
    file_times: set[float] = set()
    messages, labels, credences, packed, duplicates = [], [], [], [], 0
    with Corpus(_mails(setup, intake, file_times), settings, intake) as corpus:
        for chunk in corpus.chunks():
            for copies in chunk:
                first = copies[0]
                ruling = settle(copies, corrections.get(first.identity))
                if ruling.disputed:
                    cause = f"also found as {ruling.label}, and taken as that"
                    intake.survey.problems += [
                        (copy.source, cause) for copy in copies if copy.label not in (None, ruling.label)
                    ]
                if (label := ruling.label) and (read := [copy for copy in copies if copy.label]):
                    filed = next((copy for copy in read if copy.label == label), read[0])
                    messages.append(filed._replace(label=label, arrival=first.arrival, bag=b""))
                    labels.append(label)
                    credences.append(ruling.credence)
                    packed.append(read[0].bag)
                    duplicates += len(read) - 1
    classes = _classes(set(labels), intake)
    number_of = {name: number for number, name in enumerate(classes)}
    bags = Bags.unpack(packed, counted=settings.counts_repeats)
    del packed
    return Dataset(
        settings,
        classes,
        messages,
        np.array([number_of[label] for label in labels], np.int64),
        np.array(credences, np.int64),
        np.array([message.arrival for message in messages]),
        *bags.indexed(),
        duplicates,
        sum(message.arrival in file_times for message in messages),
    )


def _mails(setup: Setup, intake: Intake, file_times: set[float]) -> Iterator[Mail]:
    """Also collects the arrival times that would show a message to have no date."""
    for mail in intake.mails(setup.sources):
        if mail.alone and setup.corrections is not None:
            mail = mail._replace(alone=False)  # the user is not naming it now
        if mail.stamp is None and mail.order is None:
            # Nudged off the whole second, as some exports set a file's time to the message's date.
            mail = mail._replace(mtime=math.nextafter(mail.mtime, math.inf))
            file_times.add(mail.mtime)
        yield mail


def _classes(labels: set[str], intake: Intake) -> tuple[str, ...]:
    if not labels:
        raise (DataError if intake.failures else MissingError)("found no labelled message")
    if len(labels) == 1:
        raise DataError(
            f"all of this mail is {min(labels)}, and a test needs two classes; "
            "name both with --ham and --spam, or others with --class or --by-folder"
        )
    return classes_for(labels)
