"""`Retrieval` and `Finding`, served by the retrieval node. Call it from a thread other than the one that spins."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np
from rana_interfaces import srv

from rana_ros.camera.images import decode_photo, to_jpeg
from rana_ros.core.camera import Camera
from rana_ros.core.geometry import Array
from rana_ros.core.settings import ContextSettings
from rana_ros.core.values import Place, Waypoint
from rana_ros.language.interface import Found, Thing
from rana_ros.nodes.base import call
from rana_ros.nodes.convert import camera_message, floats, octets, photo_message, place_message, to_camera, to_place
from rana_ros.perception.features import Features, Picture
from rana_ros.retrieval.interface import Route, Sighting, Surroundings


class RemoteRetrieval:
    def __init__(self, node: Any, model: str) -> None:
        self._model = model
        kinds = srv.Locate, srv.Resolve, srv.Route, srv.Context, srv.Picture, srv.Status, srv.Find
        self._clients = {kind: node.create_client(kind, f"retrieval/{kind.__name__.lower()}") for kind in kinds}

    def _call(self, kind: Any, **request: Any) -> Any:
        return call(self._clients[kind], kind.Request(**request), timeout_s=10)

    def found(self) -> bool:
        return bool(self._clients[srv.Status].service_is_ready())

    def starting(self, needed: int = 1) -> bool:
        """Whether the node has yet to lay out so many of the store's views."""
        status = self._call(srv.Status)
        return bool(status.laid_out < min(status.views, needed))

    def locate(self, features: Features, count: int, near: Place | None) -> list[Sighting]:
        answer = self._call(
            srv.Locate,
            model=self._model,
            camera=camera_message(features.camera),
            features=octets(features.to_bytes()),
            count=count,
            near=place_message(near or Place("")),
        )
        return [Sighting(to_place(one.place), one.sigma_m, one.sigma_rad, one.confidence) for one in answer.sightings]

    def resolve(self, views: Sequence[str]) -> tuple[Array, Array]:
        answer = self._call(srv.Resolve, views=list(views))
        return np.array(answer.components, int), np.reshape(answer.poses, (-1, 3))

    def route(self, start: Place, goal: Place, surroundings: Surroundings, size: int) -> Route | None:
        answer = self._call(
            srv.Route,
            start=place_message(start),
            goal=place_message(goal),
            size=size,
            camera=camera_message(surroundings.camera),
            radius_m=surroundings.radius_m,
            scan_poses=floats(surroundings.poses),
            scans=floats(surroundings.scans),
            blockages=floats(surroundings.blockages),
            leeway_m=surroundings.leeway_m,
        )
        waypoints = [Waypoint(one.view, one.bearing_rad, one.distance_m) for one in answer.waypoints]
        points, fence = (np.reshape(values, (-1, 2)) for values in (answer.points, answer.fence))
        return Route(points, waypoints, fence) if answer.points else None

    def context(self, settings: ContextSettings, observation: Array, goal: Array, previous: Sequence[str]) -> list[str]:
        request = {"observation": floats(observation), "goal": floats(goal), "previous": list(previous)}
        return list(self._call(srv.Context, settings=settings.model_dump_json(), **request).views)

    def picture(self, view: str) -> Picture:
        answer = self._call(srv.Picture, view=view)
        image = decode_photo(bytes(answer.image.data), f"view {view}").image
        return Picture(image, Features.from_bytes(to_camera(answer.camera), bytes(answer.features)))

    def by_words(self, words: str, camera: Camera | None) -> Found:
        return self._find(camera, words=words)

    def by_demand(self, demand: str, camera: Camera | None) -> Found:
        return self._find(camera, demand=demand)

    def by_photo(self, image: Array, camera: Camera | None) -> Found:
        return self._find(camera, photo=photo_message(to_jpeg(image, quality=97)))

    def _find(self, camera: Camera | None, **request: Any) -> Found:
        answer = self._call(srv.Find, **request, **({"camera": camera_message(camera)} if camera else {}))
        things = [
            Thing(to_place(one.centre), one.radius_m, one.score, [*map(to_place, one.stands)], one.views)
            for one in answer.things
        ]
        return replace(Found(*(getattr(answer, field.name) for field in fields(Found))), things=things)
