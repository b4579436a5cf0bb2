"""The retrieval node's start and services, and the action."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import psutil
from rana_interfaces import srv

from rana_ros.camera.images import to_jpeg
from rana_ros.nodes.client import Client
from rana_ros.nodes.convert import floats, photo_message
from sim_bridge.benchmark.drill import drill_in
from sim_bridge.processes import Nodes
from sim_bridge.speed.measuring import Result, chill, peak_mb, timing
from sim_bridge.speed.workload import Workload

_NEIGHBOURS, _PHOTOS = 10, 10
_WORDS = "chair", "sofa", "plant", "toilet"
_DEMANDS = (
    "I could do with a nap",
    "Find me somewhere to sit",
    "Put this milk away",
    "Go to the bathroom",
    "The plants need water",
    "Take me to the grey sofa",
    "Go to the chair near the bed",
)


@contextmanager
def _node(work: Workload, objects: bool = False) -> Iterator[tuple[Client, int, float]]:
    """With its process, and how long it took from a cold disk until all was laid out. It has since come to rest."""
    values = work.values | {"store": str(work.store), "objects.index": objects, "language.describe": False}
    chill(work.store)
    with Nodes(work.folder / "logs") as nodes, Client(timeout_s=120) as client:
        with timing(took_ms := list[float]()):
            nodes.start("retrieval", values)
            nodes.wait_until_up(client)
            while client.status()[1] < work.views:
                time.sleep(0.1)
        node = psutil.Process(nodes.processes["retrieval"].pid)
        while node.cpu_percent(1) > 25:
            pass
        yield client, node.pid, took_ms[0]


def _calls(name: str, client: Client, pid: int, kind: Any, requests: list[dict[str, Any]]) -> Result:
    service, times_ms, found = f"retrieval/{kind.__name__.lower()}", list[float](), 0
    for request in requests:
        with timing(times_ms):
            while getattr(answer := client.call(kind, service, **request), "indexing", False):
                time.sleep(0.05)
        found += any(getattr(answer, field, None) for field in ("matches", "things", "views"))
    figures = {"slowest_ms": round(max(times_ms)), "asked": len(requests), "found": found}
    return Result(name, float(np.median(times_ms)), peak_mb(pid), {**figures})


def _photos(work: Workload) -> list[dict[str, Any]]:
    return [{"photo": photo_message(to_jpeg(frame.image))} for frame in work.keyframes[:_PHOTOS]]


def start_and_search(work: Workload) -> Iterator[Result]:
    queries, ours_ms, exact_ms, answers, hits = work.descriptors, list[float](), list[float](), [], list[bool]()
    with _node(work) as (client, pid, start_ms):
        results = [Result("start", start_ms, peak_mb(pid))]
        for query in [queries[0], *queries]:
            with timing(ours_ms):
                answers.append(client.call(srv.Search, "retrieval/search", descriptor=floats(query), count=_NEIGHBOURS))
        results.append(_calls("search.photo", client, pid, srv.Search, _photos(work)))
    library = work.library()
    for query, answer in zip(queries, answers[1:], strict=True):
        with timing(exact_ms):
            rows = library.descriptors.search(query, _NEIGHBOURS, exact=True)[1]
        hits += [library.rows[one.view] in rows for one in answer.matches]
    p95_ms, baseline_ms = np.percentile([ours_ms[1:], exact_ms], 95, axis=1).tolist()
    recall = {"recall": float(np.mean(hits))}
    yield from results
    yield Result("search", p95_ms, results[-1].peak_mb, recall, baseline_ms, "exact search in the process")


def find(work: Workload) -> Iterator[Result]:
    work.index_objects()
    with _node(work, objects=True) as (client, pid, _):
        yield _calls("find.words", client, pid, srv.Find, [{"words": words} for words in _WORDS] * 3)
        yield _calls("find.photo", client, pid, srv.Find, _photos(work))


def find_demand(work: Workload) -> Iterator[Result]:
    """The first waits for the scene tree, unless `describe` has left one."""
    work.index_objects()
    with _node(work.without_captions(), objects=True) as (client, pid, _):
        yield _calls("find.demand", client, pid, srv.Find, [{"demand": demand} for demand in _DEMANDS])


def go(work: Workload) -> Iterator[Result]:
    """From sending a photo until the wheels are first told to move."""
    bridge = {"scene": work.trial.name, "speed": 1.5}
    runs = list(drill_in(work.store, min(work.missions, 3), bridge, work.values, people=False))
    figures = {
        "missions": len(runs),
        "arrived": sum(run.success for run in runs),
        "decisions_hz": min(run.decisions_hz for run in runs),
    }
    yield Result("go", 1000 * float(np.median([run.set_off_s for run in runs])), runs[-1].memory_mb["policy"], figures)
