"""Retrieval, served in the caller's process."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from rana_ros.core.geometry import Array, Pose2, length
from rana_ros.core.settings import ContextSettings
from rana_ros.core.values import Place
from rana_ros.perception.features import Features, Picture
from rana_ros.retrieval.context import Contexts
from rana_ros.retrieval.ground import Ground
from rana_ros.retrieval.interface import UNPLACED, Route, Sighting, Surroundings
from rana_ros.retrieval.layout import Layout, build_layout
from rana_ros.retrieval.library import SHORTLIST, Library
from rana_ros.retrieval.routing import plan_route

NEAR_M = 3.5


class Atlas:
    """A layout, and the ground of those components that have been asked for."""

    def __init__(self, library: Library) -> None:
        count = len(library.gists)
        self.layout: Layout = build_layout(
            library.views[:count], library.links, library.gists.vectors(np.arange(count))
        )
        self.ground = lru_cache(8)(lambda component: Ground.of(self.layout, component, library.scans))


class Retriever:
    def __init__(self, library: Library) -> None:
        self.library = library
        self.atlas = Atlas(library)
        self._contexts = Contexts(library)

    def rebuild_layout(self) -> None:
        """Calls under way keep the layout that they began with."""
        self.atlas = Atlas(self.library)

    def locate(self, features: Features, count: int, near: Place | None) -> list[Sighting]:
        library, layout = self.library, self.atlas.layout
        library.require_views()
        ranked = library.gists.search(features.gist, SHORTLIST)[1]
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
        return plan_route(atlas.layout, atlas.ground(component), here, there, surroundings, size)

    def context(self, settings: ContextSettings, observation: Array, goal: Array, previous: Sequence[str]) -> list[str]:
        return self._contexts(settings, observation, goal, previous)

    def picture(self, view: str) -> Picture:
        return self.library.picture(view)
