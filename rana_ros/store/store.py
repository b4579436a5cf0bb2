"""The store: a folder whose database holds views, missions and named places. `docs/store.md` gives the format."""

import os
import sqlite3
import unicodedata
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from filelock import FileLock
from pydantic import TypeAdapter, ValidationError

from rana_ros.core.bundle import sha256
from rana_ros.core.errors import RanaError
from rana_ros.core.values import Mission, View
from rana_ros.store.database import DamagedError, transaction

FORMAT = 2
DATABASE = "store.db"
_APPLICATION_ID = int.from_bytes(b"RANA", "big")
_TO_FORMAT_2 = (
    "CREATE TABLE places (key TEXT PRIMARY KEY, name TEXT NOT NULL, view TEXT NOT NULL)",
    "PRAGMA user_version = 2",
)
_SCHEMA = f"""
BEGIN;
PRAGMA application_id = {_APPLICATION_ID};
CREATE TABLE views (arrival INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, facts TEXT NOT NULL);
CREATE TABLE missions (arrival INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, facts TEXT NOT NULL);
CREATE TABLE images (id TEXT PRIMARY KEY, sha256 TEXT NOT NULL, jpeg BLOB NOT NULL);
{";".join(_TO_FORMAT_2)};
COMMIT;
"""
_VIEW, _MISSION = TypeAdapter(View), TypeAdapter(Mission)
_Record = TypeVar("_Record")
MOST_NAME = 100


