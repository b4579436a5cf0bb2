"""Retrieval, served in the caller's process."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rana_ros.core.geometry import Array, Pose2, length
from rana_ros.core.settings import ContextSettings
from rana_ros.core.values import Place, View
from rana_ros.perception.features import Features, Picture
from rana_ros.retrieval.context import Contexts
from rana_ros.retrieval.coverage import find_cover
from rana_ros.retrieval.ground import Ground
from rana_ros.retrieval.interface import UNPLACED, Route, Sighting, Surroundings
from rana_ros.retrieval.layout import Layout, build_layout
from rana_ros.retrieval.library import Library
from rana_ros.retrieval.routing import plan_route
from rana_ros.retrieval.sieve import Cover, Expectation
from rana_ros.store.derived import LinkRow

NEAR_M = 3.5
_KEPT_GROUNDS = 8
KEPT_FROM = 5000
"""Views from which a layout takes so long to solve that it is kept on disk."""


def _kept_layout(library: Library, views: Sequence[View], links: Sequence[LinkRow]) -> Layout | None:
    kept = library.derived.poses()
    if not kept or [row[0] for row in kept] != [view.id for view in views[: len(kept)]]:
        return None
    return build_layout(views[: len(kept)], links, np.zeros(0), solved=np.array([row[1:] for row in kept], float))


class Atlas:
    """A layout of the linked views, and the ground of those components that have been asked for."""

    def __init__(self, library: Library, earlier: "Atlas | None" = None, afresh: bool = False) -> None:
        """Only the views since an `earlier` one are solved for; or unless `afresh`, since the layout was kept."""
        count, self._scans = library.linked, library.scans
        self._links = len(library.links)
        views, links = library.views[:count], library.links[earlier._links if earlier else 0 : self._links]
        start = earlier.layout if earlier else None
        if start is None and not afresh and count >= KEPT_FROM and (start := _kept_layout(library, views, links)):
            links = []
        if start and len(start.views) == count and not links:
            self.layout: Layout = start
        else:
            self.layout = build_layout(views, links, library.gists.vectors(np.arange(count)), start)
        if start is None and count >= KEPT_FROM:
            solved = np.column_stack([self.layout.poses, self.layout.components]).tolist()
            library.derived.keep_poses((view.id, *one) for view, one in zip(views, solved, strict=True))
        self._grounds: dict[int, Ground] = {}
        self._earlier_grounds = list(earlier._grounds.values()) if earlier else []

    def ground(self, component: int) -> Ground:
        if (ground := self._grounds.get(component)) is None:
            ground = Ground.of(self.layout, component, self._scans, self._earlier_grounds)
            self._grounds = dict([*self._grounds.items(), (component, ground)][-_KEPT_GROUNDS:])
        return ground

    def warmed(self, like: "Atlas") -> "Atlas":
        """With the ground ready wherever missions have used the other's, so that none waits for it."""
        components = self.layout.resolve([ground.views[0] for ground in like._grounds.values()])[0]
        for component in set(components.tolist()) - {UNPLACED}:
            self.ground(component)
        return self


class Retriever:
    """`atlas` may be replaced at any time. Calls under way keep the one that they began with."""

    def __init__(self, library: Library) -> None:
        self.library, self.atlas, self._contexts = library, Atlas(library), Contexts(library)

    def cover(self, view: View, jpeg: bytes, expected: Sequence[Expectation]) -> Cover:
        return find_cover(self.library, self.atlas.layout, view, jpeg, expected)

    def locate(self, features: Features, count: int, near: Place | None) -> list[Sighting]:
        library, layout = self.library, self.atlas.layout
        library.require_views()
        ranked = library.nearest(features.gist)[1]
        ranked = ranked[ranked < len(layout.views)]
        rows = []
        if near is not None:
            component, pose = layout.find(near)
            nearby = (layout.components[ranked] == component) & (length(layout.poses[ranked] - pose) < NEAR_M)
            rows = library.varied(ranked[nearby].tolist(), count // 2)
        rows = library.varied(rows + ranked.tolist(), count)
        sightings = []
        found = library.vision.compare([library.features(row) for row in rows], [features] * len(rows))
        for view, one in zip((library.views[row] for row in rows), found, strict=True):
            scale = layout.scale(view.camera)
            offset = Pose2(one.pose.x * scale, one.pose.y * scale, one.pose.yaw)
            sightings.append(Sighting(Place(view.id, offset), one.sigma_m, one.sigma_rad, one.confidence))
        return sightings

    def resolve(self, views: Sequence[str]) -> tuple[Array, Array]:
        return self.atlas.layout.resolve(views)

    def route(self, start: Place, goal: Place, surroundings: Surroundings, size: int) -> Route | None:
        atlas = self.atlas
        (component, here), (goal_component, there) = atlas.layout.find(start), atlas.layout.find(goal)
        if component == UNPLACED or component != goal_component:
            return None
        route = plan_route(atlas.layout, atlas.ground(component), here, there, surroundings, size)
        return route and replace(route, waypoints=[one for one in route.waypoints if one.view in self.library.rows])

    def context(self, settings: ContextSettings, observation: Array, goal: Array, previous: Sequence[str]) -> list[str]:
        return self._contexts(settings, observation, goal, previous)

    def picture(self, view: str) -> Picture:
        return self.library.picture(view)
