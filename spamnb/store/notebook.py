"""Small durable state that a command keeps inside the model file."""

from collections.abc import ItemsView, Iterator, MutableMapping
from typing import Any

from spamnb.store.database import Database


class Notebook(MutableMapping[str, str]):
    """A mapping in which each change is one committed transaction."""

    def __init__(self, database: Database, name: str) -> None:
        self._database, self._name = database, name

    def __getitem__(self, name: str) -> str:
        return self._select("AND name = ?", name)[name]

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
            self._database.sql.executemany("REPLACE INTO notes VALUES (?, ?, ?)", rows)

    def _select(self, condition: str = "", *values: str) -> dict[str, str]:
        query = f"SELECT name, value FROM notes WHERE notebook = ? {condition}"
        return self._database.read(lambda: dict(self._database.sql.execute(query, (self._name, *values))))
