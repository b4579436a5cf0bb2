"""What a fleet shares, with the same logic in a robot's SQLite and in the site's PostgreSQL.

Every change gets an entry in the `log`, numbered in the order of commits and named by a random token. A `mark` is a
token of another database's log, up to which this one has everything. It is written with the changes that it stands
for, so a database that is restored from a backup gets its old marks back, and asks again for what it lost.
"""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from rana_ros.core.bundle import sha256
from rana_ros.core.errors import RanaError
from rana_ros.store.database import Database, Session, among, found_among

Kind = Literal["view", "tombstone", "place"]


class QuotaError(RanaError):
    def __init__(self, quota: int) -> None:
        super().__init__(f"the quota of {quota} views is reached: raise it, or make room with `rana store forget`")


class Row(NamedTuple):
    """A view or a mission as it is stored."""

    id: str
    facts: str
    sha256: str
    jpeg: bytes

    @classmethod
    def of(cls, key: str, facts: bytes, jpeg: bytes) -> "Row":
        return cls(key, facts.decode(), sha256(facts + jpeg), jpeg)

    @property
    def sound(self) -> bool:
        return isinstance(self.jpeg, bytes) and sha256(str(self.facts).encode() + self.jpeg) == self.sha256


class Naming(NamedTuple):
    """Of two namings with one key the greater wins, whatever the clocks say. A removal has no view."""

    key: str
    version: int
    view: str = ""
    name: str = ""

    def removed(self) -> "Naming":
        return Naming(self.key, self.version + 1)


class Entry(NamedTuple):
    token: str
    kind: Kind
    key: str


@dataclass(frozen=True)
class Changes:
    views: Sequence[Row] = ()
    tombstones: Sequence[str] = ()
    places: Sequence[Naming] = ()