def _format(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def place_key(name: str) -> str:
    """Names that differ only in case, spacing or Unicode form are one name."""
    name = " ".join(name.split())
    if not (0 < len(name) <= MOST_NAME and name.isprintable()):
        raise RanaError(f"a place's name must be from 1 to {MOST_NAME} printable characters")
    return unicodedata.normalize("NFKC", name).casefold()


class Store:
    def __init__(self, folder: Path, create: bool = False) -> None:
        """With `create`, a missing or empty folder becomes a store. Any other folder is left alone."""
        self.folder, self._path = folder, folder / DATABASE
        if create and not self._path.exists():
            self._create()
        if not self._path.is_file():
            raise RanaError(f"{folder} is not a store: `rana ingest` makes one in a new or empty folder")
        with transaction(self._path) as database:
            (application,) = database.execute("PRAGMA application_id").fetchone()
            self.format = version = _format(database)
        if application != _APPLICATION_ID:
            raise RanaError(f"{folder} is not a store: its {DATABASE} is empty or belongs to another program")
        if version > FORMAT:
            raise RanaError(f"{folder} has format {version}, and this release reads up to {FORMAT}: upgrade rana_ros")

    def _create(self) -> None:
        """The database appears whole or not at all, even when several nodes start at once."""
        ours = (DATABASE, "derived", "lost+found", ".")
        if self.folder.is_file() or any(not entry.name.startswith(ours) for entry in self.folder.glob("*")):
            return
        self.folder.mkdir(parents=True, exist_ok=True)
        draft = self.folder / f"{DATABASE}.{uuid.uuid4().hex}"
        try:
            with transaction(draft, create=True) as database:
                database.executescript(_SCHEMA)
            with FileLock(self.folder / ".lock"):
                if not self._path.exists():
                    os.rename(draft, self._path)
        finally:
            draft.unlink(missing_ok=True)

    def add_views(self, views: Iterable[tuple[View, bytes]]) -> int:
        """All or none, and safe on disk on return. Gives the number that were new."""
        return self._add("views", [(view.id, _VIEW.dump_json(view), jpeg) for view, jpeg in views])

    def add_mission(self, mission: Mission, photo: bytes) -> None:
        self._add("missions", [(mission.id, _MISSION.dump_json(mission), photo)])

    def _add(self, table: str, rows: list[tuple[str, bytes, bytes]]) -> int:
        with transaction(self._path) as database:
            images = [(key, sha256(facts + jpeg), jpeg) for key, facts, jpeg in rows]
            database.executemany("INSERT OR IGNORE INTO images VALUES (?, ?, ?)", images)
            records = [(key, facts.decode()) for key, facts, _ in rows]
            return database.executemany(f"INSERT OR IGNORE INTO {table} (id, facts) VALUES (?, ?)", records).rowcount

    def views(self, after: int = 0) -> dict[int, View]:
        """The views that arrived after the given number, under their numbers."""
        return self._read("views", _VIEW, after)

    def count(self) -> int:
        with transaction(self._path) as database:
            return int(database.execute("SELECT count(*) FROM views").fetchone()[0])

    def missions(self) -> list[Mission]:
        return list(self._read("missions", _MISSION, 0).values())

    def _read(self, table: str, kind: TypeAdapter[_Record], after: int) -> dict[int, _Record]:
        with transaction(self._path) as database:
            rows = database.execute(
                f"SELECT arrival, facts FROM {table} WHERE arrival > ? ORDER BY 1", (after,)
            ).fetchall()
        try:
            return {arrival: kind.validate_json(facts) for arrival, facts in rows}
        except ValidationError:
            raise DamagedError(f"{self._path} is damaged: `rana store check` lists what is wrong") from None

    def image(self, key: str) -> bytes:
        """The JPEG of a view, or of a mission's goal."""
        with transaction(self._path) as database:
            row = database.execute("SELECT jpeg FROM images WHERE id = ?", (key,)).fetchone()
        if row is None:
            raise RanaError(f"{self.folder} has no picture {key}")
        return bytes(row[0])

    def view_id(self, start: str) -> str:
        """The one id that starts so."""
        start = start.strip().lower()
        with transaction(self._path) as database:
            found = database.execute("SELECT id FROM views WHERE id >= ? ORDER BY id LIMIT 2", (start,)).fetchall()
        found = [key for (key,) in found if key.startswith(start)]
        if len(found) != 1:
            raise RanaError(f"the store has {'several views that start' if found else 'no view'} {start[:40]!r}")
        return str(found[0])

    def rank(self, view: str) -> int:
        """How many views had arrived, with this one."""
        with transaction(self._path) as database:
            query = "SELECT count(*) FROM views WHERE arrival <= (SELECT arrival FROM views WHERE id = ?)"
            return int(database.execute(query, (view,)).fetchone()[0])

    def places(self) -> dict[str, str]:
        """Each name's view."""
        with transaction(self._path) as database:
            return {} if _format(database) < 2 else dict(database.execute("SELECT name, view FROM places ORDER BY key"))

    def place(self, name: str) -> str:
        places = self.places()
        for known, view in places.items():
            if place_key(known) == place_key(name):
                return view
        known = f"there are {', '.join(list(places)[:20])}" if places else "`rana place add` names one"
        raise RanaError(f"no place is called {name[:MOST_NAME]!r}: {known}")

    def require_free(self, name: str) -> None:
        if place_key(name) in map(place_key, self.places()):
            raise RanaError(f"a place is called {name!r} already: remove it first")

    def add_place(self, name: str, view: str) -> None:
        """A store of format 1 becomes one of format 2 in the same transaction. Until then it needs no change."""
        self.require_free(name)
        row = place_key(name), " ".join(name.split()), self.view_id(view)
        with transaction(self._path) as database:
            database.execute("BEGIN IMMEDIATE")
            for statement in _TO_FORMAT_2 if _format(database) < 2 else ():
                database.execute(statement)
            if not database.execute("INSERT OR IGNORE INTO places VALUES (?, ?, ?)", row).rowcount:
                raise RanaError(f"{name!r} was taken just now")

    def remove_place(self, name: str) -> None:
        """Its view stays."""
        self.place(name)
        with transaction(self._path) as database:
            database.execute("DELETE FROM places WHERE key = ?", (place_key(name),))

    def problems(self) -> Iterator[str]:
        """Read everything, and say what is damaged. Each record is a transaction, so recording goes on meanwhile."""
        with transaction(self._path) as database:
            yield from (line for (line,) in database.execute("PRAGMA integrity_check").fetchall() if line != "ok")
        for table in ("views", "missions"):
            with transaction(self._path) as database:
                records = database.execute(f"SELECT id, CAST(facts AS BLOB) FROM {table}").fetchall()
            for key, facts in records:
                with transaction(self._path) as database:
                    row = database.execute("SELECT sha256, jpeg FROM images WHERE id = ?", (key,)).fetchone()
                if row is None or sha256(facts + row[1]) != row[0]:
                    yield f"{table[:-1]} {key} does not match its checksum"
