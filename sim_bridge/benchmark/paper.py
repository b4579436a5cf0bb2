"""RANa's own protocol: the agent gets pictures and a context, samples every action, and its stop is final."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from rana_ros.core.architecture import STOP
from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import ORIGIN, Array
from rana_ros.core.settings import ContextSettings, Settings
from rana_ros.core.values import Frame, Motion, Outcome, Waypoint
from rana_ros.navigation.agent import AgentPolicy, Brain
from rana_ros.navigation.journal import End
from rana_ros.navigation.obstacles import Obstacles
from rana_ros.navigation.policy import Situation
from rana_ros.perception.features import Picture
from rana_ros.perception.vision import Vision
from rana_ros.retrieval.context import Contexts
from rana_ros.retrieval.library import Library


@dataclass(frozen=True)
class Aim:
    """`context` takes the place of a retrieved one, if there is any."""

    photo: Picture | None
    context: tuple[str, ...] = ()


Aiming = Callable[[Picture], Aim]
"""From the robot's frame."""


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


def bare_situation(picture: Picture, context: list[str], photo: Picture | None, radius_m: float) -> Situation:
    """With no odometry, only this frame tells of obstacles."""
    obstacles = Obstacles(radius_m)
    obstacles.see(picture.features.camera, picture.features.scan, ORIGIN)
    return Situation(picture, ORIGIN, ORIGIN, obstacles, None, context, False, photo)


class PaperRun:
    """One episode. A frame's odometry is never read."""

    def __init__(
        self,
        policy: AgentPolicy,
        aiming: Aiming,
        source: Source | None,
        vision: Vision,
        brain: Brain,
        settings: Settings,
    ) -> None:
        self._aiming, self._source, self._vision, self._settings = aiming, source, vision, settings
        self._policy, self._shape, self._steps = policy, brain.shape, 0
        self.context: list[Waypoint] = []

    def stored(self, view: str) -> Picture:
        assert self._source
        return self._source.picture(view)

    def step(self, frame: Frame) -> Motion | End:
        if self._steps >= self._settings.mission.max_steps:
            return End(Outcome.TIMED_OUT)
        picture = Picture(frame.image, self._vision.encode(frame.image, frame.camera))
        aim, previous = self._aiming(picture), [waypoint.view for waypoint in self.context]
        views = [*aim.context] or self._source.views(picture.features.descriptor, previous) if self._source else []
        self.context, self._steps = [Waypoint(view) for view in views], self._steps + 1
        filled = (views * self._shape.size)[: self._shape.size]  # A context smaller than the agent's is repeated.
        action = self._policy.logits(bare_situation(picture, filled, aim.photo, self._settings.robot.radius_m)).argmax()
        if action == STOP:
            return End(Outcome.ARRIVED)
        self._policy.made(motion := self._shape.motions[action - 1])
        return motion
