"""Decides, for each folder of a source, its label or why it is skipped."""

from collections.abc import Sequence
from typing import NamedTuple

from spamnb.mailboxes.formats.layout import folder_name, levels_of
from spamnb.mailboxes.labels.names import SKIPPED_ROLES, role_of_path
from spamnb.mailboxes.types import Source
from spamnb.settings import HAM, SPAM
from spamnb.text import printable

INBOX = "INBOX"


class Decision(NamedTuple):
    label: str | None = None
    skipped: str | None = None


class Labeller:
    def __init__(self, source: Source, own_name: str, labelled: bool) -> None:
        self._given, self._by_folder = source.label, source.kind == "by-folder"
        self._own_name, self._labelled = own_name, labelled

    def decide(self, below: Sequence[str], mark: str | None = None, *, is_maildir: bool = False) -> Decision:
        """`below` leads from the named folder to this one; `mark` is a container's note on a message."""
        role = self._effective_role(below, mark)
        if role not in (None, HAM, SPAM):
            return Decision(skipped="copies of other folders" if role == "virtual" else role)
        if not self._labelled:
            return Decision()
        if self._by_folder:
            if below or is_maildir:
                return Decision(printable(folder_name(below[0])) if below else INBOX)
            return Decision(skipped="not in a subfolder")
        if self._given is None:
            return Decision(role or HAM)
        if role and (role == SPAM) != (self._given == SPAM):
            return Decision(skipped=f"filed as {role}, but inside a folder given as {self._given}")
        return Decision(self._given)

    def for_lone_message(self) -> Decision | None:
        """None if nothing says what a message that the user named is."""
        if not self._labelled:
            return Decision()
        label = self._given or _role([self._own_name])
        return Decision(label) if self._given or label in (HAM, SPAM) else None

    def _effective_role(self, below: Sequence[str], mark: str | None) -> str | None:
        own_role = _role([self._own_name])
        names_decide = self._labelled and self._given is None and not self._by_folder
        # Otherwise the user's word overrules what the named folder is, even where its messages repeat it.
        overruled = None if names_decide else own_role
        role = _role(below if overruled else [self._own_name, *below])
        return mark if mark not in (None, overruled) and role not in SKIPPED_ROLES else role


def _role(entries: Sequence[str]) -> str | None:
    return role_of_path([level for entry in entries for level in levels_of(entry)])
