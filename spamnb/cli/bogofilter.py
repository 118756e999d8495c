"""spamnb-bogofilter imitates the flags, output and exit statuses that callers of bogofilter rely on."""

import os
import re
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple, NoReturn

import click

from spamnb.cli import StrictCommand, run
from spamnb.cli.options import PATH
from spamnb.delivery.log import cause_of, log
from spamnb.delivery.marking import NO_VERDICT, HeaderFormat, SpamStatus
from spamnb.delivery.pipe import filter_message, pass_through
from spamnb.errors import MissingError, SpamnbError, UsageError
from spamnb.locks import open_unguarded
from spamnb.settings import HAM, SPAM, UNSURE

if TYPE_CHECKING:
    from spamnb.classify.filter import Filter
    from spamnb.mailboxes import Mail

_STDIN = "-"
_PASSTHROUGH_SECONDS = 30
_EXIT_CODES = {SPAM: 0, HAM: 1, UNSURE: 2}
_EXIT_FAILURE = 3
_UNSURE = SpamStatus(UNSURE, 0.5, 0.0)
# The second field tells training that the verdict is ours, and so only a guess.
_HEADERS = HeaderFormat(
    lambda status: [_bogosity_field(status), f"X-Spamnb-Verdict: {status.verdict}"],
    ["X-*Bogosity", "X-Spamnb-*Verdict"],
)
_PASSTHROUGH_FLAG = re.compile(r"--passthrough|-[^-dI]*p.*")  # what follows -d or -I is a path


class _NamedMessage(NamedTuple):
    """A message, and the name under which its verdict is printed."""

    name: str
    mail: "Mail | None" = None  # None: the whole file of that name

    def read(self) -> bytes:
        return self.mail.read() if self.mail else _read(self.name)


