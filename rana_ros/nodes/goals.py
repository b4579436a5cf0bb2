"""From a request's photo, object, demand, place or view to a navigator."""

from dataclasses import dataclass
from typing import Any

from rana_ros.camera.calibration import Lens, goal_photo
from rana_ros.camera.images import decode_photo
from rana_ros.core.camera import Camera
from rana_ros.core.errors import RanaError
from rana_ros.core.settings import Settings
from rana_ros.language.models import WordModels
from rana_ros.navigation.agent import Brain
from rana_ros.navigation.goals import GoalMaker
from rana_ros.navigation.navigator import Navigator
from rana_ros.nodes.remote import RemoteRetrieval
from rana_ros.perception.vision import Vision
from rana_ros.store.store import Store


@dataclass(frozen=True)
class Goals:
    settings: Settings
    vision: Vision
    models: WordModels
    retrieval: RemoteRetrieval
    store: Store

    def navigator(self, request: Any, lens: Lens, camera: Camera, brain: Brain | None) -> Navigator | None:
        """None while the retrieval node has yet to index what the goal needs."""
        if sum(map(bool, (request.photo.data, request.object, request.say, request.place, request.view))) != 1:
            raise RanaError("a goal is one of a photo, an object, a demand, a place and a view")
        view = self.store.place(request.place) if request.place else request.view and self.store.view_id(request.view)
        if self.retrieval.starting(self.store.rank(view) if view else 1):
            return None
        maker, choice = GoalMaker(self.vision, self.models, self.retrieval, self.retrieval, self.settings.robot), ""
        if request.object or request.say:
            ask = self.retrieval.by_demand if request.say else self.retrieval.by_words
            if (found := ask(request.say or request.object, camera)).indexing:
                return None
            goal, choice = maker.of_found(found), found.reason if found.things or found.views else ""
        elif view:
            goal = maker.of_view(view)
        else:
            photo = decode_photo(bytes(request.photo.data), "the goal photo")
            if request.instance:
                goal = maker.of_instance(photo.image, camera)
            else:
                goal = maker.of_photo(*goal_photo(photo, request.hfov_deg or None, lens, camera))
        navigator = Navigator(goal, self.vision, self.retrieval, self.settings, brain)
        navigator.journal.choice = choice
        return navigator
