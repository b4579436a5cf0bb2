"""What a tree is built from: viewpoints, each with a few views of a store, and what lies between them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import block_diag, csr_matrix
from scipy.spatial import KDTree

from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import Array, bearing, length, wrap
from rana_ros.language.interface import Thing
from rana_ros.language.navrag.graph import DIRECTIONS, Graph, scan_name
from rana_ros.language.navrag.walls import Walls
from rana_ros.retrieval.atlas import Atlas
from rana_ros.retrieval.interface import UNPLACED
from rana_ros.retrieval.layout import Layout
from rana_ros.retrieval.library import Library

VIEWPOINT_M = 1.0
"""The paper's threshold of clustering."""
_EDGE_M, _LEAST_VIEWS = 2.5, 3
_WALL_M = 0.5
"""What each point of wall between a thing and a viewpoint adds to their distance."""


@dataclass(frozen=True)
class Survey:
    """`rows` are each viewpoint's views. `walls` are by component."""

    library: Library
    atlas: Atlas
    graph: Graph
    rows: list[list[int]]
    walls: dict[int, Walls]

    @cached_property
    def _components(self) -> Array:
        return np.asarray(self.atlas.layout.components[[rows[0] for rows in self.rows]])

    @cached_property
    def _isovists(self) -> csr_matrix:
        members = {part: np.flatnonzero(self._components == part) for part in np.unique(self._components).tolist()}
        blocks = [self.walls[part].isovists(self.graph.positions[some]) for part, some in members.items()]
        return block_diag(blocks, "csr")[np.argsort(np.concatenate([*members.values()]))]

    def openness(self, members: Sequence[int], candidate: int) -> float:
        """From 0 to 1: how much of the floor round the candidate is also round the members, which walls prevent."""
        seen, own = self._isovists[list(members)], self._isovists[candidate]
        shared = (seen @ own.T).toarray()[:, 0]
        overlaps = np.sort(shared / (np.diff(seen.indptr) + own.nnz - shared))
        return float(overlaps[len(overlaps) // 2 :].mean())

    def view_of(self, thing: Thing) -> int | None:
        """The row that a thing is listed under: of the nearest viewpoint in its room, the view that faces it best."""
        layout = self.atlas.layout
        (component, centre), positions = layout.find(thing.centre), self.graph.positions
        numbers = np.flatnonzero(self._components == component)
        if not len(numbers):
            return None
        before = (2 * centre + layout.find(thing.stands[0])[1]) / 3  # Its centre may seem to be in the wall behind it.
        costs_m = length(positions[numbers] - centre) + _WALL_M * self.walls[component].between(
            positions[numbers], before
        )
        rows = self.rows[int(numbers[costs_m.argmin()])]
        askew = np.abs(wrap(bearing(centre - layout.poses[rows]) - layout.poses[rows, 2]))
        return rows[int(np.argmin(askew - [layout.views[row].id in thing.views for row in rows]))]


def find_walls(library: Library, layout: Layout, least_views: int = 1) -> tuple[dict[int, Array], dict[int, Walls]]:
    """By component: the first view of each spot, and the walls that those show. Scraps are left out."""
    parts, spots = defaultdict(list), library.spots
    for row, component in enumerate(layout.components.tolist()):
        if component != UNPLACED and spots[row] == row and layout.views[row].id in library.rows:
            parts[component].append(row)
    if not parts:
        raise RanaError(f"no view of {library.store.folder} has a known lens: ingest with --hfov or --calibration")
    least_views = min(least_views, max(map(len, parts.values())))
    rows = {part: np.array(some) for part, some in parts.items() if len(some) >= least_views}
    return rows, {part: Walls.of(library, layout, some) for part, some in rows.items()}


def survey_store(library: Library, atlas: Atlas) -> Survey:
    """The earliest view founds a viewpoint, so they stay as a store grows, but where new views move a wall."""
    layout, groups = atlas.layout, list[list[int]]()
    parts, walls = find_walls(library, layout, _LEAST_VIEWS)
    owners, edges = np.full(len(layout.views), -1), []
    for component, rows in parts.items():
        points, first = layout.poses[rows, :2], len(groups)
        tree = KDTree(points)
        for row, point in zip(rows.tolist(), points, strict=True):
            if owners[row] < 0:
                near = np.sort(tree.query_ball_point(point, VIEWPOINT_M))
                claimed = rows[near[walls[component].between(points[near], point) == 0]]
                claimed = [row, *claimed[(owners[claimed] < 0) & (claimed != row)].tolist()]
                owners[claimed] = len(groups)
                groups.append(_one_each_way(layout, claimed))
        edges.append(first + _clear_pairs(atlas, component, layout.poses[[some[0] for some in groups[first:]], :2]))
    owners = owners[library.spots[: len(owners)]]
    steps = layout.odometry + layout.links[length(layout.links.motion) < VIEWPOINT_M]
    ends = owners[np.column_stack([steps.a, steps.b])]
    founders = [layout.views[some[0]] for some in groups]
    heights_m = [view.camera.mount_height_m for view in founders]
    positions = np.column_stack([layout.poses[[some[0] for some in groups], :2], heights_m])
    edges.append(ends[ends.min(1) >= 0])
    graph = Graph(
        scan_name(library.store.folder.resolve().name),
        [view.id for view in founders],
        positions,
        np.vstack(edges),
    )
    return Survey(library, atlas, graph, groups, walls)


def _one_each_way(layout: Layout, rows: list[int]) -> list[int]:
    turns = layout.poses[rows, 2] - layout.poses[rows[0], 2]
    directions = np.rint(turns * DIRECTIONS / 2 / np.pi).astype(int) % DIRECTIONS
    return [rows[number] for number in np.unique(directions, return_index=True)[1]]


def _clear_pairs(atlas: Atlas, component: int, points: Array) -> Array:
    ground, pairs = atlas.ground(component), KDTree(points).query_pairs(_EDGE_M, output_type="ndarray")
    lines = np.linspace(points[pairs[:, 0]], points[pairs[:, 1]], 50, axis=1)
    free = ground.driven | ((ground.seen.taken < 0.4) & (ground.seen.known > 0.3))
    return np.asarray(pairs[ground.lattice.read(free, lines).all(1)])
