"""Writes what a sweep did, a line a message."""

import json
from collections import Counter
from typing import Any

from spamnb.delivery.log import log
from spamnb.delivery.sweep.events import Event, Judged, Note, Taught
from spamnb.text import plural, printable

REASONS = 5
_LONGEST_FIELD = 80


class Printer:
    def __init__(self, *, as_json: bool, dry_run: bool) -> None:
        self._as_json, self._dry_run = as_json, dry_run
        self._counts: Counter[str] = Counter()
        self._notes: set[Note] = set()

    @property
    def unfinished(self) -> bool:
        return any(note.unfinished for note in self._notes)

    def __call__(self, event: Event) -> None:
        if isinstance(event, Note):
            if event not in self._notes:  # a watch meets the same full quota every minute
                log(event.text)
            self._notes.add(event)
            return
        self._counts[_action(event)] += 1
        print(json.dumps(self._record(event)) if self._as_json else printable(self._line(event)), flush=True)

    def summary(self, judged: int) -> str:
        moved, unsure, learned = (self._counts[action] for action in ("moved", "unsure", "learned"))
        counts = f"{plural(judged, 'new message')}: {moved:,} moved, {unsure:,} unsure; "
        ending = " (dry run: nothing was changed)" if self._dry_run else ""
        return f"{counts}{plural(learned, 'correction')} learned{ending}"

    def _record(self, event: Judged | Taught) -> dict[str, Any]:
        source, folder, sender, subject = event.heading
        record = {"action": _action(event), "source": source, "folder": folder, "from": sender}
        details: dict[str, Any] = {"subject": subject, "dry_run": self._dry_run}
        if isinstance(event, Taught):
            return record | details | {"label": event.label}
        verdict = event.verdict
        evidence = [{"token": token, "weight": weight} for token, weight in _reasons(event)]
        numbers = {"probability": verdict.probability, "score": verdict.score, "evidence": evidence}
        return record | details | {"verdict": verdict.verdict} | numbers

    def _line(self, event: Judged | Taught) -> str:
        heading = event.heading
        message = f"{_short(heading.sender) or '(no sender)'}: {_short(heading.subject) or '(no subject)'}"
        if isinstance(event, Taught):
            verb = "would learn" if self._dry_run else "learned"
            return f"{verb} as {event.label}  {message}  (now in {heading.folder})"
        verb = "would move" if self._dry_run and event.action == "moved" else event.action
        reasons = ", ".join(token for token, _ in _reasons(event))
        return f"{verb} {event.verdict.probability:.4f}  {message}  ({reasons})"


def _action(event: Judged | Taught) -> str:
    return event.action if isinstance(event, Judged) else "learned"


def _reasons(event: Judged) -> list[tuple[str, float]]:
    """The strongest evidence for spam."""
    return [(each.token, each.weight) for each in event.verdict.evidence if each.weight > 0][:REASONS]


def _short(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _LONGEST_FIELD else f"{text[: _LONGEST_FIELD - 3]}..."
