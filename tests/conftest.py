import importlib
import os
import shutil
import signal
import tempfile
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings

import spamnb

# As in the program itself: the threads of the linear algebra cost more than they gain.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Otherwise matplotlib makes its folder among the files of whichever test first draws a chart.
os.environ.setdefault("MPLCONFIGDIR", str(Path(__file__).parent.parent / "build/matplotlib"))
# A shell's background job ignores Ctrl-C, and so would each program that a test starts and then interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


# What .ci/run cannot supply: a kernel that allows mounts, and corpora where it was given none.
_SKIPS_ALLOWED_IN_CI = ("is not allowed here", "SPAMNB_CORPORA is not set")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_if_skipped_in_ci((yield))


def _fail_if_skipped_in_ci(report):
    """Turns a skip into a failure in CI, where it means that a corpus or a program was not supplied."""
    if os.environ.get("CI") and report.skipped and isinstance(report.longrepr, tuple):  # an xfail has none
        _, _, reason = report.longrepr
        if not any(allowed in reason for allowed in _SKIPS_ALLOWED_IN_CI):
            report.outcome, report.longrepr = "failed", f"CI must run this test. {reason}"
    return report


@pytest.fixture(autouse=True)
def _own_model(tmp_path, monkeypatch):
    """Keeps each test away from the model and the accounts of whoever runs it."""
    monkeypatch.setenv("SPAMNB_MODEL", str(tmp_path / "default.model"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """Finds a public corpus by name, as a folder or packed, and skips the test where it is absent."""
    root = Path(os.environ.get("SPAMNB_CORPORA", Path(tempfile.gettempdir()) / "spamnb-corpora"))

    @cache
    def find(name):
        if (root / name).is_dir():
            return root / name
        if not (archive := root / f"{name}.tar.xz").is_file():
            unset = "" if "SPAMNB_CORPORA" in os.environ else ", and SPAMNB_CORPORA is not set"
            pytest.skip(f"the public corpus {name} is not in {root}{unset}; see docs/internals/benchmarks.md")
        shutil.unpack_archive(archive, folder := tmp_path_factory.mktemp("corpus"))
        return folder / name

    return find


@pytest.fixture
def set_constant(monkeypatch):
    """Sets a constant by its name, in every module that has it, so that moving a file breaks no test."""

    def set_everywhere(name, value):
        holders = [module for module in _modules_naming(name) if name in vars(module)]
        assert len({id(vars(module)[name]) for module in holders}) == 1, f"{name} must name one constant"
        for module in holders:
            monkeypatch.setattr(module, name, value)

    return set_everywhere


@cache
def _modules_naming(name):
    root = Path(spamnb.__file__).parent
    paths = [path for path in root.rglob("*.py") if name in path.read_text("utf-8")]
    dotted = (".".join(path.relative_to(root.parent).with_suffix("").parts) for path in paths)
    return [importlib.import_module(each.removesuffix(".__init__")) for each in dotted]
