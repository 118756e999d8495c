import shutil

import pytest

from tests.support import SAMPLE, spamnb


@pytest.fixture
def maildir(tmp_path):
    return shutil.copytree(SAMPLE / "maildir", tmp_path / "Maildir")


@pytest.fixture
def trained(maildir):
    """A copy of the sample Maildir, which the default model has learned."""
    spamnb("train", maildir)
    return maildir
