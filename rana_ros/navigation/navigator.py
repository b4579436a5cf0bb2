"""One mission. The same navigator serves the policy node and the evaluator."""

import numpy as np

from rana_ros.camera.keyframes import is_jump
from rana_ros.core.geometry import Array, Pose2, between, length, transform
from rana_ros.core.settings import Settings
from rana_ros.core.values import STEP_M, TURN_RAD, Action, Frame, Outcome, Waypoint
from rana_ros.navigation.consensus import Cluster
from rana_ros.navigation.driver import Driver, Halt
from rana_ros.navigation.follower import turn_towards
from rana_ros.navigation.goal import CONFIRMING_FRAMES, PhotoGoal
from rana_ros.navigation.journal import End, Journal
from rana_ros.navigation.localiser import Localiser
from rana_ros.perception.features import Features
from rana_ros.perception.vision import Vision
from rana_ros.retrieval.interface import Retrieval

FULL_TURN = 32
SEARCHES = 4
"""Places from which a robot looks round before it says that it is lost."""
FRESH_SHARE = 0.25
"""While turning, a frame is worth encoding once this share of it is new."""


class Navigator:
    def __init__(self, photo: Features, vision: Vision, retrieval: Retrieval, settings: Settings) -> None:
        self._vision, self._retrieval, self._settings = vision, retrieval, settings
        self.goal, self.journal = PhotoGoal(photo, vision, retrieval), Journal(settings)
        self.localiser = Localiser(vision, retrieval)
        self.state = "localising"
        self.context: list[Waypoint] = []
        self._odom = self._looked_at = Pose2()
        self._last, self._searches = Action.FORWARD, 0
        self._failure = End(Outcome.GOAL_NOT_FOUND, "no stored view matches the photo")
        self._start_afresh()

    def _start_afresh(self) -> None:
        """Forget all that is kept in odometry's frame."""
        self.driver = Driver(self._retrieval, self._settings.robot.radius_m, self._settings.context.size)
        self.goal.forget_matches()
        self._turns = 0
        self._stroll: Array | None = None

    def step(self, frame: Frame) -> Action | End:
        """Call with a frame taken after the last action was carried out."""
        bumped = self._move(frame.odom)
        decision: Action | End | None = self._turn_on(frame)
        if decision is None:
            self._look(frame, bumped)
            if self.goal.arrived():
                return End(Outcome.ARRIVED)
            while (decision := self._decide()) is None:
                pass
        if isinstance(decision, Action):
            if self.journal.steps >= self._settings.mission.max_steps:
                return End(Outcome.TIMED_OUT, f"{self.journal.steps} steps were not enough")
            self.journal.steps, self._last = self.journal.steps + 1, decision
        return decision

    def _move(self, odom: Pose2) -> bool:
        """Take in the odometry. True if a step forward fell short."""
        previous, self._odom = self._odom, odom
        if not self.journal.steps or is_jump(previous, odom):
            self.localiser, self._last = Localiser(self._vision, self._retrieval), Action.FORWARD
            self._start_afresh()
            moved_m = np.nan
        else:
            moved_m = float(length(between(previous, odom)))
            self.journal.travelled_m += moved_m
        self.localiser.move(odom)
        return self._last is Action.FORWARD and moved_m < 0.75 * STEP_M

    def _turn_on(self, frame: Frame) -> Action | None:
        """The rest of a turn that needs no new look."""
        turned_deg = abs(np.degrees(between(self._looked_at, frame.odom)[2]))
        if self._last is Action.FORWARD or turned_deg > FRESH_SHARE * frame.camera.hfov_deg - 5 or self.goal.in_sight:
            return None
        if self.state == "driving":
            return self._last if self.driver.next_action(frame.odom) is self._last else None
        if self._stroll is None and 0 < self._turns < FULL_TURN:
            self._turns += 1
            return self._last
        return None

    def _look(self, frame: Frame, bumped: bool) -> None:
        features = self._vision.encode(frame.image, frame.camera)
        if self.localiser.look(features, frame.odom):
            self._start_afresh()
        self._looked_at, self._descriptor = frame.odom, features.descriptor
        self.driver.obstacles.see(features, frame.odom)
        if bumped:
            self.driver.bumped(frame.odom)
        self.goal.look(features, frame.odom, self.localiser.here)

    def _decide(self) -> Action | End | None:
        """None when a hypothesis was given up, and the next must be tried."""
        fixes, hypotheses = self.localiser.fixes, self.goal.hypotheses()
        if not hypotheses:
            if self.goal.places_matched > 1:
                return End(Outcome.GOAL_NOT_FOUND, f"{self.goal.places_matched} places look like the photo")
            return self._failure
        target = next((one for one in hypotheses if one.component in fixes), None)
        if target is None or (target.support < hypotheses[0].support / 3 and self._searches < SEARCHES - 1):
            return self._search()
        here = fixes[target.component]
        offset = between(here.pose, target.pose)
        there = length(offset) < self.goal.reach_m * (1.3 if self.state == "confirming" else 1)
        decision = Halt.REACHED if there else self.driver.towards(self._odom, here, target)
        self._update_context()
        self.journal.note(here.place, target.place, self.driver.route, self.context)
        if decision is Halt.REACHED:
            return self._inspect(target, float(offset[2]))
        if decision is Halt.BLOCKED:
            blocked = End(Outcome.BLOCKED, "every way to the goal is blocked")
            return blocked if self.goal.is_certain(target, hypotheses) else self._give_up(target, blocked)
        self._enter("driving")
        return decision

    def _enter(self, state: str) -> None:
        if state != self.state:
            self.state, self._turns, self._stroll = state, 0, None

    def _search(self) -> Action | End:
        """Turn on the spot; if that does not tell where the robot is, try again from a little further on."""
        self._enter("localising")
        if self._turns == FULL_TURN:
            self._searches, self._turns = self._searches + 1, 0
            self._stroll = transform(self._odom, np.linspace((0, 0), self.driver.obstacles.openest(self._odom), 16))
        if self._searches >= SEARCHES:
            if self.localiser.fixes:
                return End(Outcome.GOAL_NOT_FOUND, "no stored drive joins the robot's place to the photo's")
            return End(Outcome.LOST, "nothing that the robot sees matches the store")
        if self._stroll is not None and isinstance(action := self.driver.along(self._odom, self._stroll), Action):
            return action
        self._stroll, self._turns = None, self._turns + 1
        return Action.LEFT

    def _inspect(self, target: Cluster, turn_rad: float) -> Action | End | None:
        """Face as the photo did, then look all round, before giving this hypothesis up."""
        self._enter("confirming")
        if not self._turns and abs(turn_rad) > TURN_RAD:
            return turn_towards(turn_rad)
        if self._turns >= CONFIRMING_FRAMES and self.goal.close_enough():
            return End(Outcome.ARRIVED)
        if self._turns < (CONFIRMING_FRAMES if self.goal.score() else FULL_TURN):
            self._turns += 1
            return Action.LEFT if self._last is Action.FORWARD else self._last
        return self._give_up(target, End(Outcome.GOAL_NOT_FOUND, "no likely place looked like the photo"))

    def _give_up(self, target: Cluster, failure: End) -> End | None:
        """The mission's reason for failing is that of its likeliest hypothesis."""
        if not self.goal.places_tried:
            self._failure = failure
        self.goal.leave(target.place)
        self._enter("driving")
        return None

    def _update_context(self) -> None:
        settings = self._settings.context
        if settings.kind == "linked":
            self.context = self.driver.route.waypoints if self.driver.route else []
        elif settings.kind == "dynamic" or not self.context:
            previous = [waypoint.view for waypoint in self.context]
            views = self._retrieval.context(settings, self._descriptor, self.goal.descriptor, previous)
            self.context = [Waypoint(view) for view in views]
