import pytest


@pytest.fixture
def users(tmp_path):
    (tmp_path / "users").mkdir()
    return tmp_path / "users"
