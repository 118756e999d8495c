"""Classifies bags of words with a model file, always in its latest state."""

from collections.abc import Callable, Container
from typing import TYPE_CHECKING, Protocol, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from spamnb.bayes.arrays import NO_KEYS, Ints
from spamnb.bayes.bags import Bags
from spamnb.bayes.decision import loss_matrix, strongest_rival
from spamnb.bayes.model import Model
from spamnb.bayes.vocabulary import KeyIndex
from spamnb.classify.explanation import explained
from spamnb.classify.verdicts import decide, uses_mail_rules
from spamnb.corpus.reading import Batch
from spamnb.errors import MissingError
from spamnb.features.worst_view import worst_views
from spamnb.results import Verdict
from spamnb.settings import ENOUGH_MESSAGES, HAM, Losses
from spamnb.store.model_file import ModelFile
from spamnb.store.models import known_spam_in, model_of
from spamnb.store.schema import Summary
from spamnb.training.trust import Trust, VerdictRule

if TYPE_CHECKING:
    from spamnb.classify.layered import LayeredModel

Result = TypeVar("Result")

_MAX_TOKENS_IN_MEMORY = 20_000_000
# Fetching this many keys costs as much as reading a whole bucket and making its keys ready to score.
KEYS_PER_BUCKET_READ = 4
_NOTEBOOK, _NOTE = "layer", "over"


class Classifier(Protocol):
    """What gives the verdicts at one moment: a model alone, or a user's on top of the shared one."""

    summary: Summary
    sender_files: list[ModelFile]  # the files that hold facts about senders, a user's first

    def model_for(self, bags: Bags) -> tuple[Model, Bags]:
        """Gives a model that can score these bags of keys, and the bags as indexes into its keys."""


class StoredModel:
    """The Classifier of one model file. Use it within a transaction, and call refresh() first.

    It reads only the counts that it needs, until that has cost as much as loading them all.
    """

    def __init__(self, file: ModelFile) -> None:
        self.file = file
        self._stamp = b""

    def refresh(self) -> "StoredModel":
        """Drops what it has loaded if the file has changed."""
        file = self.file
        if (stamp := file.summary_bytes()) != self._stamp:
            self.summary = summary = file.summary()
            self.is_layer = _NOTE in file.notebook(_NOTEBOOK)
            self.sender_files = [file]
            self._table = file.tokens(summary)
            self._model = model_of(summary, NO_KEYS, self._table.load(NO_KEYS))
            self._model.known_spam = self.known_spam = known_spam_in(file.ledger, summary)
            self._keys_fetched = 0
            self._whole: tuple[Model, KeyIndex] | None = None
            self._stamp = stamp
        return self

    def model_for(self, bags: Bags) -> tuple[Model, Bags]:
        if whole := self._whole_if_worth_it(len(bags.tokens)):
            return whole[0], Bags(whole[1].find(bags.tokens), bags.counts, bags.sizes, bags.tokens)
        keys, bags = bags.indexed()
        return self._model.with_counts(keys, self._table.load(keys)), bags

    def columns(self, keys: Ints) -> Ints:
        """Gives the stored counts of some sorted keys."""
        if whole := self._whole_if_worth_it(len(keys)):
            return whole[0].counts.columns().take(whole[1].find(keys), axis=1)
        return self._table.load(keys)

    def load_all(self) -> tuple[Ints, Ints]:
        """Gives every stored key and its counts."""
        return self._table.load_all(sum(self.summary.vocabulary))

    def _whole_if_worth_it(self, keys_wanted: int) -> tuple[Model, KeyIndex] | None:
        """Gives the whole model and an index of its keys, once loading them has paid off."""
        self._keys_fetched += keys_wanted
        is_due = not self._whole and self._keys_fetched >= KEYS_PER_BUCKET_READ * self._table.bucket_count
        if is_due and sum(self.summary.vocabulary) <= _MAX_TOKENS_IN_MEMORY:
            keys, columns = self.load_all()
            columns, index = np.insert(columns, 0, 0, axis=1), KeyIndex.with_unknown(keys)
            model = self._model.with_counts(index.keys, columns)
            model.freeze()
            self._whole = model, index
        return self._whole


class Scorer:
    """Keeps a model file's Classifier up to date, and lays a user's model on top of the shared one."""

    def __init__(self, file: ModelFile) -> None:
        self.shared: Callable[[], Scorer] | None = None  # gives the model that a user's lies on top of
        self._stored = StoredModel(file)
        self._layered: LayeredModel | None = None
        self._classifier: Classifier | None = None

    def summary(self) -> Summary:
        """Gives the latest summary of its own file."""
        return self._stored.file.read(self._stored.refresh).summary

    def with_current(self, use: Callable[[Classifier], Result]) -> Result:
        """Calls `use` with the Classifier, within one transaction of each file. Nested calls share it."""
        if self._classifier:
            return use(self._classifier)
        return self._stored.file.read(lambda: self._with_classifier(use))

    def _with_classifier(self, use: Callable[[Classifier], Result]) -> Result:
        def using(classifier: Classifier) -> Result:
            self._classifier = classifier
            try:
                return use(classifier)
            finally:
                self._classifier = None

        own = self._stored.refresh()
        if self.shared and (own.is_layer or not is_established(own.summary)):
            try:
                shared = self.shared()._stored
                return shared.file.read(lambda: using(self._on_top_of(shared.refresh())))
            except MissingError:
                if own.is_layer:
                    raise
        return using(own)

    def _on_top_of(self, shared: StoredModel) -> Classifier:
        """Gives its own model on top of the shared one, or alone if the two cannot be combined."""
        own = self._stored
        if self._layered and self._layered.is_made_from(own, shared):
            return self._layered
        from spamnb.classify.layered import layered

        self._layered = layered(own, shared)
        return self._layered or own


