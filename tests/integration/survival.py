"""Real processes that start at once, by forking after the imports, and mail for them to learn."""

import io
import os
import pkgutil
import select
import shutil
import signal
import sys
import traceback
from contextlib import suppress

import spamnb
from spamnb.cli import main
from spamnb.message import identity, parse
from tests.store.models import HAM_FILES, SPAM_FILES

PATIENCE = 60
NOBODY = 65534

# A child that has become another user may be unable to read the source, so nothing is left to import late.
for _module in pkgutil.walk_packages(spamnb.__path__, "spamnb."):
    if not _module.name.endswith("__main__"):
        pkgutil.resolve_name(_module.name)


class Child:
    """Runs work(tell) in a fork. SQLite forbids having the same model open in the parent at that moment."""

    def __init__(self, work):
        self._told, telling = os.pipe()
        self.pid = os.fork()
        if self.pid:
            os.close(telling)
            return
        status = 1
        try:
            os.setsid()
            sys.stdout = io.StringIO()
            status = work(lambda number: os.write(telling, bytes([number]))) or 0
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(status)

    def hear(self):
        """The next number that it tells, or None once it and all its workers have ended."""
        if not select.select([self._told], [], [], PATIENCE)[0]:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
            raise AssertionError("the process, or an orphan of it, hangs")
        return next(iter(os.read(self._told, 1)), None)

    def finish(self):
        """Its exit status, and all else that it told."""
        told = list(iter(self.hear, None))
        os.close(self._told)
        return os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1]), told

    def kill(self):
        os.kill(self.pid, signal.SIGKILL)
        return self.finish()[1]


def run(*arguments):
    """Runs a command in this process, and gives its exit status."""
    sys.argv = ["spamnb", *map(str, arguments)]
    try:
        main()
    except SystemExit as stop:
        return stop.code or 0


def learner(model, portions):
    """Trains on each portion in turn, and tells its number once the command has succeeded."""

    def work(tell):
        for number, (folder, _) in enumerate(portions):
            if status := run("train", "--model", model, folder):
                return status
            tell(number)
        return 0

    return Child(work)


def portions_of(root, count, size):
    """Folders of so many ham and as many spam, each with the label of every identity in it."""
    portions = []
    for number in range(count):
        labels = {}
        for label, files in (("ham", HAM_FILES), ("spam", SPAM_FILES)):
            (folder := root / f"part{number}" / label).mkdir(parents=True)
            for file in files[number * size :][:size]:
                shutil.copy(file, folder / f"{len(labels)}.eml")
                labels[identity(parse(file.read_bytes())).hex()] = label
        portions.append((folder.parent, labels))
    return portions


def labels_of(portions):
    return {identity: label for _, labels in portions for identity, label in labels.items()}
