"""Breaking things on purpose, and counting what was lost."""

import random
import resource
import shutil
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from rana_ros.core.errors import RanaError
from rana_ros.store.site import Site
from rana_ros.store.store import Store
from sim_bridge.fleet.server import Server

Progress = Callable[[float, float], None]
_SETTLE_S = 600


class Writer:
    """A process of `writer.py`, and all that it and its forerunners have acknowledged."""

    def __init__(self, folder: Path, count: int, size: int, pause_s: float = 0.0, url: str | None = None) -> None:
        self.folder, self._count, self._options = folder, count, [str(size), str(pause_s), *([url] if url else [])]
        self._log, self.errors = folder.with_suffix(".acknowledged"), folder.with_suffix(".errors")
        self._log.touch()
        self.start()

    def acknowledged(self) -> list[str]:
        return self._log.read_text().split()

    def start(self) -> None:
        left = self._count - len(self.acknowledged())
        command = [sys.executable, "-m", "sim_bridge.fleet.writer", str(self.folder), str(left), *self._options]
        with self._log.open("ab") as log, self.errors.open("ab") as errors:
            self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log, stderr=errors)

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()

    def await_more(self) -> None:
        """Or its end."""
        count = len(self.acknowledged())
        while len(self.acknowledged()) == count and self.process.poll() is None:
            time.sleep(0.005)


def _audit(folder: Path, acknowledged: set[str]) -> Counter[str]:
    ids = [view.id for view in Store(folder).views().values()]
    check = subprocess.run(
        [Path(sys.executable).with_name("rana"), "store", "check", "--store", folder], capture_output=True
    )
    return Counter(lost=len(acknowledged - set(ids)), repeated=len(ids) - len(set(ids)), unsound=check.returncode)


def turmoil(folder: Path, server: Server, writers: int, views: int, progress: Progress) -> dict[str, Any]:
    """Every two seconds or so the server crashes, or its connections are cut, or a writer is killed."""
    url, luck, faults = server.add_site("turmoil"), random.Random(0), Counter[str]()
    with ExitStack() as stack:
        crew = [
            stack.enter_context(closing(Writer(folder / f"writer{number}", views // writers, 2000, 0.1, url)))
            for number in range(writers)
        ]
        while len(acknowledged := {key for one in crew for key in one.acknowledged()}) < views:
            progress(len(acknowledged), views)
            time.sleep(luck.uniform(0, 4))
            if ended := next((one for one in crew if one.process.poll() is not None), None):
                raise RanaError(f"a writer ended by itself: {ended.errors.read_text()[-300:]}")
            faults[fault := min(luck.sample(["crashes", "cuts", "kills"], 3), key=lambda name: faults[name] // 2)] += 1
            if fault == "crashes":
                server.stop()
                server.start()
            elif fault == "cuts":
                server.cut_connections()
            else:
                (victim := luck.choice(crew)).close()
                victim.start()
        with closing(Site(url)) as site:
            stopped_s = time.monotonic()
            while time.monotonic() - stopped_s < _SETTLE_S and (
                site.count() < views or {Store(one.folder).count() for one in crew} != {site.count()}
            ):
                time.sleep(0.5)
            settled_s, lost_there = time.monotonic() - stopped_s, len(site.unknown([*acknowledged]))
    wrong = Counter(lost=lost_there, repeated=0, unsound=0)
    for one in crew:
        wrong.update(_audit(one.folder, acknowledged))
    figures = {"writers": writers, "acknowledged": len(acknowledged), **faults, **wrong}
    return {"passed": not wrong.total(), **figures, "settled_s": round(settled_s, 1)}


def kills(folder: Path, count: int, progress: Progress) -> dict[str, Any]:
    """The writer does nothing but write, so most kills fall within a transaction."""
    luck, interrupted = random.Random(0), 0
    with closing(Writer(folder / "killed", 10**9, 50_000)) as writer:
        for done in range(count):
            writer.await_more()
            time.sleep(luck.uniform(0, 0.02))
            writer.close()
            interrupted += (writer.folder / "store.db-journal").exists()
            writer.start()
            progress(done, count)
    wrong = _audit(writer.folder, acknowledged := set(writer.acknowledged()))
    return {
        "passed": not wrong.total(),
        "kills": count,
        "in_a_write": interrupted,
        "acknowledged": len(acknowledged),
        **wrong,
    }


def full_disk(folder: Path, small_disk: Path | None) -> dict[str, Any]:
    """With no `small_disk` to fill, a limit on the size of files stands in for one."""
    store = (small_disk or folder) / "rana-full"
    (folder / "full").symlink_to(Store(store, create=True).folder.absolute())
    try:
        with closing(Writer(folder / "full", 10**9, 50_000)) as writer:
            if small_disk is None:
                resource.prlimit(writer.process.pid, resource.RLIMIT_FSIZE, (5_000_000, 5_000_000))
            writer.process.wait()
        wrong = _audit(writer.folder, acknowledged := set(writer.acknowledged()))
    finally:
        shutil.rmtree(store)
    said = writer.errors.read_text().rpartition(": ")[2].strip()
    return {
        "passed": bool(acknowledged) and not wrong.total(),
        "acknowledged": len(acknowledged),
        "said": said,
        **wrong,
    }


def damage(folder: Path, server: Server) -> dict[str, Any]:
    """A header, a picture and the file's tail are each spoilt. A damaged picture must not spread, either."""
    with closing(Writer(folder / "whole", 20, 50_000)) as writer:
        while len(writer.acknowledged()) < 20 and writer.process.poll() is None:
            time.sleep(0.02)
    whole, url = (writer.folder / "store.db").read_bytes(), server.add_site("damage")
    picture = whole.index(Store(writer.folder).image(key := writer.acknowledged()[10])[-200:-100])
    spoilt = [bytes(100) + whole[100:], whole[: len(whole) // 2], whole[:picture] + bytes(50) + whole[picture + 50 :]]
    reported = overwritten = 0
    for number, content in enumerate(spoilt):
        (file := folder / f"spoilt{number}" / "store.db").parent.mkdir()
        file.write_bytes(content)
        for verb in (["check"], ["sync", "--fleet", url]):
            command = [str(Path(sys.executable).with_name("rana")), "store", *verb, "--store", str(file.parent)]
            reported += b"damaged" in subprocess.run(command, capture_output=True).stderr
            # A store with one bad picture is still in use, and notes its site.
            overwritten += file.read_bytes() != content and (verb == ["check"] or number < 2)
    with closing(Site(url)) as site:
        spread = not site.unknown([key])
    figures = {"tried": 2 * len(spoilt), "reported": reported, "overwritten": overwritten, "spread": spread}
    return {"passed": reported == figures["tried"] and not (overwritten or spread), **figures}
