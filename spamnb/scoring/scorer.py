"""Classifies bags of words with a stored model, always as it stands now."""

from typing import NamedTuple

import numpy as np

from spamnb.batch.reading import BatchBags
from spamnb.bayes.arrays import Floats, Ints
from spamnb.bayes.bags import Bags
from spamnb.bayes.decision import strongest_rival
from spamnb.bayes.model import Model
from spamnb.errors import TemporaryError
from spamnb.results import Evidence, Verdict
from spamnb.scoring.verdicts import decide, loss_matrix
from spamnb.settings import Settings
from spamnb.store.database import Database
from spamnb.store.models import model_of
from spamnb.store.summary import Losses, Summary, read_summary
from spamnb.store.tokens import TokenTable, counts_among

_MOST_TOKENS_IN_MEMORY = 20_000_000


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

    def summary(self) -> Summary:
        return self._database.read(self._refresh)

    def verdicts(
        self, batch: BatchBags, settings: Settings, cost: float | None, losses: Losses | None
    ) -> list[Verdict]:
        """The batch was read with these settings. If it is spelled, verdicts get their evidence."""
        summary, model = self._database.read(lambda: self._load(batch.keys, settings))
        logits = model.logits(batch.bags)
        matrix = loss_matrix(losses or summary.losses, summary.classes, cost)
        decided = decide(logits, matrix, summary.classes, model.counts.totals.messages, settings)
        rows = zip(
            batch.sources,
            decided.names(summary.classes),
            decided.reported.tolist(),
            decided.scores.tolist(),
            decided.probabilities.tolist(),
            strict=True,
        )
        verdicts = [
            Verdict(source, name, chances[about], score, dict(zip(summary.classes, chances, strict=True)))
            for source, name, about, score, chances in rows
        ]
        if not batch.spellings:
            return verdicts
        return [
            verdict._replace(
                evidence=evidence_for(
                    model, batch.bags.between(row, row + 1), logits[row], about, batch.spellings
                )
            )
            for row, (verdict, about) in enumerate(zip(verdicts, decided.reported.tolist(), strict=True))
        ]

    def _refresh(self) -> Summary:
        stamp = self._database.get("summary")
        if stamp != self._stamp:
            self._summary, self._stamp = read_summary(self._database), stamp
            self._keys_fetched, self._whole = 0, None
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


def evidence_for(
    model: Model, bag: Bags, logits: Floats, about: int, spellings: dict[int, str]
) -> list[Evidence]:
    """Each known token's push for one class against its strongest rival, strongest first."""
    rival = strongest_rival(logits, about)
    parts = model.explain(bag)
    pushes = parts[about] - parts[rival]
    order = np.argsort(-np.abs(pushes), kind="stable")[: np.count_nonzero(pushes)]
    keys = model.counts.keys[bag.tokens[order]].tolist()
    return list(map(Evidence, map(spellings.__getitem__, keys), pushes[order].tolist()))