class _Command(StrictCommand):
    """A command that, if asked for -p, passes the message on even when its other flags are wrong."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        given = list(args)
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            _refuse(error.format_message(), passthrough=any(map(_PASSTHROUGH_FLAG.fullmatch, given)))


def _refuse(cause: str, *, passthrough: bool) -> NoReturn:
    """Exits over a wrong flag. With -p, it first writes out the message, which the caller may not keep."""
    if passthrough and not os.isatty(0):
        pass_through(cause, headers=_HEADERS)
        sys.exit(_EXIT_FAILURE)
    raise click.UsageError(cause, click.get_current_context(silent=True))


@click.command("spamnb-bogofilter", cls=_Command, context_settings={"help_option_names": ["-h", "--help"]})
@click.argument("files", nargs=-1, type=PATH)
@click.option("-s", "--register-spam", is_flag=True, help="Learn as spam.")
@click.option("-n", "--register-ham", is_flag=True, help="Learn as ham.")
@click.option("-S", "--unregister-spam", is_flag=True, help="Forget, if it was learned as spam.")
@click.option("-N", "--unregister-nonspam", is_flag=True, help="Forget, if it was learned as ham.")
@click.option("-p", "--passthrough", is_flag=True, help="Copy the message, with an X-Bogosity header.")
@click.option("-e", "--ham-true", is_flag=True, help="Exit 0 whatever the verdict.")
@click.option("-I", "--input-file", metavar="FILE", type=PATH, help="Read this, not standard input.")
@click.option(
    "-b", "--classify-stdin", is_flag=True, help="Take the names of files or folders on standard input."
)
@click.option("-B", "--classify-files", is_flag=True, help="Take them as arguments.")
@click.option("-M", "--classify-mbox", is_flag=True, help="Judge each message of an mbox.")
@click.option("-v", "--verbosity", count=True, help="Print the X-Bogosity line.")
@click.option("-t", "--terse", is_flag=True, help="Print S, H or U, and the probability to six places.")
@click.option(
    "-T", "--fixed-terse-format", count=True, help="The same, to six digits. Twice: the number alone."
)
@click.option("-d", "--bogofilter-dir", metavar="DIR", type=PATH, help="Use the model DIR/spamnb.model.")
@click.option(
    "-u",
    "--update-as-scored",
    is_flag=True,
    expose_value=False,
    help="Accepted, but spamnb does not learn from its own verdicts.",
)
@click.option("-C", "--no-config-file", is_flag=True, expose_value=False, help="Accepted; none is ever read.")
@click.option("--unicode", metavar="yes|no", expose_value=False, help="Accepted; text is always Unicode.")
@click.version_option(None, "-V", "--version", package_name="spamnb", message="%(prog)s version %(version)s")
def command(
    files: tuple[str, ...],
    register_spam: bool,
    register_ham: bool,
    unregister_spam: bool,
    unregister_nonspam: bool,
    passthrough: bool,
    ham_true: bool,
    input_file: str | None,
    classify_stdin: bool,
    classify_files: bool,
    classify_mbox: bool,
    verbosity: int,
    terse: bool,
    fixed_terse_format: int,
    bogofilter_dir: str | None,
) -> int:
    """Stand in for bogofilter, in Evolution, Claws Mail and procmail.

    It exits 0 for spam, 1 for ham, 2 for unsure and 3 for an error. Until it has learned some of each, all is
    unsure. It uses the same model as spamnb, and refuses the flags that are not listed here.

    \b
      spamnb-bogofilter -s < missed.eml
      spamnb-bogofilter -p -e < message.eml > marked.eml
    """
    learn = [label for label, asked in ((SPAM, register_spam), (HAM, register_ham)) if asked]
    forget = [label for label, asked in ((SPAM, unregister_spam), (HAM, unregister_nonspam)) if asked]
    in_bulk = classify_stdin or classify_files
    refuse = partial(_refuse, passthrough=passthrough)
    if learn[1:] or forget[1:] or (learn and learn == forget):
        refuse("of -s, -n, -S and -N, only -Sn and -Ns go together")
    if files and not classify_files:
        refuse(f"{files[0]}: name a file with -I, or several with -B")
    if passthrough and (learn or forget or in_bulk or classify_mbox):
        refuse("-p marks one message; it does not go with -s, -n, -S, -N, -b, -B or -M")
    model_path = os.path.join(bogofilter_dir, "spamnb.model") if bogofilter_dir else None
    if input_file:
        os.dup2(os.open(input_file, os.O_RDONLY), 0)
    batches = [files] if classify_files else _names_from_stdin() if classify_stdin else [[_STDIN]]

    if learn:
        return _learn(model_path, chain.from_iterable(batches), learn[0])  # which replaces any other label
    if forget:
        return _forget(model_path, chain.from_iterable(batches), forget[0])
    model = _OptionalModel(model_path)
    if passthrough:
        status = filter_message(model.classify, _PASSTHROUGH_SECONDS, _HEADERS)
        return 0 if ham_true else _EXIT_CODES.get(status.verdict, _EXIT_FAILURE)
    exit_code = 0
    if in_bulk or classify_mbox:
        results = chain.from_iterable(
            model.classify_each(_messages(paths, split=classify_mbox)) for paths in batches
        )
    else:
        results = chain([(_STDIN, model.classify(_read(_STDIN)))])
    for name, status in results:
        if line := _verdict_line(status, fixed_terse_format, terse, verbosity):
            # Claws Mail waits for each line, and takes it with one read.
            sys.stdout.buffer.write(os.fsencode(f"{name} {line}\n" if in_bulk else f"{line}\n"))
            sys.stdout.buffer.flush()
        exit_code = _EXIT_CODES[status.verdict]
    model.close()
    return 0 if ham_true else exit_code


def main() -> None:
    run(command, "spamnb-bogofilter", failure_status=_EXIT_FAILURE)


class _OptionalModel:
    """A model that calls all mail unsure until its file exists, since mail programs start without one."""

    def __init__(self, model_path: str | None) -> None:
        self._model_path = model_path
        self._model: Filter | None = None

    def classify(self, message: bytes) -> SpamStatus:
        if not ((model := self._open()) and message):
            return _UNSURE
        return SpamStatus.from_verdict(model.classify(message), model.cost)

    def classify_each(self, messages: Iterable[_NamedMessage]) -> Iterator[tuple[str, SpamStatus]]:
        """Yields each message's name and verdict, in order. A message that cannot be read is unsure."""
        from spamnb import Intake, Workers

        model, intake = self._open(), Intake(Workers(None))
        waiting: deque[tuple[str, str | None]] = deque()  # each name, and its source if it has one

        def mails() -> Iterator["Mail"]:
            for message in messages:
                mail = message.mail or _file_as_mail(message.name)
                waiting.append((message.name, mail and mail.source))
                if mail:
                    yield mail

        if model:
            cost = model.cost
            # Verdicts keep the order of the mail, but leave out what could not be read.
            for verdict in model.classify_mails(mails(), intake, cost=cost):
                while (first := waiting.popleft())[1] != verdict.source:
                    yield first[0], _UNSURE
                yield first[0], SpamStatus.from_verdict(verdict, cost)
        else:
            deque(mails(), maxlen=0)
        yield from ((name, _UNSURE) for name, _ in waiting)
        _log_skipped(intake.survey.problems)

    def close(self) -> None:
        if self._model:
            self._model.close()

    def _open(self) -> "Filter | None":
        from spamnb.classify.users import open_spam_model

        with suppress(MissingError):
            self._model = self._model or open_spam_model(self._model_path)
        return self._model


