"""Classifies bags of words with a stored model, always as it stands now."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spamnb.batch.reading import BatchBags
from spamnb.bayes.arrays import Floats, Ints, bounds_of
from spamnb.bayes.bags import HASH_BITS, Bags
from spamnb.bayes.decision import strongest_rival
from spamnb.bayes.model import Model
from spamnb.bayes.weighted.score import POOL_OF_GROUP
from spamnb.errors import TemporaryError
from spamnb.results import Evidence, Share, Verdict
from spamnb.scoring.verdicts import decide, loss_matrix
from spamnb.settings import SPAM_CLASSES, Settings
from spamnb.store.correspondents import Correspondents
from spamnb.store.database import Database
from spamnb.store.models import model_of
from spamnb.store.summary import Losses, Summary, read_summary
from spamnb.store.tokens import TokenTable, counts_among

_MOST_TOKENS_IN_MEMORY = 20_000_000
_POOL_NAMES = ("words", "opening", "punctuation", "route", "headers")


class _Whole(NamedTuple):
    keys: Ints
    columns: Ints


class Scorer:
    """Reads only the buckets that it needs, until that has cost as much as reading them all."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._stamp = b""
        self._keys_fetched = 0
        self._whole: _Whole | None = None
        self.needs_claims = False  # as of the last summary: whether some senders are trusted

    def summary(self) -> Summary:
        return self._database.read(self._refresh)

    def verdicts(
        self, batch: BatchBags, settings: Settings, cost: float | None, losses: Losses | None
    ) -> list[Verdict]:
        """The batch was read with these settings. If it is spelled, verdicts get their evidence."""
        summary, model = self._database.read(lambda: self._load(batch.keys, settings))
        logits = model.logits(batch.bags)
        judged = worst_views(logits, batch.views)
        logits = logits[judged]
        matrix = loss_matrix(losses or summary.losses, summary.classes, cost)
        decided = decide(logits, matrix, summary.classes, model.counts.totals.messages, settings)
        rows = zip(
            batch.headings,
            (judged - bounds_of(batch.views)[:-1]).tolist(),
            decided.names(summary.classes),
            decided.reported.tolist(),
            decided.scores.tolist(),
            decided.probabilities.tolist(),
            strict=True,
        )
        verdicts = [
            Verdict(
                heading.source,
                name,
                chances[about],
                score,
                dict(zip(summary.classes, chances, strict=True)),
                cut_short=heading.cut_short,
                sender=heading.sender,
                subject=heading.subject,
                view=view,
            )
            for heading, view, name, about, score, chances in rows
        ]
        if batch.spellings:
            verdicts = [
                _explained(verdict, model, batch.bags.between(row, row + 1), own, about, batch.spellings)
                for verdict, row, own, about in zip(
                    verdicts, judged.tolist(), logits, decided.reported.tolist(), strict=True
                )
            ]
        if not self.needs_claims:
            return verdicts
        from spamnb.scoring.trust import with_trust

        return self._database.read(lambda: with_trust(self._database, verdicts, batch, matrix))

    def _refresh(self) -> Summary:
        stamp = self._database.get("summary")
        if stamp != self._stamp:
            self._summary, self._stamp = read_summary(self._database), stamp
            self._keys_fetched, self._whole = 0, None
            filters_spam = judges_every_view(self._summary.settings, self._summary.classes)
            self.needs_claims = filters_spam and Correspondents(self._database).exist()
        return self._summary

    def _load(self, keys: Ints, settings: Settings) -> tuple[Summary, Model]:
        summary = self._refresh()
        if summary.settings != settings:
            raise TemporaryError(f"the model {self._database.path} was rebuilt meanwhile; try again")
        if self._whole is None:
            table = TokenTable(self._database, summary.width)
            self._keys_fetched += len(keys)
            if self._keys_fetched < table.bucket_count or sum(summary.vocabulary) > _MOST_TOKENS_IN_MEMORY:
                return summary, model_of(summary, keys, table.load(keys))
            self._whole = _Whole(*table.load_all(sum(summary.vocabulary)))
        return summary, model_of(summary, keys, counts_among(keys, *self._whole))


def judges_every_view(settings: Settings, classes: Sequence[str]) -> bool:
    """Only a spammer gains by a disguise. The textbook methods stay as the textbook has them."""
    return settings.method == "weighted" and tuple(classes) == SPAM_CLASSES


def worst_views(logits: Floats, views: Ints) -> Ints:
    """For each message, the row that leans most toward the last class, which is spam.

    logits is shaped (rows, classes), and views tells how many consecutive rows each message has.
    """
    owners = np.arange(len(views)).repeat(views)
    rows: Ints = np.lexsort((logits[:, 0] - logits[:, -1], owners))[bounds_of(views)[:-1]]
    return rows


def baseline_for(model: Model, logits: Floats, about: int) -> float:
    """The lead of one class over its strongest rival, in a message with no known token."""
    baseline = model.baseline()
    return float(baseline[about] - baseline[strongest_rival(logits, about)])


def evidence_for(
    model: Model, bag: Bags, logits: Floats, about: int, spellings: dict[int, str]
) -> list[Evidence]:
    """Each known token's push for one class against its strongest rival, strongest first."""
    return [Evidence(spellings[key], push) for key, push in _pushes(model, bag, logits, about)]


def _pushes(model: Model, bag: Bags, logits: Floats, about: int) -> list[tuple[int, float]]:
    parts = model.explain(bag)
    pushes = parts[about] - parts[strongest_rival(logits, about)]
    order = np.argsort(-np.abs(pushes), kind="stable")[: np.count_nonzero(pushes)]
    return list(zip(model.counts.keys[bag.tokens[order]].tolist(), pushes[order].tolist(), strict=True))


def _explained(
    verdict: Verdict, model: Model, bag: Bags, logits: Floats, about: int, spellings: dict[int, str]
) -> Verdict:
    evidence = []
    pooled: list[list[Evidence]] = [[] for _ in _POOL_NAMES]
    for key, push in _pushes(model, bag, logits, about):
        evidence.append(item := Evidence(spellings[key], push))
        pooled[POOL_OF_GROUP[key >> HASH_BITS]].append(item)
    pools = [
        Share(name, sum(item.weight for item in items), items)
        for name, items in zip(_POOL_NAMES, pooled, strict=True)
        if items
    ]
    return verdict._replace(evidence=evidence, baseline=baseline_for(model, logits, about), pools=pools)
