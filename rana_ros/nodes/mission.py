"""One mission of the policy node.

The thread that spins steers and watches the sensors, and a worker runs the navigator. So the robot is stopped in time
whatever the worker is doing.
"""

import math
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from rana_interfaces.action import Navigate

from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import Array
from rana_ros.core.values import Outcome
from rana_ros.navigation.agent import Brain
from rana_ros.navigation.helm import Helm
from rana_ros.navigation.journal import End
from rana_ros.navigation.pilot import Moment, Pilot, Plan
from rana_ros.nodes.displays import Displays
from rana_ros.nodes.goals import Goals
from rana_ros.nodes.rig import GIVE_UP_S, Rig
from rana_ros.nodes.sensors import Shot

HUNG_S = 15.0
"""Longer than the wait for the retrieval node, so that its silence is named as such."""
_SHORTEST_PERIOD_S = 0.09


@dataclass(frozen=True)
class Parts:
    """What outlives a mission. `submit` runs a function in the worker."""

    rig: Rig
    goals: Goals
    brain: Brain | None
    displays: Displays
    now_s: Callable[[], float]
    submit: Callable[..., "Future[Any]"]


@dataclass(frozen=True)
class _Answer:
    """With no `plan`, the frame was bad for the `fault` given, or the index was not ready."""

    plan: Plan | None = None
    fault: str = ""
    seen: Array = field(default_factory=lambda: np.zeros((0, 2)))
    progress: Any = None


class Mission:
    def __init__(self, handle: Any, parts: Parts) -> None:
        self._handle, self._parts, self._settings = handle, parts, parts.goals.settings
        self._helm, self._seen = Helm(self._settings), np.zeros((0, 2))
        self._started_s = time.monotonic()
        """In real time, which is what it takes a node that has just started to discover the robot."""
        self._decided = self._asked = self._last_good = self._clocks()
        self._shot: Shot | None = None
        self._epoch, self._jumped, self._thinking_s = parts.rig.sensors.epoch, False, 0.0
        self._thinking: Future[_Answer] | None = None
        self.pilot: Pilot | None = None
        self.decisions = self.dropped = 0

    def control(self) -> End | None:
        """One tick of steering."""
        rig, now_s = self._parts.rig, self._parts.now_s()
        if end := self.exchange():
            return end
        if self._thinking and time.monotonic() - self._asked[1] > HUNG_S:
            return End(Outcome.SENSOR_STALE, f"inference has hung: one frame took more than {HUNG_S:.0f} s")
        if not rig.can_drive() or self._since(self._decided) > self._settings.robot.sensor_timeout_s:
            rig.wheels.halt()
            self._helm.pause()
            return rig.fault() if time.monotonic() - self._started_s > GIVE_UP_S else None
        odom = rig.sensors.odom
        rig.wheels.drive(*self._helm.steer(odom, now_s, self._seen, rig.lidar.points(odom)), now_s)
        return None

    def exchange(self) -> End | None:
        """Take the worker's answer if there is one, and give it the newest frame."""
        sensors = self._parts.rig.sensors
        if sensors.epoch != self._epoch:
            self._epoch = sensors.epoch
            self._jumped = True
            self._seen = self._seen[:0]
            self._helm = Helm(self._settings)
        if self._thinking and self._thinking.done():
            answer, self._thinking = self._thinking.result(), None
            if end := self._take(answer):
                return end
        shot, now_s = sensors.newest, self._parts.now_s()
        fresh = shot and shot is not self._shot and shot.epoch == self._epoch and self._parts.rig.can_drive()
        if fresh and not self._thinking and abs(now_s - self._asked[0]) > _SHORTEST_PERIOD_S:
            moment = Moment(sensors.odom, now_s, self._helm.motion, self._thinking_s, self._helm.setback, self._jumped)
            self._shot, self._asked, self._moment = shot, self._clocks(), moment
            self._thinking = self._parts.submit(self._think, shot, moment)
        return None

    def _take(self, answer: _Answer) -> End | None:
        if answer.fault:
            self.dropped, self._decided = self.dropped + 1, self._last_good
            return End(Outcome.SENSOR_STALE, answer.fault) if self._since(self._decided) > GIVE_UP_S else None
        self._decided, self._last_good = self._clocks(), self._asked
        plan, moment, helm = answer.plan, self._moment, self._helm
        if plan is None:
            self._handle.publish_feedback(Navigate.Feedback(state="waiting for the index", remaining_m=math.nan))
            return None
        if plan.end:
            return plan.end
        self.decisions, self._thinking_s = self.decisions + 1, min(abs(self._decided[0] - self._asked[0]), 0.5)
        # A plan is void if odometry jumped or the motion was given up while it was being made.
        if self._shot and self._shot.epoch == self._epoch and helm.setback is moment.setback:
            helm.setback, self._jumped, self._seen = None, False, answer.seen
            for action, start in plan.actions:
                helm.motion = helm.motion.then(action, start)
        answer.progress.decisions = self.decisions
        if plan.waiting or helm.waiting:
            answer.progress.state = "waiting"
        self._handle.publish_feedback(answer.progress)
        return None

    def _think(self, shot: Shot, moment: Moment) -> _Answer:
        """Runs in the worker."""
        parts = self._parts
        try:
            frame = parts.rig.sensors.frame(shot)
        except RanaError as error:
            return _Answer(fault=str(error))
        try:
            if self.pilot is None:
                lens = parts.rig.sensors.lens()
                navigator = parts.goals.navigator(self._handle.request, lens, frame.camera, parts.brain)
                if navigator is None:
                    return _Answer()
                self.pilot = Pilot(navigator, self._settings)
            plan, navigator = self.pilot.plan(frame, moment), self.pilot.navigator
            parts.displays.show(navigator)
        except RanaError as error:
            return _Answer(Plan(end=End(Outcome.LOST if self.pilot else Outcome.GOAL_NOT_FOUND, str(error))))
        guide = navigator.guide
        progress = Navigate.Feedback(
            state=guide.state, steps=navigator.journal.steps, remaining_m=guide.driver.remaining_m
        )
        progress.choice = navigator.journal.choice
        return _Answer(plan, seen=guide.driver.obstacles.in_sight, progress=progress)

    def _clocks(self) -> tuple[float, float]:
        return self._parts.now_s(), time.monotonic()

    def _since(self, then: tuple[float, float]) -> float:
        """By whichever of the robot's time and real time has run slower."""
        return min(abs(now_s - then_s) for now_s, then_s in zip(self._clocks(), then, strict=True))
