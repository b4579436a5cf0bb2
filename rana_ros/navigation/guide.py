"""Where the robot should go or look next: to find itself, to reach a hypothesis of the goal, or to test one."""

from dataclasses import dataclass
from enum import Enum
from functools import partial

import numpy as np

from rana_ros.core.geometry import Array, Pose2, between, length, transform
from rana_ros.core.settings import RobotSettings
from rana_ros.core.values import TURN_RAD, Action, Outcome, Place
from rana_ros.navigation.consensus import Cluster, refreshed
from rana_ros.navigation.driver import Driver, Halt, at_end
from rana_ros.navigation.goal import CONFIRMING_FRAMES, Goal
from rana_ros.navigation.journal import End
from rana_ros.navigation.policy import Course
from rana_ros.retrieval.interface import UNPLACED, Retrieval

FULL_TURN = 32
SEARCHES = 4
"""Places from which a robot looks round before it says that it is lost."""
LOOK_ROUND_RAD = np.pi / 2
_STALLED_TURNS = 45
_NEAR_M, _MOST_STEPS_NEAR = 1.0, 60
"""A robot that shuffles about so long beside a hypothesis is as near as it can get."""
_OFF_TRACK = ", or leaves recorded ground: record a drive from here to there, or see robot.shortcuts"


class Hold(Enum):
    """Why a robot that decides as it drives gets no next action."""

    SETTLE = "nothing is concluded but from a frame taken at rest"
    WAIT = "the way may yet open"


@dataclass(frozen=True)
class Pace:
    """`settled`: the last frame was taken where the robot stands. `patient`: it has time to wait at a blockage."""

    settled: bool = True
    patient: bool = False


