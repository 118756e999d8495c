"""How much work one message may ask for. Past any limit but its size, it is read in a rougher way."""

import os
from collections.abc import Callable
from contextlib import suppress
from time import thread_time
from typing import NamedTuple, NoReturn, TypeVar

Result = TypeVar("Result")

MB = 1 << 20
LARGEST_MESSAGE = 150_000_000
# Of processor time, for all the HTML, CSS and PDF of a message. Counting can't foretell what they take.
SECONDS = 0.6

_CONFINED_BYTES = 512 * MB


class Limit(NamedTuple):
    name: str  # what a verdict says that the message was cut short by
    most: int


HEADER_BYTES = Limit("headers", MB)
PARTS = Limit("parts", 5_000)
PART_DEPTH = Limit("nesting", 50)
NESTED_BYTES = Limit("nesting", 400 * MB)
TEXT_BYTES = Limit("text", 32 * MB)
DAMAGED_LINES = Limit("damage", 300_000)
UNDECODABLE_BYTES = Limit("damage", MB)
HTML_BYTES = Limit("html", 16 * MB)
HTML_TAGS = Limit("html", 100_000)
CSS_BYTES = Limit("css", MB)
SELECTORS = Limit("css", 5_000)


class PastLimit(Exception):
    """Tells a careful reader to hand over to a rough one. It never leaves this package."""


class Budget:
    """What one message has used of each limit, and the names of those that it has met."""

    __slots__ = ("_deadline", "_spent", "cut_short")

    def __init__(self) -> None:
        self._spent: dict[Limit, int] = {}
        self._deadline = 0.0
        self.cut_short: list[str] = []

    def allows(self, limit: Limit, amount: int) -> bool:
        """Spends the amount if it is there. What is refused costs nothing, so smaller parts still fit."""
        total = self._spent.get(limit, 0) + amount
        if total > limit.most:
            self.note(limit.name)
            return False
        self._spent[limit] = total
        return True

    def spend(self, limit: Limit, amount: int) -> None:
        if not self.allows(limit, amount):
            raise PastLimit

    def start_again(self) -> None:
        self._spent.clear()

    def note(self, name: str) -> None:
        if name not in self.cut_short:
            self.cut_short.append(name)

    def stop(self, name: str) -> NoReturn:
        self.note(name)
        raise PastLimit

    def seconds_left(self, name: str) -> float:
        """Stops if there are none. The clock starts when it is first asked."""
        now = thread_time()
        self._deadline = self._deadline or now + SECONDS
        if now >= self._deadline:
            self.stop(name)
        return self._deadline - now

    def confined(self, name: str, work: Callable[[], Result]) -> Result:
        """Does the work in a child process, which may crash or run out of time or memory at no cost to us."""
        import pickle

        seconds = self.seconds_left(name)

        def answer() -> bytes:
            _confine(seconds)
            return pickle.dumps((work(), self._spent, self.cut_short, thread_time()))

        result: Result
        try:
            result, self._spent, self.cut_short, taken = pickle.loads(_from_child(answer))
        except (OSError, EOFError, pickle.UnpicklingError):
            self._deadline -= seconds
            self.stop(name)
        self._deadline -= taken
        return result


def _from_child(answer: Callable[[], bytes]) -> bytes:
    """What the function gives in a child process. Nothing, if it fails."""
    reading, writing = os.pipe()
    with open(reading, "rb") as source, open(writing, "wb") as sink:
        child = os.fork()
        if not child:
            try:
                sink.write(answer())
                sink.close()
            finally:
                os._exit(0)
        sink.close()
        received = source.read()
    with suppress(ChildProcessError):  # a mail server may have left SIGCHLD ignored
        os.waitpid(child, 0)
    return received


def _confine(seconds: float) -> None:
    import resource
    import signal

    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGPROF])
    signal.setitimer(signal.ITIMER_PROF, seconds)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(OSError, ValueError), open("/proc/self/statm") as sizes:  # only Linux has it
        most = int(sizes.read().split()[0]) * resource.getpagesize() + _CONFINED_BYTES
        resource.setrlimit(resource.RLIMIT_AS, (most, most))


def both_ends(data: bytes, most: int) -> bytes:
    """The data, without its middle if it is too long. Filler is cheapest to put on one side."""
    half = most // 2
    return data if len(data) <= most else b"%b\n%b" % (data[:half], data[-half:])
