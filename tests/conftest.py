import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _own_model(tmp_path, monkeypatch):
    """No test may reach the model of whoever runs it."""
    monkeypatch.setenv("SPAMNB_MODEL", str(tmp_path / "default.model"))


@pytest.fixture(scope="session")
def corpus():
    """Finds a public corpus by name, and skips the test where it is absent."""
    root = Path(os.environ.get("SPAMNB_CORPORA", Path(tempfile.gettempdir()) / "spamnb-corpora"))

    def find(name):
        if not (root / name).is_dir():
            pytest.skip(f"the public corpus {name} is not in {root}; see docs/benchmarks.md")
        return root / name

    return find
