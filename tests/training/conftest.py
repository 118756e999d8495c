import pytest

from tests.training.accounts import Maildir


@pytest.fixture
def account(tmp_path):
    """A Maildir that holds the sample mail, and is not yet learned."""
    return Maildir(tmp_path).fill()