def _verdict_line(status: SpamStatus, fixed_terse: int, terse: bool, verbosity: int) -> str | None:
    """Formats a verdict as the flags -T, -t and -v ask. Without any of them, nothing is printed."""
    if fixed_terse > 1:
        return f"{status.probability:.16f}"
    if fixed_terse or terse:
        return f"{status.verdict[0].upper()} {status.probability:{'g' if fixed_terse else 'f'}}"
    return _bogosity_field(status) if verbosity else None


def _bogosity_field(status: SpamStatus) -> str:
    """Formats the X-Bogosity header field. bogofilter has no word for an error, so that reads as unsure."""
    status = _UNSURE if status.verdict == NO_VERDICT.verdict else status
    # Recipes match as far as "tests=bogofilter".
    verdict = f"{status.verdict.title()}, tests=bogofilter, spamicity={status.probability:.6f}"
    return f"X-Bogosity: {verdict}, version={_version()}"


@cache
def _version() -> str:
    from importlib import metadata

    return metadata.version("spamnb")


def _names_from_stdin() -> Iterator[list[str]]:
    """Yields the names on standard input as they arrive, since the caller may wait for their verdicts."""
    rest = b""
    while more := os.read(0, 1 << 20) or (rest and b"\n"):
        *lines, rest = (rest + more).split(b"\n")
        yield [os.fsdecode(name) for line in lines if (name := line.rstrip(b"\r"))]


def _messages(paths: Iterable[str], *, split: bool) -> Iterator[_NamedMessage]:
    """Yields the messages in some files and folders. Only with `split` is a file read as an mbox."""
    from spamnb.mailboxes import Source, Survey, scan

    for path in paths:
        if (is_folder := os.path.isdir(path)) or (split and (path == _STDIN or os.path.exists(path))):
            for mail in scan([Source(path)], survey := Survey(), labelled=False):
                yield _NamedMessage(mail.source if is_folder else path, mail)
            _log_skipped(survey.problems)
        else:
            yield _NamedMessage(path)


def _file_as_mail(path: str) -> "Mail | None":
    """Takes a whole file as one message. Returns None, and logs any error, if there is nothing to read."""
    from spamnb.mailboxes import Mail

    try:
        if path != _STDIN and os.path.isfile(path):  # left for a worker to read
            return Mail(path, None, path, os.path.getsize(path), None, 0)
        data = _read(path)
    except (SpamnbError, OSError) as error:
        log(f"{path}: {error.strerror if isinstance(error, OSError) else cause_of(error)}")
        return None
    return Mail(path, None, path, len(data), None, 0, data) if data else None


def _read(path: str) -> bytes:
    from spamnb.mailboxes.formats.file_types import BLOCK_BYTES, join_blocks
    from spamnb.settings import MAX_MESSAGE_BYTES

    if "\0" in path:
        raise UsageError("a file's name cannot hold a NUL; give one name a line")
    with open(0 if path == _STDIN else path, "rb", opener=open_unguarded) as file:
        return join_blocks(iter(partial(file.read, BLOCK_BYTES), b""), MAX_MESSAGE_BYTES)


def _learn(model_path: str | None, paths: Iterable[str], label: str) -> int:
    """Learns the messages in some files and folders under a label, and returns the exit status."""
    from spamnb import Intake, Source, train

    named, intake = list(paths), Intake()
    found = [path for path in named if path == _STDIN or os.path.exists(path)]
    _log_skipped((path, "no such file or folder") for path in sorted(set(named) - set(found)))
    try:
        if found:
            train(model_path, [Source(path, label) for path in found], intake=intake)
    finally:
        _log_skipped(intake.failures)
    return _EXIT_FAILURE if intake.failures or len(found) < len(named) else 0


def _forget(model_path: str | None, paths: Iterable[str], label: str) -> int:
    """Forgets those of the messages that were learned under the label, and returns the exit status."""
    from spamnb.classify.users import learned_as, open_spam_model

    with open_spam_model(model_path, create=True) as model:
        for message in (each.read() for each in _messages(paths, split=True)):
            if learned_as(model, message) == label:
                model.forget(message)
    return 0


def _log_skipped(problems: Iterable[tuple[str, str]]) -> None:
    for name, cause in problems:
        log(f"skipped {name}: {cause}")
