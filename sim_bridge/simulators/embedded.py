"""The embedded simulator: one robot in one scene."""

import numpy as np

from rana_ros.core.geometry import Array, Pose2, compose
from rana_ros.core.values import Action, Frame
from sim_bridge.simulators.floor import Floor
from sim_bridge.simulators.renderer import Renderer
from sim_bridge.simulators.robots import Odometry, Robot
from sim_bridge.simulators.scene import Scene


class Simulator:
    def __init__(self, scene: Scene, robot: Robot) -> None:
        self.robot, self.renderer = robot, Renderer(scene)
        self.floor = Floor(self.renderer, robot.radius_m, robot.height_m)
        rng = np.random.default_rng(0)
        self.place(self.floor.random_pose(rng), rng)

    def place(self, pose: Pose2, rng: np.random.Generator) -> None:
        """Put the robot down, with its odometry and its counts at zero."""
        self.pose, self.odometry = pose, Odometry(rng)
        self.travelled_m, self.collisions = 0.0, 0

    def move(self, distance_m: float, turn_rad: float) -> None:
        """Forward, then turn. The robot stops where it touches an obstacle, and does not slide."""
        made_m = self.floor.advance(self.pose, distance_m) if distance_m else 0.0
        self.collisions += made_m != distance_m
        self.travelled_m += abs(made_m)
        self.pose = Pose2.of(compose(self.pose, (made_m, 0, turn_rad)))
        self.odometry.add(made_m, turn_rad)

    def act(self, action: Action) -> None:
        self.move(action.value.x, action.value.yaw)

    def photo(self, pose: Pose2) -> Array:
        return self.renderer.colour(self.robot.camera, pose)

    def frame(self) -> Frame:
        """All that the robot can know."""
        return Frame(self.photo(self.pose), self.robot.camera, self.odometry.pose)
