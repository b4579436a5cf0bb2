"""An ObjectNav episode for training (RANa's section 6). As in `rehearsal.py`, a stored view stands in for DINOv2."""

from collections.abc import Sequence

import numpy as np

from rana_ros.core.geometry import ORIGIN, length, wrap
from rana_ros.core.settings import Settings
from rana_ros.core.shapes import BEAMS, SCAN_RANGE_M
from rana_ros.core.values import STEP_M, Action, Motion
from rana_ros.navigation.agent import Brain, Thought
from rana_ros.navigation.obstacles import Obstacles
from rana_ros.navigation.policy import Choice, Situation
from rana_ros.perception.features import Picture
from sim_bridge.benchmark.episodes import Episode
from sim_bridge.benchmark.evaluation import Trial
from sim_bridge.benchmark.paper_tasks import object_policy
from sim_bridge.simulators.world import Spot
from sim_bridge.training.rehearsal import SLACK, SUCCESS_REWARD

_AT_VIEW_POINT_M = 0.1
_TURN_PRICE_M = 0.02


class ObjectRehearsal:
    """The episode is one of `listed`, or else drawn among the scene's own things."""

    def __init__(
        self, trial: Trial, brain: Brain, settings: Settings, listed: Sequence[Episode], rng: np.random.Generator
    ) -> None:
        self._simulator, self._library, self.steps = trial.simulator, trial.library, 0
        self.motions = brain.shape.motions
        self._episode = trial.settled(listed[int(rng.integers(len(listed)))] if listed else trial.draw(rng, 0))
        self._policy, self._context = object_policy(trial, self._episode.words, settings, brain, rng)
        self._spots = np.array([trial.truth.spots[view.id] for view in self._library.views])
        self._simulator.place(self._episode.start, rng)
        self._measure()

    def _measure(self) -> None:
        points = self._episode.view_points
        assert points is not None
        distances_m = self._simulator.world.geodesics(self._simulator.spot, points)
        self.left_m, self._goal = float(distances_m.min()), Spot.at(points[distances_m.argmin()])

    def think(self) -> tuple[Thought, Choice]:
        simulator, spot = self._simulator, self._simulator.spot
        apart_m = (
            length(self._spots - spot)
            + 1.5 * np.abs(wrap(self._spots[:, 2] - spot.yaw))
            + 10 * np.abs(self._spots[:, 3] - spot.z)
        )
        camera, obstacles = simulator.robot.camera, Obstacles(simulator.robot.radius_m)
        ranges_m = simulator.floor.scan(simulator.pose, camera.bearings(BEAMS), SCAN_RANGE_M)
        obstacles.see(camera, np.column_stack([np.log(ranges_m), np.full(BEAMS, 0.1)]), ORIGIN)
        picture = Picture(simulator.frame().image, self._library.features(int(apart_m.argmin())))
        thought = self._policy.think(Situation(picture, ORIGIN, ORIGIN, obstacles, None, self._context, False, None))
        return thought, Choice(self._advice(), self.left_m < _AT_VIEW_POINT_M)

    def _advice(self) -> Action:
        """Towards the heading from which a step gains most. The teacher never tilts."""
        simulator, world, spot = self._simulator, self._simulator.world, self._simulator.spot
        turns = np.arange(1 - (half := round(np.pi / simulator.robot.turn_rad)), half + 1)
        headings = (spot._replace(yaw=spot.yaw + turn * simulator.robot.turn_rad) for turn in turns.tolist())
        ends = np.array([world.advance(one, STEP_M).point for one in headings])
        best = turns[(world.geodesics(self._goal, ends) + _TURN_PRICE_M * np.abs(turns)).argmin()]
        return Action.LEFT if best > 0 else Action.RIGHT if best else Action.FORWARD

    def act(self, motion: Motion) -> float:
        """The paper's reward."""
        before_m = self.left_m
        self._simulator.act(motion, own_turns=True)
        self._policy.made(motion)
        if motion is Action.FORWARD:
            self._measure()
        self.steps += 1
        return float(np.nan_to_num(before_m - self.left_m)) - SLACK

    def stop(self) -> float:
        return SUCCESS_REWARD * (self.left_m < _AT_VIEW_POINT_M) - SLACK
