"""SQLite transactions that are on disk when they end."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from rana_ros.core.errors import RanaError

_BUSY_TIMEOUT_S = 30


class DamagedError(RanaError):
    """The file is no sound database."""


@contextmanager
def transaction(path: Path, create: bool = False) -> Iterator[sqlite3.Connection]:
    """A connection of its own, so that any thread or process may call this.

    The rollback journal is used because SQLite before 3.51.3 can corrupt a write-ahead log that has two writers.
    """
    uri = f"{path.absolute().as_uri()}?mode={'rwc' if create else 'rw'}"
    try:
        with closing(sqlite3.connect(uri, _BUSY_TIMEOUT_S, uri=True)) as connection, connection:
            connection.execute("PRAGMA synchronous = EXTRA")
            yield connection
    except sqlite3.OperationalError as error:
        raise RanaError(f"cannot use {path}: {error}") from error
    except sqlite3.DatabaseError as error:
        raise DamagedError(f"{path} is damaged: {error}") from error
