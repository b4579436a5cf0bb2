"""Retrieval, served in the caller's process."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rana_ros.core.geometry import Array, Pose2, length
from rana_ros.core.settings import ContextSettings
from rana_ros.core.values import Place, View
from rana_ros.perception.features import Features, Picture
from rana_ros.retrieval.atlas import Atlas
from rana_ros.retrieval.context import Contexts
from rana_ros.retrieval.coverage import find_cover
from rana_ros.retrieval.interface import UNPLACED, Route, Sighting, Surroundings
from rana_ros.retrieval.library import Library
from rana_ros.retrieval.routing import plan_route
from rana_ros.retrieval.sieve import Cover, Expectation

NEAR_M = 3.5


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
        grounds = atlas.grounds(component, np.array([here, there]))
        route = plan_route(atlas.layout, grounds, here, there, surroundings, size)
        return route and replace(route, waypoints=[one for one in route.waypoints if one.view in self.library.rows])

    def context(self, settings: ContextSettings, observation: Array, goal: Array, previous: Sequence[str]) -> list[str]:
        return self._contexts(settings, observation, goal, previous)

    def picture(self, view: str) -> Picture:
        return self.library.picture(view)
