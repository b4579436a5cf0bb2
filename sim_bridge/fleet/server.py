"""A PostgreSQL server of our own on loopback, for the demo, the tests and the fault benchmark."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from glob import glob
from pathlib import Path
from typing import Any

import psutil
import psycopg
from natsort import natsort_key
from typing_extensions import Self

from rana_ros.core.errors import RanaError
from rana_ros.store.site import make_site

_START_S = 60


def find_programs() -> Path | None:
    """Debian keeps them off the path."""
    found = max(glob("/usr/lib/postgresql/*/bin/initdb"), key=natsort_key, default=shutil.which("initdb"))
    return Path(found).resolve().parent if found else None


class Server:
    """Use it in a `with` block, during which PGPASSFILE holds its roles' random password. Its data goes with it."""

    def __init__(self) -> None:
        if (programs := find_programs()) is None:
            raise RanaError("this starts a PostgreSQL server: install one, as with `sudo apt install postgresql`")
        self._programs, self._password = programs, secrets.token_hex(16)
        self._user: dict[str, Any] = {"user": "nobody"} if os.geteuid() == 0 else {}  # It refuses to run as root.
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        self._folder, self._passfile = Path(tempfile.mkdtemp(prefix="rana-postgres-")), os.environ.get("PGPASSFILE")
        self._data = self._folder / "data"
        try:
            (self._folder / "pgpass").touch(0o600)
            (self._folder / "pgpass").write_text(f"*:{self.port}:*:*:{self._password}\n")
            (self._folder / "password").write_text(self._password)
            if self._user:
                shutil.chown(self._folder, **self._user)
            options = "--username=admin", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C"
            command = [str(self._programs / "initdb"), "--no-sync", *options, "data"]
            made = subprocess.run(command, cwd=self._folder, capture_output=True, text=True, **self._user)
            if made.returncode:
                raise RanaError(f"initdb failed: {' '.join(made.stderr.split())}")
            os.environ["PGPASSFILE"] = str(self._folder / "pgpass")
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        shutil.rmtree(self._folder)
        os.environ.pop("PGPASSFILE", None)
        os.environ.update({"PGPASSFILE": self._passfile} if self._passfile else {})

    def url(self, role: str = "admin") -> str:
        return f"postgresql://{role}@127.0.0.1:{self.port}/postgres"

    def execute(self, statement: str) -> list[Any]:
        with psycopg.connect(self.url(), autocommit=True, connect_timeout=5) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else []

    def add_site(self, name: str, quota: int | None = None) -> str:
        """Gives the address for its robots."""
        role, _ = make_site(self.url(), name, quota)
        self.execute(f"CREATE ROLE robot_{name} LOGIN PASSWORD '{self._password}' IN ROLE {role}")
        return self.url(f"robot_{name}")

    def start(self) -> None:
        settings = f"--port={self.port}", "--listen_addresses=127.0.0.1", "--unix_socket_directories="
        with (self._folder / "log").open("ab") as log:
            command = [str(self._programs / "postgres"), "-D", "data", *settings]
            self._process = subprocess.Popen(command, cwd=self._folder, stdout=log, stderr=log, **self._user)
        deadline_s = time.monotonic() + _START_S
        while self._process.poll() is None and time.monotonic() < deadline_s:
            try:
                self.execute("SELECT 1")
                return
            except psycopg.OperationalError:
                time.sleep(0.05)
        raise RanaError(f"PostgreSQL did not start: {(self._folder / 'log').read_text(errors='replace')[-300:]}")

    def stop(self) -> None:
        """At once, with no checkpoint, so that the next start is a recovery from a crash."""
        if self._process:
            self._process.send_signal(signal.SIGQUIT)
            self._process.wait()

    def cut_connections(self) -> None:
        self.execute("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'rana_ros'")

    def back_up(self) -> None:
        self._replace(self._data, self._folder / "backup")

    def restore(self) -> None:
        self._replace(self._folder / "backup", self._data)

    def _replace(self, source: Path, target: Path) -> None:
        self.stop()
        shutil.rmtree(target, ignore_errors=True)
        subprocess.run(["cp", "-a", source, target], check=True)
        self.start()

    def cpu_s(self) -> float:
        """Of the server and its open connections."""
        assert self._process
        server = psutil.Process(self._process.pid)
        return float(sum(sum(one.cpu_times()[:2]) for one in (server, *server.children())))