class Records:
    def __init__(self, database: Database) -> None:
        self._database = database

    def apply(self, changes: Changes, marks: tuple[str | None, str] | None = None, quota: int | None = None) -> Changes:
        """All or none, and safe on disk on return. Gives those that were news. `marks` are the old and the new."""
        with self._database.writing() as session:
            # The bulk is sent before the turn is taken, so that a slow link holds nobody up.
            self._put_images(session, sorted(changes.views))
            self._database.take_turn(session)
            news = self._apply(session, changes)
            if quota is not None and news.views and _count(session, "views") > quota:
                raise QuotaError(quota)
            if marks:
                session.execute("DELETE FROM marks WHERE token = ?", [marks[0]])
                session.execute("INSERT INTO marks VALUES (?) ON CONFLICT DO NOTHING", [marks[1]])
        return news

    @staticmethod
    def _put_images(session: Session, rows: Sequence[Row]) -> None:
        images = [(row.id, row.sha256, row.jpeg) for row in rows]
        session.executemany("INSERT INTO images VALUES (?, ?, ?) ON CONFLICT DO NOTHING", images)

    def _apply(self, session: Session, changes: Changes) -> Changes:
        buried = buried_among(session, changes.tombstones)
        tombstones = [key for key in dict.fromkeys(changes.tombstones) if key not in buried]
        session.executemany("INSERT INTO tombstones VALUES (?)", [(key,) for key in tombstones])
        self._erase(session, tombstones)

        offered = {row.id: row for row in reversed(changes.views)}
        among(session, "DELETE FROM images WHERE id IN (...)", [*buried_among(session, [*offered])])
        views = [offered[key] for key in _unknown(session, [row.id for row in changes.views])]
        session.executemany("INSERT INTO views (id, facts) VALUES (?, ?)", [row[:2] for row in views])

        orphans = [Naming(*row) for row in among(session, f"{_NAMINGS} WHERE view IN (...)", tombstones)]
        places = [won for naming in (*orphans, *changes.places) if (won := _name(session, naming))]

        keys = [("tombstone", key) for key in tombstones] + [("view", row.id) for row in views]
        keys += [("place", naming.key) for naming in places]
        ((last,),) = session.execute("SELECT coalesce(max(number), 0) FROM log")
        entries = [(number, uuid.uuid4().hex, *key) for number, key in enumerate(keys, last + 1)]
        session.executemany("INSERT INTO log VALUES (?, ?, ?, ?)", entries)
        return Changes(views, tombstones, places)

    def _erase(self, session: Session, views: Sequence[str]) -> None:
        for table in ("images", "views"):
            among(session, f"DELETE FROM {table} WHERE id IN (...)", views)

    def entries(self, after: str | None, most: int) -> list[Entry] | None:
        """None if this log has no such token."""
        start = "(SELECT number FROM log WHERE token = ?)" if after else "0"
        query = f"SELECT token, kind, key FROM log WHERE number >= {start} ORDER BY number LIMIT ?"
        with self._database.reading() as session:
            found = [Entry(*row) for row in session.execute(query, [after, most + 1] if after else [most])]
        return found if after is None else found[1:] if found else None

    def marks(self, among_these: Sequence[str] | None = None) -> list[str]:
        with self._database.reading() as session:
            if among_these is None:
                return [token for (token,) in session.execute("SELECT token FROM marks")]
            return [*found_among(session, "SELECT token FROM marks WHERE token IN (...)", among_these)]

    def latest(self, tokens: Sequence[str]) -> str | None:
        """Of those that are in this log."""
        with self._database.reading() as session:
            found = among(session, "SELECT number, token FROM log WHERE token IN (...)", tokens)
        return max(found)[1] if found else None

    def unknown(self, views: Sequence[str]) -> list[str]:
        """Those that are neither here nor forgotten."""
        with self._database.reading() as session:
            return _unknown(session, views)

    def rows(self, views: Sequence[str]) -> list[Row]:
        """In that order, less those that are not here."""
        query = "SELECT id, facts, sha256, jpeg FROM views LEFT JOIN images USING (id) WHERE id IN (...)"
        with self._database.reading() as session:
            found = {row[0]: Row(*row) for row in among(session, query, views)}
        return [found[key] for key in views if key in found]

    def namings(self, keys: Sequence[str]) -> list[Naming]:
        with self._database.reading() as session:
            return [Naming(*row) for row in among(session, f"{_NAMINGS} WHERE key IN (...)", keys)]

    def count(self) -> int:
        with self._database.reading() as session:
            return _count(session, "views")

    def count_forgotten(self) -> int:
        with self._database.reading() as session:
            return _count(session, "tombstones")

    def note(self, key: str) -> str | None:
        with self._database.reading() as session:
            return next(
                (str(value) for (value,) in session.execute("SELECT value FROM notes WHERE key = ?", [key])), None
            )

    def set_note(self, key: str, value: str) -> None:
        if self.note(key) != value:
            with self._database.writing() as session:
                statement = "INSERT INTO notes VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET value = excluded.value"
                session.execute(statement, [key, value])


_NAMINGS = "SELECT key, version, view, name FROM places"


def _count(session: Session, table: str) -> int:
    ((count,),) = session.execute(f"SELECT count(*) FROM {table}")
    return int(count)


def buried_among(session: Session, views: Sequence[str]) -> set[str]:
    return found_among(session, "SELECT id FROM tombstones WHERE id IN (...)", views)


def _unknown(session: Session, views: Sequence[str]) -> list[str]:
    known = found_among(session, "SELECT id FROM views WHERE id IN (...)", views) | buried_among(session, views)
    return [key for key in dict.fromkeys(views) if key not in known]


def _name(session: Session, naming: Naming) -> Naming | None:
    """The naming as it was written, or None if it lost. One whose view is forgotten counts as its own removal."""
    naming = naming.removed() if buried_among(session, [naming.view]) else naming
    if any(Naming(*row) >= naming for row in session.execute(f"{_NAMINGS} WHERE key = ?", [naming.key])):
        return None
    session.execute("DELETE FROM places WHERE key = ?", [naming.key])
    session.execute("INSERT INTO places (key, version, view, name) VALUES (?, ?, ?, ?)", naming)
    return naming
