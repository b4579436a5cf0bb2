"""An ObjectNav episode for training (RANa's section 6)."""

from collections.abc import Sequence

import numpy as np

from rana_ros.core.settings import Settings
from rana_ros.core.values import STEP_M, Action, Motion
from rana_ros.navigation.agent import Brain, Thought
from rana_ros.navigation.policy import Choice
from rana_ros.perception.features import Picture
from sim_bridge.benchmark.episodes import Episode
from sim_bridge.benchmark.evaluation import Trial
from sim_bridge.benchmark.paper import bare_situation
from sim_bridge.benchmark.paper_tasks import object_policy
from sim_bridge.simulators.world import Spot
from sim_bridge.training.rehearsal import SLACK, SUCCESS_REWARD

_TURN_PRICE_M = 0.02
_SURE_STEPS = 2


class ObjectRehearsal:
    """The episode is one of `listed`, or else drawn among the scene's own things."""

    def __init__(
        self, trial: Trial, brain: Brain, settings: Settings, listed: Sequence[Episode], rng: np.random.Generator
    ) -> None:
        self._trial, self._simulator, self._shape = trial, trial.simulator, brain.shape
        self._episode = trial.settled(listed[int(rng.integers(len(listed)))] if listed else trial.draw(rng, 0))
        self._policy, self._context = object_policy(trial, self._episode.words, settings, brain, rng)
        self.motions, self.steps, self._steps_there = brain.shape.motions, 0, 0
        self._simulator.place(self._episode.start, rng)
        self._measure()

    def _measure(self) -> None:
        points = self._episode.view_points
        assert points is not None
        distances_m = self._simulator.world.geodesics(self._simulator.spot, points)
        self._left_m, self._goal = float(distances_m.min()), Spot.at(points[distances_m.argmin()])

    def think(self) -> tuple[Thought, Choice]:
        """CroCo reads the image alone, so for it DINOv2 does not run."""
        frame, library = self._simulator.frame(), self._trial.library
        features = library.features(0) if self._shape.croco else library.vision.encode(frame.image, frame.camera)
        situation = bare_situation(Picture(frame.image, features), self._context, None, self._simulator.robot.radius_m)
        # Where a thing's reach is known, the teacher goes a step inside it, so that a stop a little early succeeds too.
        stop = self._steps_there >= (1 if self._episode.things is None else _SURE_STEPS)
        return self._policy.think(situation), Choice(self._advice(), stop)

    def _advice(self) -> Action:
        """Towards the heading from which a step gains most. The teacher never tilts."""
        simulator, world, spot = self._simulator, self._simulator.world, self._simulator.spot
        if self._left_m < self._trial.conditions.reach_m:
            return Action.FORWARD if self._steps_there else Action.LEFT
        turns = np.arange(1 - (half := round(np.pi / simulator.robot.turn_rad)), half + 1)
        headings = (spot._replace(yaw=spot.yaw + turn * simulator.robot.turn_rad) for turn in turns.tolist())
        ends = np.array([world.advance(one, min(STEP_M, self._left_m)).point for one in headings])
        best = turns[(world.geodesics(self._goal, ends) + _TURN_PRICE_M * np.abs(turns)).argmin()]
        return Action.LEFT if best > 0 else Action.RIGHT if best else Action.FORWARD

    def act(self, motion: Motion) -> float:
        """The paper's reward."""
        simulator, before_m, reach_m = self._simulator, self._left_m, self._trial.conditions.reach_m
        simulator.act(motion, own_turns=True)
        self._policy.made(motion)
        if motion is Action.FORWARD:
            self._measure()
        there = self._left_m < reach_m
        there = there and self._episode.is_at_thing(simulator.world, simulator.camera, simulator.spot) is not False
        self.steps, self._steps_there = self.steps + 1, (self._steps_there + 1) * there
        return float(np.nan_to_num(before_m - self._left_m)) - SLACK

    def stop(self) -> float:
        return SUCCESS_REWARD * bool(self._steps_there) - SLACK
