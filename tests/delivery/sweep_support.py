"""A Maildir account for sweeps, and what the IMAP one shares with it. Messages are known by name."""

import copy
import itertools
import re
import tempfile
from functools import cache
from pathlib import Path

from spamnb.classify.filter import Filter
from spamnb.delivery.sweep.output import Classified, Note, Taught
from spamnb.delivery.sweep.sweeper import Sweeper
from spamnb.mailboxes.imap import Login
from spamnb.mailboxes.mailbox import open_mailbox
from spamnb.message import identity, parse
from tests.support import SAMPLE, spamnb
from tests.training.accounts import letter

_serial = itertools.count(1)


def spam(name, delivery="1"):
    return _named("new-spam.eml", name, delivery)


def ham(name, delivery="1"):
    return _named("new-ham.eml", name, delivery)


def sent_again(raw):
    return b"Received: by mx.example.org; Mon, 5 Jan 2026 10:00:00 +0000\n" + raw


def _named(sample, name, delivery):
    raw = (SAMPLE / sample).read_bytes().replace(b"Received: ", f"Received: (hop {delivery}) ".encode(), 1)
    return raw.replace(b"Message-ID: <", f"Message-ID: <{name}=".encode())


def name_of(raw):
    found = re.search(rb"Message-ID: <(\w+)=", raw)
    return found[1].decode() if found else "unnamed"


@cache
def _sample_model():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "sample.model"
        spamnb("train", "--model", path, SAMPLE / "maildir")
        return path.read_bytes()


class WatchedMailbox:
    """Passes every call on to a real mailbox. It notes what is read, and can act just before each move."""

    def __init__(self, mailbox, was_read, before_move):
        self._mailbox, self._was_read, self._before_move = mailbox, was_read, before_move

    def __getattr__(self, name):
        return getattr(self._mailbox, name)

    def read(self, folder, keys):
        for key, mail in self._mailbox.read(folder, keys):
            self._was_read.append((folder.name, mail))
            yield key, mail

    def move(self, *arguments):
        self._before_move()
        return self._mailbox.move(*arguments)


class Account:
    login = Login()

    def __init__(self, location, folder):
        self.location = str(location)
        self.model = folder / "sweep.model"
        self.model.write_bytes(_sample_model())

    @property
    def login_arguments(self):
        command, ca_file, _ = self.login
        return ["--password-command", command, "--ca-file", ca_file] if command else []

    @property
    def arguments(self):
        return [self.location, "--model", str(self.model), *self.login_arguments]

    def sweep(self, location=None, before_move=lambda: None, **options):
        """Sweeps in this process. Returns a word for each message: moved, unsure, spam, ham or note."""
        self.events, self.was_read = [], []
        with open_mailbox(location or self.location, self.login) as mailbox, Filter.open(self.model) as model:
            watched = WatchedMailbox(mailbox, self.was_read, before_move)
            Sweeper(watched, model, self.events.append, **options).sweep()
        words = {
            Classified: lambda event: event.action,
            Taught: lambda event: event.label,
            Note: lambda _: "note",
        }
        return [words[type(event)](event) for event in self.events]

    def train(self, **labels):
        """A keyword gives a folder a label, as in spam="Rubbish"."""
        named = [part for label, folder in labels.items() for part in (f"--{label}", self.address(folder))]
        spamnb("train", *self.arguments, *named)

    def with_another_model(self):
        """The same account, as a second machine has it."""
        other = copy.copy(self)
        other.model = self.model.with_name("other.model")
        other.model.write_bytes(_sample_model())
        return other

    def trusts(self, sender):
        """Whether spam by its text would be spared for coming from this sender."""
        with Filter.open(self.model) as model:
            return model.classify(letter("next", "spam", sender=sender), check_sender=True).is_trusted

    def address(self, folder):
        return f"{self.location}/{folder}"

    def correct(self, raw, label):
        with Filter.open(self.model) as model:
            model.learn(raw, label)

    def label_of(self, raw):
        with Filter.open(self.model) as model:
            learned = model.learned(identity(parse(raw)))
        return learned and learned.label

    def drag(self, name, source, target):
        self.copy(name, source, target)
        self.expunge(name, source)


class MaildirAccount(Account):
    def __init__(self, folder, prefix=".", folders=("INBOX", "Junk", "Trash", "Sent", "Archive")):
        self.root, self._prefix = folder / "Mail", prefix
        super().__init__(self.root, folder)
        for name in folders:
            self.create(name)

    def path(self, folder):
        return self.root if folder == "INBOX" and self._prefix else self.root / f"{self._prefix}{folder}"

    address = path

    def create(self, folder):
        for part in ("cur", "new", "tmp"):
            (self.path(folder) / part).mkdir(parents=True)

    def files(self, folder):
        return sorted([*self.path(folder).glob("cur/*"), *self.path(folder).glob("new/*")])

    def names(self, folder):
        kept = (file for file in self.files(folder) if not file.name.endswith("T"))
        return sorted(name_of(file.read_bytes()) for file in kept)

    def deliver(self, raw, folder="INBOX", *, read=False):
        name = f"{1_700_000_000 + next(_serial)}.test"
        (self.path(folder) / (f"cur/{name}:2,S" if read else f"new/{name}")).write_bytes(raw)

    def copy(self, name, source, target):
        file = self._find(name, source)
        self.deliver(file.read_bytes(), target, read=file.name.endswith("S"))

    def mark_deleted(self, name, folder):
        file = self._find(name, folder)
        file.rename(self.path(folder) / "cur" / f"{file.name.partition(':')[0]}:2,T")

    def expunge(self, name, folder):
        self._find(name, folder).unlink()

    def _find(self, name, folder):
        return next(file for file in self.files(folder) if name_of(file.read_bytes()) == name)
