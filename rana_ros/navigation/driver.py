"""Getting to one place: planning, and going round what is in the way."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from rana_ros.core.geometry import Array, Pose2, between, compose, length, transform, travel
from rana_ros.core.settings import RobotSettings
from rana_ros.core.values import STEP_M
from rana_ros.navigation.consensus import Cluster
from rana_ros.navigation.obstacles import Obstacles
from rana_ros.navigation.policy import Course
from rana_ros.retrieval.interface import Retrieval, Route

REPLAN_M = 0.45
DETOUR_M, MOST_DETOURS = 1.5, 5
MOST_SETBACKS = 12
"""Bumps and refused steps within a metre, after which the way counts as blocked."""


class Halt(Enum):
    REACHED = auto()
    BLOCKED = auto()


@dataclass(frozen=True)
class _Plan:
    """All in odometry's frame."""

    course: Course
    made_at: Pose2
    goal: Array


def at_end(odom: Pose2, points: Array) -> bool:
    return bool(length(points[-1] - odom[:2]) < 0.7 * STEP_M)


def course_of(route: Route, start: Pose2, confidence: float) -> Course:
    """In the frame in which the route's `start` is given."""
    views = {
        one.view: transform(compose(start, (0, 0, one.bearing_rad or 0)), (one.distance_m or 0, 0))
        for one in route.waypoints
    }
    return Course(transform(start, route.points), views=views, confidence=confidence)


class Driver:
    def __init__(self, retrieval: Retrieval, robot: RobotSettings, context_size: int) -> None:
        self._retrieval, self._context_size = retrieval, context_size
        self.obstacles = Obstacles(robot.radius_m, 0.0 if robot.shortcuts else robot.leeway_m)
        self.route: Route | None = None
        self._plan: _Plan | None = None
        self._setbacks: list[Pose2] = []
        self._retried, self._detours = False, 0
        self._goal: Array | None = None

    @property
    def remaining_m(self) -> float:
        return float(travel(self.route.points)[-1]) if self.route else float("nan")

    @property
    def course(self) -> Course | None:
        """In odometry's frame."""
        return self._plan.course if self._plan else None

    def bumped(self, odom: Pose2, points: Array | None = None) -> None:
        """`points` are what stopped the robot, if that was seen."""
        if points is None:
            self.obstacles.bumped(odom)
        else:
            self.obstacles.block(points)
        self.set_back(odom)

    def set_back(self, odom: Pose2) -> None:
        self._setbacks.append(odom)
        self._plan = None

    def towards(self, odom: Pose2, here: Cluster, target: Cluster) -> Halt | None:
        """None while there is a `course` to follow.

        Where there is no way, it was perhaps misjudged or has cleared since, so the robot looks once more.
        """
        decision = self._towards(odom, here, target)
        if decision is Halt.BLOCKED and not self._retried:
            self.obstacles.forget()
            self._retried, decision = True, self._towards(odom, here, target)
        self._retried &= decision is None
        return decision

    def _towards(self, odom: Pose2, here: Cluster, target: Cluster) -> Halt | None:
        goal = transform(odom, between(here.pose, target.pose)[:2])
        plan, self._plan = self._plan, None
        if plan is None or length(between(plan.made_at, odom)) > REPLAN_M or length(plan.goal - goal) > 0.3:
            stuck = (length(np.reshape(self._setbacks, (-1, 3)) - odom) < 1).sum() >= MOST_SETBACKS
            around = self.obstacles.surroundings(odom)
            route = None if stuck else self._retrieval.route(here.place, target.place, around, self._context_size)
            if route is None or self._is_one_detour_too_many(route, goal):
                self._setbacks = []
                return Halt.BLOCKED
            self.route, plan = route, _Plan(course_of(route, odom, here.confidence), odom, goal)
            self.obstacles.fence = transform(odom, route.fence)
        self._plan = plan
        assert plan.course.points is not None
        return Halt.REACHED if at_end(odom, plan.course.points) else None

    def _is_one_detour_too_many(self, route: Route, goal: Array) -> bool:
        """A robot that keeps finding its way longer than it thought is going back and forth between dead ends."""
        if self._goal is None or length(self._goal - goal) > 1:
            self._detours = 0
        elif travel(route.points)[-1] > self.remaining_m + DETOUR_M:
            self._detours += 1
        self._goal = goal
        return self._detours > MOST_DETOURS
