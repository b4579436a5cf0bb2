"""RANa's recurrent agent as a policy."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from cachetools import LRUCache
from pydantic import ValidationError

from rana_ros.camera.images import square
from rana_ros.core.architecture import ARCHITECTURE, HEADINGS, STATE, STOP, Architecture
from rana_ros.core.bundle import Bundle
from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import ORIGIN, Array, length, transform
from rana_ros.core.settings import ModelSettings
from rana_ros.core.values import STEP_M, Action, Motion
from rana_ros.navigation.follower import free_heading
from rana_ros.navigation.policy import Choice, Course, Situation
from rana_ros.perception.binocular import Binocular, CrocoBinocular, LightBinocular
from rana_ros.perception.features import Picture
from rana_ros.perception.runtime import Network
from rana_ros.perception.vision import Vision

Core = Callable[..., Sequence[Array]]
"""From the state and `Architecture.inputs`, by name, to the logits, the value and the next state."""
_DRIVING = list(Action)
_REMEDY = "set models.agent to a folder that `rana train` or `rana export CHECKPOINT` wrote"
_ENTRY_BYTES = 500
_KEPT_PHOTOS = 9
_HALF_TURN = 18
_WAY_OUT_M = 1.0
_MOST_REVERSALS = 3
"""Of its turn, between two steps forward. The likeliest action could otherwise swing to and fro for ever."""


class Brain:
    """An agent's networks, and what they have made of stored views. It outlives missions."""

    def __init__(self, settings: ModelSettings, vision: Vision, core: Core | None = None, kept_pairs: int = 64) -> None:
        """Training gives its own `core`, and meets the same pairs again and again."""
        bundle = Bundle(settings.agent, _REMEDY)
        self.monocular = Network(bundle, "monocular.onnx", settings)
        try:
            self.shape = Architecture.model_validate(bundle.manifest.training.get(ARCHITECTURE))
        except ValidationError:
            raise RanaError(f"{settings.agent} does not describe its agent: {_REMEDY}") from None
        self.core: Core = core or Network(bundle, "core.onnx", settings)
        self.binocular: Binocular = (
            CrocoBinocular(bundle, self.shape.camera_px, settings)
            if self.shape.croco
            else LightBinocular(vision, kept_pairs)
        )
        # The light head only keeps features that retrieval gives again in a few milliseconds.
        cache_mb = (256 if self.shape.croco else 8) if settings.cache_mb is None else settings.cache_mb
        self.cache: LRUCache[Hashable, Any] = LRUCache(cache_mb * 2**20, lambda x: x.nbytes + _ENTRY_BYTES)

    def cached(self, key: Hashable, make: Callable[[], Any]) -> Any:
        if (value := self.cache.get(key)) is None:
            value = make()
            if self.cache.getsizeof(value) <= self.cache.maxsize:
                self.cache[key] = value
        return value


@dataclass(frozen=True)
class Thought:
    inputs: dict[str, Array]
    state: Array
    logits: Array
    value: float
    next_state: Array


