"""Many episodes: shared among processes, and kept on disk as they end, so that a run can be resumed."""

import json
import multiprocessing
import os
import shutil
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

from filelock import FileLock
from platformdirs import user_cache_path
from pydantic import TypeAdapter

from rana_ros.camera.images import to_jpeg
from rana_ros.core.bundle import MANIFEST, sha256
from rana_ros.core.errors import RanaError
from rana_ros.core.settings import PACKAGE, Settings
from rana_ros.navigation.agent import Brain
from rana_ros.navigation.navigator import load_brain
from rana_ros.perception.vision import Vision
from sim_bridge.benchmark.conditions import Conditions
from sim_bridge.benchmark.episodes import Episode
from sim_bridge.benchmark.evaluation import Stage, Trial, quietly
from sim_bridge.benchmark.metrics import Record
from sim_bridge.benchmark.pictures import Film, draw
from sim_bridge.simulators.buildings import is_generated

_UNFINISHED = "unfinished"
_RECORD = TypeAdapter(Record)
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Job:
    """The `index`-th episode of a run is its scene's `number`-th. It is drawn at random unless it is given."""

    index: int
    scene: str
    number: int
    episode: Episode | None


def share_out(scenes: Sequence[tuple[str, Sequence[Episode | None]]], count: int | None) -> list[Job]:
    """The first episodes of each scene, as evenly as their numbers allow."""
    rounds = sorted((number, place) for place, (_, some) in enumerate(scenes) for number in range(len(some)))
    taken = sorted((place, number) for number, place in rounds[:count])
    return [Job(index, scenes[at][0], number, scenes[at][1][number]) for index, (at, number) in enumerate(taken)]


@lru_cache(1)
def load_models(settings: Settings) -> tuple[Vision, Brain | None]:
    vision = Vision(settings.models)
    return vision, load_brain(settings, vision)


@lru_cache(1)
def _trial(scene: str, seed: int, conditions: Conditions, settings: Settings, stage: Stage) -> Trial:
    return Trial(scene, seed, conditions, load_models(settings)[0], stage)


@dataclass(frozen=True)
class Run:
    conditions: Conditions
    settings: Settings
    seed: int
    out: Path | None
    videos: bool

    def terms(self, jobs: list[Job]) -> str:
        """All that the episodes depend on, the code and the models included."""
        models, scenes = self.settings.models, sorted({job.scene for job in jobs})
        files = [path for folder in (PACKAGE, Path(__file__).parents[1]) for path in sorted(folder.rglob("*.py"))]
        files += [path for one in (models.encoder, models.head, models.agent) if (path := one / MANIFEST).exists()]
        sizes = [os.path.getsize(scene) for scene in scenes if not is_generated(scene)]
        options = self.conditions, self.settings, self.seed, self.videos, jobs, sizes
        return sha256(b"".join([*map(Path.read_bytes, files), ascii(options).encode()]))[:16]


class Ledger:
    """A run's folder: `--out`, or one in the cache that lasts until the run is over."""

    def __init__(self, run: Run, jobs: list[Job], stack: ExitStack) -> None:
        terms, cache = run.terms(jobs), user_cache_path("rana_ros") / "runs"
        self._run, self._jobs, self.folder = run, jobs, run.out or cache / terms
        cache.mkdir(parents=True, exist_ok=True)
        stack.enter_context(FileLock(cache / f"{sha256(bytes(self.folder.resolve()))[:16]}.lock"))
        self.folder.mkdir(parents=True, exist_ok=True)
        marker = self.folder / _UNFINISHED
        if not (marker.exists() and marker.read_text() == terms):
            if marker.exists() and any(self.folder.glob("episode_*.json")):
                raise RanaError(
                    f"{self.folder} holds an unfinished run with other options, models or code: "
                    f"repeat that command to finish it, or delete {marker} to replace it"
                )
            for pattern in ("summary.json", "episode_[0-9]*.json", "*/episode_[0-9]*.jpg", "*/episode_[0-9]*.mp4"):
                for earlier in list(self.folder.glob(pattern)):
                    earlier.unlink()
            marker.write_text(terms)
        self.records = {job.index: record for job in jobs if (record := self._read(job))}

    def _read(self, job: Job) -> Record | None:
        """A file that a kill cut short counts as none."""
        try:
            return _RECORD.validate_python(json.loads((self.folder / f"{_stem(job)}.json").read_bytes()))
        except (FileNotFoundError, ValueError):
            return None

    def drive(self, processes: int, stage: Stage) -> Iterator[tuple[int, Record]]:
        """The episodes that are left, as they end."""
        left = [job for job in self._jobs if job.index not in self.records]
        # One episode of each scene goes first, so that no two processes build one store.
        firsts = list({job.scene: job for job in left[::-1]}.values())[::-1] if processes > 1 else []
        driver = _Driver(self._run, self.folder, stage if processes == 1 else quietly)
        for index, record in in_parallel(driver, [firsts, [job for job in left if job not in firsts]], processes):
            self.records[index] = record
            yield index, record

    def finish(self) -> None:
        if self._run.out:
            (self.folder / _UNFINISHED).unlink()
        else:
            shutil.rmtree(self.folder)


def _stem(job: Job) -> str:
    return f"episode_{job.index:04}"


@dataclass(frozen=True)
class _Driver:
    run: Run
    folder: Path
    stage: Stage

    def __call__(self, job: Job) -> tuple[int, Record]:
        run = self.run
        trial = _trial(job.scene, run.seed, run.conditions, run.settings, self.stage)
        with ExitStack() as stack:
            film = stack.enter_context(closing(Film(self._path("videos", job, ".mp4")))) if run.videos else None
            record = trial.run(job.number, run.settings, load_models(run.settings)[1], job.episode, film=film)
        if run.out and record.cause:
            simulator, (episode, photo) = trial.simulator, trial.last
            stored = trial.truth.spots.values() if run.conditions.protocol == "ours" else ()
            picture = draw(record, episode, simulator.floor, stored, photo, simulator.frame().image)
            self._path(record.cause.replace(" ", "_"), job, ".jpg").write_bytes(to_jpeg(picture, 1000))
        figures = {name: getattr(record, name) for name in ("success", "spl", "soft_spl", "false_arrival")}
        self._path("", job, ".json").write_text(json.dumps(figures | asdict(record)))
        return job.index, record

    def _path(self, folder: str, job: Job, suffix: str) -> Path:
        (self.folder / folder).mkdir(exist_ok=True)
        return self.folder / folder / f"{_stem(job)}{suffix}"


def in_parallel(
    work: Callable[[_Item], _Result], batches: Sequence[Sequence[_Item]], processes: int
) -> Iterator[_Result]:
    """Results as they come. A batch starts once the one before it has ended."""
    if processes == 1:
        yield from (work(item) for batch in batches for item in batch)
        return
    pool = ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), _end_with_parent)
    try:
        for batch in batches:
            yield from (future.result() for future in as_completed([pool.submit(work, item) for item in batch]))
    except BrokenProcessPool:
        raise RanaError("a process was killed, perhaps for lack of memory: the same command resumes") from None
    finally:
        for child in multiprocessing.active_children():
            child.kill()
        pool.shutdown(cancel_futures=True)


def _end_with_parent() -> None:
    def wait() -> None:
        assert parent
        parent.join()
        os._exit(1)

    parent = multiprocessing.parent_process()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait, daemon=True).start()
