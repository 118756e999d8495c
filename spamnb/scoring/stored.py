"""A model file as it stands now, and as much of it in memory as pays."""

from spamnb.bayes.arrays import Ints, counts_among
from spamnb.bayes.model import Model
from spamnb.bayes.weighted.caution import FEW
from spamnb.store.model_file import ModelFile
from spamnb.store.models import NO_KEYS, model_of
from spamnb.store.summary import Summary

_MOST_TOKENS_IN_MEMORY = 20_000_000
_NOTEBOOK, _NOTE = "layer", "over"


class Stored:
    """Reads only the buckets that it needs, until that has cost as much as reading them all.

    Use it within a transaction of the file, and refresh() first.
    """

    def __init__(self, file: ModelFile) -> None:
        self.file = file
        self._stamp = b""

    def refresh(self) -> "Stored":
        file = self.file
        if (stamp := file.stamp()) != self._stamp:
            self.summary = summary = file.summary()
            self.is_layer = _NOTE in file.notebook(_NOTEBOOK)
            self.trusting = [file] if file.correspondents.exist() else []
            self._table = file.tokens(summary)
            self._model = model_of(summary, NO_KEYS, self._table.load(NO_KEYS))
            self._keys_fetched = 0
            self._whole: tuple[Ints, Ints] | None = None
            self._stamp = stamp
        return self

    def model_for(self, keys: Ints) -> Model:
        return self._model.over(keys, self.columns(keys))

    def columns(self, keys: Ints) -> Ints:
        if self._whole is None:
            self._keys_fetched += len(keys)
            is_huge = sum(self.summary.vocabulary) > _MOST_TOKENS_IN_MEMORY
            if is_huge or self._keys_fetched < self._table.bucket_count:
                return self._table.load(keys)
            self._whole = self.load_all()
        return counts_among(keys, *self._whole)

    def load_all(self) -> tuple[Ints, Ints]:
        return self._table.load_all(sum(self.summary.vocabulary))


def is_established(summary: Summary) -> bool:
    """Whether a model knows enough to judge alone."""
    return min(summary.messages) >= FEW


def unfit_for_layers(shared: Summary) -> str | None:
    """Why no user's counts can be added to this model's, if so."""
    if not shared.filters_spam:
        return "it does not sort mail into ham and spam"
    return shared.settings.needs_all_mail and f"it was made with {shared.settings.needs_all_mail}"


def mark_as_layer(file: ModelFile) -> None:
    """From now on it stays on top of the shared model, however much it learns."""
    if _NOTE not in (notes := file.notebook(_NOTEBOOK)):
        notes[_NOTE] = "shared"
        with file.writing():  # so that those who have it open look again
            file.save_summary(file.summary())
