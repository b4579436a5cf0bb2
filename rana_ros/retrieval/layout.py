"""Where the views lie relative to each other. A layout is built whole and never changed."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from rana_ros.core.camera import Camera
from rana_ros.core.geometry import Array, between, compose, length
from rana_ros.core.values import Place, View
from rana_ros.retrieval.derived import LinkRow
from rana_ros.retrieval.interface import UNPLACED
from rana_ros.retrieval.joining import assemble
from rana_ros.retrieval.posegraph import Edges

_LEAST_GAUGES = 8


@dataclass(frozen=True)
class Layout:
    """`poses` (N, 3) share a frame within a component. Component 0 is the largest."""

    views: Sequence[View]
    poses: Array
    components: Array
    odometry: Edges
    links: Edges
    scales: dict[Camera, float]

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {view.id: row for row, view in enumerate(self.views)}

    def resolve(self, views: Sequence[str]) -> tuple[Array, Array]:
        rows = np.array([self._rows.get(view, -1) for view in views], int)
        known = rows >= 0
        components, poses = np.full(len(rows), UNPLACED), np.zeros((len(rows), 3))
        components[known], poses[known] = self.components[rows[known]], self.poses[rows[known]]
        return components, poses

    def find(self, place: Place) -> tuple[int, Array]:
        (component,), (pose,) = self.resolve([place.view])
        return int(component), compose(pose, place.offset)

    def scale(self, camera: Camera) -> float:
        """True metres for each metre that the head sees through this camera."""
        return self.scales.get(camera, 1.0)


def build_layout(views: Sequence[View], link_rows: Sequence[LinkRow], gists: Array) -> Layout:
    rows = {view.id: row for row, view in enumerate(views)}
    links = Edges.of(np.array([(rows[a], rows[b], *rest) for a, b, *rest in link_rows if a in rows and b in rows]))
    poses = np.array([view.odom or (0.0, 0.0, 0.0) for view in views]).reshape(-1, 3)
    odometry = _odometry(views, poses)
    scales = _scales(views, poses, links)
    stretch = np.array([scales.get(view.camera, 1.0) for view in views])
    stretch = np.sqrt(stretch[links.a] * stretch[links.b])
    # The links of one view repeat its errors, so each counts for less than its own sigma says.
    links = replace(
        links,
        motion=links.motion * np.column_stack([stretch, stretch, np.ones(len(links))]),
        sigma_m=1.5 * links.sigma_m + 0.01,
        sigma_rad=1.5 * links.sigma_rad + 0.003,
        confidence=np.minimum(links.confidence, 0.999),
    )
    poses, links = assemble(poses, odometry, links, gists) if len(views) else (poses, links)
    components = (odometry + links).components(len(views))
    components = np.argsort(np.argsort(-np.bincount(components), kind="stable"))[components]
    components[[not view.lens_known for view in views]] = UNPLACED
    return Layout(views, poses, components, odometry, links, scales)


def _odometry(views: Sequence[View], odoms: Array) -> Edges:
    trails = defaultdict(list)
    for row in sorted(range(len(views)), key=lambda row: views[row].position):
        if views[row].odom is not None:
            trails[views[row].trail].append(row)
    a, b = np.array([step for trail in trails.values() for step in pairwise(trail)], int).reshape(-1, 2).T
    motion = between(odoms[a], odoms[b])
    sigma_rad = 0.002 + 0.02 * length(motion) + 0.03 * np.abs(motion[:, 2])
    return Edges(a, b, motion, 0.004 + 0.04 * length(motion), sigma_rad, np.ones(len(a)))


def _scales(views: Sequence[View], odoms: Array, links: Edges) -> dict[Camera, float]:
    """For each camera, the median of odometry's distance over the head's, between views a few steps apart."""
    ratios = defaultdict(list)
    driven, seen = length(between(odoms[links.a], odoms[links.b])), length(links.motion)
    for number in np.flatnonzero((driven > 0.6) & (seen > 0.2) & (links.confidence > 0.8)):
        a, b = views[links.a[number]], views[links.b[number]]
        if a.trail == b.trail and abs(a.position - b.position) < 30:
            ratios[a.camera].append(driven[number] / seen[number])
    return {camera: float(np.median(some)) for camera, some in ratios.items() if len(some) >= _LEAST_GAUGES}
