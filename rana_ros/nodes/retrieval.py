"""The `retrieval` node: keeps the index and layout up with the store, and serves them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from rana_interfaces import msg, srv
from visualization_msgs.msg import MarkerArray

from rana_ros.camera.calibration import Lens
from rana_ros.camera.images import decode_photo
from rana_ros.core.errors import RanaError
from rana_ros.core.settings import ContextSettings
from rana_ros.core.shapes import BEAMS, DESCRIPTOR
from rana_ros.core.values import Place
from rana_ros.language.cataloguer import Cataloguer
from rana_ros.nodes.base import LATCHED, Check, StoreNode
from rana_ros.nodes.convert import camera_message, floats, octets, photo_message, place_message, to_camera, to_place
from rana_ros.nodes.displays import layout_markers
from rana_ros.perception.features import Features
from rana_ros.perception.vision import Vision
from rana_ros.retrieval.atlas import Atlas
from rana_ros.retrieval.interface import Surroundings
from rana_ros.retrieval.keeper import Keeper
from rana_ros.retrieval.library import Library
from rana_ros.retrieval.retriever import Retriever
from rana_ros.retrieval.search import search, search_descriptor
from rana_ros.retrieval.sieve import Expectation
from rana_ros.store.store import VIEW

MOST_VIEWS = 200
"""Views that one request may ask for."""


class Node(StoreNode):
    def __init__(self) -> None:
        super().__init__("retrieval")
        vision = Vision(self.settings.models)
        self._shown: Atlas | None = None
        self._keeper = Keeper(self.open_store(), vision, self.settings.fleet.url, self.get_logger().error)
        self._cataloguer = Cataloguer(self._keeper, self.settings, self.get_logger().error)
        self.serve(srv.Find, "retrieval/find", self._find)
        self.serve(srv.Cover, "retrieval/cover", self._cover)
        self.serve(srv.Search, "retrieval/search", self._search)
        self.serve(srv.Locate, "retrieval/locate", self._locate)
        self.serve(srv.Resolve, "retrieval/resolve", self._resolve)
        self.serve(srv.Route, "retrieval/route", self._route)
        self.serve(srv.Context, "retrieval/context", self._choose_context)
        self.serve(srv.Picture, "retrieval/picture", self._picture)
        self.serve(srv.Status, "retrieval/status", self._status)
        self._layout_out = self.create_publisher(MarkerArray, "debug/layout", LATCHED)
        self.create_timer(1.0, self._show_layout, clock=self.steady)

    @property
    def _retriever(self) -> Retriever:
        return self._keeper.retriever

    @property
    def _library(self) -> Library:
        return self._retriever.library

    def close(self) -> None:
        self._cataloguer.close()
        self._keeper.close()

    def checks(self) -> Iterator[Check]:
        try:
            status = self._status(None)
        except RanaError as error:
            status = {"error": str(error)}
        text = status["error"] or "of {views} views, {searchable} searchable and {laid_out} laid out".format(**status)
        empty = not (status["error"] or status["views"])
        yield Check(
            "store", not (status["error"] or empty), "empty: `rana record on`, and drive round" if empty else text
        )
        yield Check("objects", not self._cataloguer.trouble, self._cataloguer.state)
        if sharing := self._keeper.sharing:
            yield Check("fleet", sharing.well, sharing.state)

    def _show_layout(self) -> None:
        if (atlas := self._retriever.atlas) is not self._shown and self._layout_out.get_subscription_count():
            self._layout_out.publish(layout_markers(atlas))
            self._shown = atlas

    def _find(self, request: Any) -> dict[str, Any]:
        finder, camera = self._cataloguer.describer.finder, to_camera(request.camera) if request.camera.width else None
        if request.photo.data:
            found = finder.by_photo(decode_photo(bytes(request.photo.data), "the photo").image, camera)
        elif request.demand:
            found = self._cataloguer.by_demand(request.demand, camera)
        else:
            found = self._cataloguer.by_words(request.words, camera)
        things = [
            msg.Thing(**vars(one) | {"centre": place_message(one.centre), "stands": [*map(place_message, one.stands)]})
            for one in found.things
        ]
        return vars(found) | {"things": things}

    def _cover(self, request: Any) -> dict[str, Any]:
        pairs = zip(map(to_place, request.expected), request.slack_m, strict=True)
        expected = [Expectation(*pair) for pair in pairs]
        cover = self._retriever.cover(VIEW.validate_json(request.view), bytes(request.image.data), expected)
        return {"place": place_message(cover.place or Place("")), "blank": cover.blank, "changed": cover.changed}

    def _search(self, request: Any) -> dict[str, Any]:
        camera, count = self.settings.camera, _bounded(request.count)
        if request.descriptor:
            found = search_descriptor(self._library, np.array(request.descriptor), count)
        else:
            lens = Lens(camera.upright(request.hfov_deg) if request.hfov_deg else camera.with_hfov(None))
            found = search(self._library, decode_photo(bytes(request.photo.data), "the photo"), lens, count)
        return {"matches": [msg.Match(view=m.view.id, source=m.view.source or "", score=m.score) for m in found]}

    def _locate(self, request: Any) -> dict[str, Any]:
        if request.model != self._library.vision.checksum:
            raise RanaError("the policy and retrieval nodes run different models: give both the same `models` settings")
        features = Features.from_bytes(to_camera(request.camera), bytes(request.features))
        found = self._retriever.locate(
            features, _bounded(request.count), to_place(request.near) if request.near.view else None
        )
        return {"sightings": [msg.Sighting(**{**vars(one), "place": place_message(one.place)}) for one in found]}

    def _resolve(self, request: Any) -> dict[str, Any]:
        components, poses = self._retriever.resolve(request.views)
        return {"components": components.tolist(), "poses": floats(poses)}

    def _route(self, request: Any) -> dict[str, Any]:
        poses, blockages = np.reshape(request.scan_poses, (-1, 3)), np.reshape(request.blockages, (-1, 2))
        scans = np.reshape(request.scans, (len(poses), BEAMS, 2))
        around = Surroundings(to_camera(request.camera), request.radius_m, poses, scans, blockages, request.leeway_m)
        route = self._retriever.route(to_place(request.start), to_place(request.goal), around, _bounded(request.size))
        if route is None:
            return {}
        waypoints = [msg.Waypoint(**vars(one)) for one in route.waypoints]
        return {"points": floats(route.points), "waypoints": waypoints, "fence": floats(route.fence)}

    def _choose_context(self, request: Any) -> dict[str, Any]:
        observation, goal = (np.reshape(values, DESCRIPTOR) for values in (request.observation, request.goal))
        settings = ContextSettings.model_validate_json(request.settings)
        return {"views": self._retriever.context(settings, observation, goal, request.previous)}

    def _picture(self, request: Any) -> dict[str, Any]:
        features = self._library.features(self._library.row(request.view))
        return {
            "image": photo_message(self._library.store.image(request.view)),
            "camera": camera_message(features.camera),
            "features": octets(features.to_bytes()),
        }

    def _status(self, request: Any) -> dict[str, Any]:
        retriever, sharing = self._retriever, self._keeper.sharing
        return {
            "error": self._keeper.trouble,
            "views": retriever.library.store.count(),
            "searchable": len(retriever.library.gists),
            "unsearched": self._cataloguer.backlog,
            "laid_out": len(retriever.atlas.layout.views),
            "fleet": sharing.state if sharing else "",
        }


def _bounded(count: int) -> int:
    if not 1 <= count <= MOST_VIEWS:
        raise RanaError(f"{count} views were asked for: the count must be from 1 to {MOST_VIEWS}")
    return count
