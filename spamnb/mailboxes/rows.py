"""The rows of the folder table that one folder gives rise to."""

from spamnb.mailboxes.labels import Labeller
from spamnb.mailboxes.survey import Folder, Survey
from spamnb.mailboxes.tree import Directory


class Rows(dict[str | None, Folder]):
    """Indexed by a message's mark, or by None. A row enters the survey when it is first asked for."""

    def __init__(self, survey: Survey, labeller: Labeller, directory: Directory) -> None:
        self._survey, self._labeller, self._directory = survey, labeller, directory
        self.usual = labeller.decide(directory.below, is_maildir=bool(directory.maildir_parts))

    def __missing__(self, mark: str | None) -> Folder:
        directory = self._directory
        decision = self._labeller.decide(directory.below, mark, is_maildir=bool(directory.maildir_parts))
        name = directory.folder if decision == self.usual else f"{directory.folder} [{mark}]"
        return self.setdefault(mark, self._survey.folder(name, *decision))
