"""A robot's store: a folder whose database holds views, missions and named places. See `docs/store.md`."""

import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from rana_ros.core.bundle import sha256
from rana_ros.core.errors import RanaError
from rana_ros.core.values import Mission, View
from rana_ros.store.database import DamagedError, Session, among
from rana_ros.store.derived import erase_derived
from rana_ros.store.records import Changes, Naming, Records, Row, buried_among
from rana_ros.store.sqlite import Sqlite

VIEW, _MISSION = TypeAdapter(View), TypeAdapter(Mission)
_Record = TypeVar("_Record")
MOST_NAME = 100
_CHECKED_AT_ONCE = 100
_UNDEAD = "SELECT id FROM images JOIN tombstones USING (id)"


def place_key(name: str) -> str:
    """Names that differ only in case, spacing or Unicode form are one name."""
    name = " ".join(name.split())
    if not (0 < len(name) <= MOST_NAME and name.isprintable()):
        raise RanaError(f"a place's name must be from 1 to {MOST_NAME} printable characters")
    return unicodedata.normalize("NFKC", name).casefold()


class Store(Records):
    def __init__(self, folder: Path, create: bool = False) -> None:
        file = Sqlite(folder, create)
        super().__init__(file)
        self.folder, self.path, self.format = folder, file.path, file.format

    def add_views(self, views: Iterable[tuple[View, bytes]], quota: int | None = None) -> int:
        """All or none, and safe on disk on return. Gives the number that were new, and had not been forgotten."""
        rows = [Row.of(view.id, VIEW.dump_json(view), jpeg) for view, jpeg in views]
        return len(self.apply(Changes(views=rows), quota=quota).views)

    def quota(self, own: int) -> int:
        """The site's, once the store has been in a fleet."""
        return int(self.note("quota") or own)

    def add_mission(self, mission: Mission, photo: bytes) -> None:
        row = Row.of(mission.id, _MISSION.dump_json(mission), photo)
        with self._database.writing() as session:
            if not buried_among(session, mission.goal_views):
                self._put_images(session, [row])
                session.execute("INSERT INTO missions (id, facts) VALUES (?, ?) ON CONFLICT DO NOTHING", row[:2])

    def forget(self, views: Sequence[str]) -> None:
        self.apply(Changes(tombstones=views))
        self.erase_derived()

    def _erase(self, session: Session, views: Sequence[str]) -> None:
        super()._erase(session, views)
        for table in ("missions", "images") if (missions := self._missions_to(session, set(views))) else ():
            among(session, f"DELETE FROM {table} WHERE id IN (...)", missions)

    def missions_to(self, views: Collection[str]) -> list[str]:
        """They are forgotten with those views, since their photos may be copies."""
        with self._database.reading() as session:
            return self._missions_to(session, views)

    def _missions_to(self, session: Session, views: Collection[str]) -> list[str]:
        missions = self._missions(session) if views else ()
        return [mission.id for mission in missions if any(view in views for view in mission.goal_views)]

    def erase_derived(self) -> None:
        """All that was computed from forgotten views, by any model. Quick when there is none."""
        with self._database.reading() as session:
            forgotten = [key for (key,) in session.execute("SELECT id FROM tombstones")]
        erase_derived(self.folder, forgotten)

    def views(self) -> dict[int, View]:
        """Under the numbers in whose order they arrived."""
        return {number: self.parse_view(facts) for number, _, facts in self.arrivals()}

    def arrivals(self, after: int = 0, most: int | None = None) -> list[tuple[int, str, str]]:
        """The number, id and unparsed facts of each view that arrived after the given number."""
        query = "SELECT arrival, id, facts FROM views WHERE arrival > ? ORDER BY 1 LIMIT ?"
        with self._database.reading() as session:
            return list(session.execute(query, [after, -1 if most is None else most]))

    def parse_view(self, facts: str) -> View:
        return self._parse(VIEW, facts)

    def missions(self) -> list[Mission]:
        with self._database.reading() as session:
            return self._missions(session)

    def _missions(self, session: Session) -> list[Mission]:
        rows = session.execute("SELECT facts FROM missions ORDER BY arrival")
        return [self._parse(_MISSION, facts) for (facts,) in rows]

    def _parse(self, kind: TypeAdapter[_Record], facts: str) -> _Record:
        try:
            return kind.validate_json(facts)
        except ValidationError:
            raise DamagedError(f"{self.path} is damaged: `rana store check` lists what is wrong") from None

    def image(self, key: str) -> bytes:
        """The JPEG of a view, or of a mission's goal."""
        with self._database.reading() as session:
            for (jpeg,) in session.execute("SELECT jpeg FROM images WHERE id = ?", [key]):
                return bytes(jpeg)
        raise RanaError(f"{self.folder} has no picture {key}")

    def view_id(self, start: str) -> str:
        """The one id that starts so."""
        start = start.strip().lower()
        with self._database.reading() as session:
            rows = session.execute("SELECT id FROM views WHERE id >= ? ORDER BY id LIMIT 2", [start])
            found = [key for (key,) in rows if key.startswith(start)]
        if len(found) != 1:
            raise RanaError(f"the store has {'several views that start' if found else 'no view'} {start[:40]!r}")
        return str(found[0])

    def rank(self, view: str) -> int:
        """How many views had arrived, with this one."""
        query = "SELECT count(*) FROM views WHERE arrival <= (SELECT arrival FROM views WHERE id = ?)"
        with self._database.reading() as session:
            ((rank,),) = session.execute(query, [view])
        return int(rank)

    def places(self) -> dict[str, str]:
        """Each name's view."""
        with self._database.reading() as session:
            return dict(session.execute("SELECT name, view FROM places JOIN views ON view = id ORDER BY key"))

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
        view = self.view_id(view)
        with self._database.writing() as session:
            self.require_free(name)
            self._rename(session, place_key(name), view, " ".join(name.split()))

    def remove_place(self, name: str) -> None:
        """Its view stays."""
        self.place(name)
        with self._database.writing() as session:
            self._rename(session, place_key(name), "", "")

    def _rename(self, session: Session, key: str, view: str, name: str) -> None:
        ((version,),) = session.execute("SELECT coalesce(max(version), 0) FROM places WHERE key = ?", [key])
        self._apply(session, Changes(places=[Naming(key, version + 1, view, name)]))

    def problems(self) -> Iterator[str]:
        """Read everything, and say what is damaged. Its transactions are short, so recording goes on meanwhile."""
        with self._database.reading() as session:
            lines = [line for (line,) in session.execute("PRAGMA integrity_check") if line != "ok"]
            lines += [f"view {key} was forgotten" for (key,) in session.execute(_UNDEAD)]
        yield from lines
        for table in ("views", "missions"):
            with self._database.reading() as session:
                keys = [key for (key,) in session.execute(f"SELECT id FROM {table}")]
            query = f"SELECT id, CAST(facts AS BLOB), sha256, jpeg FROM {table} LEFT JOIN images USING (id)"
            for start in range(0, len(keys), _CHECKED_AT_ONCE):
                with self._database.reading() as session:
                    rows = among(session, f"{query} WHERE id IN (...)", keys[start : start + _CHECKED_AT_ONCE])
                for key, facts, checksum, jpeg in rows:
                    if not isinstance(jpeg, bytes) or sha256(facts + jpeg) != checksum:
                        yield f"{table[:-1]} {key} does not match its checksum"
