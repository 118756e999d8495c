"""What a scan found: the folder table, and whatever could not be used."""

from dataclasses import dataclass, field


@dataclass
class Folder:
    name: str
    label: str | None = None
    skipped: str | None = None  # why, such as "trash"
    messages: int = 0
    # Its absolute path or URL, set once all of it was listed: a copy that was not met has then left it.
    home: str | None = None


@dataclass
class Survey:
    folders: dict[str, Folder] = field(default_factory=dict)
    problems: list[tuple[str, str]] = field(default_factory=list)  # (name, cause)

    def folder(self, name: str, label: str | None, skipped: str | None = None) -> Folder:
        """The row of this name, added if new. A folder that is taken in two ways gets two rows."""
        row = self.folders.setdefault(name, Folder(name, label, skipped))
        if (row.label, row.skipped) == (label, skipped):
            return row
        return self.folder(f"{name} [{skipped or label}]", label, skipped)
