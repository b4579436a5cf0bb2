"""Keeping what the report shows of a mission."""

import time
import uuid
from dataclasses import dataclass

from rana_ros.core.geometry import Pose2
from rana_ros.core.settings import Settings
from rana_ros.core.values import Mission, Outcome, Place, Waypoint
from rana_ros.retrieval.interface import Route


@dataclass(frozen=True)
class End:
    outcome: Outcome
    reason: str = ""


class Journal:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._started_s = settings, time.time()
        self.steps, self.travelled_m = 0, 0.0
        self.goal: Place | None = None
        self._track: list[Place] = []
        self._route: list[Place] = []
        self._context: list[Waypoint] = []
        self._tracked_m = -1.0

    def note(self, here: Place, goal: Place, route: Route | None, context: list[Waypoint]) -> None:
        self.goal = goal
        if self.travelled_m > self._tracked_m + 0.1:
            self._track.append(here)
            self._tracked_m = self.travelled_m
        if route and not self._route:
            self._route, self._context = [here.moved(Pose2(*point)) for point in route.points.tolist()], context

    def mission(self, end: End) -> Mission:
        return Mission(
            id=uuid.uuid4().hex,
            robot=self._settings.robot.name,
            time_s=self._started_s,
            outcome=end.outcome,
            reason=end.reason,
            steps=self.steps,
            travelled_m=self.travelled_m,
            goal=self.goal,
            context_kind=self._settings.context.kind,
            context=self._context,
            route=self._route,
            track=list(self._track),
        )
