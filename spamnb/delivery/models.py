"""Finds and opens the model that judges a user's mail."""

import os
import re
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager

from spamnb.errors import DataError
from spamnb.filter import Filter
from spamnb.settings import SPAM_CLASSES

MOST_OPEN_MODELS = 16
_USER_NAME = re.compile(r"\w[\w.@+=-]{0,199}")


def open_spam_model(path: str | None, *, create: bool = False) -> Filter:
    model = Filter.open(path, create=create)
    if not set(classes := model.classes) <= set(SPAM_CLASSES):
        model.close()
        raise DataError(
            f"the model {model.path} sorts mail into {', '.join(classes)}; "
            "filtering needs one trained with --ham and --spam"
        )
    return model


class Models:
    """The shared model, and perhaps a folder that holds USER.model for some users."""

    def __init__(self, shared: str | None, folder: str | None = None) -> None:
        self._shared = shared
        self._folder = folder and os.path.realpath(folder)
        self._kept: OrderedDict[str | None, Filter] = OrderedDict()

    def path_for(self, user: str) -> str | None:
        if not (self._folder and _USER_NAME.fullmatch(user)):
            return self._shared
        path = os.path.join(self._folder, f"{user}.model")
        if os.path.islink(path):
            path = os.path.realpath(path)
        return path if os.path.dirname(path) == self._folder and os.path.isfile(path) else self._shared

    def open(self, user: str, *, create: bool = False) -> Filter:
        """A connection that the caller closes. Any thread may ask for one."""
        return open_spam_model(self.path_for(user), create=create)

    @contextmanager
    def kept(self, user: str) -> Iterator[Filter]:
        """A connection that stays open for later requests, unless it fails. For one thread only."""
        path = self.path_for(user)
        model = self._kept.pop(path, None) or open_spam_model(path)
        try:
            yield model
        except BaseException:
            model.close()
            raise
        self._kept[path] = model
        if len(self._kept) > MOST_OPEN_MODELS:
            self._kept.popitem(last=False)[1].close()

    def close(self) -> None:
        while self._kept:
            self._kept.popitem()[1].close()
