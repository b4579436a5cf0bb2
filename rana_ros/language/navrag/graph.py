"""A navigation graph (NavRAG's section 3.1)."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import dijkstra

from rana_ros.core.geometry import Array
from rana_ros.core.graphs import follow

DIRECTIONS = 6
"""The most views of a viewpoint."""


def scan_name(name: str) -> str:
    """Fit to be part of a file's name."""
    return re.sub(r"[^\w-]", "_", name)


@dataclass(frozen=True)
class Graph:
    """`positions` (V, 3) are of the camera, with z up. `edges` (E, 2) can be walked both ways."""

    name: str
    ids: list[str]
    positions: Array
    edges: Array

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {key: number for number, key in enumerate(self.ids)}

    @cached_property
    def lengths_m(self) -> csr_matrix:
        """Symmetric."""
        a, b = np.unique(np.vstack([self.edges, self.edges[:, ::-1]]), axis=0).T
        a, b = a[a != b], b[a != b]
        lengths_m = np.maximum(np.linalg.norm(self.positions[a] - self.positions[b], axis=1), 1e-6)
        return csr_matrix((lengths_m, (a, b)), (len(self.ids),) * 2)

    def neighbours(self, number: int) -> list[int]:
        lengths_m = self.lengths_m
        return list(lengths_m.indices[lengths_m.indptr[number] : lengths_m.indptr[number + 1]].tolist())

    def distances_m(self, to: int) -> Array:
        return np.asarray(dijkstra(self.lengths_m, indices=to))

    def path(self, start: int, goal: int) -> list[int]:
        """Only the start, where there is no way."""
        return follow(dijkstra(self.lengths_m, indices=goal, return_predecessors=True)[1], start)
