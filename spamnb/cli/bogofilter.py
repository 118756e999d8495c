"""spamnb-bogofilter: the flags, output and exit statuses that callers of bogofilter rely on."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import click

from spamnb.cli import StrictCommand, run
from spamnb.cli.options import PATH
from spamnb.delivery import bogosity
from spamnb.delivery.log import cause_of, log
from spamnb.delivery.pipe import filter_message
from spamnb.delivery.stamp import Stamp
from spamnb.errors import DataError, MissingError, SpamnbError, UsageError
from spamnb.locks import open_unguarded
from spamnb.settings import HAM, SPAM

if TYPE_CHECKING:
    from spamnb.filter import Filter

_STDIN = "-"
_PASSTHROUGH_SECONDS = 30


class _Message(NamedTuple):
    name: str
    read: Callable[[], bytes]


@click.command(
    "spamnb-bogofilter", cls=StrictCommand, context_settings={"help_option_names": ["-h", "--help"]}
)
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
    if learn[1:] or forget[1:] or (learn and learn == forget):
        raise UsageError("of -s, -n, -S and -N, only -Sn and -Ns go together")
    if files and not classify_files:
        raise UsageError(f"{files[0]}: name a file with -I, or several with -B")
    if passthrough and (learn or forget or in_bulk or classify_mbox):
        raise UsageError("-p marks one message; it does not go with -s, -n, -S, -N, -b, -B or -M")
    model_path = os.path.join(bogofilter_dir, "spamnb.model") if bogofilter_dir else None
    if input_file:
        os.dup2(os.open(input_file, os.O_RDONLY), 0)
    places = files if classify_files else _lines_of_input() if classify_stdin else [_STDIN]

    if learn:
        return _learn(model_path, places, learn[0])  # which replaces any other label
    if forget:
        return _forget(model_path, places, forget[0])
    judge = _Judge(model_path)
    if passthrough:
        stamp = filter_message(judge, _PASSTHROUGH_SECONDS, bogosity.BOGOSITY)
        return 0 if ham_true else bogosity.exit_status(stamp)
    status = 0
    for message in _messages(places, split=classify_mbox):
        stamp = judge.one_of_many(message) if in_bulk or classify_mbox else judge(message.read())
        if line := _line(stamp, fixed_terse_format, terse, verbosity):
            # Claws Mail waits for each line, and takes it with one read.
            sys.stdout.buffer.write(os.fsencode(f"{message.name} {line}\n" if in_bulk else f"{line}\n"))
            sys.stdout.buffer.flush()
        status = bogosity.exit_status(stamp)
    judge.close()
    return 0 if ham_true else status


def main() -> None:
    run(command, "spamnb-bogofilter", failure_status=bogosity.FAILED)


class _Judge:
    """Has no opinion while there is no model: mail programs start without one."""

    def __init__(self, model_path: str | None) -> None:
        self._model_path = model_path
        self._model: Filter | None = None

    def __call__(self, message: bytes) -> Stamp:
        model = self._open()
        return Stamp.of(model.classify(message), model.cost) if model and message else bogosity.NO_OPINION

    def one_of_many(self, message: _Message) -> Stamp:
        self._open()  # a fault of the model does end the run
        try:
            return self(message.read())
        except (SpamnbError, OSError) as error:
            log(f"{message.name}: {error.strerror if isinstance(error, OSError) else cause_of(error)}")
            return bogosity.NO_OPINION

    def close(self) -> None:
        if self._model:
            self._model.close()

    def _open(self) -> "Filter | None":
        from spamnb.delivery.models import open_spam_model

        with suppress(MissingError):
            self._model = self._model or open_spam_model(self._model_path)
        return self._model


def _line(stamp: Stamp, fixed_terse: int, terse: bool, verbosity: int) -> str | None:
    if fixed_terse > 1:
        return f"{stamp.probability:.16f}"
    if fixed_terse or terse:
        return bogosity.terse(stamp, "g" if fixed_terse else "f")
    return bogosity.field(stamp) if verbosity else None


def _lines_of_input() -> Iterator[str]:
    return (os.fsdecode(name) for line in sys.stdin.buffer if (name := line.rstrip(b"\r\n")))


def _messages(places: Iterable[str], *, split: bool) -> Iterator[_Message]:
    """Without `split`, a file is one message whatever lines it holds, and so gets one answer."""
    from spamnb.mailboxes import Source, Survey, scan

    for place in places:
        if os.path.isdir(place) or (split and (place == _STDIN or os.path.exists(place))):
            for mail in scan([Source(place)], survey := Survey(), labelled=False):
                yield _Message(mail.source if os.path.isdir(place) else place, mail.read)
            _report(survey.problems)
        else:
            yield _Message(place, partial(_read, place))


def _read(place: str) -> bytes:
    from spamnb.mailboxes import MAX_MESSAGE_BYTES

    with open(0 if place == _STDIN else place, "rb", opener=open_unguarded) as file:
        message = file.read(MAX_MESSAGE_BYTES + 1)
    if len(message) > MAX_MESSAGE_BYTES:
        raise DataError(f"the message is larger than {MAX_MESSAGE_BYTES:,} bytes")
    return message


def _learn(model_path: str | None, places: Iterable[str], label: str) -> int:
    from spamnb import Intake, Source, train

    named, intake = list(places), Intake()
    found = [place for place in named if place == _STDIN or os.path.exists(place)]
    _report((place, "no such file or folder") for place in sorted(set(named) - set(found)))
    try:
        if found:
            train(model_path, [Source(place, label) for place in found], intake=intake)
    finally:
        _report(intake.failures)
    return bogosity.FAILED if intake.failures or len(found) < len(named) else 0


def _forget(model_path: str | None, places: Iterable[str], label: str) -> int:
    from spamnb.delivery.models import learned_as, open_spam_model

    with open_spam_model(model_path, create=True) as model:
        for message in (each.read() for each in _messages(places, split=True)):
            if learned_as(model, message) == label:
                model.forget(message)
    return 0


def _report(problems: Iterable[tuple[str, str]]) -> None:
    for name, cause in problems:
        log(f"skipped {name}: {cause}")
