"""Keeping what the report shows of a mission."""

import time
import uuid
from dataclasses import dataclass

from rana_ros.core.geometry import Pose2
from rana_ros.core.values import Mission, Outcome, Place, Waypoint
from rana_ros.retrieval.interface import Route


@dataclass(frozen=True)
class End:
    outcome: Outcome
    reason: str = ""


class Journal:
    def __init__(self, robot: str, context_kind: str) -> None:
        self._photo_view: str | None = None
        self._robot, self._context_kind, self._started_s = robot, context_kind, time.time()
        self.steps, self.travelled_m = 0, 0.0
        self.overruled = self.refused = 0
        """Stops that the policy proposed in vain, and steps that it chose into something that the camera saw."""
        self.goal: Place | None = None
        self.choice = ""
        """For a demand: the place, and the reason for it."""
        self._track: list[Place] = []
        self._route: list[Place] = []
        self._context: list[Waypoint] = []
        self._tracked_m = -1.0

    def note(
        self,
        here: Place | None,
        goal: Place | None,
        route: Route | None,
        context: list[Waypoint],
        photo_view: str | None,
    ) -> None:
        self.goal, self._context, self._photo_view = goal, self._context or context, photo_view
        if here is None:
            return
        if self.travelled_m > self._tracked_m + 0.1:
            self._track.append(here)
            self._tracked_m = self.travelled_m
        if route and not self._route:
            self._route = [here.moved(Pose2(*point)) for point in route.points.tolist()]

    def mission(self, end: End) -> Mission:
        return Mission(
            id=uuid.uuid4().hex,
            robot=self._robot,
            time_s=self._started_s,
            outcome=end.outcome,
            reason=end.reason or self.choice,
            steps=self.steps,
            travelled_m=self.travelled_m,
            goal=self.goal,
            context_kind=self._context_kind,
            context=self._context,
            route=self._route,
            track=list(self._track),
            photo_view=self._photo_view,
        )