class Guide:
    def __init__(self, goal: Goal, retrieval: Retrieval, robot: RobotSettings, context_size: int) -> None:
        self._goal, self._shortcuts, self._pace = goal, robot.shortcuts, Pace()
        self._retrieval = retrieval
        self._new_driver = partial(Driver, retrieval, robot, context_size)
        self.state = "localising"
        self.target: Place | None = None
        self._searches, self._last = 0, Action.FORWARD
        self._failure: End | None = None
        self.start_afresh()

    def start_afresh(self) -> None:
        """Forget all that is kept in odometry's frame."""
        self.driver = self._new_driver()
        self._goal.forget_matches()
        self._turns = self._waited = self._stalled = self._steps_near = 0
        self._waiting = False
        self._looking_round: Course | None = None
        self._stroll: Array | None = None

    def arrived(self) -> bool:
        """Whether a stop here would be confirmed."""
        inspected = self.state == "confirming" and self._turns >= CONFIRMING_FRAMES
        return self._goal.arrived() or (inspected and self._goal.close_enough())

    def plan(self, odom: Pose2, fixes: dict[int, Cluster], arrived: bool, pace: Pace) -> Course | End | Hold | None:
        """None when a hypothesis was given up, and the next must be tried."""
        self._looking_round, self._waiting, self._pace = None, arrived and self._waited < FULL_TURN, pace
        if self._waiting:
            return Course(turn_rad=self._goal.turn_rad)
        hypotheses = self._goal.hypotheses()
        if not hypotheses:
            return self._goal.failure(self._failure)
        # The layout may have been replaced since either was found.
        found = refreshed(self._retrieval, [*hypotheses, *fixes.values()])
        hypotheses, fixes = found[: len(hypotheses)], {fix.component: fix for fix in found[len(hypotheses) :][::-1]}
        target = next((one for one in hypotheses if one.component in fixes and one.component != UNPLACED), None)
        if target is None or (target.support < hypotheses[0].support / 3 and self._searches < SEARCHES - 1):
            return self._search(odom, lost=not fixes)
        here, self.target = fixes[target.component], target.place
        offset = between(here.pose, target.pose)
        there = length(offset) < self._goal.reach_m * (1.3 if self.state == "confirming" else 1)
        if length(offset) > _NEAR_M:
            self._steps_near = 0
        halt = Halt.REACHED if there or self._steps_near > _MOST_STEPS_NEAR else self.driver.towards(odom, here, target)
        if halt is Halt.REACHED:
            return self._inspect(target, float(offset[2]))
        if halt is Halt.BLOCKED:
            if pace.patient:
                return Hold.WAIT
            blocked = End(Outcome.BLOCKED, "every way to the goal is blocked" + _OFF_TRACK * (not self._shortcuts))
            return blocked if self._goal.is_certain(target, hypotheses) else self._give_up(target, blocked)
        self._enter("driving")
        return self.as_it_stands(odom)

    def as_it_stands(self, odom: Pose2) -> Course | None:
        """The last plan, if it can go on without a new look."""
        if self.state == "driving":
            course = self.driver.course
            return course and course.seen_from(odom)
        return self._looking_round if self._turns < FULL_TURN else None

    def made(self, motion: Action, odom: Pose2) -> None:
        """A robot that has turned right round without finding a way forward needs another route."""
        self._stalled = 0 if motion is Action.FORWARD or self.state != "driving" else self._stalled + 1
        if self._stalled > _STALLED_TURNS:
            self.driver.set_back(odom)
        self._steps_near += self.state == "driving"
        self._turns += self._looking_round is not None
        self._waited += self._waiting
        self._last = motion

    def refuses_step(self, odom: Pose2) -> bool:
        if refused := self.driver.obstacles.refuse_step(odom):
            self.driver.set_back(odom)
            self._stroll = None
        return refused

    def _enter(self, state: str) -> None:
        if state != self.state:
            self.state, self._turns, self._stroll = state, 0, None

    def _look_round(self, right: bool) -> Course:
        self._looking_round = Course(turn_rad=-LOOK_ROUND_RAD if right else LOOK_ROUND_RAD)
        return self._looking_round

    def _search(self, odom: Pose2, lost: bool) -> Course | End:
        """Turn on the spot; if that does not tell where the robot is, try again from a little further on."""
        self._enter("localising")
        if self._turns >= FULL_TURN:
            self._searches, self._turns = self._searches + 1, 0
            if self._shortcuts:  # A lost robot cannot tell which ground was driven.
                self._stroll = transform(odom, np.linspace((0, 0), self.driver.obstacles.openest(odom), 16))
        if self._searches >= SEARCHES:
            if lost:
                return End(Outcome.LOST, "nothing that the robot sees matches the store")
            return End(Outcome.GOAL_NOT_FOUND, "no stored drive joins the robot's place to the goal's")
        if self._stroll is not None and not at_end(odom, self._stroll):
            return Course(self._stroll).seen_from(odom)
        self._stroll = None
        return self._look_round(right=False)

    def _inspect(self, target: Cluster, turn_rad: float) -> Course | End | Hold | None:
        """Face as the photo did, then look all round, before giving this hypothesis up."""
        self._enter("confirming")
        if not self._turns and abs(turn_rad) > TURN_RAD:
            return Course(turn_rad=turn_rad)
        if self._turns < FULL_TURN and self._goal.glimpsed and abs(self._goal.turn_rad) > 1.5 * TURN_RAD:
            return self._look_round(right=self._goal.turn_rad < 0)
        if self._turns < (CONFIRMING_FRAMES if self._goal.matched() else FULL_TURN):
            return self._look_round(right=self._last is Action.RIGHT)
        return self._give_up(target, End(Outcome.GOAL_NOT_FOUND, "no likely place looked like the photo"))

    def _give_up(self, target: Cluster, failure: End) -> Hold | None:
        """The mission's reason for failing is that of its likeliest hypothesis."""
        if not self._pace.settled:
            return Hold.SETTLE
        if not self._goal.places_tried:
            self._failure = failure
        self._goal.leave(target.place)
        self._enter("driving")
        self._waited = self._stalled = self._steps_near = 0
        return None
