"""Starting habitat-sim's process, and calling it."""

import os
import subprocess
import sys
import tempfile
import weakref
from functools import cache
from multiprocessing import Pipe
from pathlib import Path
from typing import IO, Any

from rana_ros.core.errors import RanaError

PYTHON = "RANA_HABITAT_PYTHON"
_HOW = (
    "install habitat-sim 0.3 in an environment of its own, as with `conda create -n habitat -c conda-forge "
    f"-c aihabitat python=3.9 habitat-sim=0.3.3 headless`, and set {PYTHON} to that environment's python"
)


@cache
def require_habitat() -> None:
    """So that its absence is named before any work starts."""
    Link()


def gpu() -> int:
    """Without a GPU, any number but -1 ends Habitat's process."""
    return int(os.environ.get("LOCAL_RANK", 0)) if Path("/dev/nvidiactl").exists() else -1


def _end(process: "subprocess.Popen[bytes]", log: IO[bytes]) -> None:
    process.kill()
    process.wait()
    log.close()


class Link:
    """One process for each scene: habitat-sim aborts when one of two simulators in a process is closed."""

    def __init__(self) -> None:
        python = os.path.expanduser(os.environ.get(PYTHON) or sys.executable)
        environment = {"MAGNUM_LOG": "quiet", "HABITAT_SIM_LOG": "quiet", **os.environ}
        if python != sys.executable:  # A sourced ROS puts its own Python's packages there.
            environment = {
                name: value for name, value in environment.items() if name not in ("PYTHONPATH", "PYTHONHOME")
            }
        self._connection, theirs = Pipe()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        with theirs:
            try:
                self._process = subprocess.Popen(
                    [python, str(Path(__file__).with_name("habitat_worker.py")), str(theirs.fileno())],
                    stdin=subprocess.DEVNULL,
                    stdout=self._log,
                    stderr=self._log,
                    pass_fds=[theirs.fileno()],
                    env=environment,
                    start_new_session=True,  # Ctrl-C is for the caller, whose end closes the pipe.
                )
            except OSError as error:
                raise RanaError(f"cannot run {python} ({error.strerror}): {_HOW}") from None
        weakref.finalize(self, _end, self._process, self._log)
        try:
            version = self._connection.recv()
        except EOFError:
            raise RanaError(f"{python} cannot import habitat-sim ({self._last_words(1)}): {_HOW}") from None
        if not version.startswith("0.3."):
            raise RanaError(f"{python} has habitat-sim {version}: {_HOW}")

    def __call__(self, name: str, *arguments: Any) -> Any:
        try:
            self._connection.send((name, arguments))
            worked, answer = self._connection.recv()
        except (EOFError, ConnectionError):
            raise RanaError(f"habitat-sim ended in `{name}`: {self._last_words(3)}") from None
        if not worked:
            raise RanaError(f"habitat-sim failed in `{name}`: {answer.strip().splitlines()[-1]}")
        return answer

    def _last_words(self, lines: int) -> str:
        code = self._process.wait()
        self._log.seek(0)
        return " ".join(self._log.read().decode(errors="replace").strip().splitlines()[-lines:]) or f"exit code {code}"
