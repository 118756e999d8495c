"""The events that a sweep reports, and their printing as text or JSON, a line for each."""

import json
import time
from collections import Counter
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from spamnb.delivery.log import log
from spamnb.delivery.sweep.reasons import reason_for
from spamnb.results import Verdict
from spamnb.text import iso_time, plural, printable, shorten

_MAX_REASONS = 5
_MAX_FIELD_LENGTH = 80


class MessageSummary(NamedTuple):
    """Enough for the user to recognise a message."""

    source: str
    folder: str
    sender: str
    subject: str


class Classified(NamedTuple):
    """A message was moved to Junk, or left in the inbox as unsure."""

    summary: MessageSummary
    action: Literal["moved", "unsure"]
    verdict: Verdict
    is_preview: bool = False  # a dry run judged it though it is old mail, which no sweep would move


class Taught(NamedTuple):
    """The model learned a message that somebody moved."""

    summary: MessageSummary
    label: str


class Returned(NamedTuple):
    """A message was moved from Junk back to the inbox."""

    summary: MessageSummary
    action: Literal["rescued", "undone"]


class Note(NamedTuple):
    """A remark for standard error, such as why a message was skipped."""

    text: str
    unfinished: bool = False  # the next sweep will try again
    repeats: bool = False  # it is printed each time, and not only the first


MessageEvent = Classified | Taught | Returned
Event = MessageEvent | Note
EventHandler = Callable[[Event], None]


class Printer:
    """An event handler that prints each event, and counts them for a summary."""

    def __init__(self, *, as_json: bool, dry_run: bool = False, timed: bool = False) -> None:
        self._timed = timed
        self._as_json, self._dry_run = as_json, dry_run
        self._counts: Counter[str] = Counter()
        self._notes: set[Note] = set()

    @property
    def unfinished(self) -> bool:
        """Whether some mail was left for the next sweep."""
        return any(note.unfinished for note in self._notes)

    def __call__(self, event: Event) -> None:
        if isinstance(event, Note):
            if event not in self._notes:  # a watch meets the same full quota every minute
                log(self._stamp() + event.text)
            if not event.repeats:
                self._notes.add(event)
            return
        self._counts[_action(event)] += 1
        if self._as_json:
            line = json.dumps(self._as_record(event))
        else:
            line = printable(self._stamp() + self._as_line(event))
        print(f"{line}\n", end="", flush=True)  # in one write, since several watches may share the output

    def summary(self, classified: int) -> str:
        """Gives the line that closes a sweep."""
        moved, unsure, learned = (self._counts[action] for action in ("moved", "unsure", "learned"))
        counts = f"{plural(classified, 'new message')}: {moved:,} moved, {unsure:,} unsure; "
        ending = " (dry run: nothing was changed)" if self._dry_run else ""
        return f"{counts}{plural(learned, 'correction')} learned{ending}"

    def count(self, action: str) -> int:
        """Gives how many messages have been reported with this action."""
        return self._counts[action]

    def _stamp(self) -> str:
        return time.strftime("%Y-%m-%d %H:%M:%S  ") if self._timed else ""

    def _as_record(self, event: MessageEvent) -> dict[str, Any]:
        source, folder, sender, subject = event.summary
        record = {"action": _action(event), "source": source, "folder": folder, "from": sender}
        details: dict[str, Any] = {
            "subject": subject,
            "dry_run": self._dry_run,
            "time": iso_time(time.time()),
        }
        if isinstance(event, Returned):
            return record | details
        if isinstance(event, Taught):
            return record | details | {"label": event.label}
        verdict = event.verdict
        evidence = [{"token": token, "weight": weight} for token, weight in _reasons(event)]
        numbers = {"probability": verdict.probability, "score": verdict.score, "evidence": evidence}
        return (
            record
            | details
            | {"verdict": verdict.verdict, "reason": reason_for(verdict), "preview": event.is_preview}
            | numbers
        )

    def _as_line(self, event: MessageEvent) -> str:
        summary = event.summary
        sender, subject = (shorten(text, _MAX_FIELD_LENGTH) for text in (summary.sender, summary.subject))
        message = f"{sender or '(no sender)'}: {subject or '(no subject)'}"
        if isinstance(event, Returned):
            verb = (
                "rescued"
                if event.action == "rescued"
                else "would move back"
                if self._dry_run
                else "moved back"
            )
            return f"{verb}  {message}"
        if isinstance(event, Taught):
            verb = "would learn" if self._dry_run else "learned"
            return f"{verb} as {event.label}  {message}  (now in {summary.folder})"
        verb = "would move" if self._dry_run and event.action == "moved" else event.action
        return f"{verb} {event.verdict.probability:.4f}  {message}  ({reason_for(event.verdict)})"


def _action(event: MessageEvent) -> str:
    return "learned" if isinstance(event, Taught) else event.action


def _reasons(event: Classified) -> list[tuple[str, float]]:
    """Gives the tokens that speak most for spam, with their weights."""
    return [(each.token, each.weight) for each in event.verdict.evidence if each.weight > 0][:_MAX_REASONS]
