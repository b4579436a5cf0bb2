"""One mission. The same navigator serves the policy node, the evaluator and training.

It says where to go or look, and judges arrival. The policy chooses every motion, and proposes the stop.
"""

import numpy as np

from rana_ros.camera.keyframes import is_jump
from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import Pose2, between, length
from rana_ros.core.settings import Settings
from rana_ros.core.values import STEP_M, Action, Frame, Outcome, Waypoint
from rana_ros.navigation.agent import AgentPolicy, Brain
from rana_ros.navigation.follower import Follower
from rana_ros.navigation.goal import Goal
from rana_ros.navigation.guide import Guide, Hold, Pace
from rana_ros.navigation.journal import End, Journal
from rana_ros.navigation.localiser import Localiser
from rana_ros.navigation.photo_goal import CLOSE_ENOUGH_M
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
    """A robot that stops after each action calls `step`. One that keeps moving calls the parts of it."""

    def __init__(
        self,
        goal: Goal,
        vision: Vision,
        retrieval: Retrieval,
        settings: Settings,
        brain: Brain | None,
    ) -> None:
        self._vision, self._retrieval, self._settings = vision, retrieval, settings
        if brain and brain.shape.task != "image":
            raise RanaError("an ObjectNav agent tilts its camera, so it runs only in `rana eval --protocol paper`")
        kind = settings.context.kind or (brain.shape.context if brain else "linked")
        size = brain.shape.size if brain else settings.context.size
        self._context = settings.context.model_copy(update={"kind": kind, "size": size})
        self.guided = brain is None or kind == "linked" or goal.photo is None
        if not (self.guided or settings.robot.shortcuts):
            raise RanaError(f"with {kind} context the agent cannot keep to driven ground: it needs robot.shortcuts")
        self.stored = retrieval.picture
        self.goal, self.journal = goal, Journal(settings.robot.name, kind)
        self.policy: Policy = AgentPolicy(brain, self.stored, np.random.default_rng(0)) if brain else Follower()
        self.guide = Guide(self.goal, retrieval, settings.robot, size)
        self.context: list[Waypoint] = []
        self.course: Course | None = None
        self.start_afresh()

    def step(self, frame: Frame) -> Action | End:
        """Call with a frame taken after the last action was carried out."""
        moved_m = self.move(frame.odom)
        decision: Action | End | Hold | None = self._turn_on(frame)
        if decision is None:
            self.look(frame)
            if self.last is Action.FORWARD and moved_m < 0.75 * STEP_M:
                self.guide.driver.bumped(frame.odom)
            decision = self.decide(frame.odom, Pace())
        assert not isinstance(decision, Hold)
        return decision if isinstance(decision, End) else self.commit(decision, frame.odom)

    def start_afresh(self) -> None:
        """Odometry has jumped."""
        self.localiser, self.last = Localiser(self._vision, self._retrieval), Action.FORWARD
        self.odom: Pose2 | None = None
        self.guide.start_afresh()

    def move(self, odom: Pose2) -> float:
        """Take in the odometry of the next frame. Gives the distance moved, if that is known."""
        if self.odom and is_jump(self.odom, odom):
            self.start_afresh()
        moved_m = float(length(between(self.odom, odom))) if self.odom else np.nan
        self.journal.travelled_m += float(np.nan_to_num(moved_m))
        self.odom = odom
        self.localiser.move(odom)
        return moved_m

    def glance(self, frame: Frame) -> None:
        """A frame too like the last to count as evidence of the place. It still shows what is in the way."""
        self.picture, self._looked_at = Picture(frame.image, self._vision.encode(frame.image, frame.camera)), frame.odom
        if not np.isfinite(self.picture.features.scan).all():
            raise RanaError("the head's network gave values that are not numbers")
        self.guide.driver.obstacles.glance(frame.camera, self.picture.features.scan, frame.odom)

    def look(self, frame: Frame) -> None:
        self.glance(frame)
        features = self.picture.features
        if self.localiser.look(features, frame.odom):
            self.guide.start_afresh()
        self.guide.driver.obstacles.see(frame.camera, features.scan, frame.odom)
        self.goal.look(self.picture, frame.odom, self.localiser)
        kind, photo = self._context.kind, self.goal.photo
        if kind == "static" and self.goal.context:
            self.context = [Waypoint(view) for view in self.goal.context]
        elif photo and (kind == "dynamic" or (kind in ("static", "random") and not self.context)):
            previous = [waypoint.view for waypoint in self.context]
            views = self._retrieval.context(self._context, features.descriptor, photo.features.descriptor, previous)
            self.context = [Waypoint(view) for view in views]

    def decide(self, odom: Pose2, pace: Pace) -> Action | End | Hold:
        """What to do from `odom`, which may lie ahead of the last frame. It may be asked again before a commit."""
        self.goal.move(odom)
        while (decision := self._decide(odom, pace)) is None:
            pass
        return Hold.SETTLE if isinstance(decision, End) and not pace.settled else decision

    def commit(self, action: Action, odom: Pose2) -> Action | End:
        if self.journal.steps >= self._settings.mission.max_steps:
            return End(Outcome.TIMED_OUT, f"{self.journal.steps} steps were not enough")
        self.journal.steps, self.last = self.journal.steps + 1, action
        self.journal.overruled += self._proposed_stop
        self.policy.made(action)
        self.guide.made(action, odom)
        return action

    def _turn_on(self, frame: Frame) -> Action | None:
        """The rest of a turn that needs no new look."""
        if self.last is Action.FORWARD or self.goal.in_sight:
            return None
        if abs(np.degrees(between(self._looked_at, frame.odom)[2])) > FRESH_SHARE * frame.camera.hfov_deg - 5:
            return None
        course = self.guide.as_it_stands(frame.odom) if self.guided else None
        if self.guided and course is None:
            return None
        self.picture = Picture(frame.image, self.picture.features)
        return self.last if self._ask(frame.odom, course) == Choice(self.last, stop=False) else None

    def _decide(self, odom: Pose2, pace: Pace) -> Action | End | Hold | None:
        """None when a hypothesis or a step was given up, so that the decision must be made again."""
        guide, arrived = self.guide, self.guide.arrived()
        fixes = self.localiser.fixes_after(between(self.odom or odom, odom))
        course = guide.plan(odom, fixes, arrived, pace) if self.guided else None
        if self._context.kind == "linked" and guide.driver.route:
            self.context = guide.driver.route.waypoints
        self.journal.note(self.localiser.here, guide.target, guide.driver.route, self.context, self.goal.view)
        if arrived and not self.goal.at_photo:  # No policy has learned where to stop beside a thing.
            return End(Outcome.ARRIVED)
        if isinstance(course, End | Hold) or (self.guided and course is None):
            return course
        choice = self._ask(odom, course)
        if choice.stop and arrived:
            return End(Outcome.ARRIVED)
        if choice.motion is Action.FORWARD and guide.refuses_step(odom):
            self.journal.refused += 1
            return None
        return choice.motion

    def _ask(self, odom: Pose2, course: Course | None) -> Choice:
        choice = self.policy.choose(
            Situation(
                picture=self.picture,
                moved=Pose2.of(between(self._looked_at, odom)),
                odom=odom,
                obstacles=self.guide.driver.obstacles,
                course=course,
                context=[waypoint.view for waypoint in self.context],
                matched=self.goal.matched(CLOSE_ENOUGH_M),
                photo=self.goal.photo if self.goal.at_photo or not self.guided else None,
            )
        )
        self.course, self._proposed_stop = course, choice.stop
        return choice
