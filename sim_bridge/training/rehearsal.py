"""An episode for training alone, several times cheaper than a mission.

DINOv2 never runs on the robot's frames: the nearest stored view stands in for them (RANa's section 5). The navigator
does not run either. Its course and the light head's ranges are made from the true map, with errors like theirs.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from rana_ros.core.geometry import Array, Pose2, between, compose, invert, length, transform, travel, wrap
from rana_ros.core.settings import ContextSettings
from rana_ros.core.shapes import BEAMS, SCAN_RANGE_M
from rana_ros.core.values import STEP_M, TURN_RAD, Action, Motion
from rana_ros.navigation.agent import AgentPolicy, Brain, Thought
from rana_ros.navigation.driver import REPLAN_M, course_of
from rana_ros.navigation.follower import turn_towards
from rana_ros.navigation.goal import CONFIRMING_FRAMES
from rana_ros.navigation.guide import LOOK_ROUND_RAD
from rana_ros.navigation.obstacles import Obstacles
from rana_ros.navigation.photo_goal import ARRIVED_M, IN_SIGHT_RAD
from rana_ros.navigation.policy import Choice, Course, Situation
from rana_ros.perception.features import Picture
from rana_ros.retrieval.ground import CELL_M
from rana_ros.retrieval.routing import route_along
from sim_bridge.benchmark.episodes import random_episode
from sim_bridge.benchmark.evaluation import Trial
from sim_bridge.benchmark.metrics import SUCCESS_M
from sim_bridge.simulators.world import ONE_FLOOR_M, Spot
from sim_bridge.training.agent_recipe import Worlds
from sim_bridge.training.teacher import ROUTE_MARGIN_M, advise

SUCCESS_REWARD, SLACK = 10.0, 0.01
_METRES_A_RADIAN, _ANOTHER_FLOOR_M = 1.5, 1000.0


class Rehearsal:
    def __init__(self, trial: Trial, brain: Brain, worlds: Worlds, rng: np.random.Generator) -> None:
        self._simulator = simulator = trial.simulator
        self._library, self._contexts, self._shape, self._rng = trial.library, trial.contexts, brain.shape, rng
        library, episode = trial.library, random_episode(simulator.world, rng, *trial.conditions.distance)
        simulator.place(episode.start, rng)
        self._goal = self._told_spot = episode.goal
        image = simulator.photo(episode.goal)
        self._photo = self._told_goal = library.vision.encode(image, simulator.robot.camera)
        self._policy = AgentPolicy(brain, library.picture, rng)
        self._picture = Picture(image, self._photo)
        self._views = library.ids
        spots = np.array([*(trial.truth.spots[view] for view in self._views), episode.goal])
        self._poses, self._heights = spots[:, :3], spots[:, 3]
        self._kind: str = brain.shape.context
        self._confidence, luck = rng.uniform(0.5, 1), rng.random()
        if luck < worlds.random_context and self._kind != "none":
            self._kind = "random"
        elif luck > 1 - worlds.wrong_context:
            row = int(rng.integers(len(self._views)))
            self._told_spot = trial.truth.spots[self._views[row]]
            self._told_goal, self._confidence = library.features(row), rng.uniform(0.01, 0.3)
        self._reach_m = rng.uniform(0.2, 0.35) if rng.random() < 0.85 else rng.uniform(0.35, 0.7)
        self._looking_round = rng.integers(-8, 8) if self._kind == "linked" else 0
        self.motions = brain.shape.motions
        self._last: Motion = Action.LEFT if rng.random() < 0.7 else Action.RIGHT
        self._obstacles, self._range_scale = Obstacles(simulator.robot.radius_m), rng.normal(0, 0.06)
        self._context: list[str] = []
        self._plan: tuple[Pose2, Course] | None = None
        self._matches = self.steps = 0

    @property
    def left_m(self) -> float:
        return self._simulator.distance_to(self._goal)

    def think(self) -> tuple[Thought, Choice]:
        """What the agent makes of this step, and what the teacher would do."""
        simulator, pose = self._simulator, self._simulator.pose
        camera, side_px = simulator.robot.camera, self._shape.camera_px
        apart_m = length(self._poses - pose) + _METRES_A_RADIAN * np.abs(wrap(self._poses[:, 2] - pose.yaw))
        row = int((apart_m + _ANOTHER_FLOOR_M * self._elsewhere()).argmin())
        features = self._photo if row == len(self._views) else self._library.features(row)
        if not self.steps or self._last is Action.FORWARD or self._rng.random() < 0.6:
            self._obstacles.see(camera, self._scan(), pose)
        if self._kind == "dynamic" or (self._kind in ("static", "random") and not self._context):
            settings = ContextSettings.model_validate({"kind": self._kind, "size": self._shape.size})
            descriptors = features.descriptor, self._told_goal.descriptor
            self._context = self._contexts(settings, *descriptors, self._context)
        turn_rad = self._turn_rad()
        situation = Situation(
            picture=Picture(simulator.world.colour(camera.resized(side_px, side_px), simulator.spot), features),
            moved=Pose2.of(between(self._poses[row], pose)),
            odom=pose,
            obstacles=self._obstacles,
            course=self._course(turn_rad) if self._kind == "linked" else None,
            context=self._context,
            matched=self._matches >= CONFIRMING_FRAMES,
            photo=self._picture,
        )
        if turn_rad is None:
            motion = advise(simulator.floor, pose, self._path(self._goal), np.zeros((0, 2)))
        else:
            motion = turn_towards(turn_rad)
        return self._policy.think(situation), Choice(motion, situation.matched)

    def act(self, motion: Motion) -> float:
        """The paper's reward."""
        simulator, before_m, collisions = self._simulator, self.left_m, self._simulator.collisions
        simulator.act(motion)
        if simulator.collisions > collisions:
            self._obstacles.see(simulator.robot.camera, self._scan(), simulator.pose)
            self._obstacles.bumped(simulator.pose)
        self._policy.made(motion)
        self._last, self._looking_round, self.steps = motion, self._looking_round - 1, self.steps + 1
        facing = abs(wrap(self._goal.yaw - simulator.pose.yaw)) < IN_SIGHT_RAD
        near = self.left_m < max(ARRIVED_M, self._reach_m)
        self._matches = self._matches + int(facing) if near else 0
        return before_m - self.left_m - SLACK

    def stop(self) -> float:
        return SUCCESS_REWARD * (self.left_m < SUCCESS_M) - SLACK

    def _path(self, goal: Spot) -> Array:
        return self._simulator.world.path(self._simulator.spot, goal, ROUTE_MARGIN_M)[:, :2]

    def _elsewhere(self) -> Array:
        """Which views are on another floor."""
        return np.asarray(np.abs(self._heights - self._simulator.spot.z) > ONE_FLOOR_M)

    def _turn_rad(self) -> float | None:
        """The turn on the spot that the navigator would ask for."""
        turn_rad = float(wrap(self._goal.yaw - self._simulator.pose.yaw))
        there = self.left_m < self._reach_m
        if self._matches >= CONFIRMING_FRAMES or (there and abs(turn_rad) > TURN_RAD):
            return turn_rad
        if there or self._looking_round > 0:
            return -LOOK_ROUND_RAD if self._last is Action.RIGHT else LOOK_ROUND_RAD
        return None

    def _scan(self) -> Array:
        simulator, rng = self._simulator, self._rng
        ranges_m = simulator.floor.scan(simulator.pose, simulator.robot.camera.bearings(BEAMS), SCAN_RANGE_M)
        errors = rng.normal(self._range_scale, 0.06) + gaussian_filter1d(rng.normal(0, 0.2, BEAMS), 2)
        return np.column_stack([gaussian_filter1d(np.log(ranges_m), 0.7) + errors, np.full(BEAMS, 0.1)])

    def _course(self, turn_rad: float | None) -> Course:
        """A route on a grid of the navigator's coarseness, from a place that is a little wrong."""
        pose, rng = self._simulator.pose, self._rng
        if turn_rad is not None:
            return Course(turn_rad=turn_rad)
        if self._plan is None or length(between(self._plan[0], pose)) > REPLAN_M:
            points, grid = self._path(self._told_spot), compose(pose, (0, 0, rng.uniform(0, np.pi)))
            drift = np.minimum(travel(points) / (3 * STEP_M), 1)[:, None] * rng.normal(0, 0.05, 2)
            cells = np.rint(transform(invert(grid), (points + drift)[::-2][::-1]) / CELL_M)
            points = np.vstack([pose[:2], transform(grid, cells[1:] * CELL_M)])
            poses = self._poses[:-1] + np.outer(self._elsewhere()[:-1], [_ANOTHER_FLOOR_M, 0, 0])
            route = route_along(points, np.array(pose), np.array(self._goal.pose), self._views, poses, self._shape.size)
            self._plan = pose, course_of(route, pose, self._confidence)
        return self._plan[1].seen_from(pose)
