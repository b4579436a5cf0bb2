"""RANa's two kinds of context, on raw DINOv2 descriptors. Views are rows of the index."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
from scipy.sparse import csr_matrix, vstack
from scipy.sparse.csgraph import dijkstra

from rana_ros.core.geometry import Array
from rana_ros.core.graphs import follow
from rana_ros.core.settings import ContextSettings
from rana_ros.retrieval.index import Index
from rana_ros.retrieval.library import Library

EXACT_UP_TO = 10_000
NEIGHBOURS = 100
"""Edges for each view in a store too large for the full graph."""


def static_context(index: Index, goal: Array, settings: ContextSettings) -> list[int]:
    """Section 4.1: the goal's nearest views, made diverse by maximal marginal relevance."""
    relevance, rows = index.search(goal, max(settings.shortlist, settings.size))
    vectors, chosen = index.vectors(rows), [0]
    while len(chosen) < min(settings.size, len(rows)):
        score = settings.beta * relevance - (1 - settings.beta) * (vectors @ vectors[chosen].T).max(1)
        score[chosen] = -np.inf
        chosen.append(int(score.argmax()))
    return list(rows[chosen].tolist())


def similarity_graph(index: Index, settings: ContextSettings, exact_up_to: int = EXACT_UP_TO) -> csr_matrix:
    """Appendix C: edges above a threshold, of weight √(1 - s), or 1 in the binary graph."""
    threshold = settings.threshold
    if threshold is None:
        threshold = 0.4 if settings.graph == "dense_weighted" else 0.75
    vectors, blocks = index.vectors(np.arange(len(index))), []
    for block in np.array_split(vectors, 1 + len(vectors) // 1000):
        if len(vectors) <= exact_up_to:
            similarity = block @ vectors.T
            columns = np.broadcast_to(np.arange(len(vectors)), similarity.shape)
        else:
            similarity, columns = index.search(block, NEIGHBOURS + 1)
        kept = (similarity > threshold) & (columns < len(vectors))
        # Duplicates would weigh zero, which SciPy reads as no edge.
        weights = (
            np.ones(kept.sum())
            if settings.graph == "sparse_binary"
            else np.sqrt(np.maximum(1 - similarity[kept], 1e-12))
        )
        blocks.append(csr_matrix((weights, (kept.nonzero()[0], columns[kept])), (len(block), len(vectors))))
    graph = vstack(blocks, "csr")
    return graph.maximum(graph.T)


def successors_towards(graph: csr_matrix, goal: int) -> Array:
    """Each view's next on its shortest path to `goal`, so that a mission runs Dijkstra once and not at every step."""
    return np.asarray(dijkstra(graph, indices=goal, return_predecessors=True)[1])


def dynamic_context(
    successors: Array, start: int, goal: int, previous: Sequence[int], size: int, rng: np.random.Generator
) -> list[int]:
    """Section 4.2 and appendix C: a long path is sampled, and a short one replaces only the first slots.

    With no path, the two ends alone are written.
    """
    inner = follow(successors, start)[1:-1] if start < len(successors) else []
    if len(inner) > size - 2:
        inner = [inner[i] for i in np.sort(rng.choice(len(inner), size - 2, replace=False))]
    return [start, *inner, goal, *previous[len(inner) + 2 : size]]


class Contexts:
    """A library's contexts, as view ids."""

    def __init__(
        self, library: Library, make_graph: Callable[[Index, ContextSettings], csr_matrix] = similarity_graph
    ) -> None:
        self._library = library
        self._nearest = lru_cache(16)(
            lambda goal, count: int(library.descriptors.search(np.frombuffer(goal, np.float32), 1)[1][0])
        )
        graph = lru_cache(1)(lambda settings, count: make_graph(library.descriptors, settings))
        self._successors = lru_cache(16)(lambda settings, count, goal: successors_towards(graph(settings, count), goal))

    def __call__(
        self, settings: ContextSettings, observation: Array, goal: Array, previous: Sequence[str]
    ) -> list[str]:
        library, index = self._library, self._library.descriptors
        library.require_views()
        rng = np.random.default_rng(observation.astype(np.float32).view(np.uint32)[:4])
        if settings.kind == "random":
            return [library.ids[row] for row in rng.integers(len(index), size=settings.size)]
        rows = [library.rows[view] for view in previous if view in library.rows]
        rows = rows or static_context(index, goal, settings)
        if settings.kind == "dynamic":
            start = int(index.search(observation, 1)[1][0])
            end = self._nearest(goal.astype(np.float32).tobytes(), len(index))
            rows = dynamic_context(self._successors(settings, len(index), end), start, end, rows, settings.size, rng)
        return [library.ids[row] for row in rows]
