"""A site: one schema on the fleet's server, and one role that may use it."""

import re
from collections.abc import Sequence

from rana_ros.core.errors import RanaError
from rana_ros.core.settings import QUOTA
from rana_ros.store.database import Session, among, found_among
from rana_ros.store.derived import Encoded
from rana_ros.store.postgres import Postgres
from rana_ros.store.records import Records
from rana_ros.store.schema import FORMAT, require_readable, tables

_PREFIX = "site_"
_NAME = "[a-z0-9_]{1,50}"
_REACHABLE = f"""
SELECT substr(nspname, {len(_PREFIX) + 1}), nspname = current_schema() FROM pg_namespace
WHERE nspname ~ '^{_PREFIX}{_NAME}$' AND has_schema_privilege(oid, 'USAGE') ORDER BY 1
"""
_GRANTS = {
    "SELECT": "notes",
    "SELECT, INSERT": "tombstones, log",
    "SELECT, INSERT, DELETE": "views, images, features, places, marks",
}


def make_site(url: str, name: str, quota: int | None) -> tuple[str, int]:
    """Gives the role whose members may use it, and its quota. Of a site that exists, only the quota can change."""
    if not re.fullmatch(_NAME, name):
        raise RanaError("a site's name is up to 50 of the characters a to z, 0 to 9 and _")
    database, schema = Postgres(url), _PREFIX + name
    with database.connection, database.writing() as session:
        session.execute(f"SET search_path TO {schema}")
        if not list(session.execute("SELECT 1 FROM pg_namespace WHERE nspname = ?", [schema])):
            if not list(session.execute("SELECT 1 FROM pg_roles WHERE rolname = ?", [schema])):
                session.execute(f"CREATE ROLE {schema}")
            grants = [f"GRANT {rights} ON {names} TO {schema}" for rights, names in _GRANTS.items()]
            for statement in (f"CREATE SCHEMA {schema}", *tables(server=True), *grants):
                session.execute(statement)
            session.execute(f"GRANT USAGE ON SCHEMA {schema} TO {schema}")
            for table, column in (("images", "jpeg"), ("features", "features")):  # They do not compress.
                session.execute(f"ALTER TABLE {table} ALTER {column} SET STORAGE EXTERNAL")
            session.executemany("INSERT INTO notes VALUES (?, ?)", [("format", str(FORMAT)), ("quota", str(QUOTA))])
        if quota is not None:
            session.execute("UPDATE notes SET value = ? WHERE key = 'quota'", [str(quota)])
        return schema, _quota(session, name)


def _quota(session: Session, name: str) -> int:
    notes = dict(session.execute("SELECT key, value FROM notes"))
    require_readable(f"the site {name}", int(notes["format"]))
    return int(notes["quota"])


class Site(Records):
    """The one that the address's role reaches."""

    def __init__(self, url: str) -> None:
        database = Postgres(url)
        super().__init__(database)
        self.close = database.connection.close
        try:
            with database.reading() as session:
                self.name = _choose(dict(session.execute(_REACHABLE)))
                session.execute(f"SET search_path TO {_PREFIX}{self.name}")
            self.quota()
        except RanaError:
            self.close()
            raise

    def quota(self) -> int:
        """Raises if a newer release has taken the site over."""
        with self._database.reading() as session:
            return _quota(session, self.name)

    def _erase(self, session: Session, views: Sequence[str]) -> None:
        super()._erase(session, views)
        among(session, "DELETE FROM features WHERE view IN (...)", views)

    def encoded(self, model: str, views: Sequence[str]) -> list[Encoded]:
        query = "SELECT view, summary, features FROM features WHERE model = ? AND view IN (...)"
        with self._database.reading() as session:
            return [Encoded(*row) for row in among(session, query, views, model)]

    def unencoded(self, model: str, views: Sequence[str]) -> list[str]:
        with self._database.reading() as session:
            known = found_among(session, "SELECT view FROM features WHERE model = ? AND view IN (...)", views, model)
            known |= found_among(session, "SELECT id FROM tombstones WHERE id IN (...)", views)
        return [view for view in views if view not in known]

    def add_encoded(self, model: str, rows: Sequence[Encoded]) -> None:
        with self._database.writing() as session:
            statement = (
                "INSERT INTO features (model, view, summary, features) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING"
            )
            session.executemany(statement, [(model, *row) for row in sorted(rows)])
            self._database.take_turn(session)
            statement = "DELETE FROM features WHERE view IN (SELECT id FROM tombstones WHERE id IN (...))"
            among(session, statement, [row.view for row in rows])


def _choose(sites: dict[str, bool]) -> str:
    """Each says whether the search path names it."""
    chosen = [name for name, current in sites.items() if current] or list(sites)
    if not chosen:
        raise RanaError("this role reaches no site: make one with `rana store site`, and grant its role to this one")
    if len(chosen) > 1:
        advice = f"add ?options=-csearch_path%3D{_PREFIX}{chosen[0]} to its address"
        raise RanaError(f"this role reaches {len(chosen)} sites: give each robot a role of one, or {advice}")
    return chosen[0]
