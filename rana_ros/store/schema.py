"""The store's tables, and the steps from each released format to the next. `docs/store.md` describes them."""

from rana_ros.core.errors import RanaError

FORMAT = 3
_NEW_IN_3 = {
    "tombstones": "id TEXT PRIMARY KEY",
    "log": "number BIGINT PRIMARY KEY, token TEXT NOT NULL UNIQUE, kind TEXT NOT NULL, key TEXT NOT NULL",
    "marks": "token TEXT PRIMARY KEY",
    "notes": "key TEXT PRIMARY KEY, value TEXT NOT NULL",
}
_PLACES = "key TEXT PRIMARY KEY, name TEXT NOT NULL, view TEXT NOT NULL"
_VERSION = "version BIGINT NOT NULL DEFAULT 1"
_RECORD = "id TEXT NOT NULL UNIQUE, facts TEXT NOT NULL"

MIGRATIONS = {
    1: [f"CREATE TABLE places ({_PLACES})"],
    2: [
        *(f"CREATE TABLE {name} ({columns})" for name, columns in _NEW_IN_3.items()),
        f"ALTER TABLE places ADD COLUMN {_VERSION}",
        "INSERT INTO log SELECT arrival, lower(hex(randomblob(16))), 'view', id FROM views",
        """INSERT INTO log SELECT (SELECT coalesce(max(arrival), 0) FROM views) + rowid, lower(hex(randomblob(16))),
           'place', key FROM places""",
    ],
}
"""From each format, in SQLite."""


def stand_ins(version: int) -> list[str]:
    """Empty tables for those that an older format lacks, so that it can be read as it is."""
    lacking = (_NEW_IN_3 if version < 3 else {}) | ({"places": _PLACES} if version < 2 else {})
    return [f"CREATE TEMP TABLE {name} ({columns})" for name, columns in lacking.items()]


def tables(server: bool) -> list[str]:
    """A robot keeps its missions to itself, and its features in `derived/`."""
    arrival = "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY" if server else "INTEGER PRIMARY KEY AUTOINCREMENT"
    blob = "BYTEA NOT NULL" if server else "BLOB NOT NULL"
    features = f"view TEXT, model TEXT, summary {blob}, features {blob}, PRIMARY KEY (view, model)"
    columns = {
        "views": f"arrival {arrival}, {_RECORD}",
        "images": f"id TEXT PRIMARY KEY, sha256 TEXT NOT NULL, jpeg {blob}",
        "places": f"{_PLACES}, {_VERSION}",
        **_NEW_IN_3,
        **({"features": features} if server else {"missions": f"arrival {arrival}, {_RECORD}"}),
    }
    return [f"CREATE TABLE {name} ({text})" for name, text in columns.items()]


def require_readable(name: object, version: int) -> None:
    if version > FORMAT:
        raise RanaError(f"{name} has format {version}, and this release reads up to {FORMAT}: upgrade rana_ros")