class AgentPolicy:
    """One mission. With a course it takes its likeliest action; without, it samples one, as the paper does."""

    def __init__(self, brain: Brain, stored: Callable[[str], Picture], rng: np.random.Generator) -> None:
        self._brain, self._stored, self._rng = brain, stored, rng
        self._photos: LRUCache[int, tuple[Any, Any]] = LRUCache(_KEPT_PHOTOS)
        self._state, self._reversals, self._turns = np.zeros(STATE, np.float32), 0, 0
        self._last: Motion | None = None
        self._image: Array | None = None
        self.thought: Thought | None = None
        self._noise = rng.gumbel(size=brain.shape.actions + brain.shape.size)

    def logits(self, situation: Situation) -> Array:
        """The largest is the action to take."""
        logits = self.think(situation).logits + (
            self._noise[: self._brain.shape.actions] if situation.course is None else 0
        )
        if not np.isfinite(logits).all():
            raise RanaError("the agent's network gave values that are not numbers")
        return np.asarray(logits)

    def choose(self, situation: Situation) -> Choice:
        logits = self.logits(situation)
        if situation.obstacles.in_the_way(situation.odom):
            logits[1 + _DRIVING.index(Action.FORWARD)] = -np.inf
        if situation.course and situation.course.points is not None and self._reversals >= _MOST_REVERSALS:
            logits[1 + _DRIVING.index(Action.LEFT if self._last is Action.RIGHT else Action.RIGHT)] = -np.inf
        return Choice(_DRIVING[logits[1:].argmax()], bool(logits.argmax() == STOP))

    def made(self, motion: Motion) -> None:
        assert self.thought
        undone = {self._last, motion} == {Action.LEFT, Action.RIGHT}
        self._reversals = 0 if motion is Action.FORWARD else self._reversals + undone
        self._turns = 0 if motion is Action.FORWARD else self._turns + 1
        self._state, self._last = self.thought.next_state, motion
        self._noise = self._rng.gumbel(size=len(self._noise))

    def think(self, situation: Situation) -> Thought:
        brain, picture = self._brain, situation.picture
        if picture.image is not self._image:
            self._monocular = brain.monocular(image=square(picture.image, brain.shape.camera_px))[0][0]
        if picture.image is not self._image or not brain.shape.croco:
            self._image, self._first = picture.image, brain.binocular.first(picture)
        way_out, clearance = self._way_out(situation), np.zeros(HEADINGS)
        if way_out is None and not brain.shape.croco:
            clearance = situation.obstacles.clearance(situation.odom)
        waypoints, views = np.zeros((brain.shape.size, 3)), situation.context
        if course := way_out or situation.course:
            waypoints, views = course.waypoints(brain.shape.size)
        goal, items = self._compare(views[: brain.shape.size] if brain.shape.context != "none" else [], situation)
        known = {
            "monocular": self._monocular,
            "goal": goal,
            "previous": 2 + brain.shape.motions.index(self._last) if self._last else 0,
            "clearance": clearance,
            "items": items,
            "waypoints": waypoints,
            "noise": self._noise[brain.shape.actions :],
        }
        inputs = {name: np.asarray(known[name], np.float32) for name in brain.shape.inputs()}
        logits, value, next_state = brain.core(state=self._state, **inputs)
        self.thought = Thought(inputs, self._state, logits, float(value), next_state)
        return self.thought

    def _way_out(self, situation: Situation) -> Course | None:
        """Beside a blockage, or when the robot has dithered, the route gives way to a straight line that is free.

        The route's grid is too coarse for such a spot, and the agent would wait for room that is not there.
        """
        course, blockages = situation.course, situation.obstacles.blockages(situation.odom)
        radius_m, stalled = situation.obstacles.radius_m, self._reversals > 1 or self._turns > _HALF_TURN
        if course is None or course.points is None or not (stalled or (length(blockages) < radius_m + STEP_M).any()):
            return None
        heading = free_heading(course.points, blockages, radius_m)
        return replace(course, points=transform((0, 0, heading), np.linspace((0, 0), (_WAY_OUT_M, 0), 16)))

    def _compare(self, views: list[str], situation: Situation) -> tuple[Array, Array]:
        """g(x, goal), and equation 1 for each view. Slots with no view are zero, and so is all that lacks a photo."""
        brain, distinct, photo = self._brain, list(dict.fromkeys(views)), situation.photo
        seconds = [self._second(view) for view in distinct]
        sought = [self._sides(photo)[1], *seconds] if photo else seconds
        seen = np.zeros((1 + len(seconds), brain.shape.pair), np.float32)
        if sought:
            seen[-len(sought) :] = brain.binocular.compare(self._first, sought, situation.moved)
        items = np.zeros((brain.shape.size, 2, brain.shape.pair), np.float32)
        for row, (view, second) in enumerate(zip(distinct, seconds, strict=True), 1):
            slots = [slot for slot, other in enumerate(views) if other == view]
            items[slots] = seen[row], self._with_photo(photo, view, second) if photo else 0 * seen[row]
        return seen[0], items.reshape(len(items), -1)

    def _sides(self, photo: Picture) -> tuple[Any, Any]:
        if (key := photo.features.key) not in self._photos:
            self._photos[key] = self._brain.binocular.first(photo), self._brain.binocular.second(photo)
        return self._photos[key]

    def _second(self, view: str) -> Any:
        return self._brain.cached(view, lambda: self._brain.binocular.second(self._stored(view)))

    def _with_photo(self, photo: Picture, view: str, second: Any) -> Any:
        compare, first = self._brain.binocular.compare, self._sides(photo)[0]
        return self._brain.cached((photo.features.key, view), lambda: compare(first, [second], ORIGIN)[0])
