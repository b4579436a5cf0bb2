"""RANa's own protocol: the agent gets pictures and a context, samples every action, and its stop is final."""

from typing import Protocol

import numpy as np

from rana_ros.core.architecture import STOP
from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import ORIGIN, Array
from rana_ros.core.settings import ContextSettings, Settings
from rana_ros.core.values import Action, Frame, Outcome, Waypoint
from rana_ros.navigation.agent import MOTIONS, AgentPolicy, Brain
from rana_ros.navigation.journal import End
from rana_ros.navigation.obstacles import Obstacles
from rana_ros.navigation.policy import Situation
from rana_ros.perception.features import Picture
from rana_ros.perception.vision import Vision
from rana_ros.retrieval.context import Contexts
from rana_ros.retrieval.library import Library


class Source(Protocol):
    """Where the context comes from."""

    def views(self, observation: Array, previous: list[str]) -> list[str]: ...

    def picture(self, view: str) -> Picture: ...


class Retrieved:
    def __init__(self, library: Library, contexts: Contexts, settings: ContextSettings, goal: Array) -> None:
        self._library, self._contexts, self._settings, self._goal = library, contexts, settings, goal

    def views(self, observation: Array, previous: list[str]) -> list[str]:
        if previous and self._settings.kind != "dynamic":
            return previous
        return self._contexts(self._settings, observation, self._goal, previous)

    def picture(self, view: str) -> Picture:
        return self._library.picture(view)


def paper_context(settings: Settings, brain: Brain | None) -> ContextSettings:
    if brain is None or brain.shape.context == "linked":
        raise RanaError(
            "the paper's protocol has no routes, which the follower and the shipped agent need: "
            "set models.agent to an agent with `static`, `dynamic` or no context"
        )
    kind = settings.context.kind or brain.shape.context
    size = settings.context.size if "size" in settings.context.model_fields_set else brain.shape.size
    if kind == "linked" or size > brain.shape.size:
        raise RanaError(
            f"under the paper's protocol this agent takes at most {brain.shape.size} views, and not `linked`"
        )
    return settings.context.model_copy(update={"kind": kind, "size": size})


class PaperRun:
    """One episode. A frame's odometry is never read."""

    def __init__(
        self,
        photo: Picture,
        source: Source | None,
        vision: Vision,
        brain: Brain,
        settings: Settings,
        rng: np.random.Generator,
    ) -> None:
        self._source, self._vision, self._settings, self._slots = source, vision, settings, brain.shape.size
        self._policy = AgentPolicy(brain, photo, self.stored, rng)
        self._encodes = not brain.shape.croco or paper_context(settings, brain).kind == "dynamic"
        self._features, self._steps = photo.features, 0
        self.context: list[Waypoint] = []

    def stored(self, view: str) -> Picture:
        assert self._source
        return self._source.picture(view)

    def step(self, frame: Frame) -> Action | End:
        if self._steps >= self._settings.mission.max_steps:
            return End(Outcome.TIMED_OUT)
        if self._encodes:  # CroCo reads the image alone.
            self._features = self._vision.encode(frame.image, frame.camera)
        previous = [waypoint.view for waypoint in self.context]
        views = self._source.views(self._features.descriptor, previous) if self._source else []
        self.context, self._steps = [Waypoint(view) for view in views], self._steps + 1
        obstacles = Obstacles(self._settings.robot.radius_m)
        obstacles.see(frame.camera, self._features.scan, ORIGIN)
        filled = (views * self._slots)[: self._slots]  # A context smaller than the agent's is repeated.
        situation = Situation(Picture(frame.image, self._features), ORIGIN, ORIGIN, obstacles, None, filled, False)
        action = self._policy.logits(situation).argmax()
        if action == STOP:
            return End(Outcome.ARRIVED)
        self._policy.made(MOTIONS[action - 1])
        return MOTIONS[action - 1]
