"""The store's disposable part: what one model has made of the views, so that it is computed once."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from sqlite3 import Connection
from typing import Any, NamedTuple

from rana_ros.core.bundle import sha256
from rana_ros.store.database import DamagedError, among, transaction
from rana_ros.store.replies import REPLIES

PAGE = 512
"""Summaries and links lie scattered among the features, so those of so many views are also kept together."""
_VERSION = 1
_SCHEMA = """
CREATE TABLE IF NOT EXISTS summaries (view TEXT PRIMARY KEY, summary BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS features (view TEXT PRIMARY KEY, features BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS linked (view TEXT PRIMARY KEY);
CREATE TABLE IF NOT EXISTS links (a TEXT, b TEXT, x, y, yaw, sigma_m, sigma_rad, confidence, PRIMARY KEY (a, b));
CREATE INDEX IF NOT EXISTS links_to ON links (b);
CREATE TABLE IF NOT EXISTS pages (key TEXT PRIMARY KEY, page BLOB NOT NULL);
CREATE TRIGGER IF NOT EXISTS forgetting AFTER DELETE ON summaries BEGIN DELETE FROM pages; END;
CREATE TABLE IF NOT EXISTS poses (view TEXT NOT NULL, x, y, yaw, component);
"""
_VIEW_COLUMNS = """
SELECT tables.name, columns.name FROM sqlite_master AS tables, pragma_table_info(tables.name) AS columns
WHERE tables.type = 'table' AND columns.name IN ('view', 'a', 'b')
"""
LinkRow = tuple[str, str, float, float, float, float, float, float]


class Encoded(NamedTuple):
    """The `summary` is the part that stays in memory."""

    view: str
    summary: bytes
    features: bytes


def erase_derived(store_folder: Path, views: Sequence[str]) -> None:
    """From every file, whatever made it: a column named `view`, `a` or `b` holds the id of a view."""
    for path in [*sorted(store_folder.glob("derived/*.db")), *store_folder.glob(REPLIES)] if views else ():
        try:
            with transaction(path) as database:
                database.execute("CREATE TEMP TABLE forgotten (id TEXT PRIMARY KEY)")
                database.execute("BEGIN IMMEDIATE")
                database.executemany("INSERT INTO forgotten VALUES (?)", [(view,) for view in views])
                for table, column in database.execute(_VIEW_COLUMNS).fetchall():
                    database.execute(f'DELETE FROM "{table}" WHERE {column} IN forgotten')
        except DamagedError:
            path.unlink(missing_ok=True)


class Cache:
    """A file under `derived/`. A missing one holds nothing, and a damaged one is thrown away."""

    def __init__(self, store_folder: Path, name: str, schema: str) -> None:
        self._path, self._schema = store_folder / "derived" / f"{name}.db", schema

    @contextmanager
    def open(self) -> Iterator[Connection]:
        self._path.parent.mkdir(exist_ok=True)
        try:
            with transaction(self._path, create=True) as database:
                database.executescript(self._schema)
                yield database
        except DamagedError:
            self._path.unlink(missing_ok=True)
            raise

    def select(self, query: str, *values: Any, views: Sequence[str] | None = None) -> list[Any]:
        """With `views`, the query has `IN (...)`."""
        try:
            if self._path.exists():
                with self.open() as database:
                    return list(database.execute(query, values)) if views is None else among(database, query, views)
        except DamagedError:
            pass
        return []


def _key(name: str, views: Sequence[str]) -> str:
    return sha256(" ".join([name, *views]).encode())


class Derived(Cache):
    """Features, links, and a large store's layout."""

    def __init__(self, store_folder: Path, model: str) -> None:
        super().__init__(store_folder, f"{model}-{_VERSION}", _SCHEMA)
        self.model = model

    def links(self, views: Sequence[str]) -> list[LinkRow]:
        """Those of which one of these views is the later."""
        return self.select("SELECT * FROM links WHERE b IN (...)", views=views)

    def linked(self) -> set[str]:
        return {view for (view,) in self.select("SELECT * FROM linked")}

    def poses(self) -> list[tuple[str, float, float, float, int]]:
        """Of the layout that was last kept, in the order of its views."""
        return self.select("SELECT * FROM poses ORDER BY rowid")

    def keep_poses(self, rows: Iterable[Sequence[Any]]) -> None:
        with self.open() as database:
            database.execute("DELETE FROM poses")
            database.executemany("INSERT INTO poses VALUES (?, ?, ?, ?, ?)", rows)

    def count_linked(self) -> int:
        return sum(count for (count,) in self.select("SELECT count(*) FROM linked"))

    def summaries(self, views: Sequence[str], size: int) -> dict[str, bytes]:
        """One of another size counts as none."""
        rows = self.select("SELECT * FROM summaries WHERE view IN (...)", views=views)
        return {view: summary for view, summary in rows if len(summary) == size}

    def page(self, name: str, views: Sequence[str]) -> bytes | None:
        found = self.select("SELECT * FROM pages WHERE key = ?", _key(name, views)) if len(views) == PAGE else []
        return next((page for _, page in found), None)

    def add_page(self, name: str, views: Sequence[str], page: bytes) -> None:
        """Only of a whole page of views, none of which has been forgotten meanwhile."""
        statement = "REPLACE INTO pages SELECT ?, ? WHERE ? = (SELECT count(*) FROM summaries WHERE view IN (...))"
        if len(views) == PAGE:
            with self.open() as database:
                among(database, statement, views, _key(name, views), page, PAGE)

    def encoded(self, views: Sequence[str]) -> list[Encoded]:
        query = "SELECT view, summary, features FROM summaries JOIN features USING (view) WHERE view IN (...)"
        return [Encoded(*row) for row in self.select(query, views=views)]

    def encoded_after(self, number: int, most: int) -> dict[int, str]:
        """Views, in the order in which they were encoded."""
        return dict(self.select("SELECT rowid, view FROM summaries WHERE rowid > ? ORDER BY 1 LIMIT ?", number, most))

    def add_encoded(self, rows: Sequence[Encoded]) -> None:
        if rows:
            with self.open() as database:
                database.executemany("REPLACE INTO summaries VALUES (?, ?)", [row[:2] for row in rows])
                database.executemany("REPLACE INTO features VALUES (?, ?)", [row[::2] for row in rows])

    def features(self, view: str) -> bytes | None:
        return next((data for (data,) in self.select("SELECT features FROM features WHERE view = ?", view)), None)

    def add_links(self, views: list[str], links: list[LinkRow]) -> None:
        with self.open() as database:
            database.executemany("REPLACE INTO links VALUES (?, ?, ?, ?, ?, ?, ?, ?)", links)
            database.executemany("REPLACE INTO linked VALUES (?)", [(view,) for view in views])
