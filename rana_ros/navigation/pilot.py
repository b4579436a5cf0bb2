"""The navigator on a robot that keeps moving: each action is decided from where the ones before it will end."""

import math
from dataclasses import dataclass, field

from rana_ros.core.geometry import Pose2, within
from rana_ros.core.settings import Settings
from rana_ros.core.values import Action, Frame, Outcome
from rana_ros.navigation.guide import Hold, Pace
from rana_ros.navigation.helm import Setback
from rana_ros.navigation.journal import End
from rana_ros.navigation.motion import Motion
from rana_ros.navigation.navigator import Navigator

_NEWS = (0.2, math.radians(9))
"""A frame counts as evidence once the robot has moved or turned this far since the last that did."""
_AT_REST = (0.015, math.radians(1.5))
_MOST_LEAD, _MOST_LEAD_AT_GOAL = (0.75, math.radians(45)), (0.4, math.radians(25))
"""How far beyond its last frame the robot may plan."""
_MOVED_ON = (1.5, math.inf)


@dataclass(frozen=True)
class Moment:
    """The robot as it is when a frame is taken up. `thinking_s` is how long the last frame took."""

    odom: Pose2
    now_s: float
    motion: Motion
    thinking_s: float = 0.0
    setback: Setback | None = None
    jumped: bool = False


@dataclass
class Plan:
    """Actions to add to the motion, each with the pose at which it starts."""

    actions: list[tuple[Action, Pose2]] = field(default_factory=list)
    end: End | None = None
    waiting: bool = False


class Pilot:
    def __init__(self, navigator: Navigator, settings: Settings) -> None:
        self.navigator, self._settings = navigator, settings
        self._looked_at: Pose2 | None = None
        self._blocked: tuple[Pose2, float, int] | None = None

    def plan(self, frame: Frame, moment: Moment) -> Plan:
        """The next action is decided afresh with every frame, and is fixed only when the motion would run short."""
        if moment.setback and moment.setback.turning:
            return Plan(end=End(Outcome.BLOCKED, "the base does not turn when it is told to"))
        motion, robot, plan = moment.motion, self._settings.robot, Plan()
        settled = not motion.legs and within(frame.odom, moment.odom, _AT_REST)
        self._take_in(frame, moment, settled)
        braking_s = max(robot.speed_mps / robot.accel_mps2, robot.turn_rps / robot.turn_accel_rps2)
        while True:
            start = motion.end(moment.odom)
            decision = self.navigator.decide(start, Pace(settled, self._is_patient(moment)))
            near_goal = self.navigator.goal.in_sight and self.navigator.goal.glimpsed
            lead = _MOST_LEAD_AT_GOAL if near_goal else _MOST_LEAD
            due = motion.ahead_s(moment.odom) < braking_s + 2 * moment.thinking_s and within(frame.odom, start, lead)
            # Turning back would cancel the queued turn, and spend steps on sights that the camera never had.
            due &= not (motion.legs and {decision, self.navigator.last} == {Action.LEFT, Action.RIGHT})
            if isinstance(decision, Action) and due:
                decision = self.navigator.commit(decision, start)
            if not (isinstance(decision, Action) and due):
                break
            plan.actions.append((decision, start))
            motion, settled = motion.then(decision, start), False
        plan.end, plan.waiting = decision if isinstance(decision, End) else None, decision is Hold.WAIT
        if plan.waiting and self._blocked is None:
            self._blocked = moment.odom, moment.now_s, self.navigator.goal.places_tried
        return plan

    def _take_in(self, frame: Frame, moment: Moment, settled: bool) -> None:
        navigator = self.navigator
        if moment.jumped:
            navigator.start_afresh()
            self._looked_at = self._blocked = None
        navigator.move(frame.odom)
        if self._looked_at and within(self._looked_at, frame.odom, _AT_REST if settled else _NEWS):
            navigator.glance(frame)
        else:
            navigator.look(frame)
            self._looked_at = frame.odom
        if setback := moment.setback:
            navigator.guide.driver.bumped(setback.odom, setback.points)

    def _is_patient(self, moment: Moment) -> bool:
        if self._blocked:
            odom, since_s, tried = self._blocked
            if tried == self.navigator.goal.places_tried and within(odom, moment.odom, _MOVED_ON):
                return moment.now_s - since_s < self._settings.mission.patience_s
        self._blocked = None
        return True
