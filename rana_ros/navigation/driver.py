"""Getting to one place: planning, following, and going round what is in the way."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from rana_ros.core.geometry import Array, Pose2, between, invert, length, transform, travel
from rana_ros.core.values import STEP_M, Action
from rana_ros.navigation.consensus import Cluster
from rana_ros.navigation.follower import follow
from rana_ros.navigation.obstacles import Obstacles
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

    points: Array
    made_at: Pose2
    goal: Array


class Driver:
    def __init__(self, retrieval: Retrieval, radius_m: float, context_size: int) -> None:
        self._retrieval, self._context_size = retrieval, context_size
        self.obstacles = Obstacles(radius_m)
        self.route: Route | None = None
        self._plan: _Plan | None = None
        self._setbacks: list[Pose2] = []
        self._retried, self._detours = False, 0
        self._goal: Array | None = None

    @property
    def remaining_m(self) -> float:
        return float(travel(self.route.points)[-1]) if self.route else float("nan")

    def bumped(self, odom: Pose2) -> None:
        self.obstacles.bumped()
        self._set_back(odom)

    def _set_back(self, odom: Pose2) -> None:
        self._setbacks.append(odom)
        self._plan = None

    def towards(self, odom: Pose2, here: Cluster, target: Cluster) -> Action | Halt:
        """Where there is no way, it was perhaps misjudged or has cleared since, so the robot looks once more."""
        decision = self._towards(odom, here, target)
        if decision is Halt.BLOCKED and not self._retried:
            self.obstacles.forget()
            self._retried, decision = True, self._towards(odom, here, target)
        self._retried &= isinstance(decision, Action)
        return decision

    def _towards(self, odom: Pose2, here: Cluster, target: Cluster) -> Action | Halt:
        goal = transform(odom, between(here.pose, target.pose)[:2])
        while (length(np.reshape(self._setbacks, (-1, 3)) - odom) < 1).sum() < MOST_SETBACKS:
            plan = self._plan
            if plan is None or length(between(plan.made_at, odom)) > REPLAN_M or length(plan.goal - goal) > 0.3:
                route = self._retrieval.route(
                    here.place, target.place, self.obstacles.surroundings(odom), self._context_size
                )
                if route is None or self._is_one_detour_too_many(route, goal):
                    break
                self.route, plan = route, _Plan(transform(odom, route.points), odom, goal)
            self._plan = plan
            if (decision := self.along(odom, plan.points)) is not Halt.BLOCKED:
                return decision
            self._set_back(odom)
        self._setbacks, self._plan = [], None
        return Halt.BLOCKED

    def _is_one_detour_too_many(self, route: Route, goal: Array) -> bool:
        """A robot that keeps finding its way longer than it thought is going back and forth between dead ends."""
        if self._goal is None or length(self._goal - goal) > 1:
            self._detours = 0
        elif travel(route.points)[-1] > self.remaining_m + DETOUR_M:
            self._detours += 1
        self._goal = goal
        return self._detours > MOST_DETOURS

    def next_action(self, odom: Pose2) -> Action | None:
        """What the plan as it stands asks for, whatever is in the way."""
        return self._follow(odom, self._plan.points) if self._plan else None

    def along(self, odom: Pose2, points: Array) -> Action | Halt:
        """One step along `points` (N, 2), which are in odometry's frame."""
        if length(points[-1] - odom[:2]) < 0.7 * STEP_M:
            return Halt.REACHED
        action = self._follow(odom, points)
        return Halt.BLOCKED if action is Action.FORWARD and self.obstacles.refuse_step() else action

    def _follow(self, odom: Pose2, points: Array) -> Action:
        return follow(transform(invert(odom), points), self.obstacles.blockages(odom), self.obstacles.radius_m)
