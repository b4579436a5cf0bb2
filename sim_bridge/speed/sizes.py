"""What should cost the same in a store of any size, timed through what users call."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from rana_interfaces import srv

from rana_ros.camera.images import to_jpeg
from rana_ros.core.geometry import Array
from rana_ros.core.settings import ContextSettings
from rana_ros.core.values import Frame
from rana_ros.nodes.client import Client
from rana_ros.nodes.convert import floats
from rana_ros.retrieval.context import Contexts, similarity_graph, successors_towards
from rana_ros.retrieval.library import Library
from rana_ros.store.recording import Trail
from sim_bridge.benchmark.evaluation import Trial
from sim_bridge.processes import Nodes, private_network
from sim_bridge.simulators.expert import tour
from sim_bridge.speed.stores import grown_library

Result = dict[str, Any]
_NEIGHBOURS, _FRAMES, _MISSION = 10, 200, 50


@contextmanager
def _timing(times_ms: list[float]) -> Iterator[None]:
    started_s = time.perf_counter()
    yield
    times_ms.append(1000 * (time.perf_counter() - started_s))


def _descriptors(library: Library, frames: list[Frame]) -> list[Array]:
    return [library.vision.encode(frame.image, frame.camera).descriptor for frame in frames]


def _chill(folder: Path) -> None:
    """Out of the kernel's page cache."""
    for path in folder.rglob("*.db"):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def through_the_node(library: Library, frames: list[Frame], logs: Path) -> Iterator[Result]:
    """`start` from a cold disk, against a start with no layout kept; and `search`, against exact search."""
    queries, starts_ms, times_ms, exact_ms = _descriptors(library, frames), list[float](), list[float](), list[float]()
    with library.derived.open() as database:
        database.execute("DELETE FROM poses")
    hits: list[bool] = []
    for searching in (False, True):
        _chill(library.store.folder)
        with Nodes(logs) as nodes, Client(timeout_s=120) as client:
            with _timing(starts_ms):
                nodes.start("retrieval", {"objects.index": False, "store": str(library.store.folder)})
                nodes.wait_until_up(client)
                while client.status()[1] < len(library.views):
                    time.sleep(0.2)
            node = psutil.Process(nodes.processes["retrieval"].pid)
            while searching and node.cpu_percent(1) > 25:
                pass
            for query in queries if searching else ():
                with _timing(times_ms):
                    answer = client.call(srv.Search, "retrieval/search", descriptor=floats(query), count=_NEIGHBOURS)
                with _timing(exact_ms):
                    rows = library.descriptors.search(query, _NEIGHBOURS, exact=True)[1]
                hits += [library.rows[one.view] in rows for one in answer.matches]
            peak_kb = Path(f"/proc/{node.pid}/status").read_text().partition("VmHWM:")[2].split()[0]
    yield {"name": "start", "ms": starts_ms[1], "baseline_ms": starts_ms[0], "peak_mb": int(peak_kb) // 1000}
    p95_ms, baseline_ms = np.percentile([times_ms[1:], exact_ms[1:]], 95, axis=1).tolist()
    yield {"name": "search", "ms": p95_ms, "baseline_ms": baseline_ms, "recall": float(np.mean(hits))}


def commands(library: Library, frame: Frame, folder: Path) -> Iterator[Result]:
    """Whole: the help against a bare Python, and a query against the same from a cold disk."""
    rana, photo = str(Path(sys.executable).with_name("rana")), folder / "photo.jpg"
    photo.write_bytes(to_jpeg(frame.image))

    def run_ms(times: int, *command: str | Path) -> list[float]:
        times_ms: list[float] = []
        for _ in range(times):
            with _timing(times_ms):
                subprocess.run(command, check=True, capture_output=True)
        return times_ms

    help_ms, bare_ms = min(run_ms(3, rana, "--help")), min(run_ms(3, sys.executable, "-c", ""))
    yield {"name": "start.help", "ms": help_ms, "baseline_ms": bare_ms}
    _chill(library.store.folder)
    cold_ms, warm_ms = run_ms(2, rana, "query", "--store", library.store.folder, photo)
    yield {"name": "start.query", "ms": warm_ms, "baseline_ms": cold_ms}


def ingest_ms(library: Library, frames: list[Frame]) -> float:
    """To store a view and make it searchable and linked, one at a time. The views are then forgotten."""
    trail, times_ms = Trail("bench"), list[float]()
    views = [trail.view(frame, 0.0) for frame in frames]
    try:
        for view in views:
            with _timing(times_ms):
                library.store.add_views([view])
                library.index_new()
                library.link_new()
    finally:
        library.store.forget([view.id for view, _ in views])
    return float(np.mean(times_ms))


def dynamic_context(library: Library, frames: list[Frame]) -> Result:
    """Missions of 50 steps, against Dijkstra on the same graph at each step. Building the graph is not timed."""
    settings, index, queries = ContextSettings(kind="dynamic"), library.descriptors, _descriptors(library, frames)
    graph, ours_ms, theirs_ms = similarity_graph(index, settings), list[float](), list[float]()
    contexts = Contexts(library, lambda *_: graph)
    for first in range(0, len(queries), _MISSION):
        goal, previous = queries[first - 1], list[str]()
        for step, query in enumerate(queries[first : first + _MISSION]):
            with _timing(ours_ms):
                previous = contexts(settings, query, goal, previous)
            if step % 10 == 0:
                with _timing(theirs_ms):
                    successors_towards(graph, int(index.search(query, 1)[1][0]))
    return {"name": "context.dynamic", "ms": float(np.mean(ours_ms)), "baseline_ms": float(np.mean(theirs_ms))}


def time_sizes(names: Collection[str], trial: Trial, views: int) -> Iterator[Result]:
    """On frames of new drives through the trial's scene. `ingest` is against a store of the trial's own size."""
    os.environ.update(private_network())
    simulator, rng, frames = trial.simulator, np.random.default_rng(0), list[Frame]()
    simulator.place(simulator.world.random_spot(rng), rng)
    for action, _ in islice(tour(simulator), 0, _FRAMES):
        simulator.act(action)
        frames.append(simulator.frame())
    library = grown_library(trial, views)
    with tempfile.TemporaryDirectory() as folder:
        if {"start", "search"} & {*names}:
            yield from through_the_node(library, frames, Path(folder))
        if "start" in names:
            yield from commands(library, frames[-1], Path(folder))
    if "context.dynamic" in names:
        yield dynamic_context(library, frames)
    if "ingest" in names:
        some, small = frames[::6], grown_library(trial, trial.conditions.views)
        yield {
            "name": "ingest",
            "baseline_ms": ingest_ms(small, some),
            "ms": ingest_ms(grown_library(trial, views), some),
        }
