"""A robot's own database: one SQLite file."""

import os
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from rana_ros.core.errors import RanaError
from rana_ros.store.database import Session, transaction
from rana_ros.store.schema import FORMAT, MIGRATIONS, require_readable, stand_ins, tables

DATABASE = "store.db"
_APPLICATION_ID = int.from_bytes(b"RANA", "big")


class Sqlite:
    """An older format is read as it is, and migrated in the transaction that first changes it."""

    def __init__(self, folder: Path, create: bool) -> None:
        """With `create`, a missing or empty folder becomes a store. Any other folder is left alone."""
        self._folder, self.path = folder, folder / DATABASE
        if create and not self.path.exists():
            self._create()
        if not self.path.is_file():
            raise RanaError(f"{folder} is not a store: `rana ingest` makes one in a new or empty folder")
        with transaction(self.path) as connection:
            if connection.execute("PRAGMA application_id").fetchone() != (_APPLICATION_ID,):
                raise RanaError(f"{folder} is not a store: its {DATABASE} is empty or belongs to another program")
            self.format = self._format(connection)

    def _create(self) -> None:
        """The database appears whole or not at all, even when several nodes start at once."""
        ours = (DATABASE, "derived", "lost+found", ".")
        if self._folder.is_file() or any(not entry.name.startswith(ours) for entry in self._folder.glob("*")):
            return
        self._folder.mkdir(parents=True, exist_ok=True)
        draft = self._folder / f"{DATABASE}.{uuid.uuid4().hex}"
        pragmas = f"PRAGMA application_id = {_APPLICATION_ID}", f"PRAGMA user_version = {FORMAT}"
        try:
            with transaction(draft, create=True) as connection:
                connection.executescript(";".join(["BEGIN", *pragmas, *tables(server=False), "COMMIT"]))
            with FileLock(self._folder / ".lock"):
                if not self.path.exists():
                    os.rename(draft, self.path)
        finally:
            draft.unlink(missing_ok=True)

    def _format(self, connection: sqlite3.Connection) -> int:
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        require_readable(self._folder, version)
        return int(version)

    @contextmanager
    def reading(self) -> Iterator[Session]:
        with transaction(self.path) as connection:
            for statement in stand_ins(self._format(connection)):
                connection.execute(statement)
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Session]:
        with transaction(self.path) as connection:
            connection.execute("BEGIN IMMEDIATE")
            for version in range(self._format(connection), FORMAT):
                for statement in (*MIGRATIONS[version], f"PRAGMA user_version = {version + 1}"):
                    connection.execute(statement)
            yield connection

    def take_turn(self, session: Session) -> None:
        """SQLite has one writer at a time."""
