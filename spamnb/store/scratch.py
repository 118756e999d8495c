"""Private folders for files in the making. Those of a killed process are removed by the next one."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from spamnb.errors import TemporaryError
from spamnb.locks import locked

_PREFIX = ".spamnb-draft-"


@contextmanager
def scratch_path(target: str) -> Iterator[str]:
    """An empty file of mode 0600, near enough to the target to be renamed to it."""
    import tempfile

    parent, name = os.path.split(target)
    remove_abandoned(parent)
    with ExitStack() as stack:
        with locked(parent):  # or it could be taken for abandoned before it is locked
            folder = tempfile.mkdtemp(prefix=_PREFIX, dir=parent)
            stack.enter_context(locked(folder))
            stack.callback(_remove, folder)
        # Opening a model locks its folder, so it cannot lie in the one that stays locked.
        os.mkdir(inner := os.path.join(folder, "new"), 0o700)
        path = os.path.join(inner, name)
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
        yield path


def remove_abandoned(parent: str) -> None:
    for name in os.listdir(parent):
        if name.startswith(_PREFIX):
            folder = os.path.join(parent, name)
            with suppress(OSError, TemporaryError), locked(parent), locked(folder, wait=False):
                _remove(folder)


def _remove(folder: str) -> None:
    import shutil

    shutil.rmtree(folder, ignore_errors=True)
