"""What sweeps remember about one account, kept in a notebook of the model."""

import base64
import json
import zlib
from collections.abc import Iterator, MutableMapping
from typing import Literal, NamedTuple

from spamnb.errors import DataError

_FOLDER, _MESSAGE = "folder ", "message "


class Progress(NamedTuple):
    """The messages of a folder that have been dealt with."""

    epoch: str
    # Each key's fingerprint, in Junk and for copies of what is in Junk; else an empty string.
    seen: dict[str, str]
    horizon: int = 0  # where keys count up, none below this one is new mail


class History(NamedTuple):
    """How a message last stood with Junk.

    "moving" is the journal: it is saved before the first command of a move, and names the originals.
    "moved" there by a sweep, "found" there, "rescued" by the user, and "gone" without a trace are settled.
    """

    state: Literal["moving", "moved", "found", "rescued", "gone"]
    epoch: str = ""
    keys: tuple[str, ...] = ()


class Memory:
    """Changes take effect at once, and last from the next `save`. Without `lasting`, nothing is saved."""

    def __init__(self, notebook: MutableMapping[str, str], *, lasting: bool) -> None:
        self._notebook, self._lasting = notebook, lasting
        self._progress: dict[str, Progress] = {}
        self._histories: dict[str, History] = {}
        self._unsaved: dict[str, str] = {}
        try:
            for name, text in notebook.items():
                self._load(name, text)
        except (ValueError, TypeError, zlib.error):
            raise DataError("the model's record of earlier sweeps is damaged") from None

    def progress(self, folder: str) -> Progress | None:
        return self._progress.get(folder)

    def set_progress(self, folder: str, progress: Progress) -> None:
        if progress != self._progress.get(folder):
            self._progress[folder] = progress
            packed = zlib.compress(json.dumps(progress).encode(), 1)
            self._unsaved[_FOLDER + json.dumps(folder)] = base64.b64encode(packed).decode()

    def history(self, fingerprint: str) -> History | None:
        return self._histories.get(fingerprint)

    def is_moving(self, fingerprint: str) -> bool:
        return fingerprint in self._histories and self._histories[fingerprint].state == "moving"

    def was_swept(self, fingerprint: str) -> bool:
        return fingerprint in self._histories and self._histories[fingerprint].state in ("moving", "moved")

    def histories(self) -> Iterator[tuple[str, History]]:
        return iter(self._histories.items())

    def set_history(self, fingerprint: str, history: History) -> None:
        if history != self._histories.get(fingerprint):
            self._histories[fingerprint] = history
            self._unsaved[_MESSAGE + fingerprint] = json.dumps(history)

    def drop_history(self, fingerprint: str) -> None:
        del self._histories[fingerprint]
        self._unsaved.pop(_MESSAGE + fingerprint, None)
        if self._lasting:
            self._notebook.pop(_MESSAGE + fingerprint, None)

    def save(self) -> None:
        """All the changes, in one transaction."""
        if self._lasting and self._unsaved:
            self._notebook.update(self._unsaved)
        self._unsaved = {}

    def _load(self, name: str, text: str) -> None:
        if name.startswith(_FOLDER):
            epoch, seen, *rest = json.loads(zlib.decompress(base64.b64decode(text)))
            self._progress[json.loads(name.removeprefix(_FOLDER))] = Progress(epoch, dict(seen), *rest)
        else:
            state, epoch, keys = json.loads(text)
            self._histories[name.removeprefix(_MESSAGE)] = History(state, epoch, tuple(keys))
