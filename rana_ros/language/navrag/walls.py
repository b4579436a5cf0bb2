"""Walls, as the head sees them above the furniture. The lintel of a door counts, so each room is closed."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.sparse import csr_matrix

from rana_ros.core.geometry import Array, compose, length
from rana_ros.core.lattice import Lattice
from rana_ros.core.shapes import BEAMS, GRID
from rana_ros.perception.features import Features
from rana_ros.retrieval.ground import CELL_M, REACH_M, Evidence
from rana_ros.retrieval.layout import Layout
from rana_ros.retrieval.library import Library

_LOW_M, _HIGH_M = 1.7, 2.4
_RANGE_ERROR, _SOLID = 0.04, 0.35
_RAYS, _SIGHT_M, _TILE_M = 120, 6.0, 0.3


def _scan(features: Features) -> Array:
    """(BEAMS, 2), as the head's own. A column that shows nothing so high has a range that counts for nothing."""
    heights_m = features.sights[:, 2] + features.camera.mount_height_m
    ranges_m = np.where((heights_m > _LOW_M) & (heights_m < _HIGH_M), length(features.sights), np.inf)
    ranges_m = ranges_m.reshape(GRID, GRID).min(0).repeat(BEAMS // GRID)
    seen = np.isfinite(ranges_m)
    return np.column_stack([np.log(np.where(seen, ranges_m, 1)), np.where(seen, _RANGE_ERROR, 100)])


@dataclass(frozen=True)
class Walls:
    """Of one component. What lies far from all that was seen is `solid` too."""

    lattice: Lattice
    solid: Array

    @classmethod
    def of(cls, library: Library, layout: Layout, rows: Array) -> "Walls":
        cameras = [layout.views[row].camera for row in rows]
        lattice = Lattice.around(layout.poses[rows], CELL_M, REACH_M)
        seen = Evidence.of(
            lattice,
            compose(layout.poses[rows], [camera.mount for camera in cameras]),
            np.array([camera.bearings(BEAMS) for camera in cameras]),
            np.array([_scan(library.features(row)) for row in rows.tolist()]),
            np.array([layout.scale(camera) for camera in cameras]),
        )
        return cls(lattice, (seen.taken > _SOLID) | ~ndimage.binary_dilation(seen.known > 0.05, iterations=4))

    def between(self, starts: Array, ends: Array) -> Array:
        """How many of 32 points along each line, less its ends, are in a wall."""
        line = np.linspace(starts[..., :2], ends[..., :2], 34, axis=-2)[..., 1:-1, :]
        return np.asarray(self.lattice.read(self.solid, line).sum(-1))

    def isovists(self, points: Array) -> csr_matrix:
        """For each point, a row with a 1 for each tile of floor that no wall hides from it."""
        headings, along_m = np.arange(_RAYS) * 2 * np.pi / _RAYS, np.arange(0.2, _SIGHT_M, CELL_M / 2)
        rays = np.stack([np.cos(headings), np.sin(headings)], 1)[:, None] * along_m[:, None]
        tiles, seen = Lattice.around(points, _TILE_M, _SIGHT_M), []
        for point in points[:, :2]:
            clear = ~np.logical_or.accumulate(self.lattice.read(self.solid, point + rays), axis=1)
            seen.append(np.unique(tiles.flat(np.vstack([point, point + rays[clear]]))))
        columns, starts = np.concatenate(seen), np.cumsum([0, *map(len, seen)])
        return csr_matrix((np.ones(len(columns)), columns, starts), (len(points), np.prod(tiles.shape)))
