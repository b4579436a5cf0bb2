"""The store's disposable part: one model's features and links, so that they are computed once."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from sqlite3 import Connection
from typing import Any

import numpy as np

from rana_ros.core.geometry import Array
from rana_ros.store.database import DamagedError, transaction

_VERSION = 1
_SCHEMA = """
CREATE TABLE IF NOT EXISTS summaries (view TEXT PRIMARY KEY, summary BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS features (view TEXT PRIMARY KEY, features BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS linked (view TEXT PRIMARY KEY);
CREATE TABLE IF NOT EXISTS links (a TEXT, b TEXT, x, y, yaw, sigma_m, sigma_rad, confidence, PRIMARY KEY (a, b));
"""
LinkRow = tuple[str, str, float, float, float, float, float, float]


@dataclass(frozen=True)
class Cached:
    summaries: dict[str, Array]
    linked: set[str]
    links: list[LinkRow]


class Derived:
    def __init__(self, store_folder: Path, checksum: str) -> None:
        self._path = store_folder / "derived" / f"{checksum}-{_VERSION}.db"

    @contextmanager
    def _open(self) -> Iterator[Connection]:
        self._path.parent.mkdir(exist_ok=True)
        with transaction(self._path, create=True) as database:
            database.executescript(_SCHEMA)
            yield database

    def _select(self, query: str, *values: str) -> list[Any]:
        """A missing file holds nothing, and a damaged one is thrown away."""
        try:
            if self._path.exists():
                with self._open() as database:
                    return database.execute(query, values).fetchall()
        except DamagedError:
            self._path.unlink(missing_ok=True)
        return []

    def load(self) -> Cached:
        """All that is kept in memory."""
        # Links are read first: if they prove damaged, no view may be left marked as linked.
        links = self._select("SELECT * FROM links ORDER BY rowid")
        return Cached(
            {view: np.frombuffer(data, "<f4") for view, data in self._select("SELECT * FROM summaries")},
            {view for (view,) in self._select("SELECT * FROM linked")},
            links,
        )

    def add_features(self, rows: list[tuple[str, Array, bytes]]) -> None:
        with self._open() as database:
            for view, summary, features in rows:
                database.execute("REPLACE INTO summaries VALUES (?, ?)", (view, summary.astype("<f4").tobytes()))
                database.execute("REPLACE INTO features VALUES (?, ?)", (view, features))

    def features(self, view: str) -> bytes | None:
        return next((data for (data,) in self._select("SELECT features FROM features WHERE view = ?", view)), None)

    def add_links(self, views: list[str], links: list[LinkRow]) -> None:
        with self._open() as database:
            database.executemany("REPLACE INTO links VALUES (?, ?, ?, ?, ?, ?, ?, ?)", links)
            database.executemany("REPLACE INTO linked VALUES (?)", [(view,) for view in views])
