"""Naive Bayes on arrays: a file for each textbook method, and a folder for the default one."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from spamnb.bayes.arrays import Ints
from spamnb.bayes.bernoulli import Bernoulli
from spamnb.bayes.counts import Counts, Totals
from spamnb.bayes.model import Model
from spamnb.bayes.multinomial import Multinomial
from spamnb.bayes.weighted import Weighted
from spamnb.settings import Settings

_METHODS: dict[str, type[Model]] = {"weighted": Weighted, "multinomial": Multinomial, "bernoulli": Bernoulli}


def model_from(
    settings: Settings, classes: tuple[str, ...], counts: Counts, state: Mapping[str, Any]
) -> Model:
    return _METHODS[settings.method](settings, classes, counts, state)


def empty_model(settings: Settings, classes: tuple[str, ...], keys: Ints) -> Model:
    """A model that knows none of the keys yet."""
    totals = Totals.empty(len(classes), histogram=settings.keeps_histogram)
    return model_from(
        settings, classes, Counts(keys, np.zeros((len(classes), len(keys)), np.int64), totals), {}
    )
