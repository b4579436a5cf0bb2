"""Retrieval, served in the caller's process."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from rana_ros.core.geometry import Array, Pose2, length
from rana_ros.core.settings import ContextSettings
from rana_ros.core.values import Place
from rana_ros.perception.features import Features, Picture
from rana_ros.retrieval.context import dynamic_context, similarity_graph, static_context, successors_towards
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
        self._graph = lru_cache(1)(lambda settings, count: similarity_graph(library.descriptors, settings))
        self._successors = lru_cache(16)(
            lambda settings, count, goal: successors_towards(self._graph(settings, count), goal)
        )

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
        library, index = self.library, self.library.descriptors
        library.require_views()
        rng = np.random.default_rng(observation.astype(np.float32).view(np.uint32)[:4])
        if settings.kind == "random":
            return [library.views[row].id for row in rng.integers(len(index), size=settings.size)]
        rows = [library.rows[view] for view in previous if view in library.rows] or static_context(
            index, goal, settings
        )
        if settings.kind == "dynamic":
            start, end = index.search(np.stack([observation, goal]), 1)[1][:, 0].tolist()
            successors = self._successors(settings, len(index), end)
            rows = dynamic_context(successors, start, end, rows, settings.size, rng)
        return [library.views[row].id for row in rows]

    def picture(self, view: str) -> Picture:
        return Picture(self.library.image(view), self.library.features(self.library.row(view)))
