"""Sweeps again whenever something may have changed, through lost connections, until told to stop."""

import time
from collections.abc import Callable

from spamnb.delivery.log import log
from spamnb.errors import InputOutputError, TemporaryError
from spamnb.mailboxes.imap.failures import Busy

FIRST_PAUSE, BUSY_PAUSE, LONGEST_PAUSE = 1, 5, 300  # seconds


def watch(sweep: Callable[[], object], wait: Callable[[], None]) -> None:
    """Ends only by an exception. A refused login is one: trying it again would get the account locked."""
    pause = FIRST_PAUSE
    while True:
        try:
            began = time.monotonic()
            sweep()
            wait()
            # A server that always has something to say must not keep us spinning.
            time.sleep(max(0, began + FIRST_PAUSE - time.monotonic()))
            pause = FIRST_PAUSE
        except (TemporaryError, InputOutputError) as error:
            if isinstance(error, Busy):
                pause = max(pause, BUSY_PAUSE)
            log(f"{error}; trying again in {pause} s")
            time.sleep(pause)
            pause = min(2 * pause, LONGEST_PAUSE)
