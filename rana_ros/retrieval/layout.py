"""Where the views lie relative to each other. A layout is never changed, only replaced."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from rana_ros.core.camera import Camera
from rana_ros.core.geometry import Array, between, compose, length
from rana_ros.core.values import Place, View
from rana_ros.retrieval.interface import UNPLACED
from rana_ros.retrieval.joining import Gists, assemble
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
    spare: Edges
    """Links that may yet join two components."""
    extended: int
    """Views added since all were last solved together."""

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


def build_layout(
    views: Sequence[View], table: Array, gists: Gists, earlier: Layout | None = None, solved: Array | None = None
) -> Layout:
    """An `earlier` layout of the first views is extended, and the `table` of links then has only the later views'.

    With `solved` (N, 4), each view's pose and component as they were kept, nothing is solved again.
    """
    links, fixed = Edges.of(table), len(earlier.views) if earlier else 0
    poses = np.array([view.odom or (0.0, 0.0, 0.0) for view in views]).reshape(-1, 3)
    known = odometry = _odometry(views, poses)
    scales = _scales(views, poses, links) | (earlier.scales if earlier else {})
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
    if earlier:
        poses[:fixed], known, links = earlier.poses, odometry + earlier.links, earlier.spare + links
        for step in np.flatnonzero(odometry.b >= fixed):
            poses[odometry.b[step]] = compose(poses[odometry.a[step]], odometry.motion[step])
    if solved is not None:
        poses, joined = solved[:, :3], solved[links.a, 3] == solved[links.b, 3]
        believed = joined & links.agree(links.errors(poses))
    else:
        poses, believed = assemble(poses, known, links, gists, fixed) if len(views) else (poses, np.zeros(0, bool))
    components = (known + links[believed]).components(len(views))
    spare, links = links[components[links.a] != components[links.b]], links[believed]
    components = np.argsort(np.argsort(-np.bincount(components), kind="stable"))[components]
    components[[not view.lens_known for view in views]] = UNPLACED
    links, extended = (earlier.links + links, earlier.extended + len(views) - fixed) if earlier else (links, 0)
    return Layout(views, poses, components, odometry, links, scales, spare, extended)


def _odometry(views: Sequence[View], odoms: Array) -> Edges:
    """Nobody vouches for the ground across a gap, where views were skipped or forgotten."""
    trails = defaultdict(list)
    for row in sorted(range(len(views)), key=lambda row: views[row].position):
        if views[row].odom is not None:
            trails[views[row].trail].append(row)
    steps = (step for trail in trails.values() for step in pairwise(trail))
    a, b = np.array([(a, b) for a, b in steps if views[b].position <= views[a].position + 1], int).reshape(-1, 2).T
    motion = between(odoms[a], odoms[b])
    sigma_rad = 0.002 + 0.02 * length(motion) + 0.03 * np.abs(motion[:, 2])
    return Edges(a, b, motion, 0.004 + 0.04 * length(motion), sigma_rad, np.ones(len(a)))


def _scales(views: Sequence[View], odoms: Array, links: Edges) -> dict[Camera, float]:
    """For each camera, the median of odometry's distance over the head's, between views a few steps apart."""
    ratios = defaultdict(list)
    driven, seen = length(between(odoms[links.a], odoms[links.b])), length(links.motion)
    trails, positions = np.array([hash(view.trail) for view in views]), np.array([view.position for view in views])
    near = (trails[links.a] == trails[links.b]) & (np.abs(positions[links.a] - positions[links.b]) < 30)
    for number in np.flatnonzero(near & (driven > 0.6) & (seen > 0.2) & (links.confidence > 0.8)):
        ratios[views[links.a[number]].camera].append(driven[number] / seen[number])
    return {camera: float(np.median(some)) for camera, some in ratios.items() if len(some) >= _LEAST_GAUGES}
