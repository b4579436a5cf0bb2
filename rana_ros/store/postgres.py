"""A connection to the fleet's PostgreSQL."""

import ipaddress
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from rana_ros.core.errors import RanaError
from rana_ros.core.settings import PASSWORD_ADVICE
from rana_ros.store.database import Session

_NOTICING_LOSS = {
    "connect_timeout": "5",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "keepalives_count": "3",
    "tcp_user_timeout": "15000",
    "application_name": "rana_ros",
}
_LIMITS = "SET idle_in_transaction_session_timeout = '15s'; SET lock_timeout = '20s'; SET synchronous_commit = on"
"""A robot that vanishes in the middle of its turn holds the others up for no longer."""


class ServerError(RanaError):
    """The server was not reached, or refused. It may well work later."""


def connection_options(url: str) -> dict[str, Any]:
    """libpq would fall back to plain text, so beyond loopback TLS is required unless `sslmode` says otherwise."""
    try:
        given = conninfo_to_dict(url)
    except psycopg.Error:  # Its message quotes the text, which may hold a secret.
        raise RanaError("fleet.url is not a PostgreSQL address, such as postgresql://robot1@server/rana") from None
    if any("password" in name for name in given):
        raise RanaError(PASSWORD_ADVICE)
    # libpq adds what the environment and a service file say, and then fails on this option before it connects.
    probe = psycopg.pq.PGconn.connect_start(make_conninfo(url, target_session_attrs="unknown").encode())
    known = {option.keyword.decode(): os.fsdecode(option.val or b"") for option in probe.info}
    probe.finish()
    local = all(map(_is_local, (known["hostaddr"] or known["host"]).split(",")))
    tls = {"sslmode": "require"} if known["sslmode"] in ("", "allow", "prefer") and not local else {}
    return {**_NOTICING_LOSS, **given, **tls, "client_encoding": "utf8"}


def _is_local(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host in ("", "localhost") or host[0] in "/@"


class _Session:
    def __init__(self, connection: psycopg.Connection) -> None:
        self._cursor = connection.cursor(binary=True)

    def execute(self, statement: str, values: Sequence[Any] = (), /) -> list[Any]:
        self._cursor.execute(statement.replace("?", "%s"), values)
        return self._cursor.fetchall() if self._cursor.description else []

    def executemany(self, statement: str, rows: Iterable[Sequence[Any]], /) -> None:
        if rows := list(rows):
            self._cursor.executemany(statement.replace("?", "%s"), rows)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        raise ServerError(f"the fleet's server: {' '.join(str(error).split('Multiple')[0].split())}") from None


class Postgres:
    """For one thread. After an error, make another."""

    def __init__(self, url: str) -> None:
        with _explained():
            self.connection = psycopg.connect(autocommit=True, **connection_options(url))
            self.connection.execute(_LIMITS)

    @contextmanager
    def reading(self) -> Iterator[Session]:
        with _explained():
            yield _Session(self.connection)

    @contextmanager
    def writing(self) -> Iterator[Session]:
        with _explained(), self.connection.transaction():
            yield _Session(self.connection)

    def take_turn(self, session: Session) -> None:
        """A sequence's values are not given in the order of commits, so the log is numbered under this lock."""
        session.execute("LOCK TABLE marks IN EXCLUSIVE MODE")
