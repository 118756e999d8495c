"""Decides, for each folder of a source, its label or why it is skipped."""

from collections.abc import Sequence
from typing import NamedTuple

from spamnb.mailboxes.layout import folder_name, levels_of
from spamnb.mailboxes.names import SKIPPED_ROLES, role_of_path
from spamnb.mailboxes.source import Source
from spamnb.settings import HAM, SPAM

INBOX = "INBOX"


class Decision(NamedTuple):
    label: str | None = None
    skipped: str | None = None


class Labeller:
    def __init__(self, source: Source, own_name: str, labelled: bool) -> None:
        self._source, self._own_name, self._labelled = source, own_name, labelled

    def decide(self, below: Sequence[str], mark: str | None = None, *, maildir: bool = False) -> Decision:
        """`below` leads from the named folder to this one; `mark` is a container's note on a message."""
        given, by_folder = self._source.label, self._source.kind == "by-folder"
        names_decide = self._labelled and given is None and not by_folder
        role: str | None = _role([self._own_name, *below] if names_decide else below)
        if not names_decide and _role([self._own_name, *below]) == "virtual" != _role([self._own_name]):
            role = "virtual"  # "Starred" is known only by the "[Gmail]" above it
        # Whoever names an exported Trash folder means its messages, though each is marked as trash.
        if mark and role not in SKIPPED_ROLES and (names_decide or mark != _role([self._own_name])):
            role = mark
        if role not in (None, HAM, SPAM):
            return Decision(skipped="copies of other folders" if role == "virtual" else role)
        if not self._labelled:
            return Decision()
        if by_folder:
            if below or maildir:
                return Decision(folder_name(below[0]) if below else INBOX)
            return Decision(skipped="not in a subfolder")
        if given is None:
            return Decision(role or HAM)
        if role and (role == SPAM) != (given == SPAM):
            return Decision(skipped=f"filed as {role}, but inside a folder given as {given}")
        return Decision(given)

    def for_lone_message(self) -> Decision | None:
        """None if nothing says what a message that the user named is."""
        if not self._labelled:
            return Decision()
        label = self._source.label or _role([self._own_name])
        return Decision(label) if self._source.label or label in (HAM, SPAM) else None


def _role(entries: Sequence[str]) -> str | None:
    return role_of_path([level for entry in entries for level in levels_of(entry)])
