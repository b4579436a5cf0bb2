"""One mission. The same navigator serves the policy node and the evaluator."""

import time
import uuid
from dataclasses import dataclass

import numpy as np

from rana_ros.core.geometry import Array, Pose2, between, invert, length, transform, travel
from rana_ros.core.settings import Settings
from rana_ros.core.values import STEP_M, TURN_RAD, Action, Frame, Mission, Outcome, Place, Waypoint
from rana_ros.navigation.consensus import Cluster
from rana_ros.navigation.follower import follow, turn_towards
from rana_ros.navigation.goal import PhotoGoal
from rana_ros.navigation.localiser import Localiser
from rana_ros.navigation.obstacles import Obstacles
from rana_ros.perception.features import Features
from rana_ros.perception.vision import Vision
from rana_ros.retrieval.interface import Retrieval

FULL_TURN = round(2 * np.pi / TURN_RAD)
REACHED_M = 0.35
REPLAN_M = 0.45
SEARCHES = 4
"""Places from which a robot looks round before it says that it is lost."""
MOST_SETBACKS = 12
"""Bumps and refused steps within a metre, after which a goal counts as blocked."""


@dataclass(frozen=True)
class End:
    outcome: Outcome
    reason: str = ""


@dataclass(frozen=True)
class _Plan:
    """`points` and the other poses are in odometry's frame."""

    points: Array
    made_at: Pose2
    target: Array


