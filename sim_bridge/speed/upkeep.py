"""What the retrieval node does for each new view, and for each step with `dynamic` context."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy.sparse.csgraph import dijkstra

from rana_ros.core.settings import ContextSettings
from rana_ros.retrieval.context import Contexts, similarity_graph
from rana_ros.store.recording import Trail
from sim_bridge.speed.measuring import Result, peak_mb, timing
from sim_bridge.speed.workload import Workload

_MISSION, _BASELINE_EVERY = 50, 10


def ingest(work: Workload) -> Iterator[Result]:
    """To store a view and make it searchable and linked, one at a time. The views are then forgotten."""
    library, trail, times_ms = work.library(), Trail("bench"), list[float]()
    views = [trail.view(frame, 0.0) for frame in work.keyframes]
    library.varied([], 0)  # The node has read all views by the time that it is ready.
    try:
        for view in views:
            with timing(times_ms):
                library.store.add_views([view])
                library.index_new()
                library.link_new()
    finally:
        library.store.forget([view.id for view, _ in views])
    yield Result("ingest", float(np.mean(times_ms)), peak_mb())


def dynamic_context(work: Workload) -> Iterator[Result]:
    """Building the graph is not timed. The context is large enough to hold each path whole."""
    library, settings, queries = work.library(), ContextSettings(kind="dynamic"), work.descriptors
    index, whole = library.descriptors, settings.model_copy(update={"size": 64})
    graph, ours_ms, theirs_ms, longer = similarity_graph(index, settings), list[float](), list[float](), list[bool]()
    contexts = Contexts(library, lambda *_: graph)
    for first in range(0, len(queries), _MISSION):
        goal, previous = queries[first - _MISSION // 2], list[str]()
        end = index.search(goal, 1, exact=True)[1][0]
        for step, query in enumerate(queries[first : first + _MISSION]):
            with timing(ours_ms):
                previous = contexts(settings, query, goal, previous)
            if step % _BASELINE_EVERY == 0:
                with timing(theirs_ms):
                    start = index.search(query, 1, exact=True)[1][0]
                    least = dijkstra(graph, indices=start, return_predecessors=True)[0][end]
                path = [library.rows[view] for view in contexts(whole, query, goal, previous[:1])]
                ours = sum(graph[a, b] or np.inf for a, b in pairwise(path) if a != b)
                longer.append((path[0], path[-1]) != (start, end) or ours > least + 1e-4)
    figures = {"paths_as_short": 1 - float(np.mean(longer)), "edges": graph.nnz // 2}
    ms, baseline_ms = float(np.mean(ours_ms)), float(np.mean(theirs_ms))
    yield Result("context.dynamic", ms, peak_mb(), figures, baseline_ms, "Dijkstra at each step")
