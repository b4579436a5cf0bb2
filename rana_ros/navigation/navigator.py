"""One mission. The same navigator serves the policy node, the evaluator and training.

It says where to go or look, and judges arrival. The policy chooses every motion, and proposes the stop.
"""

import numpy as np

from rana_ros.camera.keyframes import is_jump
from rana_ros.core.geometry import Pose2, between, length
from rana_ros.core.settings import Settings
from rana_ros.core.values import STEP_M, Action, Frame, Outcome, Waypoint
from rana_ros.navigation.agent import AgentPolicy, Brain
from rana_ros.navigation.follower import Follower
from rana_ros.navigation.goal import CLOSE_ENOUGH_M, PhotoGoal
from rana_ros.navigation.guide import Guide
from rana_ros.navigation.journal import End, Journal
from rana_ros.navigation.localiser import Localiser
from rana_ros.navigation.policy import Choice, Course, Policy, Situation
from rana_ros.perception.features import Picture
from rana_ros.perception.vision import Vision
from rana_ros.retrieval.interface import Retrieval

FRESH_SHARE = 0.25
"""While turning, a frame is worth encoding once this share of it is new."""


def load_brain(settings: Settings, vision: Vision) -> Brain | None:
    """None stands for the follower."""
    return Brain(settings.models, vision) if settings.policy == "agent" else None


class Navigator:
    def __init__(
        self, photo: Picture, vision: Vision, retrieval: Retrieval, settings: Settings, brain: Brain | None
    ) -> None:
        self._vision, self._retrieval, self._settings = vision, retrieval, settings
        kind = settings.context.kind or (brain.shape.context if brain else "linked")
        size = brain.shape.size if brain else settings.context.size
        self._context = settings.context.model_copy(update={"kind": kind, "size": size})
        self._guided = brain is None or kind == "linked"
        self.policy: Policy = AgentPolicy(brain, photo, retrieval, np.random.default_rng(0)) if brain else Follower()
        self.goal, self.journal = PhotoGoal(photo, vision, retrieval), Journal(settings.robot.name, kind)
        self.localiser = Localiser(vision, retrieval)
        self.guide = Guide(self.goal, retrieval, settings.robot.radius_m, size)
        self.context: list[Waypoint] = []
        self.course: Course | None = None
        self._odom = self._looked_at = Pose2()
        self.last = Action.FORWARD

    def step(self, frame: Frame) -> Action | End:
        """Call with a frame taken after the last action was carried out."""
        bumped = self._move(frame.odom)
        decision: Action | End | None = self._turn_on(frame)
        if decision is None:
            self._look(frame, bumped)
            while (decision := self._decide(frame)) is None:
                pass
        if isinstance(decision, Action):
            if self.journal.steps >= self._settings.mission.max_steps:
                return End(Outcome.TIMED_OUT, f"{self.journal.steps} steps were not enough")
            self.journal.steps, self.last = self.journal.steps + 1, decision
            self.policy.made(decision)
            self.guide.made(decision, frame.odom)
        return decision

    def _move(self, odom: Pose2) -> bool:
        """Take in the odometry. True if a step forward fell short."""
        previous, self._odom = self._odom, odom
        if not self.journal.steps or is_jump(previous, odom):
            self.localiser, self.last = Localiser(self._vision, self._retrieval), Action.FORWARD
            self.guide.start_afresh()
            moved_m = np.nan
        else:
            moved_m = float(length(between(previous, odom)))
            self.journal.travelled_m += moved_m
        self.localiser.move(odom)
        return self.last is Action.FORWARD and moved_m < 0.75 * STEP_M

    def _turn_on(self, frame: Frame) -> Action | None:
        """The rest of a turn that needs no new look."""
        turned_deg = abs(np.degrees(between(self._looked_at, frame.odom)[2]))
        if self.last is Action.FORWARD or turned_deg > FRESH_SHARE * frame.camera.hfov_deg - 5 or self.goal.in_sight:
            return None
        course = self.guide.as_it_stands(frame.odom) if self._guided else None
        if self._guided and course is None:
            return None
        return self.last if self._ask(frame, course) == Choice(self.last, stop=False) else None

    def _look(self, frame: Frame, bumped: bool) -> None:
        self._features, self._looked_at = self._vision.encode(frame.image, frame.camera), frame.odom
        view = Picture(frame.image, self._features)
        if self.localiser.look(self._features, frame.odom):
            self.guide.start_afresh()
        self.guide.driver.obstacles.see(self._features.camera, self._features.scan, frame.odom)
        if bumped:
            self.guide.driver.bumped(frame.odom)
        self.goal.look(view, frame.odom, self.localiser.here, self.localiser.continuity)
        if self._context.kind == "dynamic" or (self._context.kind in ("static", "random") and not self.context):
            previous = [waypoint.view for waypoint in self.context]
            views = self._retrieval.context(self._context, self._features.descriptor, self.goal.descriptor, previous)
            self.context = [Waypoint(view) for view in views]

    def _decide(self, frame: Frame) -> Action | End | None:
        """None when a hypothesis or a step was given up, so that the decision must be made again."""
        guide, arrived = self.guide, self.guide.arrived()
        course = guide.plan(frame.odom, self.localiser.fixes, arrived) if self._guided else None
        if self._context.kind == "linked" and guide.driver.route:
            self.context = guide.driver.route.waypoints
        self.journal.note(self.localiser.here, guide.target, guide.driver.route, self.context)
        if self._guided and not isinstance(course, Course):
            return course
        assert not isinstance(course, End)
        choice = self._ask(frame, course)
        if choice.stop and arrived:
            return End(Outcome.ARRIVED)
        if choice.motion is Action.FORWARD and guide.refuses_step(frame.odom):
            self.journal.refused += 1
            return None
        self.journal.overruled += choice.stop
        return choice.motion

    def _ask(self, frame: Frame, course: Course | None) -> Choice:
        self.course = course
        return self.policy.choose(
            Situation(
                picture=Picture(frame.image, self._features),
                moved=Pose2.of(between(self._looked_at, frame.odom)),
                odom=frame.odom,
                obstacles=self.guide.driver.obstacles,
                course=course,
                context=[waypoint.view for waypoint in self.context],
                matched=bool(self.goal.score(CLOSE_ENOUGH_M)),
            )
        )
