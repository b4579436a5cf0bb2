"""What the store asks of a database, and SQLite transactions that are on disk when they end."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Any, Protocol

from rana_ros.core.errors import RanaError

_BUSY_TIMEOUT_S = 30
_MOST_VALUES = 900


class DamagedError(RanaError):
    """The file is no sound database."""


class Session(Protocol):
    """Statements are in the SQL that SQLite and PostgreSQL share, with `?` for each value."""

    def execute(self, statement: str, values: Sequence[Any] = ..., /) -> Iterable[Any]: ...

    def executemany(self, statement: str, rows: Iterable[Sequence[Any]], /) -> object: ...


class Database(Protocol):
    def reading(self) -> AbstractContextManager[Session]: ...

    def writing(self) -> AbstractContextManager[Session]:
        """All or nothing."""

    def take_turn(self, session: Session) -> None:
        """From now until it ends, no other transaction of this store takes its turn."""


def among(session: Session, statement: str, keys: Sequence[str], *before: Any) -> list[Any]:
    """The rows of a statement that has `IN (...)`, after any other values."""
    rows: list[Any] = []
    for start in range(0, len(keys), _MOST_VALUES):
        some = keys[start : start + _MOST_VALUES]
        rows += session.execute(statement.replace("...", ", ".join("?" * len(some))), [*before, *some])
    return rows


def found_among(session: Session, statement: str, keys: Sequence[str], *before: Any) -> set[str]:
    return {key for (key,) in among(session, statement, keys, *before)}


@contextmanager
def transaction(path: Path, create: bool = False) -> Iterator[sqlite3.Connection]:
    """A connection of its own, so that any thread or process may call this. What it deletes is overwritten.

    The rollback journal is used because SQLite before 3.51.3 can corrupt a write-ahead log that has two writers.
    """
    uri = f"{path.absolute().as_uri()}?mode={'rwc' if create else 'rw'}"
    try:
        with closing(sqlite3.connect(uri, _BUSY_TIMEOUT_S, uri=True)) as connection, connection:
            connection.executescript("PRAGMA synchronous = EXTRA; PRAGMA secure_delete = ON")
            yield connection
    except sqlite3.OperationalError as error:
        raise RanaError(f"cannot use {path}: {error}") from error
    except sqlite3.DatabaseError as error:
        raise DamagedError(f"{path} is damaged: {error}") from error
