"""Small durable state that a command keeps inside the model file."""

from collections.abc import ItemsView, Iterator, MutableMapping
from typing import Any

from spamnb.store.database import Database
from spamnb.store.ledger import Ledger


class Notebook(MutableMapping[str, str]):
    """A mapping in which each change is one committed transaction."""

    def __init__(self, database: Database, name: str) -> None:
        self._database, self._name = database, name

    def __getitem__(self, name: str) -> str:
        return self._select(notebook=self._name, name=name)[name]

    def __setitem__(self, name: str, value: str) -> None:
        self.update({name: value})

    def __delitem__(self, name: str) -> None:
        with self._database.writing():
            query = "DELETE FROM notes WHERE notebook = ? AND name = ?"
            if not self._database.sql.execute(query, (self._name, name)).rowcount:
                raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._select())

    def __len__(self) -> int:
        return len(self._select())

    def items(self) -> ItemsView[str, str]:
        return self._select().items()

    def update(self, notes: Any = (), /, **more: str) -> None:
        rows = [(self._name, name, value) for name, value in dict(notes, **more).items()]
        with self._database.writing():
            Ledger(self._database).put_notes(rows)

    def _select(self, **key: str) -> dict[str, str]:
        notes = self._database.read(lambda: Ledger(self._database).notes(**key))
        return {name: value for notebook, name, value in notes if notebook == self._name}