class Navigator:
    def __init__(self, photo: Features, vision: Vision, retrieval: Retrieval, settings: Settings) -> None:
        self._vision, self._retrieval, self._settings = vision, retrieval, settings
        self.goal = PhotoGoal(photo, vision, retrieval)
        self.localiser = Localiser(retrieval)
        self._obstacles = Obstacles(settings.robot.radius_m)
        self.steps, self.travelled_m, self.state, self.remaining_m = 0, 0.0, "localising", float("nan")
        self.context: list[Waypoint] = []
        self.target: Cluster | None = None
        self._odom, self._last = Pose2(), Action.LEFT
        self._plan: _Plan | None = None
        self._turns_here = self._searches = 0
        self._inspecting: tuple[Pose2, int] | None = None
        self._setbacks: list[Pose2] = []
        self._failure = End(Outcome.GOAL_NOT_FOUND, "no stored view matches the photo")
        self._started_s = time.time()
        self._first: tuple[list[Waypoint], list[Place]] | None = None
        self._track: list[Place] = []

    def step(self, frame: Frame) -> Action | End:
        """Call with a frame taken after the last action was carried out."""
        features = self._vision.encode(frame.image, frame.camera)
        self._account(features, frame.odom)
        self.localiser.update(features, frame.odom)
        self.goal.look(features, frame.odom, next((fix.place for fix in self.localiser.fixes.values()), None))
        if self.goal.arrived(frame.odom):
            return End(Outcome.ARRIVED)
        if self.steps >= self._settings.mission.max_steps:
            return End(Outcome.TIMED_OUT, f"{self.steps} steps were not enough")
        while (decision := self._decide(features)) is None:
            pass
        if isinstance(decision, Action):
            self.steps, self._last = self.steps + 1, decision
        return decision

    def _account(self, features: Features, odom: Pose2) -> None:
        moved_m = float(length(between(self._odom, odom))) if self.steps else 0.0
        self._odom, self.travelled_m = odom, self.travelled_m + moved_m
        self._obstacles.see(features, odom)
        if self._last is Action.FORWARD and moved_m < 0.75 * STEP_M:
            self._obstacles.bumped()
            self._setback()

    def _setback(self) -> None:
        self._setbacks.append(self._odom)
        self._plan = None

    def _decide(self, features: Features) -> Action | End | None:
        """None when a hypothesis was given up, and the next must be tried."""
        fixes, hypotheses = self.localiser.fixes, self.goal.hypotheses()
        if not hypotheses:
            return self._failure
        target = next((one for one in hypotheses if one.component in fixes), None)
        if target is None or (target.support < hypotheses[0].support / 3 and not self._searches):
            return self._search()
        self.target, here = target, fixes[target.component]
        if self._last is Action.FORWARD or not self._track:
            self._track.append(here.place)
        offset = between(here.pose, target.pose)
        if length(offset) < REACHED_M or (self._inspecting and length(offset) < 1.6 * REACHED_M):
            return self._inspect(target, float(offset[2]))
        self._inspecting = None
        return self._drive(features, here, target, offset)

    def _search(self) -> Action | End:
        """Turn on the spot; if that does not tell where the robot is, try again from a little further on."""
        self.state = "localising"
        if self._turns_here < FULL_TURN:
            self._turns_here, self._plan = self._turns_here + 1, None
            return Action.LEFT
        if self._plan is None:
            self._searches += 1
            points = transform(self._odom, np.linspace((0, 0), self._obstacles.openest(), 16))
            self._plan = _Plan(points, self._odom, points[-1])
        if self._searches >= SEARCHES:
            if self.localiser.fixes:
                return End(Outcome.GOAL_NOT_FOUND, "no stored drive joins the robot's place to the photo's")
            return End(Outcome.LOST, "nothing that the robot sees matches the store")
        route = transform(invert(self._odom), self._plan.points)
        action = follow(route)
        if length(route[-1]) < STEP_M or (action is Action.FORWARD and self._obstacles.refuse_step()):
            self._turns_here = 0
            return Action.LEFT
        return action

    def _inspect(self, target: Cluster, turn_rad: float) -> Action | None:
        """Face as the photo did, then look all round, before giving this hypothesis up."""
        self.state, self.remaining_m = "confirming", 0.0
        _, turns = self._inspecting or (self._odom, 0)
        if not turns and abs(turn_rad) > TURN_RAD:
            self._inspecting = self._odom, 0
            return turn_towards(turn_rad)
        if turns < FULL_TURN:
            self._inspecting = self._odom, turns + 1
            return self._last if self._last is not Action.FORWARD else Action.LEFT
        self._give_up(target, End(Outcome.GOAL_NOT_FOUND, "no likely place looked like the photo"))
        return None

    def _drive(self, features: Features, here: Cluster, target: Cluster, offset: Array) -> Action | None:
        self.state = "driving"
        plan, goal = self._plan, transform(self._odom, offset[:2])
        if plan is None or length(between(plan.made_at, self._odom)) > REPLAN_M or length(plan.target - goal) > 0.3:
            plan = self._plan = self._replan(here, target, goal)
        if plan is None or (length(np.reshape(self._setbacks, (-1, 3)) - self._odom) < 1).sum() >= MOST_SETBACKS:
            self._give_up(target, End(Outcome.BLOCKED, "every way to the goal is blocked"))
            return None
        self._update_context(features)
        route = transform(invert(self._odom), plan.points)
        if length(route[-1]) < 0.6 * STEP_M:
            return self._inspect(target, float(offset[2]))
        action = follow(route)
        if action is Action.FORWARD and self._obstacles.refuse_step():
            self._setback()
            return None
        return action

    def _replan(self, here: Cluster, target: Cluster, goal: Array) -> _Plan | None:
        context = self._settings.context
        route = self._retrieval.route(here.place, target.place, self._obstacles.surroundings(), context.size)
        if route is None:
            return None
        self.remaining_m = float(travel(route.points)[-1])
        if context.kind == "linked":
            self.context = route.waypoints
        if self._first is None:
            self._first = [], [here.place.moved(Pose2(*point)) for point in route.points.tolist()]
        return _Plan(transform(self._odom, route.points), self._odom, goal)

    def _update_context(self, features: Features) -> None:
        settings = self._settings.context
        if settings.kind == "dynamic" or not self.context:
            previous = [waypoint.view for waypoint in self.context]
            views = self._retrieval.context(settings, features.descriptor, self.goal.descriptor, previous)
            self.context = [Waypoint(view) for view in views]
        if self._first and not self._first[0]:
            self._first[0].extend(self.context)

    def _give_up(self, target: Cluster, failure: End) -> None:
        self.goal.reject(target.place)
        self._plan, self._inspecting, self._setbacks = None, None, []
        if self._failure.outcome is not Outcome.BLOCKED:
            self._failure = failure

    def record(self, end: End) -> Mission:
        context, route = self._first or ([], [])
        return Mission(
            id=uuid.uuid4().hex,
            robot=self._settings.robot.name,
            time_s=self._started_s,
            outcome=end.outcome,
            reason=end.reason,
            steps=self.steps,
            travelled_m=self.travelled_m,
            goal=self.target.place if self.target else None,
            context_kind=self._settings.context.kind,
            context=context,
            route=route,
            track=self._track,
        )
