"""From glimpses of things in single views to things in the layout, and places to stand beside them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from rana_ros.core.geometry import Array, Pose2, bearing, between, invert, length, transform, wrap
from rana_ros.core.shapes import CELLS, COLOUR, GRID
from rana_ros.core.values import Place
from rana_ros.language.interface import Thing
from rana_ros.perception.features import Features
from rana_ros.retrieval.atlas import Atlas
from rana_ros.retrieval.interface import UNPLACED

STAND_M = 0.75
"""From the middle of the base to a thing's surface."""
FARTHEST_M = 6.0
_INNER, _ABOVE_FLOOR_M = 0.75, 0.1
_SOLID = 0.55
_STANDS, _STANDS_APART_M = 4, 0.6
_CLEAR_M = 0.3


@dataclass(frozen=True)
class Glimpse:
    """`points` (K, 3) lie on the thing, in the frame of the base, at the head's own scale."""

    points: Array
    score: float
    box: Array
    """Round its patches, as a detection's."""
    bottom_m: float
    width_m: float = 0.0
    aspect: float = 0.0
    """Its width over its height."""
    brightness: float = 0.0
    """Less that of the picture, in ImageNet's standard scores, of which there are about four from black to white."""

    def moved(self, pose: ArrayLike, scale: float = 1.0) -> "Glimpse":
        return replace(self, points=transform(pose, self.points * [scale, scale, 1]), width_m=self.width_m * scale)

    @cached_property
    def middle(self) -> Array:
        return np.asarray(np.median(self.points, axis=0))

    def nearest(self, origin: Array) -> Array:
        """(2,): the side that faces `origin`, less a few strays."""
        order = np.argsort(length(self.points[:, :2] - origin[:2]))
        return np.asarray(self.points[order[: max(1, len(order) // 6)], :2].mean(0))


def bottom_m(points: Array) -> float:
    """Their lowest height, less a few strays."""
    return float(np.percentile(points[:, 2], 10))


def glimpse_at(features: Features, patches: Array, score: float) -> Glimpse | None:
    """Of those patches, the ones at the depth of most: the rest show what is before or behind the thing."""
    points = transform(features.camera.mount, features.sights[patches] + features.camera.centre)
    points = points[points[:, 2] > _ABOVE_FLOOR_M]
    if not len(points):
        return None
    ranges_m = length(points)
    middle_m = np.percentile(ranges_m, 35, method="nearest")
    points, cells = points[np.abs(ranges_m - middle_m) < 0.3 + 0.2 * middle_m], CELLS[patches]
    box = np.append(cells.min(0), cells.max(0) + 1) / GRID
    return Glimpse(points, score, box, bottom_m(points)) if middle_m < FARTHEST_M else None


def glimpse_in(features: Features, box: Sequence[float], score: float) -> Glimpse | None:
    """None for a box that holds mostly floor, or things at many depths."""
    low, high = np.reshape(box, (2, 2)) * GRID
    inside = (np.abs(CELLS + 0.5 - (low + high) / 2) <= np.maximum(_INNER * (high - low) / 2, 0.5)).all(1)
    glimpse = glimpse_at(features, np.flatnonzero(inside), score)
    if glimpse is None or len(glimpse.points) < _SOLID * inside.sum():
        return None
    shades, (across, down) = features.patches[:, COLOUR].max(1), (high - low) / (features.grid.fx, features.grid.fy)
    brightness = float(np.median(shades[inside]) - np.median(shades))
    return replace(glimpse, width_m=float(across * glimpse.middle[0]), aspect=across / down, brightness=brightness)


@dataclass(frozen=True)
class Group:
    """Glimpses of one thing, in the layout's frame, with the rows of their views. The best is first."""

    rows: Array
    glimpses: list[Glimpse]
    centre: Array
    radius_m: float

    @property
    def scores(self) -> Array:
        return np.array([one.score for one in self.glimpses])

    def best(self, share: float) -> "Group":
        """With only the glimpses that score nearly as well as any."""
        kept = np.flatnonzero(self.scores >= share * self.scores.max())
        glimpses = [self.glimpses[number] for number in kept]
        return Group(self.rows[kept], glimpses, np.median([one.middle for one in glimpses], axis=0), self.radius_m)


def group(atlas: Atlas, seen: Sequence[tuple[int, Glimpse]]) -> list[Group]:
    """Each view counts once for a thing. The best supported thing is first."""
    layout = atlas.layout
    seen = [(row, one) for row, one in seen if row < len(layout.views) and layout.components[row] != UNPLACED]
    if not seen:
        return []
    rows, scores = np.array([row for row, _ in seen]), np.array([one.score for _, one in seen])
    placed = [one.moved(layout.poses[row], layout.scale(layout.views[row].camera)) for row, one in seen]
    middles = np.array([one.middle for one in placed])
    ranges_m = length(middles[:, :2] - layout.poses[rows, :2])
    radii_m = np.array([length(one.points - one.middle).max() for one in placed])
    weights, left, groups = scores / (1 + ranges_m / 2) ** 2, np.ones(len(seen), bool), []
    for seed in np.argsort(-weights):
        if not left[seed]:
            continue
        centre, members = middles[seed], np.array([seed])
        for _ in range(2):
            reach_m = 0.35 + min(float(np.median(radii_m[members])), 1.0) + 0.12 * ranges_m
            near = (
                left & (layout.components[rows] == layout.components[rows[seed]]) & (length(middles - centre) < reach_m)
            )
            near[seed] = True
            members = np.flatnonzero(near)[np.argsort(-weights[near])]
            centre = np.average(middles[members], 0, weights[members])
        left[members] = False
        members = members[np.sort(np.unique(rows[members], return_index=True)[1])]
        groups.append(Group(rows[members], [placed[i] for i in members], centre, float(np.median(radii_m[members]))))
    return sorted(groups, key=lambda one: -one.scores.sum())


def facing(atlas: Atlas, rows: Array, found: Group) -> Array:
    """Those of the views that have the thing's centre in their field, near enough to tell."""
    layout = atlas.layout
    rows = rows[layout.components[rows] == layout.components[found.rows[0]]]
    points = transform(invert(layout.poses[rows]), found.centre)
    near = (length(points) > 0.8) & (length(points) < 4.5)
    halves = np.radians([layout.views[row].camera.hfov_deg for row in rows[near].tolist()]) / 2
    return np.asarray(rows[near][np.abs(bearing(points[near])) < 0.85 * halves])


def to_thing(atlas: Atlas, found: Group, score: float) -> Thing:
    """A robot stands on the line from a view to the thing, where the ground is clear."""
    layout = atlas.layout
    ground = next(atlas.grounds(int(layout.components[found.rows[0]]), found.centre[None]))
    around = np.array([(0, 0), (_CLEAR_M, 0), (0, _CLEAR_M), (0, -_CLEAR_M), (-_CLEAR_M, 0)]) * 0.7
    options: list[tuple[bool, int, int, Array]] = []
    for row, glimpse in zip(found.rows.tolist(), found.glimpses, strict=True):
        side = glimpse.nearest(layout.poses[row])
        pose = np.array([*side, bearing(side - layout.poses[row, :2])])
        pose[:2] = transform(pose, (-STAND_M, 0))
        taken = float(ground.lattice.read(ground.seen.taken, transform(pose, around)).max())
        options.append((taken > 0.5, len(options), row, pose))
    stands: list[tuple[int, Array]] = []
    for *_, row, pose in sorted(options, key=lambda option: option[:2]):
        if len(stands) < _STANDS and all(_differ(pose, other) for _, other in stands):
            stands.append((row, pose))

    def place(row: int, pose: Array) -> Place:
        return Place(layout.views[row].id, Pose2.of(between(layout.poses[row], pose)))

    centre, views = place(found.rows[0], np.append(found.centre[:2], 0)), [layout.views[row].id for row in found.rows]
    return Thing(centre, found.radius_m, score, [place(*stand) for stand in stands], views)


def _differ(a: Array, b: Array) -> bool:
    return bool(length(a - b) > _STANDS_APART_M or abs(wrap(a[2] - b[2])) > 1)
