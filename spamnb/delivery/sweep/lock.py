"""Keeps a second sweep off an account."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager

from xxhash import xxh3_64_hexdigest

from spamnb.errors import TemporaryError
from spamnb.store.access import hand_over_lock


@contextmanager
def sweep_lock(model_path: str, account: str) -> Iterator[None]:
    """The system releases it however the process ends. The empty file stays, as removing it would race."""
    path = f"{os.path.realpath(model_path)}.sweep-{xxh3_64_hexdigest(os.fsencode(account))[:8]}.lock"
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    try:
        hand_over_lock(descriptor, os.path.dirname(path))
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise TemporaryError(f"another sweep of {account} is running") from None
        yield
    finally:
        os.close(descriptor)
