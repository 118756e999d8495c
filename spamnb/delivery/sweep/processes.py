"""Gives each watched account a process of its own, so that a slow or failing server holds up no other."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence

from spamnb.delivery.log import log
from spamnb.errors import TemporaryError, as_spamnb_error


def run_side_by_side(watch: Callable[[str], None], accounts: Sequence[str]) -> int:
    """Watches each account until every watch has ended, and gives the exit status of a failed one."""
    context = multiprocessing.get_context("fork")
    children = [context.Process(target=_run_child, args=(watch, each), daemon=True) for each in accounts]
    for child in children:
        child.start()
    for child in children:
        child.join()
    statuses = [child.exitcode for child in children if child.exitcode] or [0]
    return statuses[-1] if statuses[-1] >= 0 else TemporaryError.exit_code  # a signal killed it


def _run_child(watch: Callable[[str], None], account: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent reports it, and then ends its children
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        watch(account)
    except Exception as error:
        failure = as_spamnb_error(error)
        log(f"no longer watching {account}: {failure}")
        sys.exit(failure.exit_code)


def _end_with_parent() -> None:
    """Ends this process when its parent is killed, or it would keep the account locked."""
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(0)
