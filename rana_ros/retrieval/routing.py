"""The shortest drivable route, and the stored views along it: the `linked` context."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from rana_ros.core.geometry import Array, bearing, compose, invert, length, transform, travel, wrap
from rana_ros.core.lattice import Routes
from rana_ros.core.shapes import BEAMS
from rana_ros.core.values import Waypoint
from rana_ros.retrieval.ground import CELL_M, Evidence, Ground
from rana_ros.retrieval.interface import Route, Surroundings
from rana_ros.retrieval.layout import Layout

_MARGIN_M = 0.35
"""Room that a route leaves beside obstacles where it can."""
_UNKNOWN_COST = 5.0
_OBSTACLE_COST = 150.0
"""Of an obstacle that few beams have met, and that may be false. One that many have met is impassable."""
_SURE_HITS = 1.5
_FARTHEST_UNKNOWN_M = 1.5
_UNSEEN = 0.3
_MOST_UNSEEN_M = 5.0
"""A route that needs more unseen ground than this is a guess, such as one round the outside of the house."""
_BESIDE = np.array([one for one in np.mgrid[-6:7, -6:7].reshape(2, -1).T * CELL_M if length(one) < 0.6])
"""A goal may lie against a wall, so the route may end beside it, but not on the wall's other side."""
_SIGHT_LINES = _BESIDE[:, None] * np.linspace(0, 1, 12)[:, None]
_FENCED_M = 1.5


def plan_route(
    layout: Layout, grounds: Iterable[Ground], start: Array, goal: Array, around: Surroundings, size: int
) -> Route | None:
    """On the first of the `grounds`, which grow wider, whose rim hides no better way."""
    for ground in grounds:
        cost, taken, known = _costs(ground, start, around, layout.scale(around.camera))
        lattice, fence = ground.lattice, np.zeros((0, 2))
        if around.leeway_m:
            if lattice.read(ground.astray_m, start) > 2 * around.leeway_m:
                return None
            straying, fence = _keep_to_tracks(ground, start, around)
            cost += straying
        cost.flat[lattice.flat(start)] = 1
        routes, ends = Routes(lattice, cost), goal[:2] + _BESIDE
        hidden = (lattice.read(taken, goal[:2] + _SIGHT_LINES) & (length(_SIGHT_LINES) > CELL_M / 2)).sum(1)
        paths, prices = routes.to(start), 10 * length(_BESIDE) + 15 * hidden
        totals = lattice.read(paths.costs, ends) + prices
        outward = lattice.read(paths.costs, ground.rim).min(initial=np.inf)
        if totals.min() <= outward:
            break
        end = ends[(totals if np.isfinite(totals.min()) else lattice.read(cost, ends) + prices).argmin()]
        if totals.min() <= outward + lattice.read(routes.to(end).costs, ground.rim).min() + prices.min():
            break
    if not np.isfinite(totals.min()):
        return None
    points = paths.path(ends[totals.argmin()])[::-1]
    if np.diff(travel(points)) @ (lattice.read(known, points[1:]) < _UNSEEN) > _MOST_UNSEEN_M:
        return None
    points[0] = start[:2]
    return replace(route_along(points, start, goal, ground.views, layout.poses[ground.rows], size), fence=fence)


def _keep_to_tracks(ground: Ground, start: Array, around: Surroundings) -> tuple[Array, Array]:
    """What straying adds to each cell's cost, and the fence. A robot that has strayed may only come back."""
    lattice, astray_m = ground.lattice, ground.astray_m
    points = transform(invert(start), lattice.points(np.indices(lattice.shape).transpose(1, 2, 0)))
    limit_m = max(around.leeway_m, float(lattice.read(astray_m, start))) + CELL_M / 2
    allowed = astray_m < np.where(length(points) < 2 * around.leeway_m, limit_m, around.leeway_m + CELL_M / 2)
    beyond_m = astray_m - limit_m - around.radius_m
    fence = points[(beyond_m > 0) & (beyond_m <= CELL_M) & (length(points) < _FENCED_M)]
    return np.where(allowed, (astray_m / around.leeway_m) ** 2, np.inf), fence


def _costs(ground: Ground, start: Array, around: Surroundings, scale: float) -> tuple[Array, ...]:
    """Each cell's cost a metre, whether it holds an obstacle, and how well it is known.

    What the robot has just seen outweighs the store, whose world may have changed and whose layout is not exact.
    """
    lattice, poses = ground.lattice, compose(start, around.poses)
    bearings = np.tile(around.camera.bearings(BEAMS), (len(poses), 1))
    mounts = compose(poses, around.camera.mount)
    live = Evidence.of(lattice, mounts, bearings, around.scans, np.full(len(poses), scale))
    stored = np.where(ground.driven, 0, ground.seen.taken)
    taken = live.known * live.taken + (1 - live.known) * stored > 0.45
    taken.flat[lattice.flat(poses)] = False
    known = np.maximum(np.maximum(live.known, ground.seen.known), ground.driven)
    room_m = ndimage.distance_transform_edt(~taken) * CELL_M - CELL_M / 2 - around.radius_m
    crowding = np.clip(1 - room_m / _MARGIN_M, 0, 1)
    cost = 1 + 3 * crowding**2 + _UNKNOWN_COST * (1 - known) + 0.08 * ~ground.driven
    cost += np.where(taken, _OBSTACLE_COST, np.where(room_m < 0, np.where(ground.driven, 3, 20), 0))
    sure = (live.hits > _SURE_HITS) & (live.taken > 0.6) | (ground.seen.hits > 2 * _SURE_HITS) & (stored > 0.6)
    cost[taken & ndimage.binary_dilation(taken & sure)] = np.inf
    cost[ndimage.distance_transform_cdt(known < _UNSEEN) * CELL_M > _FARTHEST_UNKNOWN_M] = np.inf
    if len(around.blockages):
        clear = np.ones(lattice.shape, bool)
        clear.flat[lattice.flat(transform(start, around.blockages))] = False
        apart_m = ndimage.distance_transform_edt(clear) * CELL_M
        cost += np.where(clear, 25 * np.clip(1 - apart_m / (around.radius_m + 0.2), 0, 1), np.inf)
    return cost, taken, known


def route_along(points: Array, start: Array, goal: Array, views: Sequence[str], poses: Array, size: int) -> Route:
    """Evenly spaced points get the nearest view that looks along the route; the last, one that looks like the goal."""
    along = travel(points)
    stops = np.searchsorted(along, np.linspace(0, along[-1], size + 1)[1:]).clip(0, len(points) - 1)
    headings = np.append(bearing(points[stops[:-1]] - points[np.maximum(stops[:-1] - 2, 0)]), goal[2])
    misfit = length(poses[:, :2] - points[stops, None]) + 0.5 * np.abs(wrap(poses[:, 2] - headings[:, None]))
    chosen = list(dict.fromkeys(misfit.argmin(1).tolist()))
    seen = transform(invert(start), poses[chosen])
    waypoints = [
        Waypoint(views[row], float(bearing(point)), float(length(point)))
        for row, point in zip(chosen, seen, strict=True)
    ]
    return Route(transform(invert(start), points), waypoints)
