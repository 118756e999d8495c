"""Carries a long reading through lost connections, and knows when to stop."""

import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from spamnb.errors import AccessError, SpamnbError, TemporaryError
from spamnb.mailboxes.imap.failures import OverQuota, Unreachable

PAUSES = (1, 4, 10)  # seconds before each new try, while nothing succeeds
LAST_TRIES = 2  # at further steps, once the pauses are spent: the trouble may lie with one folder

Result = TypeVar("Result")


class Persistence:
    def __init__(self) -> None:
        self._failures, self._has_succeeded = 0, False
        self._final: SpamnbError | None = None

    def succeeded(self) -> None:
        self._failures, self._has_succeeded = 0, True

    def outcome(self, step: Callable[[], Result]) -> Result:
        [result] = self.through(lambda: iter([step()]))
        self.succeeded()
        return result

    def through(self, step: Callable[[], Iterator[Result]]) -> Iterator[Result]:
        """Starts the step again after each passing failure. Once it is hopeless, every step fails at once."""
        while not self._final:
            try:
                yield from step()
                return
            except (TemporaryError, AccessError) as error:
                self._failures += 1
                if self._is_hopeless(error):
                    self._final = error
                elif self._failures > len(PAUSES):
                    raise
                else:
                    time.sleep(PAUSES[self._failures - 1])
        raise self._final

    def _is_hopeless(self, error: SpamnbError) -> bool:
        if isinstance(error, Unreachable) and not self._has_succeeded:
            return True  # most likely a mistyped name, which nobody wants to wait for
        return isinstance(error, OverQuota | AccessError) or self._failures > len(PAUSES) + LAST_TRIES
