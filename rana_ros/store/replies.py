"""What a language model's server has answered. It may have cost money, so it lies outside `derived/`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from sqlite3 import Connection

from rana_ros.store.database import transaction

REPLIES = "replies.db"
_SCHEMA = """
CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, reply TEXT NOT NULL, wide INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS sources (view TEXT, key TEXT, PRIMARY KEY (view, key));
CREATE TRIGGER IF NOT EXISTS forgetting AFTER DELETE ON sources
BEGIN DELETE FROM replies WHERE key = old.key OR wide; END;
"""


class Replies:
    """A reply is erased with any view that it speaks of. One that names no views may speak of all."""

    def __init__(self, store_folder: Path) -> None:
        self._path = store_folder / REPLIES

    @contextmanager
    def _open(self) -> Iterator[Connection]:
        with transaction(self._path, create=True) as database:
            database.executescript(_SCHEMA)
            yield database

    def get(self, key: str) -> str | None:
        with self._open() as database:
            return next(
                (reply for (reply,) in database.execute("SELECT reply FROM replies WHERE key = ?", [key])), None
            )

    def put(self, key: str, reply: str, views: Sequence[str]) -> None:
        with self._open() as database:
            database.execute("REPLACE INTO replies VALUES (?, ?, ?)", [key, reply, not views])
            database.executemany("INSERT OR IGNORE INTO sources VALUES (?, ?)", [(view, key) for view in views])