def verdicts_of(
    classifier: Classifier,
    batch: Batch,
    cost: float | None,
    losses: Losses | None = None,
    texts_for: Callable[[list[int]], dict[int, str]] | None = None,
    *,
    check_sender: bool = False,
) -> list[Verdict]:
    """Gives a verdict for each message of the batch, with evidence if the batch has its tokens' text.

    With `texts_for`, which gives that text for some of the messages, all but ham get evidence.
    """
    summary, (model, bags) = classifier.summary, classifier.model_for(batch.bags)
    logits, views, bag_of = worst_views(model, bags, batch.views, batch.ends, classifier.model_for)
    matrix = loss_matrix(losses or summary.losses, summary.classes, cost)
    learned = model.counts.totals.messages
    rule_of, always = _rules(classifier, batch, check_all=check_sender or bool(batch.token_texts))
    decided = decide(logits, matrix, summary.settings, summary.classes, learned, rule_of, always)
    shown = zip(batch.sources, batch.senders, batch.subjects, batch.cut_short, views.tolist(), strict=True)
    verdicts = [
        verdict._replace(source=source, sender=sender, subject=subject, cut_short=cut_short, view=view)
        for verdict, (source, sender, subject, cut_short, view) in zip(
            decided.verdicts(summary.classes), shown, strict=True
        )
    ]
    texts, to_explain = batch.token_texts, list(range(len(verdicts)))
    if texts_for and (to_explain := [at for at in to_explain if verdicts[at].verdict != HAM]):
        texts = texts_for(to_explain)
    if not (texts and to_explain):
        return verdicts
    model, bags = classifier.model_for(Bags.joined(list(map(bag_of, to_explain))))
    for row, at in enumerate(to_explain):
        reported = int(decided.reported[at])
        bag, contrast = bags.between(row, row + 1), (reported, strongest_rival(logits[at], reported))
        verdicts[at] = explained(verdicts[at], model, bag, contrast, texts, decided.overrides.get(at))
    return verdicts


def has_sender_rules(classifier: Classifier) -> bool:
    """Tells whether sender rules may apply, so that each message's sender must be read."""
    summary = classifier.summary
    return uses_mail_rules(summary.settings, summary.classes)


def trust_of(classifier: Classifier) -> Trust:
    """Gives the trust that a classifier's files record. What it looks up is kept until they change."""
    summary, trust = _TRUSTS.get(classifier, (None, None))
    if not trust or summary is not classifier.summary:
        trust = Trust.of_all([Trust.stored_in(file) for file in classifier.sender_files])
        _TRUSTS[classifier] = classifier.summary, trust
    return trust


_TRUSTS: WeakKeyDictionary[Classifier, tuple[Summary, Trust]] = WeakKeyDictionary()


def _rules(
    classifier: Classifier, batch: Batch, *, check_all: bool
) -> tuple[Callable[[int], VerdictRule | None] | None, Container[int]]:
    """Gives the function that finds a message's rule, and the rows to look up even if they are clear ham."""
    if not has_sender_rules(classifier):
        return None, ()
    trust, senders, identities = trust_of(classifier), batch.sender_infos, batch.identities
    corrected = {
        identity: VerdictRule(
            "correction", correction.label, f"you marked this very message as {correction.label}"
        )
        for file in reversed(classifier.sender_files)
        for identity, correction in file.ledger.corrections(list(filter(None, identities))).items()
        if correction.label
    }
    # Whether another filter's "spam" stands depends on trust in the sender.
    always = {
        row
        for row, each in enumerate(senders)
        if check_all or each.was_filtered or identities[row] in corrected or trust.entry_for(each)
    }
    return lambda row: corrected.get(identities[row]) or trust.rule_for(senders[row]), always


def is_established(summary: Summary) -> bool:
    """Tells whether a model knows enough of each class to classify without the shared one."""
    return min(summary.messages) >= ENOUGH_MESSAGES


def unfit_for_layers(shared: Summary) -> str | None:
    """Gives the reason, if any, why no user's counts can be added to this model's."""
    if not shared.filters_spam:
        return "it does not sort mail into ham and spam"
    return shared.settings.needs_all_mail and f"it was made with {shared.settings.needs_all_mail}"


def mark_as_layer(file: ModelFile) -> None:
    """Records that a user's model stays on top of the shared one, however much it learns."""
    if _NOTE not in (notes := file.notebook(_NOTEBOOK)):
        notes[_NOTE] = "shared"
        with file.writing():  # so that those who have it open look again
            file.save_summary(file.summary())
