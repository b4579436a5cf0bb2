"""From a request's photo, place or view to a navigator."""

from dataclasses import dataclass
from typing import Any

from rana_ros.camera.calibration import Lens, goal_photo
from rana_ros.camera.images import decode_photo
from rana_ros.core.camera import Camera
from rana_ros.core.errors import RanaError
from rana_ros.core.settings import Settings
from rana_ros.navigation.agent import Brain
from rana_ros.navigation.navigator import Navigator
from rana_ros.nodes.remote import RemoteRetrieval
from rana_ros.perception.features import Picture
from rana_ros.perception.vision import Vision
from rana_ros.store.store import Store


@dataclass(frozen=True)
class Goals:
    settings: Settings
    vision: Vision
    retrieval: RemoteRetrieval
    store: Store

    def navigator(self, request: Any, lens: Lens, camera: Camera, brain: Brain | None) -> Navigator | None:
        """None while the retrieval node has yet to lay out the store, or the goal's own view."""
        if sum(map(bool, (request.photo.data, request.place, request.view))) != 1:
            raise RanaError("a goal is one of a photo, a place and a view")
        view = self.store.place(request.place) if request.place else request.view and self.store.view_id(request.view)
        if self.retrieval.starting(self.store.rank(view) if view else 1):
            return None
        if view:
            picture = self.retrieval.picture(view)
        else:
            photo = decode_photo(bytes(request.photo.data), "the goal photo")
            image, camera = goal_photo(photo, request.hfov_deg or None, lens, camera)
            picture = Picture(image, self.vision.encode(image, camera))
        return Navigator(picture, self.vision, self.retrieval, self.settings, brain, view or None)
