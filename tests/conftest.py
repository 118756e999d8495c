import os
import shutil
import tempfile
from functools import cache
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
def corpus(tmp_path_factory):
    """Finds a public corpus by name, as a folder or packed, and skips the test where it is absent."""
    root = Path(os.environ.get("SPAMNB_CORPORA", Path(tempfile.gettempdir()) / "spamnb-corpora"))

    @cache
    def find(name):
        if (root / name).is_dir():
            return root / name
        if not (archive := root / f"{name}.tar.xz").is_file():
            pytest.skip(f"the public corpus {name} is not in {root}; see docs/benchmarks.md")
        shutil.unpack_archive(archive, folder := tmp_path_factory.mktemp("corpus"))
        return folder / name

    return find
