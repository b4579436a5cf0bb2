"""A square grid over the ground, and shortest paths on it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import dijkstra

from rana_ros.core.geometry import Array
from rana_ros.core.graphs import follow

_MOVES = np.array([(i, j) for i in range(-2, 3) for j in range(-2, 3) if np.gcd(i, j) == 1])
"""Sixteen neighbours keep path lengths within 3% of straight lines."""


@dataclass(frozen=True)
class Lattice:
    """Cell (i, j) is centred on origin + (i, j) · cell_m."""

    origin: tuple[float, float]
    shape: tuple[int, int]
    cell_m: float

    @classmethod
    def around(cls, points: Array, cell_m: float, margin_m: float) -> "Lattice":
        low = np.floor((points[:, :2].min(0) - margin_m) / cell_m).astype(int)
        high = np.ceil((points[:, :2].max(0) + margin_m) / cell_m).astype(int)
        return cls(tuple((low * cell_m).tolist()), tuple((high - low + 1).tolist()), cell_m)

    def cells(self, points: ArrayLike) -> Array:
        """The nearest cells; points outside go to the edge."""
        cells = np.rint((np.asarray(points)[..., :2] - self.origin) / self.cell_m).astype(np.intp)
        return np.asarray(np.clip(cells, 0, np.subtract(self.shape, 1)))

    def flat(self, points: ArrayLike) -> Array:
        cells = self.cells(points)
        return np.asarray(cells[..., 0] * self.shape[1] + cells[..., 1])

    def points(self, cells: ArrayLike) -> Array:
        return np.asarray(np.asarray(cells) * self.cell_m + self.origin)

    def read(self, values: Array, points: ArrayLike) -> Array:
        return np.asarray(values.take(self.flat(points)))


@dataclass(frozen=True)
class Paths:
    """The cheapest way from every cell to one goal."""

    lattice: Lattice
    costs: Array
    successors: Array

    def cost(self, start: ArrayLike) -> float:
        return float(self.lattice.read(self.costs, start))

    def path(self, start: ArrayLike) -> Array:
        """(N, 2) cell centres from `start` to the goal; only the start where there is no way."""
        cells = follow(self.successors, int(self.lattice.flat(start)))
        return self.lattice.points(np.column_stack(np.unravel_index(cells, self.lattice.shape)))


class Routes:
    """The graph of a grid whose cells each have a cost a metre, infinite where there is no passing."""

    def __init__(self, lattice: Lattice, cost: Array) -> None:
        self._lattice = lattice
        rows, columns = lattice.shape
        padded = np.pad(cost, 2, constant_values=np.inf).ravel()
        cells = np.flatnonzero(np.isfinite(cost))
        here = (cells // columns + 2) * (columns + 4) + cells % columns + 2

        def after(moves: Array) -> Array:
            return np.asarray(padded[here[:, None] + moves.astype(int) @ [columns + 4, 1]])

        # The two cells beside a move's midpoint count too, so that no move jumps a thin wall.
        crossed = padded[here, None] + after(_MOVES) + after(np.floor(_MOVES / 2)) + after(np.ceil(_MOVES / 2))
        weights = crossed * (np.hypot(*_MOVES.T) * lattice.cell_m / 4)
        usable = np.isfinite(weights)
        counts = np.zeros(rows * columns + 1, np.int32)
        counts[cells + 1] = usable.sum(1)
        targets = (cells[:, None] + _MOVES @ [columns, 1])[usable].astype(np.int32)
        self._graph = csr_matrix((weights[usable], targets, counts.cumsum()), shape=(rows * columns,) * 2)

    def to(self, goal: ArrayLike) -> Paths:
        costs, successors = dijkstra(self._graph, indices=int(self._lattice.flat(goal)), return_predecessors=True)
        return Paths(self._lattice, costs, successors)
