"""What predicted scans and past drives say of the ground: free, taken, or unknown."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from rana_ros.core.geometry import Array, compose, transform
from rana_ros.core.lattice import Lattice
from rana_ros.core.shapes import BEAMS
from rana_ros.retrieval.layout import Layout

CELL_M = 0.1
REACH_M = 4.0
EVERYWHERE = np.array([[-np.inf] * 2, [np.inf] * 2])
_RIM_M = 1.5
_ALONG = np.arange(CELL_M / 2, REACH_M, CELL_M, dtype=np.float32)


def in_box(box: Array, points: Array, inset_m: float = 0.0) -> Array:
    return np.asarray(((points[..., :2] >= box[0] + inset_m) & (points[..., :2] <= box[1] - inset_m)).all(-1))


def _add(totals: Array, cells: Array, weights: Array) -> None:
    """Only the stretch of cells that is touched is summed, which in a large site is a small part."""
    sums = np.bincount(cells - (first := cells.min(initial=len(totals))), weights)
    totals[first : first + len(sums)] += sums


@dataclass(frozen=True)
class Evidence:
    """For each cell, the weight of the beams that ended in it, and of those that passed through."""

    hits: Array
    passes: Array

    @classmethod
    def of(cls, lattice: Lattice, poses: Array, bearings: Array, scans: Array, scales: Array) -> "Evidence":
        """`poses` (K, 3), `bearings` (K, BEAMS), `scans` (K, BEAMS, 2), `scales` (K,). Near, sure beams count most."""
        size = lattice.shape[0] * lattice.shape[1]
        hits, passes = np.zeros(size), np.zeros(size)
        for start in range(0, len(poses), 256):
            some = slice(start, start + 256)
            ranges = np.exp(scans[some, :, 0]) * scales[some, None]
            doubt_m = ranges * scans[some, :, 1]
            weights = 1 / (1 + (doubt_m / 0.12) ** 2)
            headings = bearings[some] + poses[some, 2:]
            directions, origins = np.stack([np.cos(headings), np.sin(headings)], -1), poses[some, None, :2]
            ends = lattice.flat(origins + directions * ranges[..., None])
            _add(hits, ends.ravel(), (weights * (ranges < REACH_M)).ravel())
            scan, beam, step = np.nonzero((ranges - 1.5 * doubt_m - CELL_M / 2)[..., None] > _ALONG)
            crossed = lattice.flat(origins[scan, 0] + directions[scan, beam] * _ALONG[step, None])
            _add(passes, crossed, np.maximum(weights[scan, beam], 0.3) / (1 + _ALONG[step] / 2))
        return cls(hits.reshape(lattice.shape), passes.reshape(lattice.shape))

    @property
    def taken(self) -> Array:
        """From 0 to 1. A beam grazes many cells and ends in one, so an end counts for more."""
        return np.asarray(self.hits / (self.hits + 0.5 * self.passes + 0.15))

    @property
    def known(self) -> Array:
        return np.asarray(1 - np.exp(-(self.hits + self.passes) / 0.8))


@dataclass(frozen=True)
class Ground:
    """From `rows`, a component's views in a `box`. `tracks` is the part of `driven` that odometry vouches for."""

    component: int
    box: Array
    lattice: Lattice
    rows: Array
    poses: Array
    scales: Array
    views: list[str]
    seen: Evidence
    driven: Array
    tracks: Array

    @cached_property
    def astray_m(self) -> Array:
        """From each cell to the nearest track. Pictures with no odometry may have been taken by someone on a stair."""
        if not self.tracks.any():
            return np.full(self.lattice.shape, np.inf)
        return np.asarray(ndimage.distance_transform_edt(~self.tracks) * CELL_M)

    @cached_property
    def rim(self) -> Array:
        """The poses by which drives leave the box."""
        return np.asarray(self.poses[~in_box(self.box, self.poses, _RIM_M)])

    def serves(self, box: Array) -> bool:
        """Whether it has all of that box, and not much more."""
        return bool(in_box(self.box, box).all() and np.diff(self.box, axis=0).prod() <= 3 * np.diff(box, axis=0).prod())

    @classmethod
    def of(
        cls, layout: Layout, component: int, scans: list[Array], box: Array, earlier: Sequence["Ground"] = ()
    ) -> "Ground":
        """What an `earlier` ground made of views that have not moved since is taken over."""
        rows = np.flatnonzero(chosen := (layout.components == component) & in_box(box, layout.poses))
        poses, cameras = layout.poses[rows], [layout.views[row].camera for row in rows.tolist()]
        lattice = Lattice.around(poses, CELL_M, REACH_M + 1)
        scales = np.array([layout.scale(camera) for camera in cameras])
        kept = next((ground for ground in earlier if ground._stands_in(rows, poses, scales)), None)
        new = np.flatnonzero(~np.isin(rows, kept.rows if kept else []))
        bearings = np.array([cameras[number].bearings(BEAMS) for number in new])
        mounts = compose(poses[new], np.reshape([cameras[number].mount for number in new], (-1, 3)))
        seen = Evidence.of(lattice, mounts, bearings, np.array([scans[row] for row in rows[new]]), scales[new])
        if kept:
            (row, column), (height, width) = lattice.cells(kept.lattice.origin), kept.lattice.shape
            seen.hits[row : row + height, column : column + width] += kept.seen.hits
            seen.passes[row : row + height, column : column + width] += kept.seen.passes
        steps = layout.odometry[chosen[layout.odometry.a] & chosen[layout.odometry.b]]
        between_views = transform(layout.poses[steps.a, None], np.linspace(0, steps.motion[:, :2], 12, axis=1))
        tracks = np.zeros(lattice.shape, bool)
        tracks.flat[lattice.flat(between_views.reshape(-1, 2))] = True
        driven = tracks.copy()
        driven.flat[lattice.flat(poses)] = True
        views = [layout.views[row].id for row in rows.tolist()]
        return cls(component, box, lattice, rows, poses, scales, views, seen, driven, tracks)

    def _stands_in(self, rows: Array, poses: Array, scales: Array) -> bool:
        same = np.isin(rows, self.rows)
        return np.array_equal(poses[same], self.poses) and np.array_equal(scales[same], self.scales)
