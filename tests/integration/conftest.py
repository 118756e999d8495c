from contextlib import ExitStack

import pytest

from spamnb.mailboxes.imap import persistence, session
from tests.integration.imap_support import ScriptedAccount
from tests.integration.scripted_server import serving


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    monkeypatch.setattr(session, "SHORTEST_PAUSE", 0)
    monkeypatch.setattr(persistence, "PAUSES", [0] * len(persistence.PAUSES))


@pytest.fixture
def hosted(tmp_path):
    """Makes an account on an imitation of a hosted service."""
    with ExitStack() as stack:
        yield lambda service: ScriptedAccount(
            service, stack.enter_context(serving(service, tmp_path)), tmp_path
        )
