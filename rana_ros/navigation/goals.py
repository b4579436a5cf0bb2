"""Making each kind of goal."""

from dataclasses import dataclass

from rana_ros.core.camera import Camera
from rana_ros.core.geometry import Array
from rana_ros.core.settings import RobotSettings
from rana_ros.language.instances import Instance, instance_glimpses
from rana_ros.language.interface import Finding, Found
from rana_ros.language.models import WordModels
from rana_ros.language.objects import detected_glimpses
from rana_ros.language.things import Glimpse
from rana_ros.navigation.goal import Goal
from rana_ros.navigation.photo_goal import PhotoGoal
from rana_ros.navigation.thing_goal import ThingGoal
from rana_ros.navigation.views_goal import ViewsGoal
from rana_ros.perception.features import Picture
from rana_ros.perception.vision import Vision
from rana_ros.retrieval.interface import Retrieval


@dataclass(frozen=True)
class GoalMaker:
    vision: Vision
    models: WordModels
    retrieval: Retrieval
    finding: Finding
    robot: RobotSettings

    def of_photo(self, image: Array, camera: Camera) -> Goal:
        return PhotoGoal(Picture(image, self.vision.encode(image, camera)), self.vision, self.retrieval)

    def of_view(self, view: str) -> Goal:
        return PhotoGoal(self.retrieval.picture(view), self.vision, self.retrieval, view)

    def of_instance(self, image: Array, robot_camera: Camera) -> Goal:
        found = self.finding.by_photo(image, robot_camera)
        instance = Instance(image, found.box, self.vision)

        def spot(view: Picture) -> list[Glimpse]:
            return instance_glimpses(instance, view.features, found.things[0].score)

        return ThingGoal(found, Picture(image, instance.features), spot, self.retrieval, self.robot)

    def of_found(self, found: Found) -> Goal:
        """What a thing's name or a demand has led to."""
        if found.views:
            return ViewsGoal(found.views, self.vision, self.retrieval)
        detector = self.models.detector if found.things else None  # Loaded before the robot moves.

        def spot(view: Picture) -> list[Glimpse]:
            return detected_glimpses(view.features, detector(view.image).detections if detector else [], found.label)

        return ThingGoal(found, None, spot, self.retrieval, self.robot)
