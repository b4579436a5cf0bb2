"""Deciding which links to believe: those that agree with each other, and with odometry round every cycle."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from rana_ros.core.geometry import Array, between, compose, invert, length
from rana_ros.retrieval.posegraph import Edges, optimise

Gists = Callable[[Array], Array]
"""Of some rows, centred and of unit length."""
_SUPPORTS = (16.0, 8.0, 4.0, 2.0, 0.0)
"""The best supported joins are made first, so that a weak one is judged on all that is known by then."""
_DRIFT = 0.04
"""How far the layout may be off, for each metre between two views along its edges."""
_MOST_DRIFT_M = 3.0
_LOOPS_M = (15.0, 40.0, _MOST_DRIFT_M / _DRIFT)
_MOST_TRIED = 60
_UNALIKE = 0.25


def assemble(poses: Array, odometry: Edges, links: Edges, gists: Gists, fixed: int) -> tuple[Array, Array]:
    """From each trail's poses in a frame of its own, to the joined poses and which links were believed.

    The first `fixed` views are solved already, and move only with their whole component. The links that were believed
    then count as `odometry`.
    """
    poses, believed = _close_loops(poses, odometry, links, np.zeros(len(links), bool), fixed)
    for support in _SUPPORTS:
        while (joined := _join(poses, odometry + links[believed], links, gists, support)) is not None:
            poses, believed = joined[0], believed | joined[1]
            poses = optimise(poses, odometry + links[believed], (4.0,), fixed)
    return _close_loops(poses, odometry, links, believed, fixed)


def _close_loops(poses: Array, odometry: Edges, links: Edges, believed: Array, fixed: int) -> tuple[Array, Array]:
    """Believe links within a component that drift can explain. Short loops go first, and shorten the long ones."""
    for longest_m in _LOOPS_M:
        edges = odometry + links[believed]
        components, errors = edges.components(len(poses)), links.errors(poses)
        within = components[links.a] == components[links.b]
        fitting = within & links.agree(errors)
        doubtful = np.flatnonzero(
            within & ~fitting & (links.confidence > 0.9) & links.agree(errors, _DRIFT * longest_m)
        )
        graph = edges.graph(len(poses))
        for chunk in np.array_split(doubtful, 1 + len(doubtful) // 64):
            apart_m = dijkstra(graph, False, links.a[chunk], limit=longest_m)[np.arange(len(chunk)), links.b[chunk]]
            fitting[chunk] = np.isfinite(apart_m) & links[chunk].agree(errors[chunk], _DRIFT * apart_m)
        if (fitting != believed).any():
            poses = optimise(poses, odometry + links[fitting], (30.0, 8.0, 3.0), fixed)
            believed = fitting & links.agree(links.errors(poses))
    return optimise(poses, odometry + links[believed], (2.0,), fixed), believed


def _join(poses: Array, edges: Edges, links: Edges, gists: Gists, least_support: float) -> tuple[Array, Array] | None:
    """One round, in which a component moves at most once. Gives the new poses and the links used, if any were."""
    components = edges.components(len(poses))
    sizes = np.bincount(components)
    members = np.split(np.argsort(components, kind="stable"), sizes.cumsum()[:-1])
    rank = np.argsort(np.argsort(sizes, kind="stable"))
    flip = rank[components[links.a]] < rank[components[links.b]]
    # From here on, `b` is in the smaller component, which is the one that moves.
    links = replace(
        links,
        a=np.where(flip, links.b, links.a),
        b=np.where(flip, links.a, links.b),
        motion=np.where(flip[:, None], invert(links.motion), links.motion),
    )
    bundles = defaultdict(list)
    for number in np.flatnonzero(components[links.a] != components[links.b]):
        bundles[components[links.a[number]], components[links.b[number]]].append(number)
    offers = []
    for (fixed, moving), numbers in bundles.items():
        needed = max(least_support, min(1.5, 0.45 * sizes[moving]))
        if len(numbers) >= needed:
            shift, agreeing, support = _consensus(poses, links[np.array(numbers)])
            if support >= needed:
                offers.append((support, fixed, moving, shift, np.array(numbers)[agreeing]))
    poses, used = poses.copy(), np.zeros(len(links), bool)
    busy: set[int] = set()
    for support, fixed, moving, shift, agreeing in sorted(offers, key=lambda offer: -offer[0]):
        if fixed in busy or moving in busy:
            continue
        moved = compose(shift, poses[members[moving]])
        if _contradictions(poses[members[fixed]], members[fixed], moved, members[moving], gists) < support:
            poses[members[moving]], used[agreeing] = moved, True
            busy |= {fixed, moving}
    return (poses, used) if busy else None


def _consensus(poses: Array, links: Edges) -> tuple[Array, Array, float]:
    """The move of `b`'s component that most links agree on, those links, and their weight less the best rival's."""
    sureness = np.clip(np.log(links.confidence / (1 - links.confidence)) / 4, 0.05, 1)
    # Links from one view share its mistakes.
    weights = sureness / np.sqrt(np.bincount(links.a)[links.a] * np.bincount(links.b)[links.b])
    tried = np.argsort(links.sigma_rad / sureness)
    tried = tried[np.linspace(0, len(tried) - 1, min(len(tried), _MOST_TRIED)).astype(int)]
    shifts = compose(compose(poses[links.a[tried]], links.motion[tried]), invert(poses[links.b[tried]]))
    errors = between(poses[links.a], compose(shifts[:, None], poses[links.b])) - links.motion
    lever_m = length(poses[links.b[tried], None] - poses[links.b])
    agree = links.agree(errors, np.minimum(0.06 * lever_m, 0.8))
    best = int((agree @ weights).argmax())
    rival = ((agree & ~links.agree(errors[best], 1.0)) @ weights).max()
    return shifts[best], agree[best], float(agree[best] @ weights - rival)


def _contradictions(poses: Array, rows: Array, other_poses: Array, other_rows: Array, gists: Gists) -> float:
    """How many views would stand where another does, face the same way, and yet look nothing like it."""

    def embed(some: Array) -> Array:
        return np.column_stack([some[:, :2], 1.5 * np.cos(some[:, 2]), 1.5 * np.sin(some[:, 2])])

    distances, nearest = KDTree(embed(poses)).query(embed(other_poses), distance_upper_bound=0.6)
    close = np.isfinite(distances)
    return float((np.einsum("ij,ij->i", gists(rows[nearest[close]]), gists(other_rows[close])) < _UNALIKE).sum())
