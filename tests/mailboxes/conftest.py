import pytest


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working directory, so that tests can use short relative paths."""
    monkeypatch.chdir(tmp_path)
    return tmp_path
