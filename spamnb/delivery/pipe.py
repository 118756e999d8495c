"""Copies a message from standard input to standard output with its verdict, whatever goes wrong."""

import marshal
import os
import signal
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import NoReturn

from spamnb.delivery.log import cause_of, log
from spamnb.delivery.marking import OWN_STYLE, Style, marked, pieces_of
from spamnb.delivery.stamp import ERROR, Stamp
from spamnb.errors import DataError, SpamnbError, TemporaryError


class _BrokenInput(TemporaryError):
    """Part of the message is missing, so the caller must keep its own copy."""


def filter_message(judge: Callable[[bytes], Stamp], seconds: int, style: Style = OWN_STYLE) -> Stamp:
    """Raises TemporaryError if the message cannot be read or written, and nothing else."""
    pieces = _read()
    held: list[bytes] = []
    try:
        _hold(pieces, held)
        stamp = _in_child_process(lambda: judge(b"".join(held)), seconds)
    except _BrokenInput:
        raise
    except Exception as error:
        pass_unjudged(cause_of(error), chain(held, pieces), style)
        return ERROR
    _write(held, stamp, style)
    return stamp


def pass_unjudged(cause: str, pieces: Iterable[bytes] | None = None, style: Style = OWN_STYLE) -> None:
    log(f"passing the message on unjudged: {cause}")
    _write(pieces or _read(), ERROR, style)


def _read() -> Iterator[bytes]:
    try:
        os.set_blocking(0, True)  # or a pause in the input would look like its end
        with open(0, "rb", closefd=False) as source:
            yield from pieces_of(source)
    except (OSError, MemoryError) as error:
        raise _BrokenInput(f"cannot read the message: {str(error) or 'out of memory'}") from None


def _hold(pieces: Iterator[bytes], held: list[bytes]) -> None:
    from spamnb.mailboxes.mail import MAX_MESSAGE_BYTES

    size = 0
    for piece in pieces:
        held.append(piece)
        size += len(piece)
        if size > MAX_MESSAGE_BYTES:
            raise DataError(f"it is larger than {MAX_MESSAGE_BYTES:,} bytes")


def _write(pieces: Iterable[bytes], stamp: Stamp, style: Style) -> None:
    try:
        os.set_blocking(1, True)
        with open(1, "wb", closefd=False) as sink:
            sink.writelines(marked(pieces, stamp, style))
    except (OSError, MemoryError) as error:
        raise TemporaryError(f"cannot write the message: {str(error) or 'out of memory'}") from None


def _in_child_process(judge: Callable[[], Stamp], seconds: int) -> Stamp:
    """A crash in native code, a hang or a lack of memory then costs the verdict and not the message."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    reader, writer = os.pipe()
    if not (child := os.fork()):
        _judge_and_exit(judge, seconds, writer)
    os.close(writer)
    with open(reader, "rb") as answers:
        answer = answers.read()
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status == -signal.SIGALRM:
        raise SpamnbError(f"no verdict after {seconds} s; --timeout allows more")
    if status or not answer:
        raise SpamnbError(f"the classifier crashed with status {status}")
    outcome = marshal.loads(answer)
    if isinstance(outcome, str):
        raise SpamnbError(outcome)
    return Stamp(*outcome)


def _judge_and_exit(judge: Callable[[], Stamp], seconds: int, writer: int) -> NoReturn:
    try:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(seconds)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # what a library prints is no part of the message
        try:
            answer = marshal.dumps(tuple(judge()))
        except Exception as error:
            answer = marshal.dumps(cause_of(error))
        os.write(writer, answer)
    finally:
        os._exit(0)
